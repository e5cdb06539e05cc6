// What differs between the host compilers and NVRTC. NVRTC has no standard library, so the headers
// in this folder include only each other.
#pragma once

#if defined(__CUDACC_RTC__) || defined(__CUDACC__)
#define CW_DEVICE 1
#define CW_FN __device__ __forceinline__
#define CW_OUTLINED __device__ __forceinline__  // A call would move the cell out of registers.
#define CW_LAMBDA
#if defined(CW_TEAM_LANES)
#define CW_UNROLL _Pragma("unroll 4")  // Enough for a block in registers.
#else
#define CW_UNROLL _Pragma("unroll")
#endif
#define CW_ROLLED _Pragma("unroll 1")
#else
#define CW_DEVICE 0
#if defined(CW_INLINE_FROM_TOP)
// The same code in the end, but GCC does not optimise it again at every level of inlining.
#define CW_FN inline
#define CW_OUTLINED __attribute__((noinline, flatten))
#define CW_LAMBDA
#else
#define CW_FN inline __attribute__((always_inline))
#define CW_OUTLINED __attribute__((noinline))
#define CW_LAMBDA __attribute__((always_inline))
#endif
#define CW_UNROLL  // The hosts' pragmas would also unroll loops whose length is not a constant.
#define CW_ROLLED
#endif

#if CW_DEVICE || defined(__FMA__) || defined(__aarch64__)
#define CW_HAS_FMA 1
#else
#define CW_HAS_FMA 0
#endif

#ifndef CW_CHECK_INDEX
#define CW_CHECK_INDEX(inside)  // The emulator of CUDA defines it.
#endif

namespace cw {

using Index = long long;

// How many vectors, or numbers of a CUDA thread, a block may keep in registers.
#if CW_DEVICE || defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kRegisters = 32;
#else
inline constexpr int kRegisters = 16;
#endif

template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;

}  // namespace cw
