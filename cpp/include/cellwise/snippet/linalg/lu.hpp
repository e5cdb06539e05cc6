// What snippets can call of cellwise/lu.hpp.
#pragma once

#include "cellwise/lu.hpp"
#include "cellwise/snippet/call.hpp"

namespace cw::api {

template <class V, int n>
CW_FN Matrix<V, n, n> inv(const Matrix<V, n, n>& a) {
  Matrix<V, n, n> x;
  snippet::call<Inv, V, n>(a, x);
  return x;
}

template <class V, int n, int... k>
  requires(sizeof...(k) <= 1)
CW_FN Array<V, n, k...> solve(const Matrix<V, n, n>& a, const Array<V, n, k...>& b) {
  Array<V, n, k...> x;
  snippet::call<Solve, V, n, (1 * ... * k)>(a, b, x);
  return x;
}

template <class V, int n>
CW_FN V det(const Matrix<V, n, n>& a) {
  V x(0);
  snippet::call<Det, V, n>(a, x);
  return x;
}

}  // namespace cw::api
