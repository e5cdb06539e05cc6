// What snippets can call of cellwise/expm.hpp.
#pragma once

#include "cellwise/expm.hpp"
#include "cellwise/snippet/call.hpp"

namespace cw::api::linalg {

template <class V, int n>
CW_FN Matrix<V, n, n> expm(const Matrix<V, n, n>& a) {
  return snippet::function_of<Expm>(a);
}

}  // namespace cw::api::linalg
