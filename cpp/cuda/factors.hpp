// A factored matrix with one row in the registers of each lane, and solving with it at any scale.
// Scaling is lazy, by the rules of cellwise/factors.hpp.
#pragma once

#include "cellwise/factors.hpp"
#include "cuda/team.hpp"

namespace cw::cuda {

template <class T, int n>
struct RowFactors {
  T row[n];  // Of the lower and the upper factor. Constant indices keep it in registers.
  T diagonal, reciprocal;
  int origin;  // The row of the input that this one came from.
  Real<T> row_exponent = 0, column_exponent = 0;
  Status<T> status = Status<T>::ordinary();

  CW_FN void read_row(const Team<T, n>& team) {
    CW_UNROLL
    for (int j = 0; j < n; ++j) row[j] = team.tile(team.row, j);
  }

  // In an equilibrated matrix a subnormal pivot counts as zero.
  CW_FN void check_diagonal(const Team<T, n>& team) {
    const bool zero_pivot = team.any(abs1(diagonal) < Limits<T>::min_normal);
    status.failed = status.finite && zero_pivot;
  }

  // Substitution by columns: each unknown is sent to the rows that still need it.
  CW_FN T forward(const Team<T, n>& team, T y, T inverse_diagonal) const {
    CW_UNROLL
    for (int k = 0; k + 1 < n; ++k) {
      const T known = team.from(k, y * inverse_diagonal);
      if (team.lane > k) y = fnma(row[k], known, y);
    }
    return y * inverse_diagonal;
  }

  CW_FN T forward_unit(const Team<T, n>& team, T y) const {
    CW_UNROLL
    for (int k = 0; k + 1 < n; ++k) {
      const T known = team.from(k, y);
      if (team.lane > k) y = fnma(row[k], known, y);
    }
    return y;
  }

  CW_FN T backward(const Team<T, n>& team, T y, T inverse_diagonal) const {
    CW_UNROLL
    for (int k = n - 1; k > 0; --k) {
      const T known = team.from(k, y * inverse_diagonal);
      if (team.lane < k) y = fnma(row[k], known, y);
    }
    return y * inverse_diagonal;
  }
};

// Finds whether the tile is finite, and whether it is worth scaling, if the team met trouble.
template <class T, int n>
CW_FN Status<T> triage(const Team<T, n>& team, bool trouble) {
  bool finite = true, extreme = false;
#pragma unroll 1
  for (int j = 0; j < n; ++j) {
    const T entry = team.tile(team.row, j);
    finite = finite && is_finite(entry);
    extreme = extreme || !(is_safe(abs_max(entry)) || abs_max(entry) == 0);
  }
  finite = team.all(finite);
  extreme = team.any(extreme);
  return {finite, false, trouble && finite && extreme};
}

// Divides row i and column j of the tile by the powers of two that lanes i and j give.
template <class T, int n>
CW_FN void rescale(const Team<T, n>& team, Real<T> row_exponent, Real<T> column_exponent) {
  __syncwarp();
#pragma unroll 1
  for (int j = 0; j < n; ++j) {
    const Real<T> shift = row_exponent + team.from(j, column_exponent);
    if (team.member) team.tile(team.row, j) = ldexp(team.tile(team.row, j), -shift);
  }
  __syncwarp();
}

// Gives each row of the tile, and then each column, the same largest entry.
template <class T, int n>
CW_FN void equilibrate(const Team<T, n>& team, RowFactors<T, n>& f, bool columns_too) {
  using R = Real<T>;
  const auto choose = [&](auto exponent_at) {
    R top = 2 * kExponentOfZero;
#pragma unroll 1
    for (int k = 0; k < n; ++k) top = max(top, exponent_at(k));
    return f.status.scaled && top > kExponentOfZero / 2 ? top + kHeadroom : R(0);
  };
  f.row_exponent = choose([&](int j) { return exponent(team.tile(team.row, j)); });
  if (columns_too) {
    f.column_exponent = choose(
        [&](int i) { return exponent(team.tile(i, team.row)) - team.from(i, f.row_exponent); });
  }
  rescale(team, f.row_exponent, f.column_exponent);
}

// Returns this lane's entry of A⁻¹ b, given entry f.origin of b. `solver(y)` applies the factors.
template <class T, int n, class Solver>
CW_FN T solve_column(const Team<T, n>& team, const RowFactors<T, n>& f, Solver solver, T b) {
  using R = Real<T>;
  T x = solver(b);
  const bool overflow = team.any(!is_finite(x));
  const bool small = team.all(abs1(x) < Limits<T>::safe_min);
  const bool suspect = !f.status.unusable() && (f.status.scaled || overflow || small);
  if (warp_any(suspect)) {
    const bool finite = team.all(is_finite(b));
    const R top = team.largest(exponent(b) - f.row_exponent);
    const bool nonzero = top > kExponentOfZero / 2;
    const bool tiny = nonzero && top < -Limits<T>::max_exponent / 2;
    // Equilibrated factors have headroom, so a large b need not be scaled down and lose its tail.
    const R shift = !nonzero ? R(0) : f.status.scaled ? min(top, R(0)) : top;
    const T y = solver(ldexp(b, -(f.row_exponent + shift)));
    if (suspect && (f.status.scaled || overflow || tiny)) x = ldexp(y, shift - f.column_exponent);
    if (!finite) x = nan<T>();
  }
  return f.status.unusable() ? nan<T>() : x;
}

// x ← A⁻¹ b, taking the columns through the tile n at a time.
template <class T, int n, class Solver, class B, class X>
CW_FN bool solve_columns(const Team<T, n>& team, const RowFactors<T, n>& f, Solver solver, B b, X x,
                         Index columns) {
  for (Index first = 0; first < columns; first += n) {
    const int width = columns - first < n ? int(columns - first) : n;
    b.from_column(first).load(team, width);
#pragma unroll 1
    for (int j = 0; j < width; ++j) {
      const T entry = solve_column(team, f, solver, team.tile(f.origin, j));
      __syncwarp();
      if (team.member) team.tile(team.row, j) = entry;
    }
    x.from_column(first).store(team, width);
  }
  return f.status.failed;
}

// The team's form of a kernel of the numerics headers. Its function
//   static bool run(team, options, columns, operands...)
// returns whether the cell failed. `columns` counts the right-hand sides.
template <class Kernel>
struct Cooperative;

// The base of the form of a kernel with two stages, as in cellwise/cell.hpp. `Form` has
//   static RowFactors prepare(team, options, a)
//   static auto solver(team, options, factors)
template <class Form>
struct TwoStageSolver {
  template <class T, int n, class B, class X>
  static CW_FN bool apply(const Team<T, n>& team, const double* option, Index columns,
                          const RowFactors<T, n>& f, B b, X x) {
    return solve_columns(team, f, Form::solver(team, option, f), b, x, columns);
  }

  template <class T, int n, class A, class B, class X>
  static CW_FN bool run(const Team<T, n>& team, const double* option, Index columns, A a, B b,
                        X x) {
    return apply(team, option, columns, Form::prepare(team, option, a), b, x);
  }
};

}  // namespace cw::cuda
