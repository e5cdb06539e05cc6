// The exact similarities that come before a QR iteration, as in LAPACK's gebal: a permutation that
// lays bare the eigenvalues of any triangular part, and powers of two that even out the rest.
#pragma once

#include "cellwise/balance.hpp"
#include "cellwise/rotation.hpp"

namespace cw {

// An index whose column has no other entry among the indices that are left goes to the front, and
// one with such a row to the back. Sets place(i) below or above zero for those, by the round in
// which it went, and to zero for the rest. Returns whether any lane has such an index.
template <class T, class N, class Places>
CW_FN bool find_isolated(View<T, N, N> a, Places place) {
  using R = Real<T>;
  const int n = a.rows;
  Mask<T> sparse(false);
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    if (i == j) place(i) = zero<R>();
    if (i != j) sparse = sparse || abs1(a(i, j)) == zero<R>();
  });
  bool found = false, again = any(team_any(sparse));
  CW_ROLLED
  for (int round = 0; again; ++round) {
    again = false;
    CW_UNROLL
    for (int i = 0; i < n; ++i) {
      Mask<T> bare_row = place(i) == zero<R>(), bare_column = bare_row;
      CW_UNROLL
      for (int j = 0; j < n; ++j) {
        if (j == i) continue;
        const Mask<T> gone = place(j) != zero<R>();
        bare_row = bare_row && (gone || abs1(a(i, j)) == zero<R>());
        bare_column = bare_column && (gone || abs1(a(j, i)) == zero<R>());
      }
      const R distance = constant<R>((n + 1 - round) * n - i);
      put_where(bare_row || bare_column, place(i), select(bare_column, -distance, distance));
      again |= any(bare_row || bare_column);
    }
    found |= again;
  }
  return found;
}

// a ← Pᵀ·a·P and z ← z·P, for the P that sorts `place`. It overwrites that.
template <class A, class Z, class Places>
CW_OUTLINED void permute_both_ways(A a, Z z, Places place, Workspace work) {
  using R = typename Places::Value;
  auto again = allocate<R>(work, a.rows);
  CW_SPLIT(i, 0, a.rows) {  // Without ties, every sorting network does the same.
    again(i) = place(i) = fma(place(i), constant<R>(a.rows), constant<R>(i));
  }
  sort_columns<false>(place, a, z);
  sort_columns<false>(again.view(), a.transposed());
}

// Osborne's iteration, on a cell at the working scale and the indices with a `place` of zero. It
// scales a row against its column if their sums then fall to `gain` times what they were. The sums
// include the diagonal, so that a cell which is nearly triangular keeps its vectors accurate
// (James, Langou and Lowery 2014). Adds to `shifts`, and returns whether it changed any lane.
template <class T, class N, class Vector>
CW_FN bool even_out(View<T, N, N> a, Vector place, bool has_places, double gain, Vector shifts) {
  using R = Real<T>;
  constexpr int kMostRounds = 64;
  const R ceiling = power_of_two(constant<R>(kWorkingExponent<T> + 12));
  bool changed = false, again = true;
  CW_ROLLED
  for (int round = 0; again && round < kMostRounds; ++round) {
    again = false;
    CW_UNROLL
    for (int i = 0; i < a.rows; ++i) {
      R column = zero<R>(), row = zero<R>(), outer_column = zero<R>(), outer_row = zero<R>();
      CW_UNROLL
      for (int j = 0; j < a.rows; ++j) {
        R down = abs1(a(j, i)), along = abs1(a(i, j));
        if (has_places) {
          const Mask<T> left = place(j) == zero<R>();
          outer_column = select(left, outer_column, max(down, outer_column));
          outer_row = select(left, outer_row, max(along, outer_row));
          down = select(left, down, zero<R>());
          along = select(left, along, zero<R>());
        }
        column = column + down;
        row = row + along;
      }
      const R e =
          round_small(fma(stored_exponent(row / column), constant<R>(0.5), constant<R>(0.25)));
      const R up = power_of_two(e), down = power_of_two(-e);
      const Mask<T> gains = fma(column, up, row * down) < (column + row) * constant<R>(gain) &&
                            min(column, row) > zero<R>() && place(i) == zero<R>() &&
                            max(outer_column * up, outer_row * down) <= ceiling;
      if (!any(gains)) continue;
      const R for_column = select(gains, up, one<R>()), for_row = select(gains, down, one<R>());
      CW_SPLIT(j, 0, a.rows) {
        if (j == i) continue;
        a(j, i) = a(j, i) * for_column;
        a(i, j) = a(i, j) * for_row;
      }
      put_where(gains, shifts(i), shifts(i) + e);
      changed = again = true;
    }
  }
  return changed;
}

template <class A, class Shifts>
CW_OUTLINED void balance_widely(A a, Mask<typename A::Value> wanted, Shifts shifts,
                                Workspace work) {
  find_balance(a, wanted, exponent(least_entry(a)), shifts, work);
  for_each_index(a,
                 [&](int i, int j) CW_LAMBDA { a(i, j) = ldexp(a(i, j), shifts(j) - shifts(i)); });
}

// Leaves a at the working scale. The original is 2^exponent · D·z·a·zᵀ·D⁻¹, where z is a
// permutation and D = 2^shifts. With a `gain` of 0, D is the identity. z may have no rows.
template <class T, class N, class Z, class Shifts>
CW_FN Scaling<Real<T>> balance_cell(View<T, N, N> a, Z z, Shifts shifts, double gain,
                                    Workspace work) {
  using R = Real<T>;
  for_each_index(shifts, [&](int i, int) CW_LAMBDA { shifts(i) = zero<R>(); });
  // An entry that the working scale would lose can matter, if a huge one multiplies it.
  const R span = power_of_two(constant<R>(Limits<T>::max_exponent * 3 / 4));
  const Mask<T> wide = least_entry(a) * span < largest_entry(a);
  if (gain > 0 && any_rare(wide)) {
    balance_widely(any_size(a), wide && all_finite(a), any_size(shifts), work);
  }
  auto scaling = to_working_scale(a);
  auto place = allocate<R>(work, a.rows);
  const bool has_places = find_isolated(a, place.view());
  if (gain > 0 && even_out(a, place.view(), has_places, gain, shifts)) {
    scaling.exponent = scaling.exponent + to_working_scale(a).exponent;
  }
  set_identity(z);
  if (has_places) permute_both_ways(any_size(a), any_size(z), any_size(place.view()), work);
  return scaling;
}

}  // namespace cw
