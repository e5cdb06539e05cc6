// The exponential and real powers, for scalars and packs alike. Results keep their exponent apart,
// so that they neither overflow nor underflow on the way to a sum.
#pragma once

#include "cellwise/logarithm.hpp"

namespace cw {

// mantissa · 2^exponent
template <class R>
struct Split {
  R mantissa, exponent;

  CW_FN R value() const { return ldexp(mantissa, exponent); }
};

// e^x = e^r · 2^k with |r| ≤ log(2) / 2, where a short Taylor series is good to an ulp.
template <RealNumber R>
CW_FN Split<R> split_exp(R x) {
  constexpr double kFar = 3 * Limits<R>::max_exponent;  // Out of range whatever it multiplies.
  x = clamp(x, -kFar, kFar);
  const R k = round_small(x * constant<R>(1.4426950408889634));
  const R r = fnma(k, constant<R>(kLog2Low), fnma(k, constant<R>(kLog2High), x));
  constexpr int kTerms = is_same<Scalar<R>, float> ? 7 : 13;
  double coefficient = is_same<Scalar<R>, float> ? 1 / 5040.0 : 1 / 6227020800.0;
  R series = constant<R>(coefficient);
  CW_UNROLL
  for (int term = kTerms; term > 2; --term)
    series = fma(series, r, constant<R>(coefficient *= term));
  return {fma(fma(series, r, one<R>()), r, one<R>()), k};
}

// (x · 2^e)^p for a finite x > 0. The product of p and the whole exponent is formed exactly;
// exp(p · log) would lose as many ulps as the logarithm is large.
template <RealNumber R>
CW_FN Split<R> split_power(R x, R e, R p) {
  // x · 2^e = x · 2^-shift · 2^whole, and the first factor lies in [√½, √2].
  const R low = exponent(x);
  const R shift = select(ldexp(x, -low) > constant<R>(1.4142135623730951), low + one<R>(), low);
  const R whole = e + shift;

  p = clamp(p, -0x1p70, 0x1p70);
  const R spread = p * constant<R>(4097);  // Veltkamp's split leaves 12 bits for the exponent.
  const R head = spread - (spread - p), product = clamp(head * whole, -16384, 16384);
  const R k = round_small(product), fraction = fma(p - head, whole, product - k);
  const Split<R> rest =
      split_exp(fma(fraction, constant<R>(0.6931471805599453), p * log_scaled(x, -shift)));
  return {rest.mantissa, rest.exponent + k};
}

template <RealNumber R>
CW_FN Mask<R> is_whole(R x) {
  const R size = abs(x), shifter = integer_shifter<R>();
  return size >= shifter || (size + shifter) - shifter == size;
}

}  // namespace cw
