// cholesky and cho_solve. The factor comes from A = L·D·Lᴴ, which needs no pivoting to be backward
// stable on a positive definite matrix. Taking the roots of D last keeps them off the critical
// path, and lets equal rows cancel exactly.
#pragma once

#include "cellwise/panels.hpp"
#include "cellwise/triangular.hpp"

namespace cw {

// Fills the lower triangle of `to` with the Hermitian matrix that one triangle of `a` defines.
template <class A, class To>
CW_FN void copy_hermitian(A a, To to, bool upper) {
  using T = typename A::Value;
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    if (j < i) {
      to(i, j) = upper ? conj(a(j, i)) : a(i, j);
    } else {
      to(i, j) = j == i ? T(real(a(i, i))) : zero<T>();
    }
  });
}

// For a size that is a constant, and in Crout's order for a team.
template <class T, class N>
CW_FN PivotRange<Real<T>> eliminate_hermitian_by_columns(View<T, N, N> a) {
  PivotRange<Real<T>> range;
  for_each_step(a.rows, [&](int k) CW_LAMBDA {
    const int end = panel_end(a.rows, k);
    if constexpr (!is_const<N>) {
      if (k > 0 && k % kPanelWidth == 0) update_panel<T>(a, k, end);
    }
    const Divisor<Real<T>> pivot(real(a(k, k)));
    range.add(pivot.pivot, is_const<N> && k == 0);
    if constexpr (kTeamwork) {  // Each lane reads what the others put in row k.
      CW_SPLIT(i, k + 1, a.rows) a(k, i) = conj(a(i, k));
    }
    CW_SPLIT(i, k + 1, a.rows) {
      const T entry = a(i, k), multiplier = pivot.divide(entry);
      if constexpr (!kTeamwork) a(k, i) = conj(entry);
      a(i, k) = multiplier;
      CW_UNROLL
      for (int j = k + 1; j < end; ++j) {
        if (j <= i) a(i, j) = fnma(multiplier, a(k, j), a(i, j));
      }
    }
  });
  return range;
}

// Leaves L below the diagonal and D·Lᴴ on and above it. Returns the lanes with a pivot that is not
// positive, or that may need scaling.
template <class T, class N>
CW_FN Mask<T> eliminate_hermitian(View<T, N, N> a) {
  if constexpr (CW_DEVICE || is_const<N>) {
    return eliminate_hermitian_by_columns(a).trouble();
  } else {
    Lookahead idle = Lookahead::idle(a.data);
    return eliminate_hermitian_by_panels<T>(a, idle).trouble();
  }
}

// Writes L·√D, or its conjugate transpose.
template <class T, class N>
CW_FN void write_cholesky(View<T, N, N> ldl, View<T, N, N> result, bool upper) {
  for_each_apart(ldl.rows, [&](int j) CW_LAMBDA {
    const Real<T> root = sqrt(real(ldl(j, j)));
    result(j, j) = T(root);
    CW_UNROLL
    for (int i = j + 1; i < ldl.rows; ++i) {
      const T entry = ldl(i, j) * root;
      result(i, j) = upper ? zero<T>() : entry;
      result(j, i) = upper ? conj(entry) : zero<T>();
    }
  });
}

// Factors the extreme lanes again as S⁻¹·A·S⁻¹, where the powers of two S bring the diagonal
// near 1.
template <class T, class N, class Shifts>
CW_OUTLINED Mask<T> recover_cholesky(View<T, N, N> a, View<T, N, N> result, bool upper,
                                     View<T, N, N> ldl, Shifts shift, Mask<T> trouble) {
  using R = Real<T>;
  copy_hermitian(a, ldl, upper);
  const Status<T> status = triage(ldl, trouble);
  if (any(status.scaled)) {
    CW_SPLIT(i, 0, a.rows) {
      const R half = round_small(exponent(ldl(i, i)) * constant<R>(0.5));
      shift(i) = select(status.scaled && real(ldl(i, i)) > zero<R>(), half, zero<R>());
    }
    for_each_index(
        a, [&](int i, int j) CW_LAMBDA { ldl(i, j) = ldexp(ldl(i, j), -(shift(i) + shift(j))); });
    eliminate_hermitian(ldl);
    write_cholesky(ldl, result, upper);
    for_each_index(a, [&](int i, int j) CW_LAMBDA {
      result(i, j) = ldexp(result(i, j), upper ? shift(j) : shift(i));
    });
  }
  Mask<T> definite(true);
  CW_UNROLL
  for (int k = 0; k < a.rows; ++k) definite = definite && real(result(k, k)) > zero<R>();
  poison(result, !(definite && status.finite));
  return status.finite && !definite;
}

// Returns the lanes that it may have got wrong.
template <class T, class N>
CW_FN Mask<T> hasty_cholesky(View<T, N, N> a, View<T, N, N> result, bool upper, Workspace work) {
  auto ldl = allocate<T>(work, a.rows, a.rows);
  // One branch each, rather than one for every element.
  upper ? copy_hermitian(a, ldl.view(), true) : copy_hermitian(a, ldl.view(), false);
  const Mask<T> trouble = eliminate_hermitian(ldl.view());
  upper ? write_cholesky(ldl.view(), result, true) : write_cholesky(ldl.view(), result, false);
  return trouble;
}

template <class T, class N>
CW_FN Mask<T> cholesky(View<T, N, N> a, View<T, N, N> result, bool upper, Workspace work) {
  const Mask<T> trouble = hasty_cholesky(a, result, upper, work);
  if (!any_rare(trouble)) return trouble;
  auto spare = allocate<T>(work, a.rows, a.rows);
  auto shift = allocate<Real<T>>(work, a.rows);
  return recover_cholesky(any_size(a), any_size(result), upper, any_size(spare.view()),
                          any_size(shift.view()), trouble);
}

// Option 0: upper.
struct Cholesky {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    return cholesky(operand<T>(cell, 0, n, n), operand<T>(cell, 1, n, n), cell.option[0] != 0,
                    cell.work);
  }

  using Ranks = DenseRanks<1, 2, 2>;
  template <class T, class N>
  static CW_FN Mask<T> attempt(Cell& cell, N n) {
    return hasty_cholesky(operand<T>(cell, 0, n, n), operand<T>(cell, 1, n, n), cell.option[0] != 0,
                          cell.work);
  }
};

struct CholeskySolver {
  template <class F, class Y>
  CW_FN void operator()(F f, Y y) const {
    // L⁻ᴴ y is the conjugate of L⁻ᵀ times the conjugate of y.
    const auto conjugate = [&](int i, int j) CW_LAMBDA { y(i, j) = conj(y(i, j)); };
    substitute_forward(f.square, y, f.reciprocal);
    if constexpr (is_complex<typename Y::Value>) for_each_index(y, conjugate);
    substitute_backward(f.square.transposed(), y, f.reciprocal);
    if constexpr (is_complex<typename Y::Value>) for_each_index(y, conjugate);
  }

  template <class Y>
  CW_FN auto last(Y y) const {
    return y(0);
  }
};

// Option 0: upper.
struct ChoSolve {
  static constexpr bool kTwoStage = true;

  template <class T, class N, class K>
  static CW_FN Factors<T, N> prepare(Cell& cell, N n, K) {
    Factors<T, N> factors(cell.work, n);
    const auto given = operand<T>(cell, 0, n, n);
    const auto f = factors.view();
    const bool upper = cell.option[0] != 0;
    for_each_index(given, [&](int i, int j) CW_LAMBDA {
      f.square(i, j) = j > i ? zero<T>() : upper ? conj(given(j, i)) : given(i, j);
    });
    prepare_triangle(factors, true);
    // The rows of L are the columns of Lᴴ.
    if (any(factors.status.scaled)) copy(f.row_exponent, f.column_exponent);
    return factors;
  }

  template <class T, class N, class K>
  static CW_FN Mask<T> apply(Cell& cell, Factors<T, N>& factors, N n, K k) {
    return solve_with(CholeskySolver{}, factors, operand<T>(cell, 1, n, k),
                      operand<T>(cell, 2, n, k), cell.work);
  }
};

}  // namespace cw
