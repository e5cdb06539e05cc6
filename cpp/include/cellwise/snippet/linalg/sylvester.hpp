// What snippets can call of cellwise/sylvester.hpp.
#pragma once

#include "cellwise/snippet/call.hpp"
#include "cellwise/sylvester.hpp"

namespace cw::api::linalg {

template <class V, int m, int n>
CW_FN auto solve_sylvester(const Matrix<V, m, m>& a, const Matrix<V, n, n>& b,
                           const Matrix<V, m, n>& q) {
  Matrix<V, m, n> x;
  snippet::call<SolveSylvester, V, m, n>(a, b, q, x);
  return x;
}

}  // namespace cw::api::linalg
