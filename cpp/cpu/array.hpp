// An array as the core sees it, whichever library owns it.
#pragma once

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

}  // namespace cellwise
