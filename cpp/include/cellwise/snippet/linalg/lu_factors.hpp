// What snippets can call of cellwise/lu_factors.hpp.
#pragma once

#include "cellwise/lu_factors.hpp"
#include "cellwise/snippet/call.hpp"

namespace cw::snippet {

template <class V, int n>
struct LuResult {
  api::Matrix<V, n, n> LU;
  api::Vector<RealOf<V>, n> pivots;  // Whole numbers. An int could not differ between lanes.
};

}  // namespace cw::snippet

namespace cw::api::linalg {

template <class V, int n>
CW_FN auto lu_factor(const Matrix<V, n, n>& a) {
  snippet::LuResult<V, n> x;
  snippet::call<LuFactor, V, n>(a, x.LU, x.pivots);
  return x;
}

template <class V, class P, int n, int... k>
  requires(sizeof...(k) <= 1)
CW_FN auto lu_solve(const Matrix<V, n, n>& lu, const Vector<P, n>& pivots,
                    const Array<V, n, k...>& b) {
  const Vector<snippet::RealOf<V>, n> rows = pivots;
  Array<V, n, k...> x;
  snippet::call<LuSolve, V, n, (1 * ... * k)>(lu, b, rows, x);
  return x;
}

}  // namespace cw::api::linalg
