// An array as the core sees it, whichever library owns it.
#pragma once

#include <memory>
#include <span>

#include "cpu/dtype.hpp"

namespace cellwise {

inline constexpr int kMaxRank = 64;

struct Array {
  char* data;  // Of any alignment.
  DType dtype;
  int rank;
  Index shape[kMaxRank];
  Index stride[kMaxRank];  // In bytes.
};

// Uninitialised arrays on the heap. At 1 KiB each, those of a call could overflow a small stack.
class ArrayList {
 public:
  explicit ArrayList(std::size_t count) : items_(new Array[count]), count_(count) {}
  Array& operator[](std::size_t i) const { return items_[i]; }
  operator std::span<const Array>() const { return {items_.get(), count_}; }

 private:
  std::unique_ptr<Array[]> items_;
  std::size_t count_;
};

}  // namespace cellwise
