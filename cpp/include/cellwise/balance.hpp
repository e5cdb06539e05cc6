// Balancing: the diagonal similarity, by powers of two, that makes the largest entry least.
//
// A similarity leaves the product of the entries along each cycle i → j → … → i as it is, so the
// largest entry cannot fall below the largest geometric mean of a cycle. Karp's (1978) formula
// finds that mean from the heaviest walks of each length, and the same walks give a scaling that
// reaches it. Only exponents are added, so nothing overflows or underflows on the way.
#pragma once

#include "cellwise/exponent.hpp"
#include "cellwise/matrix.hpp"

namespace cw {

// Sets the shifts for which a(i, j) · 2^(shifts(j) - shifts(i)) is balanced, as far as a largest
// entry of about 2^floor. They are 0 in the lanes that are not `wanted`.
template <class T, class N, class Shifts>
CW_FN void find_balance(View<T, N, N> a, Mask<T> wanted, Real<T> floor, Shifts shifts,
                        Workspace work) {
  using R = Real<T>;
  const int n = a.rows;
  // A zero entry weighs so little that no walk through it can be the heaviest.
  const R lightest = constant<R>(-4096.0 * n);
  auto weights = allocate<R>(work, a.rows, a.rows);
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    weights(i, j) = select(abs_max(a(i, j)) == zero<R>(), lightest, exponent(a(i, j)));
  });

  // walks(k, i) is the heaviest of k steps from row i, and longest(i) that of n steps.
  auto walks = allocate<R>(work, a.rows, a.rows);
  auto longest = allocate<R>(work, a.rows);
  CW_SPLIT(i, 0, n) longest(i) = zero<R>();
  CW_UNROLL
  for (int k = 0; k < n; ++k) {
    CW_SPLIT(i, 0, n) walks(k, i) = longest(i);
    CW_SPLIT(i, 0, n) {
      longest(i) = -infinity<R>();
      CW_UNROLL
      for (int j = 0; j < n; ++j) longest(i) = max(longest(i), weights(i, j) + walks(k, j));
    }
  }

  R mean = floor;
  CW_SPLIT(i, 0, n) {
    R least = infinity<R>();
    CW_UNROLL
    for (int k = 0; k < n; ++k) {
      least = min(least, (longest(i) - walks(k, i)) * constant<R>(1.0 / (n - k)));
    }
    mean = max(mean, least);
  }
  mean = team_max(mean);
  CW_SPLIT(i, 0, n) {
    R shift = zero<R>();
    CW_UNROLL
    for (int k = 1; k < n; ++k) shift = max(shift, fnma(constant<R>(k), mean, walks(k, i)));
    shifts(i) = select(wanted, round_small(shift), zero<R>());
  }
}

// The least entry that is not zero, or inf.
template <class A>
CW_FN Real<typename A::Value> least_entry(A a) {
  using R = Real<typename A::Value>;
  R least = infinity<R>();
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    const R size = abs_max(a(i, j));
    least = select(size == zero<R>(), least, min(size, least));
  });
  return team_min(least);
}

}  // namespace cw
