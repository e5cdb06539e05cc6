// What snippets can call of cellwise/hermitian_functions.hpp.
#pragma once

#include "cellwise/hermitian_functions.hpp"
#include "cellwise/snippet/call.hpp"

namespace cw::api::linalg {

template <class V, int n>
CW_FN Matrix<V, n, n> sqrtmh(const Matrix<V, n, n>& a) {
  return snippet::function_of<Sqrtmh>(a);
}

template <class V, int n>
CW_FN Matrix<V, n, n> logmh(const Matrix<V, n, n>& a) {
  return snippet::function_of<Logmh>(a);
}

template <class V, int n>
CW_FN Matrix<V, n, n> expmh(const Matrix<V, n, n>& a) {
  return snippet::function_of<Expmh>(a);
}

template <class V, int n>
CW_FN Matrix<V, n, n> powmh(const Matrix<V, n, n>& a, const snippet::RealOf<V> p) {
  Matrix<V, n, n> x;
  snippet::call<Powmh, V, n>(a, p, x);
  return x;
}

}  // namespace cw::api::linalg
