// What snippets can call of cellwise/tridiagonal_system.hpp.
#pragma once

#include "cellwise/snippet/call.hpp"
#include "cellwise/tridiagonal_system.hpp"

namespace cw::api::linalg {

template <class V, int n>
CW_FN auto solve_tridiagonal(const Vector<V, n - 1>& lower, const Vector<V, n>& diagonal,
                             const Vector<V, n - 1>& upper, const Vector<V, n>& b) {
  Vector<V, n> x;
  snippet::call<SolveTridiagonal, V, n>(diagonal, b, lower, upper, x);
  return x;
}

}  // namespace cw::api::linalg
