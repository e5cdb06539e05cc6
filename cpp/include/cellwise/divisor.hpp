// Dividing many numbers by one pivot, at the price of one division. Unlike a product with the
// reciprocal, p / p is exactly 1: that is what lets equal rows cancel to a zero pivot.
#pragma once

#include "cellwise/exponent.hpp"

namespace cw {

template <class R>
struct Divisor {
  R pivot, reciprocal;

  CW_FN explicit Divisor(R p) : pivot(p), reciprocal(one<R>() / p) {}
  CW_FN Divisor(R p, R known_reciprocal) : pivot(p), reciprocal(known_reciprocal) {}

  CW_FN R divide(R x) const {
    if constexpr (CW_HAS_FMA) {
      const R estimate = x * reciprocal;  // One Newton step on the exact remainder corrects it.
      return fma(fnma(estimate, pivot, x), reciprocal, estimate);
    } else {
      return x / pivot;
    }
  }

  CW_FN Complex<R> divide(Complex<R> z) const { return {divide(z.re), divide(z.im)}; }
};

template <class R>
struct Divisor<Complex<R>> {
  R scale;  // Keeps the squared modulus in range.
  Complex<R> pivot;
  Divisor<R> norm;
  Complex<R> reciprocal;

  CW_FN explicit Divisor(Complex<R> p)
      : scale(normaliser(abs_max(p))),
        pivot(p * scale),
        norm(abs_squared(pivot)),
        reciprocal(conj(pivot) * norm.reciprocal * scale) {}

  CW_FN Complex<R> divide(Complex<R> x) const {
    // Not fused: for x = p, the parts must round just as the norm did, and cancel.
    const Complex<R> z = x * scale;
    return norm.divide(
        Complex<R>(z.re * pivot.re + z.im * pivot.im, z.im * pivot.re - z.re * pivot.im));
  }
};

}  // namespace cw
