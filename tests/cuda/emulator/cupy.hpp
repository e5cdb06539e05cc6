// What CuPy's headers expect of NVRTC, beyond device.hpp.
#pragma once

#include <initializer_list>

#undef NULL
#define NULL nullptr
#define assert(condition) ((condition) ? void() : __builtin_trap())
#define memset __builtin_memset

inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline unsigned long long min(unsigned long long a, unsigned long long b) { return b < a ? b : a; }
inline unsigned long long max(unsigned long long a, unsigned long long b) { return a < b ? b : a; }
inline long min(long a, long b) { return b < a ? b : a; }
inline long max(long a, long b) { return a < b ? b : a; }

// Each reading is a billion cycles after the last, so that a kernel that waits ends at once.
inline long long clock64() {
  static long long now = 0;
  return now += 1'000'000'000;
}
