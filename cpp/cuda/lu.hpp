// inv, solve, det and slogdet for a team, by Gaussian elimination with partial pivoting, which is
// backward stable up to the growth of U. Rows stay in their lanes until the end: each only notes
// the step at which it was the pivot.
#pragma once

#include "cellwise/lu.hpp"
#include "cuda/factors.hpp"

namespace cw::cuda {

template <class T, int n>
struct RowLu : RowFactors<T, n> {
  using R = Real<T>;
  int step;
  bool odd;  // Whether the permutation is.

  // Factors the tile.
  CW_FN explicit RowLu(const Team<T, n>& team) {
#pragma unroll 1
    for (bool rescaled = false;; rescaled = true) {
      this->read_row(team);
      eliminate(team);
      const bool trouble = team.any(!is_safe(abs1(this->diagonal)));
      if (rescaled || !warp_any(trouble)) break;
      this->status = triage(team, trouble);
      if (!warp_any(this->status.scaled)) break;
      equilibrate(team, *this, true);
    }
    this->check_diagonal(team);
  }

  CW_FN void eliminate(const Team<T, n>& team) {
    auto& row = this->row;
    unsigned waiting = kAllLanes >> (kWarp - n);
    int inversions = 0;
    step = n - 1;
    this->diagonal = one<T>();
    CW_UNROLL
    for (int k = 0; k < n; ++k) {
      // NaN counts as the largest, so that there always is a pivot.
      const R size = waiting >> team.lane & 1 ? min(abs1(row[k]), infinity<R>()) : R(-1);
      const int chosen = __ffs(team.votes(size == team.largest(size))) - 1;
      waiting ^= 1u << chosen;
      inversions += __popc(waiting & ((1u << chosen) - 1));
      if (team.lane == chosen) {
        step = k;
        this->diagonal = row[k];
      }
      const bool below = waiting >> team.lane & 1;
      const T multiplier = Divisor<T>(team.from(chosen, row[k])).divide(row[k]);
      if (below) row[k] = multiplier;
      CW_UNROLL
      for (int j = k + 1; j < n; ++j) {
        const T above = team.from(chosen, row[j]);
        if (below) row[j] = fnma(multiplier, above, row[j]);
      }
    }
    odd = inversions & 1;
  }

  // Moves row k of the factors to lane k, through the tile.
  CW_FN void sort(const Team<T, n>& team) {
    __syncwarp();
    if (team.member) {
      CW_UNROLL
      for (int j = 0; j < n; ++j) team.tile(step, j) = this->row[j];
    }
    __syncwarp();
    this->read_row(team);
    this->reciprocal = Divisor<T>(team.tile(team.row, team.row)).reciprocal;
    __syncwarp();
    if (team.member) team.tile(step, 0) = T(R(team.lane));
    __syncwarp();
    this->origin = int(real(team.tile(team.row, 0)));
    this->row_exponent = team.from(this->origin, this->row_exponent);
  }

  // The product of 32 mantissas is far from overflow.
  CW_FN Determinant<T> determinant(const Team<T, n>& team) const {
    const R shift = exponent(this->diagonal);
    const T mantissa =
        team.reduce(ldexp(this->diagonal, -shift), one<T>(), [](T a, T b) { return a * b; });
    const R total = team.reduce(shift + this->row_exponent + this->column_exponent, R(0),
                                [](R a, R b) { return a + b; });
    return {odd ? -mantissa : mantissa, total, this->status, false};
  }
};

template <>
struct Cooperative<Solve> : TwoStageSolver<Cooperative<Solve>> {
  template <class T, int n, class A>
  static CW_FN RowFactors<T, n> prepare(const Team<T, n>& team, const double*, A a) {
    a.load(team);
    RowLu<T, n> f(team);
    f.sort(team);
    return f;
  }

  template <class T, int n>
  static CW_FN auto solver(const Team<T, n>& team, const double*, const RowFactors<T, n>& f) {
    return [&](T y) { return f.backward(team, f.forward_unit(team, y), f.reciprocal); };
  }
};

// Leaves the inverse in the tile, unless it returns false because a column needs the scaling of
// `solve_column`, whose bits it gives. Each lane solves for a column of its own and reads the
// factors from the tile, which takes a fraction of the time of passing every unknown round.
template <class T, int n>
CW_FN bool invert_by_columns(const Team<T, n>& team, RowFactors<T, n>& f) {
  const auto factor = [&](int i, int j) -> T& { return team.tile(j, i); };  // Columns are dense.
  __syncwarp();
  if (team.member) {
    CW_UNROLL
    for (int j = 0; j < n; ++j) factor(team.row, j) = f.row[j];
    factor(team.row, team.row) = f.reciprocal;
  }
  T x[n];
  CW_UNROLL
  for (int i = 0; i < n; ++i) x[i] = i == team.row ? one<T>() : zero<T>();
  CW_UNROLL
  for (int k = 0; k + 1 < n; ++k) {
    __syncwarp();  // It also keeps the compiler from loading many columns ahead, into registers.
    CW_UNROLL
    for (int i = k + 1; i < n; ++i) x[i] = fnma(factor(i, k), x[k], x[i]);
  }
  bool finite = true, small = true;
  CW_UNROLL
  for (int k = n - 1; k >= 0; --k) {
    __syncwarp();
    x[k] = x[k] * factor(k, k);
    CW_UNROLL
    for (int i = 0; i < k; ++i) x[i] = fnma(factor(i, k), x[k], x[i]);
    finite &= is_finite(x[k]);
    small &= abs1(x[k]) < Limits<T>::safe_min;
  }
  const bool unusable = f.status.unusable();
  __syncwarp();
  if (warp_any(!unusable && (f.status.scaled || !finite || small))) {
    CW_UNROLL
    for (int j = 0; j < n; ++j) f.row[j] = factor(team.row, j);  // So it held no registers above.
    return false;
  }
  if (team.member) {
    CW_UNROLL
    for (int i = 0; i < n; ++i) team.tile(i, f.origin) = unusable ? nan<T>() : x[i];
  }
  return true;
}

template <>
struct Cooperative<Inv> {
  template <class T, int n, class A, class X>
  static CW_FN bool run(const Team<T, n>& team, const double* option, Index, A a, X x) {
    auto f = Cooperative<Solve>::prepare(team, option, a);
    constexpr bool kColumnFits = n * sizeof(T) <= 256;  // A longer one would spill.
    if (!kColumnFits || !invert_by_columns(team, f)) {
      const auto solver = Cooperative<Solve>::solver(team, option, f);
      __syncwarp();
#pragma unroll 1
      for (int j = 0; j < n; ++j) {
        const T entry = solve_column(team, f, solver, f.origin == j ? one<T>() : zero<T>());
        if (team.member) team.tile(team.row, j) = entry;
      }
    }
    x.store(team);
    return f.status.failed;
  }
};

template <>
struct Cooperative<Det> {
  template <class T, int n, class A, class D>
  static CW_FN bool run(const Team<T, n>& team, const double*, Index, A a, D det) {
    a.load(team);
    det.store_scalar(team, RowLu<T, n>(team).determinant(team).value());
    return false;
  }
};

template <>
struct Cooperative<Slogdet> {
  template <class T, int n, class A, class S, class L>
  static CW_FN bool run(const Team<T, n>& team, const double*, Index, A a, S sign, L logarithm) {
    a.load(team);
    T phase;
    Real<T> log_size;
    Slogdet::split(RowLu<T, n>(team).determinant(team), phase, log_size);
    sign.store_scalar(team, phase);
    logarithm.store_scalar(team, log_size);
    return false;
  }
};

}  // namespace cw::cuda
