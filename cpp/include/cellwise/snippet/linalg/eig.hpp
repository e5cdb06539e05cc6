// What snippets can call of cellwise/eig.hpp.
#pragma once

#include "cellwise/eig.hpp"
#include "cellwise/snippet/call.hpp"

namespace cw::snippet {

template <class V, int n>
struct EigResult {
  api::Vector<api::Complex<RealOf<V>>, n> eigenvalues;
  api::Matrix<api::Complex<RealOf<V>>, n, n> eigenvectors;
};

}  // namespace cw::snippet

namespace cw::api::linalg {

template <class V, int n>
CW_FN auto eig(const Matrix<V, n, n>& a) {
  snippet::EigResult<V, n> x;
  snippet::call<Eig, V, n>(a, x.eigenvalues, x.eigenvectors);
  return x;
}

template <class V, int n>
CW_FN auto eigvals(const Matrix<V, n, n>& a) {
  Vector<Complex<snippet::RealOf<V>>, n> x;
  snippet::call<Eigvals, V, n>(a, x);
  return x;
}

}  // namespace cw::api::linalg
