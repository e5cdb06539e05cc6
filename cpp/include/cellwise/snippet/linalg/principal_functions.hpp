// What snippets can call of cellwise/principal_functions.hpp.
#pragma once

#include "cellwise/principal_functions.hpp"
#include "cellwise/snippet/call.hpp"

namespace cw::api::linalg {

template <class V, int n>
CW_FN Matrix<V, n, n> sqrtm(const Matrix<V, n, n>& a) {
  return snippet::function_of<Sqrtm>(a);
}

template <class V, int n>
CW_FN Matrix<V, n, n> logm(const Matrix<V, n, n>& a) {
  return snippet::function_of<Logm>(a);
}

}  // namespace cw::api::linalg
