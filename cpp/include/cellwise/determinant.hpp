// The determinant, as the product of the pivots.
#pragma once

#include "cellwise/elimination.hpp"

namespace cw {

// mantissa · 2^exponent, which cannot overflow. Lanes that are not usable hold no meaning.
template <class T>
struct Determinant {
  T mantissa;
  Real<T> exponent;
  Status<T> status;
  bool plain;  // The exponent is 0 in every lane.

  // Moves the size of x into the exponent.
  CW_FN T absorb(T x, Mask<T> where) {
    const Real<T> shift = select(where, cw::exponent(x), constant<T>(0));
    exponent = exponent + shift;
    plain = false;
    return ldexp(x, -shift);
  }

  // `value` where the cell is regular, `if_singular` where it is not, and NaN for NaN or inf.
  template <class V>
  CW_FN V finish(V value, V if_singular) const {
    return select(status.finite, select(status.failed, if_singular, value), nan<V>());
  }

  CW_FN T value() const { return finish(plain ? mantissa : ldexp(mantissa, exponent), zero<T>()); }
};

// The product of the pivots. Only if `careful` may some of them lie outside the safe range.
template <class T, class N>
CW_FN Determinant<T> multiply_pivots(FactorView<T, N> f, Status<T> status, bool careful) {
  const int n = f.square.rows;
  Determinant<T> d{one<T>(), constant<T>(0), status, !careful};
  const bool scaled = careful && any(status.scaled);
  CW_UNROLL
  for (int k = 0; k < n; ++k) {
    T pivot = f.square(k, k);
    if (k + 1 < n) pivot = select(f.pivot_row(k) == constant<T>(k), pivot, -pivot);
    if (careful) pivot = d.absorb(pivot, !is_safe(abs1(pivot)));
    if (scaled) d.exponent = d.exponent + f.row_exponent(k) + f.column_exponent(k);
    d.mantissa = k == 0 ? pivot : d.mantissa * pivot;
    if (k % 4 == 3 && k + 1 < n) d.mantissa = d.absorb(d.mantissa, Mask<T>(true));
  }
  return d;
}

template <class T, class N>
CW_OUTLINED Determinant<T> determinant_carefully(View<T, N, N> a, Workspace work) {
  auto factors = factor_lu(a, work);
  return multiply_pivots(factors.view(), factors.status, true);
}

template <class T, class N>
CW_FN Determinant<T> determinant(View<T, N, N> a, const Workspace& work) {
  Workspace rest = work;
  Factors<T, N> factors(rest, a.rows);
  if (factor_plainly(a, factors)) return multiply_pivots(factors.view(), factors.status, false);
  const Determinant<T> d = determinant_carefully(any_size(a), work);
  return {d.mantissa, d.exponent, d.status, false};  // By parts, so that it stays in registers.
}

}  // namespace cw
