// The exponential of a nilpotent cell, whose Taylor series ends. Squarings would take the rounding
// errors of its vanishing powers for real eigenvalues, and blow them up.
#pragma once

#include "cellwise/balance.hpp"
#include "cellwise/scaling.hpp"
#include "cellwise/small_product.hpp"

namespace cw {

inline constexpr int kMostNilpotentPowers = 8;

// Whether the trace of a² vanishes by cancellation, for an `a` whose squares are in range.
template <class T, class N>
CW_FN Mask<T> may_be_nilpotent(View<T, N, N> a) {
  T trace = zero<T>();
  Real<T> bound = zero<Real<T>>();
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    const T term = a(i, j) * a(j, i);
    trace = trace + term;
    bound = bound + abs_max(term);
  });
  return abs_max(team_sum(trace)) <
         team_sum(bound) * constant<T>(4 * int(a.rows) * double(Limits<T>::eps));
}

// Sets `total` to the series of exp(a · 2^shift) - I, and returns the wanted lanes in which it
// ends: where all entries of a power are lost in their rounding, and nothing has underflowed.
template <class T, class N>
CW_OUTLINED Mask<T> sum_finite_series(View<T, N, N> a, Real<T> shift, Mask<T> wanted,
                                      View<T, N, N> total, Workspace work) {
  using R = Real<T>;
  const int n = a.rows;
  auto power = allocate<T>(work, a.rows, a.rows);
  auto row = allocate<T>(work, a.rows);
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    power(i, j) = a(i, j);
    total(i, j) = ldexp(a(i, j), shift);
  });
  const R least = least_entry(a), precision = constant<R>(n * double(Limits<T>::eps));
  Mask<T> ended(false);
  R factorial = one<R>();
  CW_ROLLED
  for (int k = 2; k <= n && k <= kMostNilpotentPowers && any(wanted && !ended); ++k) {
    wanted = wanted && least_entry(power.view()) * least >= R(Limits<T>::min_normal);
    factorial = factorial * constant<R>(k);
    ended = Mask<T>(true);
    CW_UNROLL
    for (int i = 0; i < n; ++i) {
      CW_SPLIT(j, 0, n) row(j) = power(i, j);
      CW_SPLIT(j, 0, n) {
        T entry = zero<T>();
        R size = zero<R>();
        CW_UNROLL
        for (int m = 0; m < n; ++m) {
          entry = fma(row(m), a(m, j), entry);
          size = fma(abs_max(row(m)), abs_max(a(m, j)), size);
        }
        const Mask<T> vanishes = abs_max(entry) <= precision * size;
        ended = ended && vanishes;
        power(i, j) = select(vanishes, zero<T>(), entry);
        total(i, j) = total(i, j) + ldexp(power(i, j) / factorial, shift * constant<R>(k));
      }
    }
    ended = team_all(ended);
  }
  return wanted && ended;
}

}  // namespace cw
