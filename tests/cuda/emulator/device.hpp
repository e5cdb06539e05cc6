// The part of CUDA C++ that NVRTC predefines, for a host compiler. It includes no standard header:
// NVRTC has none, and they would double the time of each compile.
#pragma once

#include "scheduler.hpp"

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDA_ARCH__ 900
#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static  // One block runs at a time.

using size_t = decltype(sizeof 0);
using ptrdiff_t = long;
constexpr int warpSize = 32;

inline void __trap() { emulator::fail("the kernel trapped"); }

// A team's matrices lie side by side in one allocation, so ASan cannot tell when an index strays.
#define CW_CHECK_INDEX(inside) \
  ((inside) ? void() : emulator::fail("an index is outside its matrix"))

// Barriers and warp operations.

// Where a warp operation was called from. Several levels, since all may go through one function.
#define EMULATED_CALLER(level) (emulator::Word(__builtin_return_address(level)) << 13 * level)
#define EMULATED_SITE \
  (EMULATED_CALLER(0) ^ EMULATED_CALLER(1) ^ EMULATED_CALLER(2) ^ EMULATED_CALLER(3))

inline void __syncthreads(int line = __builtin_LINE()) { emulator::block_barrier(line, false); }
inline int __syncthreads_count(int vote, int line = __builtin_LINE()) {
  return emulator::block_barrier(line, vote);
}
inline int __syncthreads_or(int vote, int line = __builtin_LINE()) {
  return emulator::block_barrier(line, vote) != 0;
}
inline int __syncthreads_and(int vote, int line = __builtin_LINE()) {
  return emulator::block_barrier(line, !vote) == 0;
}
inline void __syncwarp(unsigned mask = ~0u) {
  emulator::meet(emulator::Meeting::kFence, EMULATED_SITE, mask, 0, emulator::lane());
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
  return unsigned(
      emulator::meet(emulator::Meeting::kBallot, EMULATED_SITE, mask, vote != 0, emulator::lane()));
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  static_assert(sizeof(T) <= sizeof(emulator::Word));
  source = (emulator::lane() & -width) + (source & (width - 1));
  emulator::Word word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  word = emulator::meet(emulator::Meeting::kShuffle, EMULATED_SITE, mask, word, source);
  __builtin_memcpy(&value, &word, sizeof value);
  return value;
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) {
  const int own = emulator::lane();
  return __shfl_sync(mask, value, (own ^ bits) > (own | (width - 1)) ? own : own ^ bits);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const int own = emulator::lane() % width;
  return __shfl_sync(mask, value, own + int(delta) < width ? own + int(delta) : own, width);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const int own = emulator::lane() % width;
  return __shfl_sync(mask, value, own >= int(delta) ? own - int(delta) : own, width);
}

// Atomics, which are relaxed on a device too.

namespace emulator {
template <class T, class Update>
T atomic(T* address, Update update) {
  T old, updated;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  do {
    updated = update(old);
  } while (!__atomic_compare_exchange(address, &old, &updated, false, __ATOMIC_RELAXED,
                                      __ATOMIC_RELAXED));
  return old;
}
}  // namespace emulator

#define EMULATED_ATOMIC(name, result)                                \
  template <class T>                                                 \
  T name(T* address, decltype(T()) value) {                          \
    return emulator::atomic(address, [&](T old) { return result; }); \
  }
EMULATED_ATOMIC(atomicAdd, old + value)
EMULATED_ATOMIC(atomicSub, old - value)
EMULATED_ATOMIC(atomicOr, old | value)
EMULATED_ATOMIC(atomicAnd, old& value)
EMULATED_ATOMIC(atomicMin, value < old ? value : old)
EMULATED_ATOMIC(atomicMax, value > old ? value : old)
EMULATED_ATOMIC(atomicExch, value)

template <class T>
T atomicCAS(T* address, decltype(T()) expected, decltype(T()) value) {
  return emulator::atomic(address, [&](T old) { return old == expected ? value : old; });
}

// Bits.

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return emulator::Word{a} * b >> 32; }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
template <class T>
T __ldg(const T* address) {
  return *address;
}

// Mathematics, from the host's libm. Only the correctly rounded functions match a device's bits.

#define EMULATED_UNARY(name)                \
  extern "C" double name(double) noexcept;  \
  extern "C" float name##f(float) noexcept; \
  inline float name(float x) { return name##f(x); }
#define EMULATED_BINARY(name)                      \
  extern "C" double name(double, double) noexcept; \
  extern "C" float name##f(float, float) noexcept; \
  inline float name(float x, float y) { return name##f(x, y); }

// clang-format off
EMULATED_UNARY(sqrt)  EMULATED_UNARY(cbrt)  EMULATED_UNARY(fabs)  EMULATED_UNARY(erf)
EMULATED_UNARY(exp)   EMULATED_UNARY(exp2)  EMULATED_UNARY(expm1) EMULATED_UNARY(erfc)
EMULATED_UNARY(log)   EMULATED_UNARY(log2)  EMULATED_UNARY(log10) EMULATED_UNARY(log1p)
EMULATED_UNARY(sin)   EMULATED_UNARY(cos)   EMULATED_UNARY(tan)   EMULATED_UNARY(lgamma)
EMULATED_UNARY(asin)  EMULATED_UNARY(acos)  EMULATED_UNARY(atan)  EMULATED_UNARY(tgamma)
EMULATED_UNARY(sinh)  EMULATED_UNARY(cosh)  EMULATED_UNARY(tanh)  EMULATED_UNARY(nearbyint)
EMULATED_UNARY(asinh) EMULATED_UNARY(acosh) EMULATED_UNARY(atanh) EMULATED_UNARY(round)
EMULATED_UNARY(floor) EMULATED_UNARY(ceil)  EMULATED_UNARY(trunc) EMULATED_UNARY(rint)
EMULATED_BINARY(pow)  EMULATED_BINARY(atan2) EMULATED_BINARY(hypot) EMULATED_BINARY(copysign)
EMULATED_BINARY(fmin) EMULATED_BINARY(fmax)  EMULATED_BINARY(fmod)  EMULATED_BINARY(nextafter)

#define EMULATED_FLOAT(T, f)                                                    \
  inline T fma(T a, T b, T c) { return __builtin_fma##f(a, b, c); }             \
  inline T ldexp(T x, int power) { return __builtin_ldexp##f(x, power); }       \
  inline T frexp(T x, int* power) { return __builtin_frexp##f(x, power); }      \
  inline T rsqrt(T x) { return 1 / sqrt(x); }                                   \
  inline T abs(T x) { return fabs(x); }                                         \
  inline T min(T a, T b) { return fmin(a, b); }                                 \
  inline T max(T a, T b) { return fmax(a, b); }                                 \
  inline bool isnan(T x) { return __builtin_isnan(x); }                         \
  inline bool isinf(T x) { return __builtin_isinf(x); }                         \
  inline bool isfinite(T x) { return __builtin_isfinite(x); }                   \
  inline bool signbit(T x) { return __builtin_signbit(x); }
#define EMULATED_INTEGER(T)                         \
  inline T min(T a, T b) { return b < a ? b : a; }  \
  inline T max(T a, T b) { return a < b ? b : a; }

EMULATED_FLOAT(float, f) EMULATED_FLOAT(double, )
EMULATED_INTEGER(int) EMULATED_INTEGER(unsigned) EMULATED_INTEGER(long long)
    // clang-format on

    inline int abs(int x) {
  return x < 0 ? -x : x;
}
inline long long abs(long long x) { return x < 0 ? -x : x; }
inline float fmaf(float a, float b, float c) { return fma(a, b, c); }
inline float rsqrtf(float x) { return rsqrt(x); }

// Calling a kernel the way cuLaunchKernel does: with the address of each parameter.

namespace emulator {
template <class T>
T parameter(void* address) {
  T value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

template <class... Parameters>
struct Call {
  Call(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
};

template <class... Parameters>
void call(void (*kernel)(Parameters...), [[maybe_unused]] void** addresses) {
  Call<Parameters...>{kernel, parameter<Parameters>(*addresses++)...};  // Braces fix the order.
}

// Writes the size of each parameter, and returns how many there are.
template <class... Parameters>
int parameter_sizes(void (*)(Parameters...), [[maybe_unused]] unsigned* sizes) {
  ((*sizes++ = sizeof(Parameters)), ...);
  return sizeof...(Parameters);
}
}  // namespace emulator
