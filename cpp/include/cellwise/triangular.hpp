// solve_triangular, by substitution, which is backward stable entry by entry.
#pragma once

#include "cellwise/cell.hpp"
#include "cellwise/divisor.hpp"
#include "cellwise/factors.hpp"

namespace cw {

// Copies one triangle of `a` and zeroes the other, which is never read.
template <class A, class To>
CW_FN void copy_triangle(A a, To to, bool upper) {
  using T = typename A::Value;
  for_each_index(a, [&](int i, int j)
                        CW_LAMBDA { to(i, j) = (upper ? j >= i : j <= i) ? a(i, j) : zero<T>(); });
}

template <class T, class N>
CW_FN void invert_diagonal(FactorView<T, N> f) {
  CW_SPLIT(k, 0, f.square.rows) f.reciprocal(k) = Divisor<T>(f.square(k, k)).reciprocal;
}

template <class T, class N>
CW_OUTLINED Status<T> recover_triangle(FactorView<T, N> f, Mask<T> trouble, bool scale_columns) {
  Status<T> status = triage(f.square, trouble);
  if (any(status.scaled)) {
    equilibrate(f, status.scaled, scale_columns);
    invert_diagonal(f);
  }
  status.failed = status.finite && has_zero_pivot(f.square);
  return status;
}

template <class T, class N>
CW_FN PivotRange<Real<T>> range_of_diagonal(View<T, N, N> square) {
  PivotRange<Real<T>> range;
  CW_UNROLL
  for (int k = 0; k < square.rows; ++k) range.add(abs1(square(k, k)));
  return range;
}

// The lanes in which factors that the caller gave are not finite, or may need scaling.
template <class T, class N>
CW_FN Mask<T> has_troubling_diagonal(View<T, N, N> square, bool twice = false) {
  return !all_finite(square) || range_of_diagonal(square).trouble(twice);
}

// Makes the triangular matrix in factors.square ready for substitution. If it is applied `twice`,
// the second time as its adjoint, only its rows may be scaled.
template <class T, class N>
CW_FN void prepare_triangle(Factors<T, N>& factors, bool twice) {
  const auto f = factors.view();
  const Mask<T> trouble = has_troubling_diagonal(f.square, twice);
  invert_diagonal(f);
  if (any_rare(trouble)) factors.status = recover_triangle(any_size(f), trouble, !twice);
}

struct TriangularSolver {
  bool upper;

  template <class F, class Y>
  CW_FN void operator()(F f, Y y) const {
    if (upper) {
      substitute_backward(f.square, y, f.reciprocal);
    } else {
      substitute_forward(f.square, y, f.reciprocal);
    }
  }

  template <class Y>
  CW_FN auto last(Y y) const {
    return upper ? y(0) : y(y.rows - 1);
  }
};

// Option 0: upper.
struct SolveTriangular {
  static constexpr bool kTwoStage = true;

  template <class T, class N, class K>
  static CW_FN Factors<T, N> prepare(Cell& cell, N n, K) {
    Factors<T, N> factors(cell.work, n);
    copy_triangle(operand<T>(cell, 0, n, n), factors.square.view(), cell.option[0] != 0);
    prepare_triangle(factors, false);
    return factors;
  }

  template <class T, class N, class K>
  static CW_FN Mask<T> apply(Cell& cell, Factors<T, N>& factors, N n, K k) {
    return solve_with(TriangularSolver{cell.option[0] != 0}, factors, operand<T>(cell, 1, n, k),
                      operand<T>(cell, 2, n, k), cell.work);
  }
};

}  // namespace cw
