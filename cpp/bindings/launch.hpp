// A built-in kernel, bound to all about a call but its arrays.
#pragma once

#include <pybind11/pybind11.h>

#include <string>
#include <vector>

#include "cpu/batch.hpp"

namespace cellwise {

class Launch {
 public:
  Launch(const std::string& kernel, Call call);

  const Call& call() const { return call_; }
  void run(std::span<const Array> arrays, Failures* failures, Poll poll) const;

 private:
  Call call_;
  std::vector<SelectKernel> select_;  // For each instruction set.
};

void bind_launch(pybind11::module_& module);

}  // namespace cellwise
