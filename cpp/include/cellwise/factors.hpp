// A square matrix in factored form, and solving with it at any scale.
//
// Scaling is lazy. Every routine first runs on the cell as it is, and looks at its pivots, which
// any overflow, NaN or harmful underflow must reach. Only lanes that show trouble and do hold
// extreme entries are done again, equilibrated by powers of two. Other lanes get the exponent 0,
// and so the same bits as without such a neighbour.
#pragma once

#include "cellwise/blocked.hpp"
#include "cellwise/exponent.hpp"
#include "cellwise/pivot_range.hpp"

namespace cw {

template <class T>
struct Status {
  Mask<T> finite;  // The input holds no NaN or inf.
  Mask<T> failed;  // It is finite, but has no usable pivot.
  Mask<T> scaled;  // The factors are those of 2^-row_exponent · A · 2^-column_exponent.

  static CW_FN Status ordinary() { return {Mask<T>(true), Mask<T>(false), Mask<T>(false)}; }
  CW_FN Mask<T> unusable() const { return failed || !finite; }
};

template <class T, class N>
struct FactorView {
  View<T, N, N> square;                // The lower and the upper factor.
  View<T, N, One> reciprocal;          // Of the diagonal.
  View<Real<T>, N, One> pivot_row;     // What row k was swapped with at step k.
  View<Real<T>, N, One> row_exponent;  // These two are set only if some lane is scaled.
  View<Real<T>, N, One> column_exponent;
};

template <class T, class N>
CW_FN auto any_size(FactorView<T, N> f) {
  if constexpr (CW_DEVICE) {
    return f;
  } else {
    const int n = f.square.rows;
    return FactorView<T, int>{
        any_size(f.square), f.reciprocal.block(0, 0, n, One{}), f.pivot_row.block(0, 0, n, One{}),
        f.row_exponent.block(0, 0, n, One{}), f.column_exponent.block(0, 0, n, One{})};
  }
}

template <class T, class N>
struct Factors {
  Storage<T, N, N> square;
  Storage<T, N> reciprocal;
  Storage<Real<T>, N> pivot_row, row_exponent, column_exponent;
  Status<T> status;

  CW_FN Factors(Workspace& work, N n)
      : square(allocate<T>(work, n, n)),
        reciprocal(allocate<T>(work, n)),
        pivot_row(allocate<Real<T>>(work, n)),
        row_exponent(allocate<Real<T>>(work, n)),
        column_exponent(allocate<Real<T>>(work, n)),
        status(Status<T>::ordinary()) {}

  CW_FN FactorView<T, N> view() {
    return {square.view(), reciprocal.view(), pivot_row.view(), row_exponent.view(),
            column_exponent.view()};
  }
};

// Sorts the lanes in `trouble` into those that are not finite and those worth scaling.
template <class T, class N>
CW_FN Status<T> triage(View<T, N, N> a, Mask<T> trouble) {
  Mask<T> extreme(false);
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    const Real<T> size = abs_max(a(i, j));
    extreme = extreme || !(is_safe(size) || size == zero<Real<T>>());
  });
  extreme = team_any(extreme);
  const Mask<T> finite = all_finite(a);
  return {finite, Mask<T>(false), trouble && finite && extreme};
}

// Equilibrated entries stay this many bits below 1, so that no sum overflows before its result.
inline constexpr int kHeadroom = 8;

// Sets the exponents that give each row of f.square, and then each column, the same largest entry.
// No entry grows past the largest of its row, so a small backward error stays small in norm.
template <class T, class N>
CW_FN void equilibrate(FactorView<T, N> f, Mask<T> where, bool columns_too) {
  using R = Real<T>;
  const auto a = f.square;
  const auto choose = [&](auto matrix, auto exponents, auto offset, Mask<T> wanted) CW_LAMBDA {
    CW_SPLIT(i, 0, a.rows) {
      R top = constant<R>(2 * kExponentOfZero);
      CW_UNROLL
      for (int j = 0; j < a.rows; ++j) top = max(top, exponent(matrix(i, j)) - offset(j));
      const Mask<T> nonzero = top > constant<R>(kExponentOfZero / 2);
      exponents(i) = select(wanted && nonzero, top + constant<R>(kHeadroom), zero<R>());
    }
  };
  choose(a, f.row_exponent, [](int) CW_LAMBDA { return zero<R>(); }, where);
  choose(a.transposed(), f.column_exponent, f.row_exponent, where && Mask<T>(columns_too));
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    a(i, j) = ldexp(a(i, j), -(f.row_exponent(i) + f.column_exponent(j)));
  });
}

// Whether the diagonal has a zero. In an equilibrated matrix a subnormal pivot counts as one: the
// change is far below rounding, and its reciprocal would overflow.
template <class T, class N>
CW_FN Mask<T> has_zero_pivot(View<T, N, N> square) {
  Mask<T> found(false);
  CW_UNROLL
  for (int k = 0; k < square.rows; ++k) {
    found = found || abs1(square(k, k)) < Real<T>(Limits<T>::min_normal);
  }
  return found;
}

// Whether scale may have spoilt the solution x. Every other entry feeds the one that is finished
// last, which therefore shows any overflow or NaN. And if it is not tiny, underflow did no harm.
template <class Solver, class T, class N, class K>
CW_FN Mask<T> is_suspect(Solver solver, View<T, N, K> x) {
  const Real<T> size = abs1(solver.last(x));
  return !(size >= Real<T>(Limits<T>::safe_min) && is_finite(size));
}

// Whether b is not zero, and it or its solution x comes near to underflow.
template <class B>
CW_FN Mask<typename B::Value> is_tiny_column(B b, B x) {
  using R = Real<typename B::Value>;
  R top_b = zero<R>(), top_x = top_b;
  CW_UNROLL
  for (int i = 0; i < b.rows; ++i) {
    top_b = max(top_b, abs_max(b(i)));
    top_x = max(top_x, abs_max(x(i)));
  }
  return top_b > zero<R>() && min(top_b, top_x) < constant<R>(kFarFromUnderflow<R>);
}

// Whether rescue_column could change a column of x, if the factors are ordinary. Unlike is_suspect,
// it passes a solution that is merely small or has an exact zero, which is common.
template <class Solver, class T, class N, class K>
CW_FN Mask<T> may_need_rescue(Solver solver, View<T, N, K> b, View<T, N, K> x) {
  Mask<T> found(false);
  for (int j = 0; j < x.columns; ++j) {
    const auto y = x.column(j);
    const Mask<T> suspect = is_suspect(solver, y);
    if (!any_rare(suspect)) continue;
    const Mask<T> spoilt = is_tiny_column(b.column(j), y) || !is_finite(abs1(solver.last(y)));
    found = found || (suspect && spoilt);
  }
  return found;
}

// Solves for the column b again, in the lanes where scale may have spoilt x. `y` is scratch.
template <class Solver, class F, class T, class B, class Y>
CW_OUTLINED void rescue_column(Solver solver, F f, Status<T> status, B b, B x, Y y,
                               Mask<T> suspect) {
  using R = Real<T>;
  const bool scaled = any(status.scaled);
  if (!scaled && !any(may_need_rescue(solver, b, x))) return;
  const Mask<T> finite = all_finite(b);
  const auto row = [&](int i) CW_LAMBDA { return scaled ? f.row_exponent(i) : zero<R>(); };
  const auto column = [&](int i) CW_LAMBDA { return scaled ? f.column_exponent(i) : zero<R>(); };

  R top = constant<R>(kExponentOfZero);
  CW_UNROLL
  for (int i = 0; i < b.rows; ++i) top = max(top, exponent(b(i)) - row(i));
  const Mask<T> nonzero = top > constant<R>(kExponentOfZero / 2);
  const Mask<T> tiny = is_tiny_column(b, x);
  const Mask<T> redo =
      finite && !status.unusable() && (status.scaled || (suspect && (tiny || !all_finite(x))));
  if (any(redo)) {
    // With scaled factors a large b is only given room to grow, so that it keeps its tail.
    const R excess = max(top - constant<R>(Limits<T>::max_exponent - kHeadroom), zero<R>());
    const R shift = select(nonzero, select(status.scaled, min(top, excess), top), zero<R>());
    CW_SPLIT(i, 0, b.rows) y(i) = ldexp(b(i), -(row(i) + shift));
    solver(f, y);
    // If lifting a tiny b makes y overflow, x is so large that underflow did it no harm.
    const Mask<T> better = redo && (status.scaled || all_finite(y));
    CW_SPLIT(i, 0, b.rows) x(i) = select(better, ldexp(y(i), shift - column(i)), x(i));
  }
  poison(x, !finite);
}

// x ← A⁻¹ b. `solver(view, y)` does so in place, and `solver.last(y)` is the entry it finishes
// last. A column's bits do not depend on the other columns, so a driver may split them as it likes.
template <class Solver, class T, class N, class K>
CW_FN Mask<T> solve_with(Solver solver, Factors<T, N>& factors, View<T, N, K> b, View<T, N, K> x,
                         Workspace work) {
  const auto f = factors.view();
  const Status<T> status = factors.status;
  auto spare = allocate<T>(work, b.rows);
  if constexpr (!is_const<N>) {
    copy(b, x);
    solver(f, x);
  }
  CW_UNROLL
  for (int j = 0; j < b.columns; ++j) {
    if constexpr (is_const<N>) {
      Local<T, N, One> y;
      copy(b.column(j), y.view());
      solver(f, y.view());
      copy(y.view(), x.column(j));
    }
    const Mask<T> suspect = is_suspect(solver, x.column(j));
    if (any_rare((suspect || status.scaled) && !status.unusable())) {
      rescue_column(solver, any_size(f), status, any_size(b.column(j)), any_size(x.column(j)),
                    any_size(spare.view()), suspect);
    }
  }
  poison(x, status.unusable());
  return status.failed;
}

}  // namespace cw
