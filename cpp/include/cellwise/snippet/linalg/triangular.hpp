// What snippets can call of cellwise/triangular.hpp.
#pragma once

#include "cellwise/snippet/call.hpp"
#include "cellwise/triangular.hpp"

namespace cw::api::linalg {

template <class V, int n, int... k>
  requires(sizeof...(k) <= 1)
CW_FN auto solve_triangular(const Matrix<V, n, n>& a, const Array<V, n, k...>& b,
                            bool upper = false) {
  Array<V, n, k...> x;
  snippet::call_with<SolveTriangular, V, n, (1 * ... * k)>(upper, a, b, x);
  return x;
}

}  // namespace cw::api::linalg
