// inv, solve, det and slogdet, from the LU factors.
#pragma once

#include "cellwise/cell.hpp"
#include "cellwise/determinant.hpp"
#include "cellwise/logarithm.hpp"

namespace cw {

// x ← L⁻¹, with no work on the zeros above its diagonal.
template <class T, class N>
CW_FN void invert_lower(FactorView<T, N> f, View<T, N, N> x) {
  const N n = x.rows;
  if constexpr (is_const<N>) {
    set_identity(x);
    for_each_step(
        n, [&](int j) CW_LAMBDA { substitute_plainly(f.square, x.column(j), UnitDiagonal{}, j); });
  } else {
    for_each_index(x, [&](int i, int j) CW_LAMBDA { x(i, j) = zero<T>(); });
    CW_SPLIT(k, 0, n) x(k, k) = one<T>();
    constexpr int kWidth = kTeamwork ? 32 : 4;
    for (int j = 0; j < n; j += kWidth) {
      const int rest = n - j;
      substitute_forward(f.square.block(j, j, rest, rest),
                         x.block(j, j, rest, smaller(rest, kWidth)), UnitDiagonal{});
    }
  }
}

// x starts as P. In a matrix of middle size that costs less than the swaps would.
template <class T, class N>
CW_OUTLINED void permute_then_invert(T* square, T* reciprocal, const Real<T>* pivot_row, N n,
                                     Index pitch, const ByRows<T>& inverse) {
  if constexpr (is_const<N>) pitch = n;
  const View<T> x = inverse.view();
  Real<T> order[kFewRows];
  for_each_step(n, [&](int i) CW_LAMBDA { order[i] = constant<T>(i); });
  for_each_step(n, [&](int k) CW_LAMBDA {
    swap_rows(View<Real<T>, N, One>{order, n, {}, 1, 1}, k, pivot_row[k]);
  });
  const auto solve = [&](int first, auto y) CW_LAMBDA {
    const View<T, N, N> lu{opaque(square), n, n, pitch, 1};
    for_each_index(y.transposed(), [&](int j, int i) CW_LAMBDA {
      y(i, j) = select(order[i] == constant<T>(first + j), one<T>(), zero<T>());
    });
    substitute_forward(lu, y, UnitDiagonal{});
    substitute_backward(lu, y, View<T, N, One>{reciprocal, n, {}, 1, 1});
  };
  if constexpr (is_const<N>) {  // Two columns stay in registers.
    for_each_block<2>(0, x.columns, [&](int first, auto width) CW_LAMBDA {
      Local<T, N, decltype(width)> y;
      solve(first, y.view());
      copy(y.view(), x.block(0, first, n, width));
    });
  } else {
    solve(0, x);
  }
}

// The two ways differ in the signs of zeros, so the choice must not depend on whether n is a
// constant, or on the driver.
template <class T>
CW_FN constexpr bool starts_permuted(int n) {
  return !CW_DEVICE && !is_complex<T> && n > kLargestInRegisters && !is_blocked(n);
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
  const bool direct = !fits_registers<N> && !kTeamwork && (is_const<N> || n % 8 != 0);
  if (direct) x = result;
  if (!is_blocked(n))
    for_each_step(n, [&](int k) CW_LAMBDA { swap_rows(f.square, k, f.pivot_row(k), 0, k); });
  if (!starts_permuted<T>(n)) {
    invert_lower(f, x);
    for_each_step(n, [&](int step) CW_LAMBDA {
      const int k = n - 1 - step;
      swap_rows(x.transposed(), k, f.pivot_row(k), k, n);  // Above row k both hold zeros.
    });
    substitute_backward(f.square, x, f.reciprocal);
  } else if constexpr (starts_permuted<T>(is_const<N> ? int(N{}) : kFewRows)) {
    permute_then_invert<T>(f.square.data, f.reciprocal.data, f.pivot_row.data, n, f.square.row_step,
                           x);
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
    HastyLu<T, N> lu(a, {});
    if (lu.suffices_for(a)) {
      invert_factors(lu.view(), result, {});
      poison(result, lu.status.unusable());
      return lu.status.failed;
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
    // Looking now frees the range's registers for the inverse.
    if (const Mask<T> trouble = lu.range.trouble(); any_rare(trouble)) return trouble;
    invert_factors(lu.view(), operand<T>(cell, 1, n, n), cell.work);
    return Mask<T>(false);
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
    return lu.range.trouble() || may_need_rescue(LuSolver{}, operand<T>(cell, 1, n), x);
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
    operand<T>(cell, 1)(0) =
        multiply_pivots(lu.view(), lu.status, all(lu.range.all_safe())).value();
    return lu.range.trouble();
  }
};

struct Slogdet {
  template <class T>
  static CW_FN void split(const Determinant<T>& d, T& sign, Real<T>& logarithm) {
    const Real<T> size = abs(d.mantissa);
    sign = d.finish(d.mantissa / size, zero<T>());
    logarithm = d.finish(log_scaled(size, d.exponent), -infinity<T>());
  }

  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    const auto d = determinant(operand<T>(cell, 0, n, n), cell.work);
    CW_ONCE split(d, operand<T>(cell, 1)(0), operand<Real<T>>(cell, 2)(0));
    return Mask<T>(false);
  }
};

}  // namespace cw
