// pinv, matrix_rank, cond and lstsq, from the SVD at the working scale. Singular values of at most
// rtol times the largest count as zero. The normal equations, which would square the condition
// number, are never formed.
#pragma once

#include "cellwise/small_product.hpp"
#include "cellwise/svd.hpp"

namespace cw {

template <class Values, class R>
CW_FN Mask<R> is_significant(Values values, int k, R rtol) {
  return values(k) > max(rtol * values(0), zero<R>());
}

template <class Values, class R>
CW_FN R reciprocal_or_zero(Values values, int k, R rtol) {
  return select(is_significant(values, k, rtol), one<R>() / values(k), zero<R>());
}

template <class T, class M, class N>
CW_FN void pseudoinvert(View<T, M, N> a, Real<T> rtol, View<T, N, M> result, Workspace work) {
  ScaledSvd<T, M, N> f(a, work);
  const auto u = f.u.view();
  CW_UNROLL
  for (int k = 0; k < u.columns; ++k) {
    const Real<T> reciprocal = reciprocal_or_zero(f.values.view(), k, rtol);
    CW_UNROLL
    for (int i = 0; i < u.rows; ++i) u(i, k) = u(i, k) * reciprocal;
  }
  set_product(result.transposed(), u, f.vh.view());
  conjugate(result);
  restore_scale(result, Scaling<Real<T>>{-f.scaling.exponent, f.scaling.valid && rtol == rtol});
}

// The minimum-norm solutions for one matrix.
template <class T, class M, class N>
struct LeastSquares {
  using R = Real<T>;
  ScaledSvd<T, M, N> f;  // With u and vh conjugated, so that their transposes are the adjoints.

  CW_FN LeastSquares(View<T, M, N> a, Workspace& work) : f(a, work) {
    conjugate(f.u.view());
    conjugate(f.vh.view());
  }

  // Each column has a scale of its own, and is NaN only if it holds NaN or inf itself.
  template <class K>
  CW_FN void solve(View<T, M, K> b, R rtol, View<T, N, K> x, Workspace work) {
    const auto values = f.values.view();
    auto scaled = allocate<T>(work, b.rows, b.columns);
    auto y = allocate<T>(work, values.rows, b.columns);
    auto shift = allocate<R>(work, b.columns);
    copy(b, scaled.view());
    CW_UNROLL
    for (int j = 0; j < b.columns; ++j) {
      shift(j) = to_working_scale(scaled.view().column(j)).exponent - f.scaling.exponent;
    }
    set_product(y.view(), f.u.view().transposed(), scaled.view());
    CW_UNROLL
    for (int k = 0; k < values.rows; ++k) {
      const R reciprocal = reciprocal_or_zero(values, k, rtol);
      CW_UNROLL
      for (int j = 0; j < b.columns; ++j) y(k, j) = y(k, j) * reciprocal;
    }
    set_product(x, f.vh.view().transposed(), y.view());
    for_each_index(x,
                   [&](int i, int j) CW_LAMBDA { x(i, j) = plain_zero(ldexp(x(i, j), shift(j))); });
    poison(x, !(f.scaling.valid && rtol == rtol));
  }
};

struct Pinv {
  template <class T, class M, class N>
  static CW_FN Mask<T> run(Cell& cell, M m, N n) {
    pseudoinvert(operand<T>(cell, 0, m, n), operand<Real<T>>(cell, 1)(0), operand<T>(cell, 2, n, m),
                 cell.work);
    return Mask<T>(false);
  }
};

// An integer cannot be NaN, so such a cell gives -1.
struct MatrixRank {
  template <class T, class M, class N>
  static CW_FN Mask<T> run(Cell& cell, M m, N n) {
    using R = Real<T>;
    auto values = allocate<R>(cell.work, smaller(m, n));
    const auto scaling = scaled_svdvals(operand<T>(cell, 0, m, n), values.view(), cell.work);
    const R rtol = operand<R>(cell, 1)(0);
    R rank = zero<R>();
    CW_UNROLL
    for (int k = 0; k < smaller(m, n); ++k) {
      rank = select(is_significant(values.view(), k, rtol), rank + one<R>(), rank);
    }
    operand<R>(cell, 2)(0) = select(scaling.valid && rtol == rtol, rank, -one<R>());
    return Mask<T>(false);
  }
};

struct Cond {
  template <class T, class M, class N>
  static CW_FN Mask<T> run(Cell& cell, M m, N n) {
    using R = Real<T>;
    const int count = smaller(m, n);
    auto values = allocate<R>(cell.work, smaller(m, n));
    const auto scaling = scaled_svdvals(operand<T>(cell, 0, m, n), values.view(), cell.work);
    const R most = count > 0 ? values(0) : one<R>();
    const R least = count > 0 ? values(count > 0 ? count - 1 : 0) : one<R>();
    const R ratio = select(least > zero<R>(), most / least, infinity<R>());
    operand<R>(cell, 1)(0) = select(scaling.valid, ratio, nan<R>());
    return Mask<T>(false);
  }
};

struct Lstsq {
  static constexpr bool kTwoStage = true;

  template <class T, class M, class N, class K>
  static CW_FN LeastSquares<T, M, N> prepare(Cell& cell, M m, N n, K) {
    return {operand<T>(cell, 0, m, n), cell.work};
  }

  template <class T, class M, class N, class K>
  static CW_FN Mask<T> apply(Cell& cell, LeastSquares<T, M, N>& problem, M m, N n, K k) {
    problem.solve(operand<T>(cell, 1, m, k), operand<Real<T>>(cell, 2)(0),
                  operand<T>(cell, 3, n, k), cell.work);
    return Mask<T>(false);
  }
};

// Multiplies each row by the root of its weight. A negative weight fails.
struct LstsqWeighted {
  template <class T, class M, class N, class K>
  static CW_FN Mask<T> run(Cell& cell, M m, N n, K k) {
    using R = Real<T>;
    const auto a = operand<T>(cell, 0, m, n);
    const auto b = operand<T>(cell, 1, m, k);
    const auto weights = operand<R>(cell, 2, m);
    auto weighted_a = allocate<T>(cell.work, m, n);
    auto weighted_b = allocate<T>(cell.work, m, k);
    // A common factor changes no solution. With this one no root exceeds 1.
    const R factor = normaliser(sqrt(largest_entry(weights))) * constant<R>(0.5);
    Mask<T> negative(false);
    CW_UNROLL
    for (int i = 0; i < m; ++i) {
      negative = negative || weights(i) < zero<R>();
      const R root = sqrt(weights(i)) * factor;
      CW_UNROLL
      for (int j = 0; j < n; ++j) weighted_a(i, j) = a(i, j) * root;
      CW_UNROLL
      for (int j = 0; j < k; ++j) weighted_b(i, j) = b(i, j) * root;
    }
    LeastSquares<T, M, N> problem(weighted_a.view(), cell.work);
    problem.solve(weighted_b.view(), operand<R>(cell, 3)(0), operand<T>(cell, 4, n, k), cell.work);
    return any(negative) ? negative && all_finite(weights) && all_finite(a) : negative;
  }
};

}  // namespace cw
