// solve_tridiagonal, by Gaussian elimination with partial pivoting. No entry of U grows past twice
// the largest of the matrix, so it is backward stable. Scaling is lazy, as in factors.hpp.
#pragma once

#include "cellwise/cell.hpp"
#include "cellwise/divisor.hpp"
#include "cellwise/factors.hpp"

namespace cw {

// An equation from its first unknown on: first·x(k) + second·x(k + 1) + third·x(k + 2) = right.
template <class T>
struct Equation {
  T first, second, third, right;
};

template <class T>
struct Pivots {
  Real<T> least, total;  // Of their sizes. The total shows NaN and inf.
};

// `equation(k)` gives row k, in which `first` is left of the diagonal.
template <class T, class N, class Equations>
CW_FN Pivots<T> eliminate_tridiagonal(Equations equation, View<T, N, One> x, Workspace work) {
  const int n = x.rows;
  auto next = allocate<T>(work, x.rows), beyond = allocate<T>(work, x.rows);  // U, over its pivots.
  Pivots<T> pivots{infinity<T>(), constant<T>(0)};
  const auto divisor = [&](T pivot) CW_LAMBDA {
    pivots = {min(abs1(pivot), pivots.least), abs1(pivot) + pivots.total};
    return Divisor<T>(pivot);
  };
  if (n == 0) return pivots;
  const Equation<T> top = equation(0);
  Equation<T> own{top.second, top.third, zero<T>(), top.right};
  CW_UNROLL
  for (int k = 0; k + 1 < n; ++k) {
    const Equation<T> below = equation(k + 1);
    const Mask<T> swap = abs1(below.first) > abs1(own.first);
    const auto either = [&](const Equation<T>& p, const Equation<T>& q) CW_LAMBDA {
      return Equation<T>{select(swap, p.first, q.first), select(swap, p.second, q.second),
                         select(swap, p.third, q.third), select(swap, p.right, q.right)};
    };
    const Equation<T> chosen = either(below, own), other = either(own, below);
    const Divisor<T> pivot = divisor(chosen.first);
    T multiplier;  // A true quotient, so that equal rows cancel.
    if constexpr (is_complex<T>) {
      multiplier = pivot.divide(other.first);
    } else {
      multiplier = other.first / chosen.first;
    }
    own = {fnma(multiplier, chosen.second, other.second),
           fnma(multiplier, chosen.third, other.third), zero<T>(),
           fnma(multiplier, chosen.right, other.right)};
    next(k) = chosen.second * pivot.reciprocal;
    beyond(k) = chosen.third * pivot.reciprocal;
    x(k) = chosen.right * pivot.reciprocal;
  }
  T near = x(n - 1) = own.right * divisor(own.first).reciprocal, far = zero<T>();
  CW_UNROLL
  for (int k = n - 2; k >= 0; --k) {
    const T solved = x(k) = fnma(next(k), near, fnma(beyond(k), far, x(k)));
    far = near;
    near = solved;
  }
  return pivots;
}

// Solves the lanes in `trouble` again, with their rows equilibrated if they have extreme entries.
// Returns those that are singular.
template <class T, class N, class Equations>
CW_OUTLINED Mask<T> recover_tridiagonal(Equations equation, View<T, N, One> b, View<T, N, One> x,
                                        Mask<T> trouble, Workspace work) {
  using R = Real<T>;
  const auto size = [](const Equation<T>& e) CW_LAMBDA {
    return max(max(abs_max(e.first), abs_max(e.second)), abs_max(e.third));
  };
  Mask<T> finite(true), finite_right(true), extreme = is_tiny_column(b, x);
  R top = constant<R>(kExponentOfZero);
  CW_UNROLL
  for (int k = 0; k < x.rows; ++k) {
    const Equation<T> e = equation(k);
    finite = finite && is_finite(e.first) && is_finite(e.second) && is_finite(e.third);
    finite_right = finite_right && is_finite(e.right);
    extreme = extreme || !is_safe(size(e)) || abs_max(e.right) > R(Limits<T>::safe_max);
    top = max(exponent(e.right) - exponent(size(e)), top);
  }
  // A huge right-hand side is only given room to grow, so that it keeps its tail.
  const R room = constant<R>(Limits<T>::max_exponent * 3 / 4);
  const R shift = select(extreme, min(top, max(top - room, zero<R>())), zero<R>());
  const auto scaled = [&](int k) CW_LAMBDA {
    const Equation<T> e = equation(k);
    const R row = select(extreme, -exponent(size(e)), zero<R>());
    return Equation<T>{ldexp(e.first, row), ldexp(e.second, row), ldexp(e.third, row),
                       ldexp(e.right, row - shift)};
  };
  auto y = allocate<T>(work, x.rows);
  const Mask<T> singular =
      eliminate_tridiagonal(scaled, y.view(), work).least < R(Limits<T>::min_normal);
  const Mask<T> lost = singular || !finite || !finite_right;
  CW_UNROLL
  for (int k = 0; k < x.rows; ++k) {
    x(k) = select(trouble, select(lost, nan<T>(), ldexp(y(k), shift)), x(k));
  }
  return trouble && finite && singular;
}

// The operands are the diagonal, b, and the entries below and above the diagonal.
struct SolveTridiagonal {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    Mask<T> failed(false);
    CW_ONCE failed = solve<T>(cell, n);  // Each step needs the one before.
    return team_any(failed);
  }

  template <class T, class N>
  static CW_FN Mask<T> solve(Cell& cell, N n) {
    const auto diagonal = operand<T>(cell, 0, n), b = operand<T>(cell, 1, n);
    const auto lower = operand<T>(cell, 2, n), upper = operand<T>(cell, 3, n);
    const auto x = operand<T>(cell, 4, n);
    if (n == 0) return Mask<T>(false);
    const auto equation = [=](int k) CW_LAMBDA {
      return Equation<T>{k > 0 ? lower(k - 1) : zero<T>(), diagonal(k),
                         k + 1 < n ? upper(k) : zero<T>(), b(k)};
    };
    const Pivots<T> pivots = eliminate_tridiagonal(equation, x, cell.work);
    // Every other entry feeds x(0), which so shows any NaN or overflow.
    const Real<T> ceiling = constant<T>(Limits<T>::max * Limits<T>::eps);
    const Real<T> far = constant<T>(kFarFromUnderflow<T>);
    // Huge pivots do no harm below the ceiling, and the penalty method makes them common.
    const Mask<T> large_enough = pivots.least >= Real<T>(Limits<T>::safe_min) ||
                                 !PivotRange<Real<T>>{pivots.least, pivots.total}.trouble();
    Mask<T> trouble = !(large_enough && pivots.total < ceiling && is_finite(x(0)));
    if (const Mask<T> faint = abs1(x(0)) * pivots.least < far; any_rare(faint)) {
      trouble = trouble || (faint && is_tiny_column(b, x));
    }
    return any_rare(trouble) ? recover_tridiagonal(equation, b, x, trouble, cell.work) : trouble;
  }
};

}  // namespace cw
