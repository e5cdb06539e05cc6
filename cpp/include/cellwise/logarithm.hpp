// The natural logarithm, for scalars and packs alike.
#pragma once

#include "cellwise/exponent.hpp"

namespace cw {

// log 2 in two parts, the first so short that its product with an exponent is exact.
inline constexpr double kLog2High = 0.693359375, kLog2Low = -2.1219444005469058e-4;

// log(x · 2^e) for a finite x > 0, to about an ulp. With the mantissa m reduced to [√½, √2],
// log m = 2 atanh(s) for s = (m - 1) / (m + 1), and s² < 0.03 makes that series short.
template <RealNumber R>
CW_FN R log_scaled(R x, R e) {
  const R shift = exponent(x);
  R m = ldexp(x, -shift);
  const Mask<R> high = m > constant<R>(1.4142135623730951);
  m = select(high, m * constant<R>(0.5), m);
  e = e + select(high, shift + one<R>(), shift);

  const R f = m - one<R>(), s = f / (m + one<R>()), z = s * s;
  constexpr int kTerms = is_same<Scalar<R>, float> ? 4 : 10;
  R series = zero<R>();
  CW_UNROLL
  for (int k = kTerms; k >= 1; --k) series = (series + constant<R>(2.0 / (2 * k + 1))) * z;
  const R log_m = fnma(s, f - series, f);  // 2s = f - s·f, and f is exact.

  return fma(e, constant<R>(kLog2High), fma(e, constant<R>(kLog2Low), log_m));
}

}  // namespace cw
