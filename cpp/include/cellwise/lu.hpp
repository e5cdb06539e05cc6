// inv, solve, det and slogdet, by Gaussian elimination with partial pivoting. No multiplier exceeds
// 1 (√2 if complex), so it is backward stable up to the growth of U, as in LAPACK.
#pragma once

#include "cellwise/cell.hpp"
#include "cellwise/divisor.hpp"
#include "cellwise/factors.hpp"
#include "cellwise/logarithm.hpp"
#include "cellwise/pivot.hpp"

namespace cw {

// Factors f.square in place, in Crout's order. Returns the lanes with a pivot out of the safe
// range.
template <class T, class N>
CW_FN Mask<T> eliminate(FactorView<T, N> f) {
  const auto a = f.square;
  const int n = a.rows, width = panel_width(a.rows);
  Mask<T> safe(true);
  CW_UNROLL
  for (int begin = 0; begin < n; begin += width) {
    const int end = begin + width < n ? begin + width : n;
    if constexpr (!is_const<N>) {
      if (begin > 0) update_panel(a, begin, end);
    }
    CW_UNROLL
    for (int k = begin; k < end; ++k) {
      const Real<T> row = find_pivot(a, k);
      if (k + 1 < n) swap_rows(a, k, row);
      const Divisor<T> pivot(a(k, k));
      safe = safe && is_safe(abs1(a(k, k)));
      f.pivot_row(k) = row;
      f.reciprocal(k) = pivot.reciprocal;
      CW_UNROLL
      for (int i = k + 1; i < n; ++i) {
        const T multiplier = a(i, k) = pivot.divide(a(i, k));
        CW_UNROLL
        for (int j = k + 1; j < end; ++j) a(i, j) = fnma(multiplier, a(k, j), a(i, j));
      }
    }
    if constexpr (!is_const<N>) {
      if (end < n) substitute_blocked(a, a.block(0, end, end, n - end), {}, begin);
    }
  }
  return !safe;
}

template <class T>
CW_OUTLINED Mask<T> eliminate_any_size(const FactorView<T, int>& f) {
  return eliminate(f);
}

template <class T, class N>
CW_FN Mask<T> eliminate_in_place(FactorView<T, N> f) {
  if constexpr (is_const<N>) {
    return eliminate(f);
  } else {
    return eliminate_any_size(f);
  }
}

template <class T, class N>
CW_OUTLINED Status<T> recover_lu(View<T, N, N> a, FactorView<T, N> f, Mask<T> trouble) {
  Status<T> status = triage(a, trouble);
  if (any(status.scaled)) {
    copy(a, f.square);
    equilibrate(f, status.scaled, true);
    eliminate_in_place(f);
  }
  status.failed = status.finite && has_zero_pivot(f.square);
  return status;
}

template <class T, class N>
CW_FN Factors<T, N> factor_lu(View<T, N, N> a, Workspace& work) {
  Factors<T, N> factors(work, a.rows);
  const auto f = factors.view();
  copy(a, f.square);
  const Mask<T> trouble = eliminate_in_place(f);
  if (any(trouble)) factors.status = recover_lu(any_size(a), any_size(f), trouble);
  return factors;
}

struct LuSolver {
  template <class F, class Y>
  CW_FN void operator()(F f, Y y) const {
    CW_UNROLL
    for (int k = 0; k + 1 < y.rows; ++k) swap_rows(y, k, f.pivot_row(k));
    substitute_forward(f.square, y, UnitDiagonal{});
    substitute_backward(f.square, y, f.reciprocal);
  }

  template <class Y>
  CW_FN auto last(Y y) const {
    return y(0);
  }
};

template <class F, class X>
CW_OUTLINED void unscale_inverse(F f, X x) {
  for_each_index(x, [&](int i, int j) CW_LAMBDA {
    x(i, j) = ldexp(x(i, j), -(f.column_exponent(i) + f.row_exponent(j)));
  });
}

// A⁻¹ = U⁻¹ L⁻¹ P. Each column is a solve, which keeps the residual A·X - I small.
template <class T, class N>
CW_FN Mask<T> invert(View<T, N, N> a, View<T, N, N> result, Workspace work) {
  auto factors = factor_lu(a, work);
  const auto f = factors.view();
  const int n = a.rows;
  auto inverse = allocate<T>(work, a.rows, a.rows);
  const auto x = inverse.view();
  for_each_index(x, [&](int i, int j) CW_LAMBDA { x(i, j) = i == j ? one<T>() : zero<T>(); });
  // Column j of L⁻¹ is zero above row j.
  if constexpr (is_const<N>) {
    CW_UNROLL
    for (int j = 0; j < n; ++j) substitute_plainly(f.square, x.column(j), UnitDiagonal{}, j);
  } else {
    for (int j = 0; j < n; j += 4) {
      const int rest = n - j;
      substitute_forward(f.square.block(j, j, rest, rest), x.block(j, j, rest, rest < 4 ? rest : 4),
                         UnitDiagonal{});
    }
  }
  substitute_backward(f.square, x, f.reciprocal);
  CW_UNROLL
  for (int k = n - 2; k >= 0; --k) swap_rows(x.transposed(), k, f.pivot_row(k));
  copy(x, result);
  if (any(factors.status.scaled)) unscale_inverse(any_size(f), any_size(result));
  poison(result, factors.status.unusable());
  return factors.status.failed;
}

// mantissa · 2^exponent, which cannot overflow. Lanes that are not usable hold no meaning.
template <class T>
struct Determinant {
  T mantissa;
  Real<T> exponent;
  Status<T> status;
  bool plain;  // The exponent is 0 in every lane.

  // Moves the size of x into the exponent.
  CW_FN T absorb(T x, Mask<T> where) {
    const Real<T> shift = select(where, cw::exponent(x), constant<T>(0));
    exponent = exponent + shift;
    plain = false;
    return ldexp(x, -shift);
  }

  // `value` where the cell is regular, `if_singular` where it is not, and NaN for NaN or inf.
  template <class V>
  CW_FN V finish(V value, V if_singular) const {
    return select(status.finite, select(status.failed, if_singular, value), nan<V>());
  }

  CW_FN T value() const { return finish(plain ? mantissa : ldexp(mantissa, exponent), zero<T>()); }
};

template <class T, class N>
CW_FN Determinant<T> determinant(View<T, N, N> a, Workspace work) {
  auto factors = factor_lu(a, work);
  const auto f = factors.view();
  Determinant<T> d{one<T>(), constant<T>(0), factors.status, true};
  CW_UNROLL
  for (int k = 0; k < a.rows; ++k) {
    T pivot = select(f.pivot_row(k) == constant<T>(k), f.square(k, k), -f.square(k, k));
    const Mask<T> unsafe = !is_safe(abs1(pivot));
    if (any(unsafe)) pivot = d.absorb(pivot, unsafe);
    d.mantissa = k == 0 ? pivot : d.mantissa * pivot;
    if (k % 4 == 3 && k + 1 < a.rows) d.mantissa = d.absorb(d.mantissa, Mask<T>(true));
  }
  if (any(d.status.scaled)) {
    CW_UNROLL
    for (int k = 0; k < a.rows; ++k)
      d.exponent = d.exponent + f.row_exponent(k) + f.column_exponent(k);
    d.plain = false;
  }
  return d;
}

struct Inv {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    return invert(operand<T>(cell, 0, n, n), operand<T>(cell, 1, n, n), cell.work);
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
};

struct Det {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    operand<T>(cell, 1)(0) = determinant(operand<T>(cell, 0, n, n), cell.work).value();
    return Mask<T>(false);
  }
};

struct Slogdet {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    const auto d = determinant(operand<T>(cell, 0, n, n), cell.work);
    const Real<T> size = abs(d.mantissa);
    operand<T>(cell, 1)(0) = d.finish(d.mantissa / size, zero<T>());
    operand<Real<T>>(cell, 2)(0) = d.finish(log_scaled(size, d.exponent), -infinity<T>());
    return Mask<T>(false);
  }
};

}  // namespace cw
