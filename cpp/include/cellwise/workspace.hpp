// Scratch memory for matrices of run-time size, lent by the CPU's driver.
#pragma once

#include "cellwise/config.hpp"

// Not in `cw`, which each instruction set renames: the driver and all kernels share this type.
namespace cellwise {

// A copy marks a position: what is taken from the copy is free again afterwards.
struct Workspace {
  char *next, *end;
  void (*refill)(Workspace&, long long bytes);
  void* block;

  CW_FN void* take(long long bytes) {
    bytes = (bytes + 63) & ~63LL;
    if (end - next < bytes) refill(*this, bytes);
    next += bytes;
    return next - bytes;
  }
};

}  // namespace cellwise
