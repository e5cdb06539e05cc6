// Scratch memory for matrices of run-time size, lent by the driver.
#pragma once

#include "cellwise/config.hpp"

// Not in `cw`, which each instruction set renames: the driver and all kernels share this type.
namespace cellwise {

// A copy marks a position: what is taken from the copy is free again afterwards.
#if defined(CW_TEAM_LANES)
// A team has the bytes that its kernel declares. All sizes are known once the kernel is inlined, so
// the compiler drops the test.
struct Workspace {
  char* next;
  long long left;

  CW_FN void* take(long long bytes) {
    bytes = (bytes + 15) & ~15LL;
    if ((left -= bytes) < 0) __trap();
    next += bytes;
    return next - bytes;
  }
};
#else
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
#endif

}  // namespace cellwise
