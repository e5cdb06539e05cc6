// What snippets can call of cellwise/cholesky.hpp.
#pragma once

#include "cellwise/cholesky.hpp"
#include "cellwise/snippet/call.hpp"

namespace cw::api {

template <class V, int n>
CW_FN Matrix<V, n, n> cholesky(const Matrix<V, n, n>& a) {
  return snippet::function_of<Cholesky>(a);
}

}  // namespace cw::api

namespace cw::api::linalg {

template <class V, int n, int... k>
  requires(sizeof...(k) <= 1)
CW_FN auto cho_solve(const Matrix<V, n, n>& factor, const Array<V, n, k...>& b,
                     bool upper = false) {
  Array<V, n, k...> x;
  snippet::call_with<ChoSolve, V, n, (1 * ... * k)>(upper, factor, b, x);
  return x;
}

}  // namespace cw::api::linalg
