// What snippets can call of cellwise/cholesky.hpp.
#pragma once

#include "cellwise/cholesky.hpp"
#include "cellwise/snippet/call.hpp"

namespace cw::api {

template <class V, int n>
CW_FN Matrix<V, n, n> cholesky(const Matrix<V, n, n>& a) {
  Matrix<V, n, n> lower;
  snippet::call<Cholesky, V, n>(a, lower);
  return lower;
}

}  // namespace cw::api
