// A kernel that is ready to run on arrays, whether it is built in or was compiled at run time.
// Python and XLA both enter the batch driver here.
#pragma once

#include <pybind11/pybind11.h>

#include <vector>

#include "bindings/arrays.hpp"
#include "cpu/batch.hpp"

namespace cellwise {

class Launch {
 public:
  explicit Launch(Dtypes dtypes) : dtypes_(std::move(dtypes)) {}
  virtual ~Launch() = default;

  const Dtypes& dtypes() const { return dtypes_; }

  // It needs no GIL. `failures` and `poll` may be null.
  virtual void run(std::span<const Array> arrays, Failures* failures, Poll poll) const = 0;

  // The shape of the mask of failed cells.
  virtual std::vector<Index> batch(std::span<const Array> arrays) const = 0;

 private:
  Dtypes dtypes_;
};

void bind_launch(pybind11::module_& module);

}  // namespace cellwise
