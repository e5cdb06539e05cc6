// The SVD of a small tall cell at the working scale, from one-sided Jacobi rotations. They give V,
// and leave the columns of U times the singular values.
#pragma once

#include "cellwise/fast_jacobi.hpp"
#include "cellwise/qr.hpp"

namespace cw {

// The length of a column at the working scale.
template <class X>
CW_FN Real<typename X::Value> column_length(X x) {
  using R = Real<typename X::Value>;
  const R squares = sum_of_squares(x);
  const Mask<R> tiny = squares < constant<R>(kTinySquares<R>);
  if (!any(tiny)) return sqrt(squares);
  R boosted = zero<R>();
  CW_UNROLL
  for (int i = 0; i < x.rows; ++i) boosted = add_square(x(i) * constant<R>(kBoost<R>), boosted);
  return select(tiny, sqrt(boosted) * constant<R>(1 / kBoost<R>), sqrt(squares));
}

// In the lanes of `where`, u becomes the Q of `columns`. That changes those that are orthogonal
// only by rounding, and finds directions for the rest. `tau` and `q` are scratch.
template <class A, class Tau, class U>
CW_OUTLINED void complete_basis(A columns, Tau tau, U q, U u, Mask<typename A::Value> where) {
  triangularise(columns, tau);
  form_q(columns, tau, q);
  for_each_index(u, [&](int i, int j) CW_LAMBDA { u(i, j) = select(where, q(i, j), u(i, j)); });
}

template <class T, class M, class N, class P, class Wanted>
CW_FN void svd_by_jacobi(View<T, M, N> a, View<T, M, P> u, View<Real<T>, N, One> values,
                         View<T, Wanted, N> vh, Workspace work) {
  using R = Real<T>;
  auto v = allocate<T>(work, vh.rows, a.columns);
  auto lengths = allocate<R>(work, a.columns);
  set_identity(v.view());
  if constexpr (has_fast_jacobi<T, N>) {
    orthogonalise_fast(a, v.view());
  } else {
    orthogonalise_jacobi(a, v.view());
  }
  CW_SPLIT(j, 0, a.columns) lengths(j) = column_length(a.column(j));
  sort_columns<true>(lengths.view(), a, v.view());
  copy(lengths.view(), values);
  if (a.columns == 0) return set_identity(u);
  if constexpr (!is_same<Wanted, Const<0>>) {
    if (vh.rows == 0) return;
    for_each_index(vh, [&](int i, int j) CW_LAMBDA { vh(i, j) = conj(v(j, i)); });
    CW_SPLIT(j, 0, u.columns) {
      const R inverse = j < a.columns ? one<R>() / lengths(j) : zero<R>();
      CW_UNROLL
      for (int i = 0; i < a.rows; ++i) u(i, j) = j < a.columns ? a(i, j) * inverse : zero<T>();
    }
    const Mask<T> incomplete =
        Mask<T>(u.columns > a.columns) || lengths(a.columns - 1) <= constant<R>(kNoiseLength<T>);
    if (any(incomplete)) {
      auto tau = allocate<T>(work, a.columns);
      auto q = allocate<T>(work, a.rows, u.columns);
      const auto complete = [&](auto columns) CW_LAMBDA {
        complete_basis(any_size(columns), any_size(tau.view()), any_size(q.view()), any_size(u),
                       incomplete);
      };
      if constexpr (is_const<N>) {  // A copy, so that no pointer takes `a` out of registers.
        Local<T, M, N> columns;
        copy(a, columns.view());
        complete(columns.view());
      } else {
        complete(a);
      }
    }
  }
}

// A real 2 × 2 cell needs no iteration. One rotation finds V and the longer column of U·S. What
// rounding leaves of that column in the shorter one is within eps of the cell's norm, and is
// dropped by taking the second column of U at right angles to the first.
template <class R, class P, class Wanted>
CW_FN void svd_by_one_rotation(View<R, Const<2>, Const<2>> a, View<R, Const<2>, P> u,
                               View<R, Const<2>, One> values, View<R, Wanted, Const<2>> vh) {
  Local<R, Wanted, Const<2>> v;
  set_identity(v.view());
  const R first = dot_columns(a, 0, 0), second = dot_columns(a, 1, 1), g = dot_columns(a, 0, 1);
  // The stricter test, since rounding cannot keep a single rotation from ending.
  const JacobiRotation<R> turn(first, second, g, couples_diagonal(first, second, g));
  rotate_columns(a, 0, 1, turn.rotation);
  rotate_columns(v.view(), 0, 1, turn.rotation);
  for_each_step(a.columns, [&](int j) CW_LAMBDA { values(j) = dot_columns(a, j, j); });
  sort_columns<true>(values, a, v.view());
  const R length = sqrt(values(0));
  const Mask<R> vanishes = length == zero<R>();
  const R x = select(vanishes, one<R>(), a(0, 0) / length);
  const R y = select(vanishes, zero<R>(), a(1, 0) / length);
  // The second column of U shares the error in the length of (x, y), and this makes up for both.
  const R cross = fnma(y, a(0, 1), x * a(1, 1)), shortfall = fnma(y, y, fnma(x, x, one<R>()));
  const R height = fma(cross, shortfall, cross);
  values(0) = length;
  values(1) = min(abs(height), length);
  if constexpr (Wanted::value > 0) {
    const R sign = select(height < zero<R>(), -one<R>(), one<R>());
    u(0, 0) = x, u(0, 1) = -y * sign;
    u(1, 0) = y, u(1, 1) = x * sign;
    copy(v.view().transposed(), vh);
  }
}

}  // namespace cw
