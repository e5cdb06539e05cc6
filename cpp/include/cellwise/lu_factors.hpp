// lu_factor and lu_solve: the factors as LAPACK packs them, with all of L in the final order of
// the rows. They are those of the cell itself, so unlike inv's they are never equilibrated.
#pragma once

#include "cellwise/elimination.hpp"
#include "cellwise/triangular.hpp"

namespace cw {

// The elimination for pivots of any size. A pivot of zero has only zeros below it, which stay.
template <class A, class Rows>
CW_OUTLINED void eliminate_carefully(A given, A a, Rows pivot_row, Mask<typename A::Value> where,
                                     Workspace work) {
  using T = typename A::Value;
  using R = Real<T>;
  const int n = a.rows;
  const Mask<T> finite = all_finite(given);
  auto lu = allocate<T>(work, a.rows, a.columns);
  copy(given, lu.view());
  CW_UNROLL
  for (int k = 0; k < n; ++k) {
    const R row = find_pivot(lu.view(), k);
    put_where(where, pivot_row(k), select(finite, row, constant<R>(k)));
    swap_rows(lu.view(), k, row);
    const R size = abs_max(lu(k, k)), scale = normaliser(size);
    const Divisor<T> pivot(select(size == zero<R>(), one<T>(), lu(k, k) * scale));
    CW_SPLIT(i, k + 1, n) {
      const T multiplier = lu(i, k) = pivot.divide(lu(i, k) * scale);
      CW_UNROLL
      for (int j = k + 1; j < n; ++j) lu(i, j) = fnma(multiplier, lu(k, j), lu(i, j));
    }
  }
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    a(i, j) = select(where, select(finite, lu(i, j), nan<T>()), a(i, j));
  });
}

struct LuFactor {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    const auto a = operand<T>(cell, 0, n, n), packed = operand<T>(cell, 1, n, n);
    const auto pivots = operand<Real<T>>(cell, 2, n);
    HastyLu<T, N> lu(a, cell.work);
    const auto f = lu.view();
    if (!is_blocked(n)) {
      for_each_step(n, [&](int k) CW_LAMBDA { swap_rows(f.square, k, f.pivot_row(k), 0, k); });
    }
    copy(f.square, packed);
    copy(f.pivot_row, pivots);
    const Mask<T> trouble = lu.range.trouble();
    if (any_rare(trouble)) {
      eliminate_carefully(any_size(a), any_size(packed), any_size(pivots), trouble, cell.work);
    }
    return Mask<T>(false);
  }
};

// For factors whose pivots are not all in the safe range. One power of two for all of U commutes
// with L, and centres them on 1 as far as the largest entry allows.
template <class T, class N>
CW_OUTLINED Status<T> recover_factors(FactorView<T, N> f, Mask<T> trouble) {
  using R = Real<T>;
  const auto u = f.square;
  R least = infinity<R>(), most = -infinity<R>(), top = most;
  for_each_index(u, [&](int i, int j) CW_LAMBDA {
    const R e = exponent(u(i, j));
    if (j >= i) top = max(e, top);
    if (j == i) least = min(e, least), most = max(e, most);
  });
  least = team_min(least), most = team_max(most), top = team_max(top);
  const Mask<T> finite = all_finite(u), singular = least < constant<R>(kExponentOfZero / 2);
  const Mask<T> scaled = trouble && finite && !singular;
  const R centre = round_small((least + most) * constant<R>(0.5));
  const R room = constant<R>(Limits<T>::max_exponent - kHeadroom);
  const R shift = select(scaled, max(centre, top - room), zero<R>());
  for_each_index(u, [&](int i, int j) CW_LAMBDA {
    if (j >= i) u(i, j) = ldexp(u(i, j), -shift);
    if (j != i) return;
    f.reciprocal(i) = Divisor<T>(u(i, i)).reciprocal;
    f.row_exponent(i) = shift;
    f.column_exponent(i) = zero<R>();
  });
  return {finite, finite && has_zero_pivot(u), scaled};
}

struct PackedLuSolver : LuSolver {
  template <class F, class Y>
  CW_FN void operator()(F f, Y y) const {
    for_each_step(y.rows, [&](int k) CW_LAMBDA { swap_rows(y, k, f.pivot_row(k)); });
    substitute_forward(f.square, y, UnitDiagonal{});
    substitute_backward(f.square, y, f.reciprocal);
  }
};

// The operands are LU, b and the pivots. A cell also fails if pivot k is not one of k to n - 1.
struct LuSolve {
  static constexpr bool kTwoStage = true;

  template <class T, class N, class K>
  static CW_FN Factors<T, N> prepare(Cell& cell, N n, K) {
    Factors<T, N> factors(cell.work, n);
    const auto f = factors.view();
    copy(operand<T>(cell, 0, n, n), f.square);
    invert_diagonal(f);
    const Mask<T> trouble = has_troubling_diagonal(f.square);
    if (any_rare(trouble)) factors.status = recover_factors(any_size(f), trouble);
    return factors;
  }

  template <class T, class N, class K>
  static CW_FN Mask<T> apply(Cell& cell, Factors<T, N>& factors, N n, K k) {
    const auto pivots = operand<Real<T>>(cell, 2, n);
    Mask<T> in_range(true);
    CW_SPLIT(i, 0, n) {
      in_range = in_range && pivots(i) >= constant<T>(i) && pivots(i) < constant<T>(n);
      factors.pivot_row(i) = pivots(i);
    }
    in_range = team_all(in_range);
    const auto x = operand<T>(cell, 3, n, k);
    const Mask<T> singular =
        solve_with(PackedLuSolver{}, factors, operand<T>(cell, 1, n, k), x, cell.work);
    poison(x, !in_range);
    return singular || (!in_range && factors.status.finite);
  }
};

}  // namespace cw
