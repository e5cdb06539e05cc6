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

  // Moves the size of x into the exponent. Unless `careful`, x must be far from the range's ends.
  CW_FN T absorb(T x, Mask<T> where, bool careful) {
    const Real<T> own = careful ? cw::exponent(x) : stored_exponent(abs_max(x));
    const Real<T> shift = select(where, own, constant<T>(0));
    exponent = exponent + shift;
    plain = false;
    return careful ? ldexp(x, -shift) : x * power_of_two(-shift);
  }

  // `value` where the cell is regular, `if_singular` where it is not, and NaN for NaN or inf.
  template <class V>
  CW_FN V finish(V value, V if_singular) const {
    return select(status.finite, select(status.failed, if_singular, value), nan<V>());
  }

  CW_FN T value() const { return finish(plain ? mantissa : ldexp(mantissa, exponent), zero<T>()); }
};

// The product of the pivots. Only if `careful` may they be of any size, or scaled. Otherwise
// `all_safe` tells whether four can be multiplied as they are.
template <class T, class N>
CW_FN Determinant<T> multiply_pivots(FactorView<T, N> f, Status<T> status, bool all_safe,
                                     bool careful = false) {
  const int n = f.square.rows;
  Determinant<T> d{one<T>(), constant<T>(0), status, !careful};
  const bool scaled = careful && any(status.scaled);
  CW_UNROLL
  for (int k = 0; k < n; ++k) {
    T pivot = f.square(k, k);
    if (k + 1 < n) pivot = select(f.pivot_row(k) == constant<T>(k), pivot, -pivot);
    if (!all_safe) pivot = d.absorb(pivot, !is_safe(abs1(pivot)), careful);
    if (scaled) d.exponent = d.exponent + f.row_exponent(k) + f.column_exponent(k);
    d.mantissa = k == 0 ? pivot : d.mantissa * pivot;
    if (k % 4 == 3 && k + 1 < n) d.mantissa = d.absorb(d.mantissa, Mask<T>(true), false);
  }
  return d;
}

template <class T, class N>
CW_OUTLINED Determinant<T> determinant_carefully(View<T, N, N> a, Workspace work) {
  auto factors = factor_lu(a, work);
  return multiply_pivots(factors.view(), factors.status, false, true);
}

template <class T, class N>
CW_FN Determinant<T> determinant(View<T, N, N> a, const Workspace& work) {
  HastyLu<T, N> lu(a, work);
  if (lu.suffices_for(a)) return multiply_pivots(lu.view(), lu.status, all(lu.range.all_safe()));
  const Determinant<T> d = determinant_carefully(any_size(a), work);
  return {d.mantissa, d.exponent, d.status, false};  // By parts, so that it stays in registers.
}

}  // namespace cw
