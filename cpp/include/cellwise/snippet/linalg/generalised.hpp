// What snippets can call of cellwise/generalised.hpp.
#pragma once

#include "cellwise/generalised.hpp"
#include "cellwise/snippet/call.hpp"
#include "cellwise/snippet/linalg/eigh.hpp"

namespace cw::api {

template <class V, int n>
CW_FN auto eigh(const Matrix<V, n, n>& a, const Matrix<V, n, n>& b) {
  snippet::EighResult<V, n> x;
  snippet::call<GeneralisedEigh, V, n>(a, b, x.eigenvalues, x.eigenvectors);
  return x;
}

template <class V, int n>
CW_FN auto eigvalsh(const Matrix<V, n, n>& a, const Matrix<V, n, n>& b) {
  Vector<snippet::RealOf<V>, n> x;
  snippet::call<GeneralisedEigvalsh, V, n>(a, b, x);
  return x;
}

}  // namespace cw::api
