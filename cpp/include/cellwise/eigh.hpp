// eigh and eigvalsh: Jacobi rotations at constant sizes, and tridiagonal QR at run-time ones.
#pragma once

#include "cellwise/cholesky.hpp"
#include "cellwise/fast_jacobi.hpp"
#include "cellwise/tridiagonal.hpp"

#ifndef CW_SHARED
#define CW_SHARED CW_OUTLINED  // A snippet has one caller, and inlines it.
#endif

namespace cw {

// The ascending eigenvalues at the working scale, and eigenvectors of any phase. `vectors` has no
// rows if they are not wanted.
template <class T, class N, class Rows>
CW_FN Scaling<Real<T>> scaled_eigh_inline(View<T, N, N> a, View<Real<T>, N, One> values,
                                          View<T, Rows, N> vectors, Workspace work) {
  auto lower = allocate<T>(work, a.rows, a.rows);
  auto d = allocate<Real<T>>(work, a.rows);
  auto v = allocate<T>(work, vectors.rows, a.rows);
  copy_hermitian(a, lower.view(), false);
  auto scaling = to_working_scale(lower.view());
  const auto by_jacobi = [&](auto matrix) CW_LAMBDA {
    set_identity(v.view());
    if constexpr (has_fast_jacobi<T, N>) {
      diagonalise_fast(matrix, d.view(), v.view());
    } else {
      diagonalise_jacobi(matrix, d.view(), v.view());
    }
    sort_columns<false>(d.view(), v.view());
  };
  if constexpr (is_const<N>) {
    by_jacobi(lower.view());
  } else if (team_prefers_jacobi(a.rows, a.rows)) {
    if constexpr (kTeamwork) by_jacobi(lower);
  } else {
    const Mask<T> converged = eigh_by_reduction(lower, d, v, work);
    scaling.valid = scaling.valid && converged;
  }
  copy(d.view(), values);
  copy(v.view(), vectors);
  return scaling;
}

// Every function of a Hermitian matrix shares this code.
template <class T, class N, class Rows>
CW_SHARED Scaling<Real<T>> scaled_eigh(View<T, N, N> a, View<Real<T>, N, One> values,
                                       View<T, Rows, N> vectors, Workspace work) {
  return scaled_eigh_inline(a, values, vectors, work);
}

// The ascending eigenvalues of the Hermitian matrix in the lower triangle of `a`.
template <class T, class N>
CW_FN void eigvalsh(View<T, N, N> a, View<Real<T>, N, One> values, Workspace work) {
  restore_scale(values, scaled_eigh(a, values, a.block(0, 0, no_size(a.rows), a.rows), work));
}

// Likewise, with the eigenvectors as columns.
template <class T, class N>
CW_FN void eigh(View<T, N, N> a, View<Real<T>, N, One> values, View<T, N, N> vectors,
                Workspace work) {
  const auto scaling = scaled_eigh(a, values, vectors, work);
  restore_scale(values, scaling);
  CW_SPLIT(j, 0, a.rows) fix_phase(vectors.column(j));
  poison(vectors, !scaling.valid);
}

struct Eigvalsh {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    eigvalsh(operand<T>(cell, 0, n, n), operand<Real<T>>(cell, 1, n), cell.work);
    return Mask<T>(false);
  }
};

struct Eigh {
  using Ranks = DenseRanks<1, 2, 1, 2>;
  template <RealNumber T>
  static CW_FN Mask<T> attempt(Cell& cell, Const<2> n) {
    const auto values = operand<Real<T>>(cell, 1, n);
    const auto vectors = operand<T>(cell, 2, n, n);
    const auto scaling = scaled_eigh_inline(operand<T>(cell, 0, n, n), values, vectors, cell.work);
    restore_scale(values, scaling.exponent);
    for_each_step(n, [&](int j) CW_LAMBDA { fix_phase(vectors.column(j)); });
    return !scaling.valid;
  }

  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    eigh(operand<T>(cell, 0, n, n), operand<Real<T>>(cell, 1, n), operand<T>(cell, 2, n, n),
         cell.work);
    return Mask<T>(false);
  }
};

}  // namespace cw
