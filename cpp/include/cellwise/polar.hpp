// polar and nearest_rotation, from the SVD. Newton's iteration would be quicker on a good cell, but
// has no answer for a flat or zero one; singular vectors are orthonormal for those too.
#pragma once

#include "cellwise/lu.hpp"
#include "cellwise/small_product.hpp"
#include "cellwise/svd.hpp"

namespace cw {

// a = u·p, where u has orthonormal columns (rows, if a is wide) and p is positive semidefinite.
template <class T, class M, class N>
CW_FN void polar(View<T, M, N> a, View<T, M, N> u, View<T, N, N> p, Workspace work) {
  ScaledSvd<T, M, N> f(a, work);
  set_product(u, f.u.view(), f.vh.view());
  poison(u, !f.scaling.valid);
  compose_hermitian(f.vh.view(), f.values.view(), p, work);
  restore_scale(p, f.scaling);
}

// For a real orthogonal q. Its determinant is ±1, so cofactors cannot get the sign wrong.
template <class R, class N>
CW_FN Mask<R> is_reflection(View<R, N, N> q, Workspace work) {
  const auto cofactor = [&](int i, int j)
                            CW_LAMBDA { return q(0, i) * q(1, j) - q(0, j) * q(1, i); };
  if constexpr (is_same<N, Const<2>>) {
    return cofactor(0, 1) < zero<R>();
  } else if constexpr (is_same<N, Const<3>>) {
    return q(2, 0) * cofactor(1, 2) + q(2, 1) * cofactor(2, 0) + q(2, 2) * cofactor(0, 1) <
           zero<R>();
  } else {
    return determinant(q, work).value() < zero<R>();
  }
}

// Rounding can lengthen all the vectors of a cluster alike, and a determinant multiplies that by n.
// So beyond this size a rotation gets one Newton-Schulz step, q ← q + q·(I - qᵀq) / 2.
inline constexpr int kLargestUnpolished = 16;

template <class R>
CW_OUTLINED void polish_orthogonal(View<R> q, Workspace work) {
  const auto defect = allocate<R>(work, q.rows, q.rows), step = allocate<R>(work, q.rows, q.rows);
  set_product(defect, q.transposed(), q);
  for_each_index(q, [&](int i, int j) CW_LAMBDA {
    defect(i, j) = (constant<R>(i == j) - defect(i, j)) * constant<R>(0.5);
  });
  set_product(step, q, defect);
  for_each_index(q, [&](int i, int j) CW_LAMBDA { q(i, j) = q(i, j) + step(i, j); });
}

// The rotation nearest to a real `a` in the Frobenius norm. If the polar factor is a reflection,
// the direction of the smallest singular value is reversed (Kabsch 1978).
template <class R, class N>
CW_FN void nearest_rotation(View<R, N, N> a, View<R, N, N> result, Workspace work) {
  ScaledSvd<R, N, N> f(a, work);
  auto q = allocate<R>(work, a.rows, a.rows);
  set_product(q.view(), f.u.view(), f.vh.view());
  const R flip = select(is_reflection(q.view(), work), constant<R>(2), zero<R>());
  const int last = a.rows - 1;
  for_each_index(result, [&](int i, int j) CW_LAMBDA {
    result(i, j) = plain_zero(fnma(f.u(i, last) * flip, f.vh(last, j), q(i, j)));
  });
  if constexpr (!is_const<N>) {
    if (a.rows > kLargestUnpolished) polish_orthogonal(result, work);
  }
  poison(result, !f.scaling.valid);
}

struct Polar {
  template <class T, class M, class N>
  static CW_FN Mask<T> run(Cell& cell, M m, N n) {
    polar(operand<T>(cell, 0, m, n), operand<T>(cell, 1, m, n), operand<T>(cell, 2, n, n),
          cell.work);
    return Mask<T>(false);
  }
};

struct NearestRotation {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    nearest_rotation(operand<T>(cell, 0, n, n), operand<T>(cell, 1, n, n), cell.work);
    return Mask<T>(false);
  }
};

}  // namespace cw
