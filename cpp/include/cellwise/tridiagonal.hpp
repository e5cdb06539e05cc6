// The Hermitian eigenproblem at run-time sizes: Householder reduction to a real tridiagonal matrix,
// then implicit QR steps with Wilkinson's shift, which always converge. Both are unitary
// similarities, and so backward stable.
#pragma once

#include "cellwise/deflation.hpp"
#include "cellwise/householder.hpp"

namespace cw {

// a ← Hᴴ·a·H in the lower triangle, as the update a - v·wᴴ - w·vᴴ. Here v holds its leading 1.
template <class T>
CW_FN void reflect_hermitian(View<T> a, View<T, int, One> v, T tau, View<T, int, One> w) {
  const int n = a.rows;
  for (int i = 0; i < n; ++i) {
    const T entry = v(i);
    T sum = entry * real(a(i, i));
    for (int j = 0; j < i; ++j) {
      sum = fma(a(i, j), v(j), sum);
      w(j) = fma(conj(a(i, j)), entry, w(j));
    }
    w(i) = sum;
  }
  T overlap = zero<T>();
  for (int i = 0; i < n; ++i) {
    w(i) = tau * w(i);
    overlap = fma(conj(w(i)), v(i), overlap);
  }
  const T correction = tau * overlap * constant<T>(0.5);
  for (int i = 0; i < n; ++i) {
    const T vi = v(i), wi = w(i) = fnma(correction, vi, w(i));
    for (int j = 0; j <= i; ++j) a(i, j) = fnma(vi, conj(w(j)), fnma(wi, conj(v(j)), a(i, j)));
  }
}

// Leaves reflector k in column k of `a`, from row k + 1 on.
template <class T>
CW_FN void tridiagonalise(View<T> a, View<T, int, One> tau, Band<Real<T>> band, Workspace work) {
  const int n = a.rows;
  const auto w = allocate<T>(work, n);
  for (int k = 0; k < n; ++k) {
    band.d(k) = real(a(k, k));
    const int rest = n - k - 1;
    if (rest == 0) break;
    tau(k) = make_reflector(a.column(k), k + 1);
    band.e(k) = real(a(k + 1, k));
    a(k + 1, k) = one<T>();
    reflect_hermitian(a.block(k + 1, k + 1, rest, rest), a.block(k + 1, k, rest, One{}), tau(k), w);
  }
}

// One QR step, which chases a bulge down the block. The diagonal changes by the differences p,
// which vanish as it converges (Martin and Wilkinson 1968).
template <class R>
CW_FN void sweep_tridiagonal(Band<R> band, Unreduced<R> block, View<R> vectors) {
  const auto d = band.d, e = band.e;
  const int last = block.last;
  const R corner = d(last), coupling = e(last - 1) * e(last - 1);
  const R offset =
      coupling / rotation_denominator((corner - d(last - 1)) * constant<R>(0.5), coupling);

  R c = one<R>(), s = one<R>(), p = zero<R>(), g = zero<R>();
  for (int k = block.first; k < last; ++k) {
    const Mask<R> inside = block.holds(k), fresh = block.start >= constant<R>(k);
    const R bulge = select(fresh, e(k), s * e(k)), b = select(fresh, e(k), c * e(k));
    const Givens<R> turn(select(fresh, (d(k) - corner) - offset, g), bulge);
    if (k > 0) e(k - 1) = select(fresh, e(k - 1), turn.length);
    c = turn.c;
    s = turn.s;
    const R top = d(k) - p, r = fma(d(k + 1) - top, s, c * (b + b));
    p = select(inside, s * r, zero<R>());
    d(k) = top + p;
    g = fma(c, r, -b);
    rotate_columns(vectors, k, k + 1, turn.only(inside));
  }
  d(last) = corner - p;
  e(last - 1) = select(block.holds(last - 1), g, e(last - 1));
}

// Leaves the ascending eigenvalues in band.d. `vectors` may have no rows.
template <class R>
CW_OUTLINED Mask<R> diagonalise_tridiagonal(Band<R> band, View<R> vectors) {
  set_identity(vectors);
  const Mask<R> converged =
      deflate(band, [&](Unreduced<R> block) CW_LAMBDA { sweep_tridiagonal(band, block, vectors); });
  sort_columns<false>(band.d, vectors);
  return converged;
}

// `a` is at the working scale, and is overwritten. Returns the lanes that converged.
template <class T>
CW_FN Mask<T> eigh_by_reduction(View<T> a, View<Real<T>, int, One> values, View<T> vectors,
                                Workspace work) {
  using R = Real<T>;
  const int n = a.rows;
  const Band<R> band{values, allocate<R>(work, n)};
  const auto tau = allocate<T>(work, n);
  tridiagonalise(a, tau, band, work);
  const auto rotations = allocate<R>(work, n, vectors.rows).transposed();
  const Mask<T> converged = diagonalise_tridiagonal(band, rotations);
  if (vectors.rows > 0) {
    embed(rotations, vectors);
    for (int k = n - 2; k >= 0; --k) reflect(a.column(k), k + 1, tau(k), vectors);
  }
  return converged;
}

}  // namespace cw
