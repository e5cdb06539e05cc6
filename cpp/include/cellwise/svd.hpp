// svd and svdvals: one-sided Jacobi rotations at constant sizes, and bidiagonal QR at run-time
// ones. A wide cell is decomposed as its transpose.
#pragma once

#include "cellwise/bidiagonal.hpp"
#include "cellwise/jacobi.hpp"
#include "cellwise/qr.hpp"

namespace cw {

// The length of a column at the working scale.
template <class X>
CW_FN Real<typename X::Value> column_length(X x) {
  using R = Real<typename X::Value>;
  const R squares = sum_of_squares(x);
  const Mask<R> tiny = squares < constant<R>(kTinySquares<R>);
  if (!any(tiny)) return sqrt(squares);
  R boosted = zero<R>();
  CW_UNROLL
  for (int i = 0; i < x.rows; ++i) boosted = add_square(x(i) * constant<R>(kBoost<R>), boosted);
  return select(tiny, sqrt(boosted) * constant<R>(1 / kBoost<R>), sqrt(squares));
}

// In the lanes of `where`, u becomes the Q of `columns`. That changes those that are orthogonal
// only by rounding, and finds directions for the rest. `tau` and `q` are scratch.
template <class A, class Tau, class U>
CW_OUTLINED void complete_basis(A columns, Tau tau, U q, U u, Mask<typename A::Value> where) {
  triangularise(columns, tau);
  form_q(columns, tau, q);
  for_each_index(u, [&](int i, int j) CW_LAMBDA { u(i, j) = select(where, q(i, j), u(i, j)); });
}

template <class T, class M, class N, class P, class Wanted>
CW_FN void svd_by_jacobi(View<T, M, N> a, View<T, M, P> u, View<Real<T>, N, One> values,
                         View<T, Wanted, N> vh, Workspace work) {
  using R = Real<T>;
  auto v = allocate<T>(work, vh.rows, a.columns);
  auto lengths = allocate<R>(work, a.columns);
  set_identity(v.view());
  orthogonalise_jacobi(a, v.view());
  CW_SPLIT(j, 0, a.columns) lengths(j) = column_length(a.column(j));
  sort_columns<true>(lengths.view(), a, v.view());
  copy(lengths.view(), values);
  if (a.columns == 0) return set_identity(u);
  if constexpr (!is_same<Wanted, Const<0>>) {
    if (vh.rows == 0) return;
    for_each_index(vh, [&](int i, int j) CW_LAMBDA { vh(i, j) = conj(v(j, i)); });
    CW_SPLIT(j, 0, u.columns) {
      const R inverse = j < a.columns ? one<R>() / lengths(j) : zero<R>();
      CW_UNROLL
      for (int i = 0; i < a.rows; ++i) u(i, j) = j < a.columns ? a(i, j) * inverse : zero<T>();
    }
    const Mask<T> incomplete =
        Mask<T>(u.columns > a.columns) || lengths(a.columns - 1) <= constant<R>(kNoiseLength<T>);
    if (any(incomplete)) {
      auto tau = allocate<T>(work, a.columns);
      auto q = allocate<T>(work, a.rows, u.columns);
      const auto complete = [&](auto columns) CW_LAMBDA {
        complete_basis(any_size(columns), any_size(tau.view()), any_size(q.view()), any_size(u),
                       incomplete);
      };
      if constexpr (is_const<N>) {  // A copy, so that no pointer takes `a` out of registers.
        Local<T, M, N> columns;
        copy(a, columns.view());
        complete(columns.view());
      } else {
        complete(a);
      }
    }
  }
}

template <class T, class M, class N, class P, class Wanted>
CW_OUTLINED Scaling<Real<T>> scaled_tall_svd(View<T, M, N> a, View<T, M, P> u,
                                             View<Real<T>, N, One> values, View<T, Wanted, N> vh,
                                             Workspace work) {
  auto scaled = allocate<T>(work, a.rows, a.columns);
  copy(a, scaled.view());
  auto scaling = to_working_scale(scaled.view());
  if constexpr (is_const<N>) {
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

// a = u·diag(values)·vh. Either u and vh are square, or they hold min(m, n) vectors each.
template <class T, class M, class N, class P, class K, class Q>
CW_FN void svd(View<T, M, N> a, View<T, M, P> u, View<Real<T>, K, One> values, View<T, Q, N> vh,
               Workspace work) {
  const auto scaling = scaled_svd(a, u, values, vh, work);
  restore_scale(values, scaling);
  const int count = vh.rows > u.columns ? int(vh.rows) : int(u.columns);
  CW_SPLIT(k, 0, count) {
    const T phase = k < vh.rows ? conj(fix_phase(vh.transposed().column(k))) : one<T>();
    if (k >= u.columns) continue;
    CW_UNROLL
    for (int i = 0; i < u.rows; ++i) u(i, k) = plain_zero(u(i, k) * phase);
  }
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
  template <class T, class M, class N, class P, class Q>
  static CW_FN Mask<T> run(Cell& cell, M m, N n, P p, Q q) {
    svd(operand<T>(cell, 0, m, n), operand<T>(cell, 1, m, p),
        operand<Real<T>>(cell, 2, smaller(m, n)), operand<T>(cell, 3, q, n), cell.work);
    return Mask<T>(false);
  }
};

}  // namespace cw
