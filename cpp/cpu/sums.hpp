// Adding to one array from many threads, as the adjoint of a broadcast or whole argument needs.
#pragma once

#include <vector>

#include "cpu/array.hpp"
#include "cpu/moves.hpp"

namespace cellwise {

// One thread's way to add to a dense float64 or complex128 array. Threads would contend for a small
// array, so each sums into a copy of its own; a large one they share, with atomic additions.
class Sum {
 public:
  explicit Sum(const Array& total);

  char* data() const;  // Laid out like the array.
  bool shared() const { return own_.empty(); }

  // Adds cells that are in lanes of float or double to `cells`, which are places in the array.
  void add(const Slots& from, DType type, const Cells& cells) const;

  // Adds the copy to the array, once all threads have finished.
  void collect() const;

 private:
  template <class S>
  void add(const Slots& from, const Cells& cells) const;

  double* total_;
  mutable std::vector<double> own_;
};

}  // namespace cellwise
