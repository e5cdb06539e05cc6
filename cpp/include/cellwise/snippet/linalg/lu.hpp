// What snippets can call of cellwise/lu.hpp.
#pragma once

#include "cellwise/lu.hpp"
#include "cellwise/snippet/call.hpp"

namespace cw::api {

template <class V, int n>
CW_FN Matrix<V, n, n> inv(const Matrix<V, n, n>& a) {
  return snippet::function_of<Inv>(a);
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

namespace cw::snippet {

template <class V>
struct SlogdetResult {
  V sign;
  RealOf<V> logabsdet;
};

}  // namespace cw::snippet

namespace cw::api::linalg {

template <class V, int n>
CW_FN auto slogdet(const Matrix<V, n, n>& a) {
  snippet::SlogdetResult<V> x{0, 0};
  snippet::call<Slogdet, V, n>(a, x.sign, x.logabsdet);
  return x;
}

}  // namespace cw::api::linalg
