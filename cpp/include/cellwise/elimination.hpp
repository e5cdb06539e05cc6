// Gaussian elimination with partial pivoting. No multiplier exceeds 1 (√2 if complex), so it is
// backward stable up to the growth of U, as in LAPACK.
#pragma once

#include "cellwise/divisor.hpp"
#include "cellwise/factors.hpp"
#include "cellwise/pivot.hpp"

namespace cw {

// Blocking pays once a pack outgrows the first-level cache, and needs all of L in one order of
// rows. In a smaller matrix a swap leaves the finished columns of L alone, as in LINPACK, so each
// keeps the order of its own step. The arithmetic is the same either way. A team has only the
// blocked form.
CW_FN constexpr bool is_blocked(int n) { return kTeamwork || n > 28; }

// Factors a in place: in Crout's order, unless its size is a constant. Returns the lanes with a
// pivot out of the safe range.
template <class T, class N>
CW_FN Mask<T> eliminate(View<T, N, N> a, View<T, N, One> reciprocal,
                        View<Real<T>, N, One> pivot_row) {
  const int n = a.rows;
  Mask<T> safe(true);
  for_each_step(a.rows, [&](int k) CW_LAMBDA {
    const int end = panel_end(a.rows, k);
    if constexpr (!is_const<N>) {
      if (k > 0 && k % kPanelWidth == 0) {
        substitute_blocked<T>(a, a.block(0, k, k, n - k), {}, k - kPanelWidth);
        update_panel<T>(a, k, end);
      }
    }
    const Real<T> row = put(pivot_row(k), find_pivot(a, k));
    swap_rows(a, k, row, is_blocked(n) ? 0 : k, n);
    const Divisor<T> pivot(a(k, k));
    safe = safe && is_safe(abs1(a(k, k)));
    // With `put` here too, GCC takes three times as long over a fused complex 4 × 4 solver.
    CW_ONCE reciprocal(k) = pivot.reciprocal;
    CW_SPLIT(i, k + 1, n) {
      const T multiplier = a(i, k) = pivot.divide(a(i, k));
      CW_UNROLL
      for (int j = k + 1; j < end; ++j) a(i, j) = fnma(multiplier, a(k, j), a(i, j));
    }
  });
  return !safe;
}

// The same, for a size that is neither constant nor blocked.
template <class T>
CW_FN Mask<T> eliminate_unblocked(View<T> a, View<T, int, One> reciprocal,
                                  View<Real<T>, int, One> pivot_row) {
  const int n = a.rows;
  Mask<T> safe(true);
  for (int k = 0; k < n; ++k) {
    const Real<T> row = pivot_row(k) = find_pivot(a, k);
    const T corner = a(k, k);
    T best = corner;
    for_each_candidate(k, n, row,
                       [&](int i, Mask<T> mask) CW_LAMBDA { best = select(mask, a(i, k), best); });
    const Divisor<T> pivot(a(k, k) = best);
    safe = safe && is_safe(abs1(best));
    reciprocal(k) = pivot.reciprocal;
    for_each_candidate(k, n, row, [&](int i, Mask<T> mask) CW_LAMBDA {
      a(i, k) = pivot.divide(select(mask, corner, a(i, k)));
    });
    swap_and_subtract<T>(a.block(0, k + 1, n, n - k - 1), k, row, a.column(k));
  }
  return !safe;
}

template <class T, class N>
CW_OUTLINED Mask<T> eliminate_outlined(T* square, T* reciprocal, Real<T>* pivot_row, N n,
                                       Index pitch) {
  if constexpr (is_const<N>) pitch = n;
  const View<T, N, N> a{square, n, n, pitch, 1};
  const View<T, N, One> reciprocals{reciprocal, n, {}, 1, 1};
  const View<Real<T>, N, One> rows{pivot_row, n, {}, 1, 1};
  if constexpr (!is_const<N>) {
    if (!is_blocked(n)) return eliminate_unblocked(a, reciprocals, rows);
  }
  return eliminate(a, reciprocals, rows);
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

// The factors of a cell as it is, with no heed to its scale or status.
template <class T, class N>
struct HastyLu : Factors<T, N> {
  Mask<T> trouble;

  CW_FN HastyLu(View<T, N, N> a, Workspace work) : Factors<T, N>(work, a.rows) {
    copy(a, this->view().square);
    trouble = eliminate_in_place(this->view());
  }
};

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

// y ← L⁻¹ P y
template <class T, class N, class K>
CW_FN void repeat_elimination(FactorView<T, N> f, View<T, N, K> y) {
  const bool blocked = is_blocked(y.rows);
  for_each_step(y.rows, [&](int k) CW_LAMBDA {
    if constexpr (!is_const<N>) {
      if (!blocked) return swap_and_subtract<T>(y, k, f.pivot_row(k), f.square.column(k));
    }
    swap_rows(y, k, f.pivot_row(k));
    if constexpr (is_const<N>) {
      for_each_index(y, [&](int i, int j) CW_LAMBDA {
        if (!blocked && i > k) y(i, j) = fnma(f.square(i, k), y(k, j), y(i, j));
      });
    }
  });
  if (blocked) substitute_forward(f.square, y, UnitDiagonal{});
}

struct LuSolver {
  template <class F, class Y>
  CW_FN void operator()(F f, Y y) const {
    repeat_elimination(f, y);
    substitute_backward(f.square, y, f.reciprocal);
  }

  template <class Y>
  CW_FN auto last(Y y) const {
    return y(0);
  }
};

}  // namespace cw
