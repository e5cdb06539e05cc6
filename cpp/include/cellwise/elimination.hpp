// Gaussian elimination with partial pivoting. No multiplier exceeds 1 (√2 if complex), so it is
// backward stable up to the growth of U, as in LAPACK.
#pragma once

#include "cellwise/factors.hpp"
#include "cellwise/panels.hpp"

namespace cw {

// Blocking needs all of L in one order of rows. In a smaller matrix a swap leaves the finished
// columns of L alone, as in LINPACK, so each keeps the order of its own step. The arithmetic is the
// same either way. A team has only the blocked form.
CW_FN constexpr bool is_blocked(int n) { return kTeamwork || n > (CW_DEVICE ? 28 : kFewRows); }

// Factors a in place: in registers if its size is a constant, and in Crout's order for a team.
template <class T, class N>
CW_FN PivotRange<Real<T>> eliminate(View<T, N, N> a, View<T, N, One> reciprocal,
                                    View<Real<T>, N, One> pivot_row) {
  const int n = a.rows;
  PivotRange<Real<T>> range;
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
    range.add(abs1(a(k, k)), is_const<N> && k == 0);
    // With `put` here too, GCC takes three times as long over a fused complex 4 × 4 solver.
    CW_ONCE reciprocal(k) = pivot.reciprocal;
    CW_SPLIT(i, k + 1, n) {
      const T multiplier = a(i, k) = pivot.divide(a(i, k));
      CW_UNROLL
      for (int j = k + 1; j < end; ++j) a(i, j) = fnma(multiplier, a(k, j), a(i, j));
    }
  });
  return range;
}

// Past the sizes that fit in registers, all operations on the CPU share one copy of the code.
template <class T, class N>
CW_FN PivotRange<Real<T>> eliminate_in_place(FactorView<T, N> f) {
  if constexpr (CW_DEVICE || fits_registers<N>) {
    return eliminate(f.square, f.reciprocal, f.pivot_row);
  } else if constexpr (is_const<N> && !is_blocked(N{})) {
    PivotRange<Real<T>> range;
    eliminate_few_rows<T, N::value>(f.square.data, f.reciprocal.data, f.pivot_row.data, range);
    return range;
  } else {
    Lookahead idle = Lookahead::idle(f.square.data);
    if (is_blocked(f.square.rows))
      return eliminate_by_panels<T>(f.square, f.reciprocal.data, f.pivot_row.data, true, idle);
    PivotRange<Real<T>> range;
    eliminate_few_rows<T>(f.square, 0, f.reciprocal.data, f.pivot_row.data, range, idle);
    return range;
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
  const Mask<T> trouble = eliminate_in_place(f).trouble();
  if (any_rare(trouble)) factors.status = recover_lu(any_size(a), any_size(f), trouble);
  return factors;
}

template <class T, class N>
CW_OUTLINED Status<T> triage_outlined(View<T, N, N> a, Mask<T> trouble) {
  return triage(a, trouble);
}

// The factors of a cell as it is. No pointer to them escapes, so they can stay in registers.
template <class T, class N>
struct HastyLu : Factors<T, N> {
  PivotRange<Real<T>> range;

  CW_FN HastyLu(View<T, N, N> a, Workspace work) : Factors<T, N>(work, a.rows) {
    copy(a, this->view().square);
    range = eliminate_in_place(this->view());
  }

  // Sets the status of NaN and singular cells. Returns false if a lane needs factor_lu instead.
  CW_FN bool suffices_for(View<T, N, N> a) {
    const Mask<T> trouble = range.trouble();
    if (!any_rare(trouble)) return true;
    Status<T>& status = this->status = triage_outlined(any_size(a), trouble);
    status.failed = status.finite && has_zero_pivot(this->view().square);
    return !any(status.scaled || (trouble && !status.unusable()));
  }
};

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
