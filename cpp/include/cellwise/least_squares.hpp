// lstsq, by orthogonal factors: the normal equations would square the condition number. A cell
// that is provably of full rank needs only its QR factors, and any other takes the SVD.
#pragma once

#include "cellwise/rank.hpp"

namespace cw {

// Both solvers hold the factors of a matrix at the working scale, and take b at that scale too.
template <class T, class M, class N>
struct SvdSolver {
  ScaledSvd<T, M, N> f;  // With u and vh conjugated, so that their transposes are the adjoints.

  CW_FN SvdSolver(View<T, M, N> a, Workspace& work) : f(a.rows, a.columns, work) {}

  CW_FN void factor(View<T, M, N> a, Workspace work) {
    f.decompose(a, work);
    conjugate(f.u.view());
    conjugate(f.vh.view());
  }

  CW_FN Real<T> exponent() const { return f.scaling.exponent; }

  template <class K>
  CW_FN void solve(View<T, M, K> b, Real<T> rtol, View<T, N, K> x, Workspace work) {
    const auto values = f.values.view();
    auto y = allocate<T>(work, values.rows, b.columns);
    set_product(y.view(), f.u.view().transposed(), b);
    CW_SPLIT(k, 0, values.rows) {
      const Real<T> reciprocal = reciprocal_or_zero(values, k, rtol);
      CW_UNROLL
      for (int j = 0; j < b.columns; ++j) y(k, j) = y(k, j) * reciprocal;
    }
    set_product(x, f.vh.view().transposed(), y.view());
    poison(x, !(f.scaling.valid && rtol == rtol));
  }
};

// For tall and square cells.
template <class T>
struct QrSolver {
  using R = Real<T>;
  View<T> q, r;  // q is conjugated.
  View<T, int, One> reciprocal;
  R condition;  // ‖R‖·‖R⁻¹‖ in the Frobenius norm, which no ratio of singular values exceeds.

  // `a` is overwritten, and becomes r.
  CW_FN void factor(View<T> a, Workspace& work) {
    const int n = a.columns;
    q = allocate<T>(work, a.rows, n);
    r = a.block(0, 0, n, n);
    reciprocal = allocate<T>(work, n);
    Workspace scratch = work;
    const auto tau = allocate<T>(scratch, n);
    const auto inverse = allocate<T>(scratch, n, n);
    triangularise(a, tau);
    form_q(a, tau, q);
    conjugate(q);
    CW_SPLIT(i, 0, n) {
      const R sign = select(real(r(i, i)) < zero<R>(), -one<R>(), one<R>());
      for (int j = 0; j < n; ++j) r(i, j) = j < i ? zero<T>() : r(i, j) * sign;
      reciprocal(i) = T(one<R>() / real(r(i, i)));
    }
    set_identity(inverse);
    substitute_backward(r, inverse, reciprocal);
    R squares = zero<R>(), inverse_squares = zero<R>();
    for_each_index(r, [&](int i, int j) CW_LAMBDA {
      squares = add_square(r(i, j), squares);
      inverse_squares = add_square(inverse(i, j), inverse_squares);
    });
    condition = sqrt(team_sum(squares) * team_sum(inverse_squares));
  }

  CW_FN Mask<T> has_full_rank(R rtol) const {
    return is_finite(condition) && condition * rtol < constant<R>(0.5);
  }

  CW_FN void solve(View<T> b, View<T> x) const {
    set_product(x, q.transposed(), b);
    substitute_backward(r, x, reciprocal);
  }
};

// Chooses between the two in each lane. A matrix of constant size has no registers for both.
template <class T>
struct AnyRankSolver {
  View<T> a;
  Scaling<Real<T>> scaling;
  QrSolver<T> by_qr;
  SvdSolver<T, int, int> by_svd;
  bool has_svd = false;  // It is computed when a lane first needs it, and then kept.

  CW_OUTLINED AnyRankSolver(View<T> matrix, Workspace& work) : a(matrix), by_svd(a, work) {
    const auto scaled = allocate<T>(work, a.rows, a.columns);
    copy(a, scaled);
    scaling = to_working_scale(scaled);
    if (a.rows >= a.columns) by_qr.factor(scaled, work);
  }

  CW_FN Real<T> exponent() const { return scaling.exponent; }

  CW_OUTLINED void solve(View<T> b, Real<T> rtol, View<T> x, Workspace work) {
    Mask<T> solved(false);
    if (a.rows >= a.columns) {
      by_qr.solve(b, x);
      solved = by_qr.has_full_rank(rtol) || !scaling.valid;
      if (all(solved)) return;
    }
    if (!has_svd) by_svd.factor(a, work);
    has_svd = true;
    const auto other = allocate<T>(work, x.rows, x.columns);
    by_svd.solve(b, rtol, other, work);
    for_each_index(x,
                   [&](int i, int j) CW_LAMBDA { x(i, j) = select(solved, x(i, j), other(i, j)); });
  }
};

template <class T, class M, class N>
CW_FN auto factor_least_squares(View<T, M, N> a, Workspace& work) {
  if constexpr (is_const<N>) {
    SvdSolver<T, M, N> solver(a, work);
    solver.factor(a, work);
    return solver;
  } else {
    return AnyRankSolver<T>(a, work);
  }
}

// Each column of b has a scale of its own, and gives NaN only if it holds NaN or inf itself.
template <class Solver, class T, class M, class N, class K>
CW_FN void solve_least_squares(Solver& solver, View<T, M, K> b, Real<T> rtol, View<T, N, K> x,
                               Workspace work) {
  auto scaled = allocate<T>(work, b.rows, b.columns);
  auto shift = allocate<Real<T>>(work, b.columns);
  copy(b, scaled.view());
  CW_UNROLL
  for (int j = 0; j < b.columns; ++j) {
    put(shift(j), to_working_scale(scaled.view().column(j)).exponent - solver.exponent());
  }
  solver.solve(scaled.view(), rtol, x, work);
  for_each_index(x,
                 [&](int i, int j) CW_LAMBDA { x(i, j) = plain_zero(ldexp(x(i, j), shift(j))); });
}

struct Lstsq {
  static constexpr bool kTwoStage = true;

  template <class T, class M, class N, class K>
  static CW_FN auto prepare(Cell& cell, M m, N n, K) {
    return factor_least_squares(operand<T>(cell, 0, m, n), cell.work);
  }

  template <class T, class M, class N, class K, class Solver>
  static CW_FN Mask<T> apply(Cell& cell, Solver& solver, M m, N n, K k) {
    solve_least_squares(solver, operand<T>(cell, 1, m, k), operand<Real<T>>(cell, 2)(0),
                        operand<T>(cell, 3, n, k), cell.work);
    return Mask<T>(false);
  }
};

// Multiplies each row by the root of its weight. A negative weight fails, and a row of weight zero
// is left out, whatever it holds.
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
    CW_SPLIT(i, 0, m) {
      negative = negative || weights(i) < zero<R>();
      const R root = sqrt(weights(i)) * factor;
      const Mask<T> left_out = weights(i) == zero<R>();
      CW_UNROLL
      for (int j = 0; j < n; ++j) weighted_a(i, j) = select(left_out, zero<T>(), a(i, j) * root);
      CW_UNROLL
      for (int j = 0; j < k; ++j) weighted_b(i, j) = select(left_out, zero<T>(), b(i, j) * root);
    }
    negative = team_any(negative);
    auto solver = factor_least_squares(weighted_a.view(), cell.work);
    solve_least_squares(solver, weighted_b.view(), operand<R>(cell, 3)(0),
                        operand<T>(cell, 4, n, k), cell.work);
    if (!any(negative)) return negative;
    Mask<T> finite = all_finite(weights);
    for_each_index(a, [&](int i, int j) CW_LAMBDA {
      finite = finite && (is_finite(a(i, j)) || weights(i) == zero<R>());
    });
    return negative && team_all(finite);
  }
};

}  // namespace cw
