// inv, solve, det and slogdet, by Gaussian elimination with partial pivoting. No multiplier exceeds
// 1 (√2 if complex), so it is backward stable up to the growth of U, as in LAPACK.
#pragma once

#include "cellwise/cell.hpp"
#include "cellwise/divisor.hpp"
#include "cellwise/factors.hpp"
#include "cellwise/logarithm.hpp"
#include "cellwise/pivot.hpp"

namespace cw {

// Factors a in place, in Crout's order. Returns the lanes with a pivot out of the safe
// range.
template <class T, class N>
CW_FN Mask<T> eliminate(View<T, N, N> a, View<T, N, One> reciprocal,
                        View<Real<T>, N, One> pivot_row) {
  const int n = a.rows;
  Mask<T> safe(true);
  for_each_step(a.rows, [&](int k) CW_LAMBDA {
    const int end = panel_end(a.rows, k);
    if constexpr (!is_const<N>) {
      if (k > 0 && k % kPanelWidth == 0) {
        substitute_blocked(a, a.block(0, k, k, n - k), {}, k - kPanelWidth);
        update_panel(a, k, end);
      }
    }
    const Real<T> row = find_pivot(a, k);
    swap_rows(a, k, row);
    const Divisor<T> pivot(a(k, k));
    safe = safe && is_safe(abs1(a(k, k)));
    pivot_row(k) = row;
    reciprocal(k) = pivot.reciprocal;
    CW_UNROLL
    for (int i = k + 1; i < n; ++i) {
      const T multiplier = a(i, k) = pivot.divide(a(i, k));
      CW_UNROLL
      for (int j = k + 1; j < end; ++j) a(i, j) = fnma(multiplier, a(k, j), a(i, j));
    }
  });
  return !safe;
}

template <class T, class N>
CW_OUTLINED Mask<T> eliminate_outlined(T* square, T* reciprocal, Real<T>* pivot_row, N n,
                                       Index pitch) {
  if constexpr (is_const<N>) pitch = n;
  return eliminate(View<T, N, N>{square, n, n, pitch, 1}, View<T, N, One>{reciprocal, n, {}, 1, 1},
                   View<Real<T>, N, One>{pivot_row, n, {}, 1, 1});
}

// Past the sizes that fit in registers, all operations share one copy of the code.
template <class T, class N>
CW_FN Mask<T> eliminate_in_place(FactorView<T, N> f) {
  if constexpr (fits_registers<N>) {
    return eliminate(f.square, f.reciprocal, f.pivot_row);
  } else {
    return eliminate_outlined(f.square.data, f.reciprocal.data, f.pivot_row.data, f.square.rows,
                              f.square.row_step);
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
  if (any_rare(trouble)) factors.status = recover_lu(any_size(a), any_size(f), trouble);
  return factors;
}

template <class T, class N>
CW_OUTLINED Status<T> triage_outlined(View<T, N, N> a, Mask<T> trouble) {
  return triage(a, trouble);
}

// Factors without scaling, so that no pointer to the factors escapes and they stay in registers.
// NaN and singular cells are dealt with. Returns false if a lane needs factor_lu instead.
template <class T, class N>
CW_FN bool factor_plainly(View<T, N, N> a, Factors<T, N>& factors) {
  const auto f = factors.view();
  copy(a, f.square);
  const Mask<T> trouble = eliminate_in_place(f);
  if (!any_rare(trouble)) return true;
  Status<T>& status = factors.status = triage_outlined(any_size(a), trouble);
  status.failed = status.finite && has_zero_pivot(f.square);
  return !any(status.scaled || (trouble && !status.unusable()));
}

struct LuSolver {
  template <class F, class Y>
  CW_FN void operator()(F f, Y y) const {
    for_each_step(y.rows, [&](int k) CW_LAMBDA { swap_rows(y, k, f.pivot_row(k)); });
    substitute_forward(f.square, y, UnitDiagonal{});
    substitute_backward(f.square, y, f.reciprocal);
  }

  template <class Y>
  CW_FN auto last(Y y) const {
    return y(0);
  }
};

// A⁻¹ = U⁻¹ L⁻¹ P. Each column is a solve, which keeps the residual A·X - I small.
template <class T, class N>
CW_FN void invert_factors(FactorView<T, N> f, View<T, N, N> result, Workspace work) {
  const N n = result.rows;
  auto inverse = allocate<T>(work, n, n);
  auto x = inverse.view();
  // The result itself serves, unless its pitch would crowd a column into a few sets of the cache.
  const bool direct = !is_const<N> && n % 8 != 0;
  if (direct) x = result;
  for_each_index(x, [&](int i, int j) CW_LAMBDA { x(i, j) = i == j ? one<T>() : zero<T>(); });
  // Column j of L⁻¹ is zero above row j.
  if constexpr (is_const<N>) {
    for_each_step(
        n, [&](int j) CW_LAMBDA { substitute_plainly(f.square, x.column(j), UnitDiagonal{}, j); });
  } else {
    for (int j = 0; j < n; j += 4) {
      const int rest = n - j;
      substitute_forward(f.square.block(j, j, rest, rest), x.block(j, j, rest, rest < 4 ? rest : 4),
                         UnitDiagonal{});
    }
  }
  substitute_backward(f.square, x, f.reciprocal);
  for_each_step(n, [&](int step) CW_LAMBDA {
    const int k = n - 1 - step;
    swap_rows(x.transposed(), k, f.pivot_row(k));
  });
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

// The product of the pivots. Only if `careful` may some of them lie outside the safe range.
template <class T, class N>
CW_FN Determinant<T> multiply_pivots(FactorView<T, N> f, Status<T> status, bool careful) {
  const int n = f.square.rows;
  Determinant<T> d{one<T>(), constant<T>(0), status, !careful};
  const bool scaled = careful && any(status.scaled);
  CW_UNROLL
  for (int k = 0; k < n; ++k) {
    T pivot = f.square(k, k);
    if (k + 1 < n) pivot = select(f.pivot_row(k) == constant<T>(k), pivot, -pivot);
    if (careful) pivot = d.absorb(pivot, !is_safe(abs1(pivot)));
    if (scaled) d.exponent = d.exponent + f.row_exponent(k) + f.column_exponent(k);
    d.mantissa = k == 0 ? pivot : d.mantissa * pivot;
    if (k % 4 == 3 && k + 1 < n) d.mantissa = d.absorb(d.mantissa, Mask<T>(true));
  }
  return d;
}

template <class T, class N>
CW_OUTLINED Determinant<T> determinant_carefully(View<T, N, N> a, Workspace work) {
  auto factors = factor_lu(a, work);
  return multiply_pivots(factors.view(), factors.status, true);
}

template <class T, class N>
CW_FN Determinant<T> determinant(View<T, N, N> a, const Workspace& work) {
  Workspace rest = work;
  Factors<T, N> factors(rest, a.rows);
  if (factor_plainly(a, factors)) return multiply_pivots(factors.view(), factors.status, false);
  const Determinant<T> d = determinant_carefully(any_size(a), work);
  return {d.mantissa, d.exponent, d.status, false};  // By parts, so that it stays in registers.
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
