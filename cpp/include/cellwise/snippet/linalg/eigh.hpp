// What snippets can call of cellwise/eigh.hpp.
#pragma once

#include "cellwise/eigh.hpp"
#include "cellwise/snippet/call.hpp"

namespace cw::snippet {

template <class V, int n>
struct EighResult {
  api::Vector<RealOf<V>, n> eigenvalues;
  api::Matrix<V, n, n> eigenvectors;
};

}  // namespace cw::snippet

namespace cw::api {

template <class V, int n>
CW_FN auto eigh(const Matrix<V, n, n>& a) {
  snippet::EighResult<V, n> x;
  snippet::call<Eigh, V, n>(a, x.eigenvalues, x.eigenvectors);
  return x;
}

template <class V, int n>
CW_FN auto eigvalsh(const Matrix<V, n, n>& a) {
  Vector<snippet::RealOf<V>, n> x;
  snippet::call<Eigvalsh, V, n>(a, x);
  return x;
}

}  // namespace cw::api
