// svd and svdvals: one-sided Jacobi rotations at constant sizes, and bidiagonal QR at run-time
// ones. A wide cell is decomposed as its transpose.
#pragma once

#include "cellwise/bidiagonal.hpp"
#include "cellwise/jacobi_svd.hpp"

namespace cw {

template <class T, class M, class N, class P, class Wanted>
CW_OUTLINED Scaling<Real<T>> scaled_tall_svd(View<T, M, N> a, View<T, M, P> u,
                                             View<Real<T>, N, One> values, View<T, Wanted, N> vh,
                                             Workspace work) {
  auto scaled = allocate<T>(work, a.rows, a.columns);
  copy(a, scaled.view());
  auto scaling = to_working_scale(scaled.view());
  if constexpr (!is_complex<T> && is_same<M, Const<2>> && is_same<N, Const<2>>) {
    svd_by_one_rotation(scaled.view(), u, values, vh);
  } else if constexpr (is_const<N>) {
    svd_by_jacobi(scaled.view(), u, values, vh, work);
  } else if (team_prefers_jacobi(a.rows, a.columns)) {
    if constexpr (kTeamwork) svd_by_jacobi(scaled, u, values, vh, work);
  } else {
    // For their odd pitch, and because a team's results may lie in global memory.
    const auto left = allocate<T>(work, u.rows, u.columns);
    const auto right = kTeamwork ? allocate<T>(work, vh.rows, vh.columns) : vh;
    const Mask<T> converged = svd_by_reduction(scaled, left, values, right, work);
    scaling.valid = scaling.valid && converged;
    copy(left, u);
    if (kTeamwork) copy(right, vh);
  }
  return scaling;
}

// The descending singular values at the working scale, and singular vectors of any phase. Either
// all sizes are constants or none is. Every operation that rests on the SVD shares this code.
template <class T, class M, class N, class P, class K, class Q>
CW_FN Scaling<Real<T>> scaled_svd(View<T, M, N> a, View<T, M, P> u, View<Real<T>, K, One> values,
                                  View<T, Q, N> vh, Workspace work) {
  if constexpr (!is_const<M>) {
    if (a.rows >= a.columns) return scaled_tall_svd(a, u, values, vh, work);
    return scaled_tall_svd(a.transposed(), vh.transposed(), values, u.transposed(), work);
  } else if constexpr (M::value >= N::value) {
    return scaled_tall_svd(a, u, values, vh, work);
  } else {
    return scaled_tall_svd(a.transposed(), vh.transposed(), values, u.transposed(), work);
  }
}

template <class T, class M, class N, class K>
CW_FN Scaling<Real<T>> scaled_svdvals(View<T, M, N> a, View<Real<T>, K, One> values,
                                      Workspace work) {
  const auto none = no_size(a.rows);
  return scaled_svd(a, a.block(0, 0, a.rows, none), values, a.block(0, 0, none, a.columns), work);
}

// The min(m, n) descending singular values.
template <class T, class M, class N, class K>
CW_FN void svdvals(View<T, M, N> a, View<Real<T>, K, One> values, Workspace work) {
  restore_scale(values, scaled_svdvals(a, values, work));
}

// Fixes the phase of each row of vh, and makes up for it in u.
template <class U, class Vh>
CW_FN void fix_phases(U u, Vh vh) {
  using T = typename U::Value;
  const int count = vh.rows > u.columns ? int(vh.rows) : int(u.columns);
  CW_SPLIT(k, 0, count) {
    const T phase = k < vh.rows ? conj(fix_phase(vh.transposed().column(k))) : one<T>();
    if (k >= u.columns) continue;
    CW_UNROLL
    for (int i = 0; i < u.rows; ++i) u(i, k) = with_phase(u(i, k), phase);
  }
}

// a = u·diag(values)·vh. Either u and vh are square, or they hold min(m, n) vectors each.
template <class T, class M, class N, class P, class K, class Q>
CW_FN void svd(View<T, M, N> a, View<T, M, P> u, View<Real<T>, K, One> values, View<T, Q, N> vh,
               Workspace work) {
  const auto scaling = scaled_svd(a, u, values, vh, work);
  restore_scale(values, scaling);
  fix_phases(u, vh);
  poison(u, !scaling.valid);
  poison(vh, !scaling.valid);
}

// The reduced SVD at the working scale, with its own storage.
template <class T, class M, class N>
struct ScaledSvd {
  using K = decltype(smaller(M{}, N{}));
  Storage<T, M, K> u;
  Storage<Real<T>, K> values;
  Storage<T, K, N> vh;
  Scaling<Real<T>> scaling;

  CW_FN ScaledSvd(M m, N n, Workspace& work)
      : u(allocate<T>(work, m, smaller(m, n))),
        values(allocate<Real<T>>(work, smaller(m, n))),
        vh(allocate<T>(work, smaller(m, n), n)) {}

  CW_FN ScaledSvd(View<T, M, N> a, Workspace& work) : ScaledSvd(a.rows, a.columns, work) {
    decompose(a, work);
  }

  CW_FN void decompose(View<T, M, N> a, Workspace work) {
    scaling = scaled_svd(a, u.view(), values.view(), vh.view(), work);
  }
};

struct Svdvals {
  template <class T, class M, class N>
  static CW_FN Mask<T> run(Cell& cell, M m, N n) {
    svdvals(operand<T>(cell, 0, m, n), operand<Real<T>>(cell, 1, smaller(m, n)), cell.work);
    return Mask<T>(false);
  }
};

// U has p columns and Vh has q rows.
struct Svd {
  using Ranks = DenseRanks<1, 2, 2, 1, 2>;
  template <RealNumber R>
  static CW_FN Mask<R> attempt(Cell& cell, Const<2> n) {
    const auto u = operand<R>(cell, 1, n, n), vh = operand<R>(cell, 3, n, n);
    const auto values = operand<R>(cell, 2, n);
    Local<R, Const<2>, Const<2>> scaled;
    copy(operand<R>(cell, 0, n, n), scaled.view());
    const auto scaling = to_working_scale(scaled.view());
    svd_by_one_rotation(scaled.view(), u, values, vh);
    restore_scale(values, scaling.exponent);
    fix_phases(u, vh);
    return !scaling.valid;
  }

  template <class T, class M, class N, class P, class Q>
  static CW_FN Mask<T> run(Cell& cell, M m, N n, P p, Q q) {
    svd(operand<T>(cell, 0, m, n), operand<T>(cell, 1, m, p),
        operand<Real<T>>(cell, 2, smaller(m, n)), operand<T>(cell, 3, q, n), cell.work);
    return Mask<T>(false);
  }
};

}  // namespace cw
