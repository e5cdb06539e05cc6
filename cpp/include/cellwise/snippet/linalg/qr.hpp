// What snippets can call of cellwise/qr.hpp.
#pragma once

#include "cellwise/qr.hpp"
#include "cellwise/snippet/call.hpp"

namespace cw::snippet {

template <class V, int m, int n>
struct QrResult {
  api::Matrix<V, m, smaller(m, n)> Q;
  api::Matrix<V, smaller(m, n), n> R;
};

}  // namespace cw::snippet

namespace cw::api::linalg {

template <class V, int m, int n>
CW_FN auto qr(const Matrix<V, m, n>& a) {
  snippet::QrResult<V, m, n> x;
  snippet::call<Qr, V, m, n, snippet::smaller(m, n)>(a, x.Q, x.R);
  return x;
}

}  // namespace cw::api::linalg
