// pinv, matrix_rank and cond, from the SVD at the working scale. Singular values of at most rtol
// times the largest count as zero.
#pragma once

#include "cellwise/small_product.hpp"
#include "cellwise/svd.hpp"

namespace cw {

template <class Values, class R>
CW_FN Mask<R> is_significant(Values values, int k, R rtol) {
  return values(k) > max(rtol * values(0), zero<R>());
}

template <class Values, class R>
CW_FN R reciprocal_or_zero(Values values, int k, R rtol) {
  return select(is_significant(values, k, rtol), one<R>() / values(k), zero<R>());
}

template <class T, class M, class N>
CW_FN void pseudoinvert(View<T, M, N> a, Real<T> rtol, View<T, N, M> result, Workspace work) {
  ScaledSvd<T, M, N> f(a, work);
  const auto u = f.u.view();
  CW_SPLIT(k, 0, u.columns) {
    const Real<T> reciprocal = reciprocal_or_zero(f.values.view(), k, rtol);
    CW_UNROLL
    for (int i = 0; i < u.rows; ++i) u(i, k) = u(i, k) * reciprocal;
  }
  set_product(result.transposed(), u, f.vh.view());
  conjugate(result);
  restore_scale(result, Scaling<Real<T>>{-f.scaling.exponent, f.scaling.valid && rtol == rtol});
}

struct Pinv {
  template <class T, class M, class N>
  static CW_FN Mask<T> run(Cell& cell, M m, N n) {
    pseudoinvert(operand<T>(cell, 0, m, n), operand<Real<T>>(cell, 1)(0), operand<T>(cell, 2, n, m),
                 cell.work);
    return Mask<T>(false);
  }
};

// An integer cannot be NaN, so such a cell gives -1.
struct MatrixRank {
  template <class T, class M, class N>
  static CW_FN Mask<T> run(Cell& cell, M m, N n) {
    using R = Real<T>;
    auto values = allocate<R>(cell.work, smaller(m, n));
    const auto scaling = scaled_svdvals(operand<T>(cell, 0, m, n), values.view(), cell.work);
    const R rtol = operand<R>(cell, 1)(0);
    R rank = zero<R>();
    CW_UNROLL
    for (int k = 0; k < smaller(m, n); ++k) {
      rank = select(is_significant(values.view(), k, rtol), rank + one<R>(), rank);
    }
    CW_ONCE operand<R>(cell, 2)(0) = select(scaling.valid && rtol == rtol, rank, -one<R>());
    return Mask<T>(false);
  }
};

struct Cond {
  template <class T, class M, class N>
  static CW_FN Mask<T> run(Cell& cell, M m, N n) {
    using R = Real<T>;
    const int count = smaller(m, n);
    auto values = allocate<R>(cell.work, smaller(m, n));
    const auto scaling = scaled_svdvals(operand<T>(cell, 0, m, n), values.view(), cell.work);
    const R most = count > 0 ? values(0) : one<R>();
    const R least = count > 0 ? values(count > 0 ? count - 1 : 0) : one<R>();
    const R ratio = select(least > zero<R>(), most / least, infinity<R>());
    CW_ONCE operand<R>(cell, 1)(0) = select(scaling.valid, ratio, nan<R>());
    return Mask<T>(false);
  }
};

}  // namespace cw
