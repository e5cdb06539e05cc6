// What snippets can call of cellwise/polar.hpp.
#pragma once

#include "cellwise/polar.hpp"
#include "cellwise/snippet/call.hpp"

namespace cw::snippet {

template <class V, int m, int n>
struct PolarResult {
  api::Matrix<V, m, n> U;
  api::Matrix<V, n, n> P;
};

}  // namespace cw::snippet

namespace cw::api {

template <class V, int m, int n>
CW_FN auto polar(const Matrix<V, m, n>& a) {
  snippet::PolarResult<V, m, n> x;
  snippet::call<Polar, V, m, n>(a, x.U, x.P);
  return x;
}

}  // namespace cw::api

namespace cw::api::linalg {

template <class V, int n>
CW_FN Matrix<V, n, n> nearest_rotation(const Matrix<V, n, n>& a) {
  return snippet::function_of<NearestRotation>(a);
}

}  // namespace cw::api::linalg
