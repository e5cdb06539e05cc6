// What snippets can call of cellwise/least_squares.hpp.
#pragma once

#include "cellwise/least_squares.hpp"
#include "cellwise/snippet/call.hpp"
#include "cellwise/snippet/linalg/rank.hpp"

namespace cw::snippet {

// The size that the default rtol is proportional to: max(m, n), but the longer side counts as at
// most 16 unless the shorter one is longer than that.
constexpr int counted_rows(int m, int n) {
  const int longer = smaller(m + n - smaller(m, n), 16);
  return longer > smaller(m, n) ? longer : smaller(m, n);
}

}  // namespace cw::snippet

namespace cw::api::linalg {

template <class V, int m, int n, int... k, snippet::Element R = snippet::RealOf<V>>
  requires(sizeof...(k) <= 1)
CW_FN auto lstsq(const Matrix<V, m, n>& a, const Array<V, m, k...>& b,
                 R rtol = snippet::tolerance<V>(snippet::counted_rows(m, n))) {
  const snippet::RealOf<V> limit(rtol);
  Array<V, n, k...> x;
  snippet::call<Lstsq, V, m, n, (1 * ... * k)>(a, b, limit, x);
  return x;
}

template <class V, int m, int n, int... k, class W, class R = snippet::RealOf<V>>
  requires(sizeof...(k) <= 1)
CW_FN auto lstsq(const Matrix<V, m, n>& a, const Array<V, m, k...>& b, const Vector<W, m>& weights,
                 R rtol = snippet::tolerance<V>(snippet::counted_rows(m, n))) {
  const Vector<snippet::RealOf<V>, m> given = weights;
  const snippet::RealOf<V> limit(rtol);
  Array<V, n, k...> x;
  snippet::call<LstsqWeighted, V, m, n, (1 * ... * k)>(a, b, given, limit, x);
  return x;
}

}  // namespace cw::api::linalg
