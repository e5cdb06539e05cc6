// The hyperbolic functions and their inverses on packs, in forms that neither cancel nor overflow
// before the result does.
#pragma once

#include "cellwise/simd/exponential.hpp"
#include "cellwise/simd/logarithms.hpp"

namespace cw::elementwise {

// exp(size) / 2
template <class R>
CW_FN R half_exp(R size) {
  const ReducedExp<R> e(size, 0, kExpHighest<R>);
  return scale_by(one<R>() + e.excess(), e.n - one<R>());
}

template <class R>
CW_FN R sinh(R x) {
  const R size = abs(x), half = half_exp(size), z = x * x;
  const R series = fma(size * z, factorial_series<3, 2, by_precision<R>(5, 8)>(z), size);
  return copysign(select(size < one<R>(), series, half - constant<R>(0.25) / half), x);
}

template <class R>
CW_FN R cosh(R x) {
  const R half = half_exp(abs(x));
  return half + constant<R>(0.25) / half;
}

template <class R>
CW_FN R tanh(R x) {
  const R size = min(constant<R>(20), abs(x)), t = expm1(size + size);
  return copysign(t / (t + constant<R>(2)), x);
}

// log(1 + excess), where 1 + excess = size + √(size² ± 1). For a large size, whose square may
// overflow, that is log(2 · size).
template <class R>
CW_FN R hyperbolic_area(R size, R excess) {
  const Mask<R> large = size > constant<R>(4 / Limits<R>::eps);
  return log1p_scaled(select(large, size, excess), select(large, one<R>(), zero<R>()));
}

template <class R>
CW_FN R asinh(R x) {
  const R size = abs(x), z = x * x;
  return copysign(hyperbolic_area(size, size + z / (one<R>() + sqrt(fma(x, x, one<R>())))), x);
}

template <class R>
CW_FN R acosh(R x) {
  const R d = select(x < one<R>(), nan<R>(), x - one<R>());
  return hyperbolic_area(x, d + sqrt(fma(d, d, d + d)));
}

// log((1 + s) / (1 - s)) / 2. For a small s, the exact 2s is kept out of the quotient.
template <class R>
CW_FN R atanh(R x) {
  const R size = abs(x), twice = size + size;
  const Mask<R> small = size < constant<R>(0.5);
  const R quotient = select(small, twice * size, twice) / (one<R>() - size);
  const R excess = select(small, twice + quotient, quotient);
  return copysign(constant<R>(0.5) * log1p_scaled(excess, zero<R>()), x);
}

}  // namespace cw::elementwise
