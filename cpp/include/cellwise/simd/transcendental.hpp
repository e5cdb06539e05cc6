// The common transcendental functions on packs, to a few ulp and with libm's special cases. Each
// reduces its argument exactly to a short interval, where a Taylor series converges fast.
#pragma once

#include "cellwise/elementwise.hpp"
#include "cellwise/logarithm.hpp"
#include "cellwise/simd/paired.hpp"

namespace cw::elementwise {

template <class R>
CW_FN constexpr auto by_precision(auto if_single, auto if_double) {
  return is_same<Scalar<R>, float> ? if_single : if_double;
}

constexpr double factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }

// The sum of x^i / (kFirst + i·kStep)! for i < kTerms.
template <int kFirst, int kStep, int kTerms, class R>
CW_FN R factorial_series(R x) {
  constexpr double kCoefficient = 1 / factorial(kFirst);
  if constexpr (kTerms == 1) {
    return constant<R>(kCoefficient);
  } else {
    return fma(factorial_series<kFirst + kStep, kStep, kTerms - 1>(x), x,
               constant<R>(kCoefficient));
  }
}

// exp(x) = 2^n (1 + excess), for x between `low` and where exp overflows.
template <class R>
struct ReducedExp {
  R n, excess;

  CW_FN ReducedExp(R x, double low) {
    // In this order, max and min pass NaN on.
    x = min(constant<R>(by_precision<R>(89.0, 710.0)), max(constant<R>(low), x));
    n = round_small(x * constant<R>(1.4426950408889634));
    // log 2 in two parts, the first so short that its product with n is exact.
    const R high = constant<R>(by_precision<R>(0.693359375, 0.6931471803691238));
    const R rest = constant<R>(by_precision<R>(-2.1219444005469058e-4, 1.9082149292705877e-10));
    const R r = fnma(n, rest, fnma(n, high, x));
    // The even and the odd terms are summed apart, which halves the chain of dependent steps.
    constexpr int kTerms = by_precision<R>(3, 6);
    const R z = r * r;
    excess =
        fma(z, fma(r, factorial_series<3, 2, kTerms>(z), factorial_series<2, 2, kTerms>(z)), r);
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
  constexpr double kLow = by_precision<R>(-104.0, -746.0);
  const ReducedExp<R> e(x, kLow);
  // Underflow is slow on many processors, and saturated activations would be full of it.
  return scale_by(select(x < constant<R>(kLow), zero<R>(), one<R>() + e.excess), e.n);
}

template <class R>
CW_FN R expm1(R x) {
  const ReducedExp<R> e(x, -40.0);
  const R scale = power_of_two(e.n - one<R>());  // 2^n itself may overflow.
  const R half = fma(scale, e.excess, scale - constant<R>(0.5));
  return select(abs(x) < R(Limits<R>::eps / 4), x, half + half);
}

template <class R>
CW_FN R tanh(R x) {
  const R size = min(constant<R>(20), abs(x)), t = expm1(size + size);
  return copysign(t / (t + constant<R>(2)), x);
}

template <class R>
CW_FN R sigmoid(R x) {
  return sigmoid(x, exp(-abs(x)));
}

template <class R>
CW_FN R log(R x) {
  const R special = select(x == zero<R>(), -infinity<R>(), select(x < zero<R>(), nan<R>(), x));
  return select(x > zero<R>() && is_finite(x), log_scaled(x, zero<R>()), special);
}

// log(u) for the rounded u = 1 + x, corrected to first order for that rounding.
template <class R>
CW_FN R log1p(R x) {
  const R u = one<R>() + x, lost = x - (u - one<R>());
  const R correction = select(u > zero<R>() && is_finite(u), lost / u, zero<R>());
  return select(x == zero<R>(), x, log(u) + correction);
}

// Applies a scalar function, such as libm's, to each lane.
template <class S, class... Others>
CW_FN Pack<S> each_lane(auto function, Pack<S> x, Others... others) {
  for (int i = 0; i < Traits<Pack<S>>::lanes; ++i)
    x.v[i] = S(function(S(x.v[i]), S(others.v[i])...));
  return x;
}

template <class S, class... Others>
CW_FN Paired<S> each_lane(auto function, Paired<S> x, Others... others) {
  return {each_lane(function, x.low, others.low...), each_lane(function, x.high, others.high...)};
}

// sin(x + kQuarters·π/2). The parts of π/2 are so short that, below the limit, each product with n
// is exact. Beyond it, libm has the long reduction.
template <int kQuarters, class R>
CW_FN R shifted_sine(R x) {
  constexpr double kHalfPi[2][4] = {
      {0x1.92p0, 0x1.fb4p-12, 0x1.444p-24, 0x1.68c234p-39},
      {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104}};
  const R n = round_small(x * constant<R>(0.6366197723675814));
  R r = x;
  for (const double part : kHalfPi[by_precision<R>(0, 1)]) r = fnma(n, constant<R>(part), r);

  constexpr int kTerms = by_precision<R>(5, 8);
  const R z = -(r * r);
  const R sine = fma(r * z, factorial_series<3, 2, kTerms>(z), r);
  const R cosine = fma(z, factorial_series<2, 2, kTerms>(z), one<R>());
  const R quarters = n + constant<R>(kQuarters);
  const R quadrant = quarters - constant<R>(4) * floor(quarters * constant<R>(0.25));
  const R value = select(quadrant == one<R>() || quadrant == constant<R>(3), cosine, sine);
  const R near = select(quadrant > one<R>(), -value, value);

  const Mask<R> far = abs(x) > constant<R>(by_precision<R>(6000.0, 1e6));
  if (!any(far)) return near;
  const auto libm = [](double lane) {
    return kQuarters ? __builtin_cos(lane) : __builtin_sin(lane);
  };
  return select(far, each_lane(libm, x), near);
}

template <class R>
CW_FN R sin(R x) {
  return select(x == zero<R>(), x, shifted_sine<0>(x));
}

template <class R>
CW_FN R cos(R x) {
  return shifted_sine<1>(x);
}

}  // namespace cw::elementwise
