// What snippets can call of cellwise/svd.hpp.
#pragma once

#include "cellwise/snippet/call.hpp"
#include "cellwise/svd.hpp"

namespace cw::snippet {

template <class V, int m, int n>
struct SvdResult {
  api::Matrix<V, m, smaller(m, n)> U;
  api::Vector<RealOf<V>, smaller(m, n)> S;
  api::Matrix<V, smaller(m, n), n> Vh;
};

}  // namespace cw::snippet

namespace cw::api {

template <class V, int m, int n>
CW_FN auto svd(const Matrix<V, m, n>& a) {
  constexpr int k = snippet::smaller(m, n);
  snippet::SvdResult<V, m, n> x;
  snippet::call<Svd, V, m, n, k, k>(a, x.U, x.S, x.Vh);
  return x;
}

template <class V, int m, int n>
CW_FN auto svdvals(const Matrix<V, m, n>& a) {
  Vector<snippet::RealOf<V>, snippet::smaller(m, n)> x;
  snippet::call<Svdvals, V, m, n>(a, x);
  return x;
}

}  // namespace cw::api
