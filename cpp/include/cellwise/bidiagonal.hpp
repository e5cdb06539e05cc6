// The SVD at run-time sizes: Householder reduction to a real bidiagonal matrix, then Golub and
// Kahan's implicit QR steps. Both apply only unitary factors, and so are backward stable.
#pragma once

#include "cellwise/deflation.hpp"
#include "cellwise/householder.hpp"

namespace cw {

// The rotations so far, from the left and from the right. They have no rows if not wanted.
template <class R>
struct BandVectors {
  Swept<R> left, right;
};

// One step with Wilkinson's shift for BᵀB, which chases a bulge down the block.
template <class R>
CW_FN void sweep_shifted(Band<R> band, Unreduced<R> block, BandVectors<R> vectors) {
  const auto d = band.d, e = band.e;
  const int last = block.last;
  // The shift is corner² + offset. Differences of squares keep it accurate within a cluster.
  const R corner = d(last), above = d(last - 1), beside = e(last - 1);
  const R outer = last > 1 ? e(last - 2) : zero<R>(), coupling = abs_squared(above * beside);
  const R gap = fma(corner - above, corner + above, (beside - outer) * (beside + outer));
  const R offset =
      fma(beside, beside, coupling / rotation_denominator(gap * constant<R>(0.5), coupling));

  R f = zero<R>(), bulge = zero<R>();
  for (int k = block.first; k < last; ++k) {
    const Mask<R> inside = block.holds(k), fresh = block.start >= constant<R>(k);
    const Givens<R> right(select(fresh, fma(d(k) - corner, d(k) + corner, -offset), f),
                          select(fresh, d(k) * e(k), bulge));
    if (k > 0) e(k - 1) = select(fresh, e(k - 1), right.length);
    R upper = fnma(right.s, d(k), right.c * e(k)), lower = right.c * d(k + 1);
    const Givens<R> left(fma(right.c, d(k), right.s * e(k)), right.s * d(k + 1));
    left.only(Mask<R>(true)).apply(upper, lower);
    f = upper;
    d(k) = select(inside, left.length, d(k));
    e(k) = select(inside, upper, e(k));
    d(k + 1) = select(inside, lower, d(k + 1));
    if (k + 1 < last) {
      bulge = left.s * e(k + 1);
      e(k + 1) = select(inside, left.c * e(k + 1), e(k + 1));
    }
    vectors.right.rotate(k, right.only(inside));
    vectors.left.rotate(k, left.only(inside));
  }
}

// A zero on the diagonal would stop the bulge. One step without a shift, in the form of Demmel and
// Kahan (1990), moves that zero to the last row and splits it off.
template <class R>
CW_FN void sweep_unshifted(Band<R> band, Unreduced<R> block, BandVectors<R> vectors) {
  const auto d = band.d, e = band.e;
  const int last = block.last;
  Rotation<R> column_turn{one<R>(), zero<R>()}, row_turn = column_turn;
  for (int k = block.first; k < last; ++k) {
    const Mask<R> inside = block.holds(k);
    const Givens<R> right(d(k) * column_turn.c, e(k));
    if (k > 0) e(k - 1) = select(block.holds(k - 1), -row_turn.s * right.length, e(k - 1));
    const Givens<R> left(row_turn.c * right.length, d(k + 1) * right.s);
    d(k) = select(inside, left.length, d(k));
    vectors.right.rotate(k, column_turn = right.only(inside));
    vectors.left.rotate(k, row_turn = left.only(inside));
  }
  const R corner = d(last) * column_turn.c;
  d(last) = corner * row_turn.c;
  e(last - 1) = select(block.holds(last - 1), -corner * row_turn.s, e(last - 1));
}

template <class R>
CW_FN void sweep_bidiagonal(Band<R> band, Unreduced<R> block, BandVectors<R> vectors) {
  const Mask<R> busy = block.holds(block.last - 1);
  Mask<R> singular(false);
  for (int k = block.first; k <= block.last; ++k) {
    const Mask<R> tiny = busy && block.holds(k) && abs(band.d(k)) < constant<R>(kNegligible<R>);
    band.d(k) = select(tiny, zero<R>(), band.d(k));
    singular = singular || tiny;
  }
  const auto only = [&](Mask<R> where) CW_LAMBDA {
    return Unreduced<R>{select(where, block.start, constant<R>(block.last)), block.first,
                        block.last};
  };
  if (any(singular)) sweep_unshifted(band, only(singular), vectors);
  if (any(busy && !singular)) sweep_shifted(band, only(!singular), vectors);
}

// Leaves the descending singular values in band.d.
template <class R>
CW_OUTLINED Mask<R> diagonalise_bidiagonal(Band<R> band, View<R> left, View<R> right,
                                           Workspace work) {
  set_identity(left);
  set_identity(right);
  const BandVectors<R> vectors{{left, work}, {right, work}};
  const Mask<R> converged = deflate(
      band, [&](Unreduced<R> block) CW_LAMBDA { sweep_bidiagonal(band, block, vectors); },
      vectors.left, vectors.right);
  CW_SPLIT(k, 0, band.d.rows) {
    const R sign = select(band.d(k) < zero<R>(), -one<R>(), one<R>());
    band.d(k) = abs(band.d(k));
    for (int i = 0; i < left.rows; ++i) left(i, k) = left(i, k) * sign;
  }
  sort_columns<true>(band.d, left, right);
  return converged;
}

// a = u·diag(values)·vh for a tall or square `a` at the working scale, which is overwritten.
// Returns the lanes that converged.
template <class T>
CW_FN Mask<T> svd_by_reduction(View<T> a, View<T> u, View<Real<T>, int, One> values, View<T> vh,
                               Workspace work) {
  using R = Real<T>;
  const int n = a.columns, wanted = u.columns > 0 ? n : 0;
  const Band<R> band{values, allocate<R>(work, n)};
  const auto left_tau = allocate<T>(work, n), right_tau = allocate<T>(work, n);
  const auto rows = a.transposed();  // A reflector from the right is one from the left of this.
  for (int k = 0; k < n; ++k) {
    put(left_tau(k), make_reflector(a.column(k), k));
    put(band.d(k), real(a(k, k)));
    if (k + 1 == n) break;
    reflect(a.column(k), k, conj(left_tau(k)), a, k + 1);
    put(right_tau(k), make_reflector(rows.column(k), k + 1));
    put(band.e(k), real(a(k, k + 1)));
    reflect(rows.column(k), k + 1, conj(right_tau(k)), rows, k + 1);
  }

  const auto left = corner_for(u, wanted, n, work);
  const auto right = corner_for(vh.transposed(), wanted, n, work);
  const Mask<T> converged = diagonalise_bidiagonal(band, left, right, work);
  if (u.columns > 0) {
    embed(left, u);
    embed(right, vh.transposed());
    for (int k = n - 1; k >= 0; --k) reflect(a.column(k), k, left_tau(k), u);
    for (int k = n - 2; k >= 0; --k) reflect(rows.column(k), k + 1, right_tau(k), vh.transposed());
  }
  return converged;
}

}  // namespace cw
