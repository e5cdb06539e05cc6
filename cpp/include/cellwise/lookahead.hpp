// Fetching the next pack's memory while this one is computed. For the CPU only.
//
// A processor has only a dozen or so cache misses in flight, so a burst of prefetches waits almost
// as long as the loads would. Instead, the inner loops of a kernel each call `tick`.
#pragma once

#include "cellwise/blocked.hpp"

namespace cw {

struct Lookahead {
  const char* input;  // An address past the end of an array is harmless to prefetch.
  Index to_output;    // Bytes from there to the same place in the result, or 0.
  Index step;         // Bytes for each tick.

  // Stays at `near`, which should be in the cache.
  static CW_FN Lookahead idle(const void* near) { return {static_cast<const char*>(near), 0, 0}; }

  // Into the second level, since the pack in hand may fill the first.
  CW_FN void tick() {
#if !CW_DEVICE
    __builtin_prefetch(input, 0, 2);
    __builtin_prefetch(input + to_output, 0, 2);
    input = opaque(input + step);
#endif
  }
};

}  // namespace cw
