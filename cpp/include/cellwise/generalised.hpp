// eigh and eigvalsh of a·v = λ·b·v. With b = L·Lᴴ they are those of L⁻¹·a·L⁻ᴴ, whose vectors L⁻ᴴ
// takes back. As in LAPACK, the errors grow with the condition number of b.
#pragma once

#include "cellwise/eigh.hpp"
#include "cellwise/small_product.hpp"

namespace cw {

// Returns the lanes in which b is not positive definite. `vectors` has no rows if not wanted.
template <class T, class N, class Rows>
CW_FN Mask<T> generalised_eigh(View<T, N, N> a, View<T, N, N> b, View<Real<T>, N, One> values,
                               View<T, Rows, N> vectors, Workspace work) {
  const N n = a.rows;
  auto factor = allocate<T>(work, n, n), half = allocate<T>(work, n, n);
  auto reduced = allocate<T>(work, n, n);
  auto reciprocal = allocate<T>(work, n);
  const Mask<T> failed = cholesky(b, factor.view(), false, work);
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    half(i, j) = i == j ? T(real(a(i, i))) : i > j ? a(i, j) : conj(a(j, i));
    if (i == j) reciprocal(i) = T(constant<T>(1) / real(factor(i, i)));
  });
  substitute_forward(factor.view(), half.view(), reciprocal.view());
  for_each_index(a, [&](int i, int j) CW_LAMBDA { reduced(i, j) = conj(half(j, i)); });
  substitute_forward(factor.view(), reduced.view(), reciprocal.view());

  const auto scaling = scaled_eigh(reduced.view(), values, vectors, work);
  restore_scale(values, scaling);
  if constexpr (is_same<Rows, N>) {
    if (vectors.rows == 0) return failed;
    conjugate(factor.view());
    substitute_backward(factor.view().transposed(), vectors, reciprocal.view());
    CW_SPLIT(j, 0, n) fix_phase(vectors.column(j));
    poison(vectors, !scaling.valid);
  }
  return failed;
}

struct GeneralisedEigvalsh {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    const auto a = operand<T>(cell, 0, n, n);
    return generalised_eigh(a, operand<T>(cell, 1, n, n), operand<Real<T>>(cell, 2, n),
                            a.block(0, 0, no_size(n), n), cell.work);
  }
};

struct GeneralisedEigh {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    return generalised_eigh(operand<T>(cell, 0, n, n), operand<T>(cell, 1, n, n),
                            operand<Real<T>>(cell, 2, n), operand<T>(cell, 3, n, n), cell.work);
  }
};

}  // namespace cw
