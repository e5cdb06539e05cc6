// What snippets can call of cellwise/norms.hpp.
#pragma once

#include "cellwise/norms.hpp"
#include "cellwise/snippet/call.hpp"

namespace cw::api::linalg {

template <class V, int n>
CW_FN auto vector_norm(const Vector<V, n>& v, double order = 2) {
  snippet::RealOf<V> x(0);
  snippet::call_with<EntrywiseNorm, V, 1, n>(order, v, x);
  return x;
}

template <class V, int m, int n>
CW_FN auto matrix_norm(const Matrix<V, m, n>& a) {
  snippet::RealOf<V> x(0);
  snippet::call_with<EntrywiseNorm, V, m, n>(2, a, x);
  return x;
}

// For ±1 and ±inf. Any other order gives NaN.
template <class V, int m, int n>
CW_FN auto matrix_norm(const Matrix<V, m, n>& a, double order) {
  snippet::RealOf<V> x(nan<double>());
  if (abs(order) == 1 || abs(order) == infinity<double>()) {
    snippet::call_with<SumNorm, V, m, n>(order, a, x);
  }
  return x;
}

}  // namespace cw::api::linalg
