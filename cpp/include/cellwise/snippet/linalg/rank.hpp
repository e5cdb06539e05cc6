// What snippets can call of cellwise/rank.hpp.
#pragma once

#include "cellwise/rank.hpp"
#include "cellwise/snippet/call.hpp"

namespace cw::snippet {

// The default of cw.linalg for a cell of this size.
template <class V>
CW_FN RealOf<V> tolerance(int size) {
  return RealOf<V>(size * Limits<typename Inner<V>::Type>::eps);
}

}  // namespace cw::snippet

namespace cw::api::linalg {

template <class V, int m, int n, class R = snippet::RealOf<V>>
CW_FN auto pinv(const Matrix<V, m, n>& a, R rtol = snippet::tolerance<V>(m > n ? m : n)) {
  const snippet::RealOf<V> limit(rtol);
  Matrix<V, n, m> x;
  snippet::call<Pinv, V, m, n>(a, limit, x);
  return x;
}

template <class V, int m, int n, class R = snippet::RealOf<V>>
CW_FN auto matrix_rank(const Matrix<V, m, n>& a, R rtol = snippet::tolerance<V>(m > n ? m : n)) {
  const snippet::RealOf<V> limit(rtol);
  snippet::RealOf<V> x(0);
  snippet::call<MatrixRank, V, m, n>(a, limit, x);
  return x;
}

template <class V, int m, int n>
CW_FN auto cond(const Matrix<V, m, n>& a) {
  snippet::RealOf<V> x(0);
  snippet::call<Cond, V, m, n>(a, x);
  return x;
}

}  // namespace cw::api::linalg
