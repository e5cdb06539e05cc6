// The exponential on packs. It reduces its argument to |r| ≤ log(2) / 2, where a Taylor series
// converges fast.
#pragma once

#include "cellwise/simd/twofold.hpp"

namespace cw::elementwise {

// Below the first, exp(x) rounds to zero. Above the second, even exp(x) / 2 overflows.
template <class R>
inline constexpr double kExpLowest = by_precision<R>(-104.0, -746.0);
template <class R>
inline constexpr double kExpHighest = by_precision<R>(90.0, 711.0);

// (exp(r) - 1 - r) / r². The even and the odd terms are summed apart, which halves the chain of
// dependent steps.
template <class R>
CW_FN R exp_curvature(R r) {
  constexpr int kTerms = by_precision<R>(3, 6);
  const R z = r * r;
  return fma(r, factorial_series<3, 2, kTerms>(z), factorial_series<2, 2, kTerms>(z));
}

// x = n log 2 + r, after x is brought within the two bounds.
template <class R>
struct ReducedExp {
  // log 2 in two parts, the first so short that its product with n is exact.
  static constexpr double kHigh = by_precision<R>(0.693359375, 0.6931471803691238);
  static constexpr double kRest = by_precision<R>(-2.1219444005469058e-4, 1.9082149292705877e-10);
  R n, head;  // r = head - n · kRest

  CW_FN ReducedExp(R x, double lowest, double highest) {
    // In this order, max and min pass NaN on.
    x = min(constant<R>(highest), max(constant<R>(lowest), x));
    n = round_small(x * constant<R>(1.4426950408889634));
    head = fnma(n, constant<R>(kHigh), x);
  }

  // exp(r) - 1
  CW_FN R excess() const {
    const R r = fnma(n, constant<R>(kRest), head);
    return fma(r * r, exp_curvature(r), r);
  }
};

// x · 2^n, for n up to twice the largest exponent.
template <class S>
CW_FN Pack<S> scale_by(Pack<S> x, Pack<S> n) {
#if defined(__AVX512F__)
  if constexpr (is_same<S, float>) {
    return _mm512_scalef_ps(x.v, n.v);
  } else {
    return _mm512_scalef_pd(x.v, n.v);
  }
#else
  const Pack<S> half = round_small(n * Pack<S>(S(0.5)));
  return x * power_of_two(half) * power_of_two(n - half);
#endif
}

template <class S>
CW_FN Paired<S> scale_by(Paired<S> x, Paired<S> n) {
  return {scale_by(x.low, n.low), scale_by(x.high, n.high)};
}

template <class R>
CW_FN R exp(R x) {
  const ReducedExp<R> e(x, kExpLowest<R>, kExpHighest<R>);
  // Underflow is slow on many processors, and saturated activations would be full of it.
  return scale_by(select(x < constant<R>(kExpLowest<R>), zero<R>(), one<R>() + e.excess()), e.n);
}

// exp(x.high + x.low). The errors before the last rounding stay well below half an ulp, so a
// result that can be represented is exact.
template <class R>
CW_FN R twofold_exp(Twofold<R> x) {
  const ReducedExp<R> e(x.high, kExpLowest<R>, kExpHighest<R>);
  // Out of range, x.low may be large or NaN.
  const R low = select(abs(x.high) <= constant<R>(-kExpLowest<R>), x.low, zero<R>());
  // If the second term is the larger, both are so small that the error does not matter.
  const Twofold<R> r = twofold_sum(e.head, fnma(e.n, constant<R>(e.kRest), low));
  const Twofold<R> linear = twofold_sum(one<R>(), r.high);
  const R rest = fma(r.high * r.high, exp_curvature(r.high), fma(r.low, linear.high, linear.low));
  return scale_by(select(x.high < constant<R>(kExpLowest<R>), zero<R>(), linear.high + rest), e.n);
}

template <class R>
CW_FN R expm1(R x) {
  const ReducedExp<R> e(x, -40.0, kExpHighest<R> - 1);
  const R scale = power_of_two(e.n - one<R>());  // 2^n itself may overflow.
  const R half = fma(scale, e.excess(), scale - constant<R>(0.5));
  return select(abs(x) < R(Limits<R>::eps / 4), x, half + half);
}

// Both sides of the quotient are scaled by 2^64, so that only its result can be subnormal.
template <class R>
CW_FN R sigmoid(R x) {
  const ReducedExp<R> e(-abs(x), kExpLowest<R>, kExpHighest<R>);
  const R unit = constant<R>(0x1p64), scale = power_of_two(e.n + constant<R>(64));
  const R small = select(x < constant<R>(kExpLowest<R>), zero<R>(), fma(e.excess(), scale, scale));
  return select(x < zero<R>(), small, unit) / (unit + small);
}

}  // namespace cw::elementwise
