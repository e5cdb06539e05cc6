// A pack of SIMD lanes that stands in for a scalar: one cell per lane. For the CPU only; the width
// is that of the instruction set which the including file is compiled for.
#pragma once

#if defined(__AVX2__) || defined(__FMA__)
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "cellwise/simd/mask.hpp"

namespace cw {

template <class S>
struct Pack {
  using Vector = typename Vectors<S>::Values;
  using Bits = typename Vectors<S>::Bits;
  Vector v;

  Pack() = default;
  CW_FN Pack(Vector lanes) : v(lanes) {}
  CW_FN explicit Pack(S value) : v(value - Vector{}) {}  // Subtracting keeps the sign of zero.

  // Neither needs an aligned address.
  static CW_FN Pack load(const void* from) {
    Vector lanes;
    __builtin_memcpy(&lanes, from, sizeof lanes);
    return lanes;
  }
  CW_FN void store(void* to) const { __builtin_memcpy(to, &v, sizeof v); }

  friend CW_FN Pack operator-(Pack a) { return -a.v; }
  friend CW_FN Pack operator+(Pack a, Pack b) { return a.v + b.v; }
  friend CW_FN Pack operator-(Pack a, Pack b) { return a.v - b.v; }
  friend CW_FN Pack operator*(Pack a, Pack b) { return a.v * b.v; }
  friend CW_FN Pack operator/(Pack a, Pack b) { return a.v / b.v; }

  friend CW_FN Lanes<S> operator<(Pack a, Pack b) { return Lanes<S>::less(a.v, b.v); }
  friend CW_FN Lanes<S> operator<=(Pack a, Pack b) { return Lanes<S>::at_most(a.v, b.v); }
  friend CW_FN Lanes<S> operator==(Pack a, Pack b) { return Lanes<S>::equal(a.v, b.v); }
  friend CW_FN Lanes<S> operator>(Pack a, Pack b) { return b < a; }
  friend CW_FN Lanes<S> operator>=(Pack a, Pack b) { return b <= a; }
  friend CW_FN Lanes<S> operator!=(Pack a, Pack b) { return !(a == b); }
};

template <class S>
struct Traits<Pack<S>> {
  using Scalar = S;
  using Real = Pack<S>;
  using Mask = Lanes<S>;
  static constexpr int lanes = kVectorBytes / sizeof(S);
};

template <class S>
CW_FN Pack<S> select(Lanes<S> m, Pack<S> a, Pack<S> b) {
  return m.choose(a.v, b.v);
}

template <class S>
CW_FN void swap_where(Lanes<S> m, Pack<S>& a, Pack<S>& b) {
  m.swap(a.v, b.v);
}

template <int... kIndex>
struct Sequence {};

#if defined(__clang__)
template <class, int... kIndex>
using SequenceOf = Sequence<kIndex...>;
template <int kCount>
using UpTo = __make_integer_seq<SequenceOf, int, kCount>;
#else
template <int kCount>
using UpTo = Sequence<__integer_pack(kCount)...>;
#endif

// Lane i of the result is lane Pattern::source(i) of a and b laid end to end.
template <class Pattern, class S, int... kLane>
CW_FN Pack<S> shuffle(Pack<S> a, Pack<S> b, Sequence<kLane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a.v, b.v, Pattern::source(kLane)...);
#else
  return __builtin_shuffle(a.v, b.v, typename Pack<S>::Bits{unsigned(Pattern::source(kLane))...});
#endif
}

template <int W, int kLane>
struct OneLane {
  static constexpr int source(int lane) { return lane == kLane ? lane : W + lane; }
};

// One lane of a, and the others of b. Without mask registers that is cheaper than `select`.
template <int kLane, class S>
CW_FN Pack<S> select_lane(Pack<S> a, Pack<S> b) {
  constexpr int W = Traits<Pack<S>>::lanes;
  return shuffle<OneLane<W, kLane>>(a, b, UpTo<W>{});
}

template <class S>
CW_FN void store_whole_numbers(Pack<S> x, int* to) {
  typedef int Whole __attribute__((vector_size(sizeof(int) * Traits<Pack<S>>::lanes)));
  const Whole whole = __builtin_convertvector(x.v, Whole);
  __builtin_memcpy(to, &whole, sizeof whole);
}

template <int kBits, class S>
CW_FN Pack<S> shift_left(Pack<S> x) {
  return typename Pack<S>::Vector(typename Pack<S>::Bits(x.v) << kBits);
}

template <int kBits, class S>
CW_FN Pack<S> shift_right(Pack<S> x) {
  return typename Pack<S>::Vector(typename Pack<S>::Bits(x.v) >> kBits);
}

template <class S>
CW_FN Pack<S> bit_or(Pack<S> a, Pack<S> b) {
  using Bits = typename Pack<S>::Bits;
  return typename Pack<S>::Vector(Bits(a.v) | Bits(b.v));
}

template <class S>
CW_FN Pack<S> bit_and(Pack<S> a, Pack<S> b) {
  using Bits = typename Pack<S>::Bits;
  return typename Pack<S>::Vector(Bits(a.v) & Bits(b.v));
}

template <class S>
CW_FN Pack<S> abs(Pack<S> x) {
  return typename Pack<S>::Vector(typename Pack<S>::Bits(x.v) & ~to_bits(S(-0.0)));
}

template <class S>
CW_FN Pack<S> copysign(Pack<S> x, Pack<S> sign) {
  const Pack<S> bit = typename Pack<S>::Vector(typename Pack<S>::Bits(sign.v) & to_bits(S(-0.0)));
  return bit_or(abs(x), bit);
}

#if defined(__SSE2__)

CW_FN Pack<float> sqrt(Pack<float> x) { return CW_X86(sqrt_ps)(x.v); }
CW_FN Pack<double> sqrt(Pack<double> x) { return CW_X86(sqrt_pd)(x.v); }
CW_FN Pack<float> min(Pack<float> a, Pack<float> b) { return CW_X86(min_ps)(a.v, b.v); }
CW_FN Pack<double> min(Pack<double> a, Pack<double> b) { return CW_X86(min_pd)(a.v, b.v); }
CW_FN Pack<float> max(Pack<float> a, Pack<float> b) { return CW_X86(max_ps)(a.v, b.v); }
CW_FN Pack<double> max(Pack<double> a, Pack<double> b) { return CW_X86(max_pd)(a.v, b.v); }

#else

template <class S>
CW_FN Pack<S> sqrt(Pack<S> x) {
  for (int lane = 0; lane < Traits<Pack<S>>::lanes; ++lane) x.v[lane] = sqrt(S(x.v[lane]));
  return x;
}
template <class S>
CW_FN Pack<S> min(Pack<S> a, Pack<S> b) {
  return select(a < b, a, b);
}
template <class S>
CW_FN Pack<S> max(Pack<S> a, Pack<S> b) {
  return select(a > b, a, b);
}

#endif

template <class S>
CW_FN Pack<S> fma(Pack<S> a, Pack<S> b, Pack<S> c) {
#if defined(__FMA__)
  if constexpr (is_same<S, float>) {
    return CW_X86(fmadd_ps)(a.v, b.v, c.v);
  } else {
    return CW_X86(fmadd_pd)(a.v, b.v, c.v);
  }
#elif defined(__aarch64__)
  if constexpr (is_same<S, float>) {
    return vfmaq_f32(c.v, a.v, b.v);
  } else {
    return vfmaq_f64(c.v, a.v, b.v);
  }
#else
  return a * b + c;
#endif
}

#if defined(__FMA__)
// GCC would negate `a` with an instruction of its own, where several products share it.
CW_FN Pack<float> fnma(Pack<float> a, Pack<float> b, Pack<float> c) {
  return CW_X86(fnmadd_ps)(a.v, b.v, c.v);
}
CW_FN Pack<double> fnma(Pack<double> a, Pack<double> b, Pack<double> c) {
  return CW_X86(fnmadd_pd)(a.v, b.v, c.v);
}
#endif

}  // namespace cw
