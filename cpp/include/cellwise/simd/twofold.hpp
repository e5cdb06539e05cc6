// Numbers with about twice the digits, for steps whose rounding error a later step would magnify.
#pragma once

#include "cellwise/simd/series.hpp"

namespace cw::elementwise {

// The unevaluated sum of a number and a much smaller one.
template <class R>
struct Twofold {
  R high, low;
};

// a + b and its rounding error, provided that |a| ≥ |b| or the sum is exact.
template <class R>
CW_FN Twofold<R> twofold_sum(R a, R b) {
  const R sum = a + b;
  return {sum, (a - sum) + b};
}

// a · b and its rounding error. Without FMA this is Dekker's product. Its halves are cut off and
// not rounded, which cannot overflow, and leaves only the least of the four products inexact.
template <class R>
CW_FN Twofold<R> twofold_product(R a, R b) {
  const R product = a * b;
  if constexpr (CW_HAS_FMA) {
    return {product, fma(a, b, -product)};
  } else {
    constexpr int kHalf = by_precision<R>(12, 26);
    const R a_head = leading_digits<kHalf>(a), a_rest = a - a_head;
    const R b_head = leading_digits<kHalf>(b), b_rest = b - b_head;
    return {product,
            (a_head * b_head - product) + a_head * b_rest + a_rest * b_head + a_rest * b_rest};
  }
}

}  // namespace cw::elementwise
