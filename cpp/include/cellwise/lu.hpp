// inv, solve, det and slogdet, from the LU factors.
#pragma once

#include "cellwise/cell.hpp"
#include "cellwise/determinant.hpp"
#include "cellwise/logarithm.hpp"

namespace cw {

// x ← U⁻¹ L⁻¹, and then its columns are swapped. That spares the work on the zeros of L⁻¹.
template <class T, class N>
CW_FN void invert_then_permute(FactorView<T, N> f, View<T, N, N> x) {
  const N n = x.rows;
  set_identity(x);
  if constexpr (is_const<N>) {
    for_each_step(
        n, [&](int j) CW_LAMBDA { substitute_plainly(f.square, x.column(j), UnitDiagonal{}, j); });
  } else {
    constexpr int kWidth = kTeamwork ? 32 : 4;
    for (int j = 0; j < n; j += kWidth) {
      const int rest = n - j;
      substitute_forward(f.square.block(j, j, rest, rest),
                         x.block(j, j, rest, smaller(rest, kWidth)), UnitDiagonal{});
    }
  }
  substitute_backward(f.square, x, f.reciprocal);
  for_each_step(n, [&](int step) CW_LAMBDA {
    const int k = n - 1 - step;
    swap_rows(x.transposed(), k, f.pivot_row(k));
  });
}

// x starts as P. In a matrix of middle size that costs less than the swaps would.
template <class T, class N>
CW_FN void permute_then_invert(FactorView<T, N> f, View<T, N, N> x, Workspace work) {
  const N n = x.rows;
  auto order = allocate<Real<T>>(work, n);
  for_each_step(n, [&](int i) CW_LAMBDA { order(i) = constant<T>(i); });
  for_each_step(n, [&](int k) CW_LAMBDA { swap_rows(order.view(), k, f.pivot_row(k)); });
  for_each_index(x.transposed(), [&](int j, int i) CW_LAMBDA {
    x(i, j) = select(order(i) == constant<T>(j), one<T>(), zero<T>());
  });
  substitute_forward(f.square, x, UnitDiagonal{});
  substitute_backward(f.square, x, f.reciprocal);
}

// A⁻¹ = U⁻¹ L⁻¹ P. Each column is a solve, which keeps the residual A·X - I small. Afterwards L is
// in one order of rows, and so no longer serves LuSolver.
template <class T, class N>
CW_FN void invert_factors(FactorView<T, N> f, View<T, N, N> result, Workspace work) {
  const N n = result.rows;
  auto inverse = allocate<T>(work, n, n);
  auto x = inverse.view();
  // On the CPU the result itself serves, unless its pitch would crowd a column into a few sets of
  // the cache.
  const bool direct = !is_const<N> && !kTeamwork && n % 8 != 0;
  if (direct) x = result;
  if (!is_blocked(n))
    for_each_step(n, [&](int k) CW_LAMBDA { swap_rows(f.square, k, f.pivot_row(k), 0, k); });
  // The two differ in the signs of zeros, so the choice must not depend on whether n is a constant.
  if (CW_DEVICE || n <= kLargestInRegisters || is_blocked(n)) {
    invert_then_permute(f, x);
  } else if constexpr (!fits_registers<N>) {
    permute_then_invert(f, x, work);
  }
  if (!direct) copy(x, result);
}

template <class T, class N>
CW_OUTLINED Mask<T> invert_carefully(View<T, N, N> a, View<T, N, N> x, Workspace work) {
  auto factors = factor_lu(a, work);
  const auto f = factors.view();
  invert_factors(f, x, work);
  if (any(factors.status.scaled)) {
    for_each_index(x, [&](int i, int j) CW_LAMBDA {
      x(i, j) = ldexp(x(i, j), -(f.column_exponent(i) + f.row_exponent(j)));
    });
  }
  poison(x, factors.status.unusable());
  return factors.status.failed;
}

template <class T, class N>
CW_FN Mask<T> invert(View<T, N, N> a, View<T, N, N> result, const Workspace& work) {
  if constexpr (is_const<N> && !CW_DEVICE) {
    Workspace unused{};
    Factors<T, N> factors(unused, a.rows);
    if (factor_plainly(a, factors)) {
      invert_factors(factors.view(), result, unused);
      poison(result, factors.status.unusable());
      return factors.status.failed;
    }
  }
  return invert_carefully(any_size(a), any_size(result), work);
}

struct Inv {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    return invert(operand<T>(cell, 0, n, n), operand<T>(cell, 1, n, n), cell.work);
  }

  using Ranks = DenseRanks<1, 2, 2>;
  template <class T, class N>
  static CW_FN Mask<T> attempt(Cell& cell, N n) {
    HastyLu<T, N> lu(operand<T>(cell, 0, n, n), cell.work);
    invert_factors(lu.view(), operand<T>(cell, 1, n, n), cell.work);
    return lu.trouble;
  }
};

struct Solve {
  static constexpr bool kTwoStage = true;

  template <class T, class N, class K>
  static CW_FN Factors<T, N> prepare(Cell& cell, N n, K) {
    return factor_lu(operand<T>(cell, 0, n, n), cell.work);
  }

  template <class T, class N, class K>
  static CW_FN Mask<T> apply(Cell& cell, Factors<T, N>& factors, N n, K k) {
    return solve_with(LuSolver{}, factors, operand<T>(cell, 1, n, k), operand<T>(cell, 2, n, k),
                      cell.work);
  }

  using Ranks = DenseRanks<2, 2, 1, 1>;
  template <class T, class N>
  static CW_FN Mask<T> attempt(Cell& cell, N n) {
    HastyLu<T, N> lu(operand<T>(cell, 0, n, n), cell.work);
    const auto x = operand<T>(cell, 2, n);
    copy(operand<T>(cell, 1, n), x);
    LuSolver{}(lu.view(), x);
    return lu.trouble || may_need_rescue(LuSolver{}, operand<T>(cell, 1, n), x);
  }
};

struct Det {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    put(operand<T>(cell, 1)(0), determinant(operand<T>(cell, 0, n, n), cell.work).value());
    return Mask<T>(false);
  }

  using Ranks = DenseRanks<1, 2, 0>;
  template <class T, class N>
  static CW_FN Mask<T> attempt(Cell& cell, N n) {
    HastyLu<T, N> lu(operand<T>(cell, 0, n, n), cell.work);
    operand<T>(cell, 1)(0) = multiply_pivots(lu.view(), lu.status, false).value();
    return lu.trouble;
  }
};

struct Slogdet {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    const auto d = determinant(operand<T>(cell, 0, n, n), cell.work);
    const Real<T> size = abs(d.mantissa);
    CW_ONCE {
      operand<T>(cell, 1)(0) = d.finish(d.mantissa / size, zero<T>());
      operand<Real<T>>(cell, 2)(0) = d.finish(log_scaled(size, d.exponent), -infinity<T>());
    }
    return Mask<T>(false);
  }
};

}  // namespace cw
