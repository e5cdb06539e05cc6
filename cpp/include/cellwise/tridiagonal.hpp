// The Hermitian eigenproblem at run-time sizes: Householder reduction to a real tridiagonal matrix,
// then implicit QR steps with Wilkinson's shift, which always converge. Both are unitary
// similarities, and so backward stable.
#pragma once

#include "cellwise/deflation.hpp"
#include "cellwise/householder.hpp"

namespace cw {

// w = a·v, for the Hermitian matrix in the lower triangle. A lane of a team sums a whole row, in
// the same order.
template <class T>
CW_FN void multiply_hermitian(View<T> a, View<T, int, One> v, View<T, int, One> w) {
  CW_SPLIT(i, 0, a.rows) {
    const T entry = v(i);
    T sum = entry * real(a(i, i));
    if constexpr (kTeamwork) {
      for (int other = 0; other + 1 < a.rows; ++other) {
        const int j = other + (other >= i);
        const T stored = j < i ? a(i, j) : a(j, i);
        sum = fma(j < i ? stored : conj(stored), v(j), sum);
      }
    } else {
      for (int j = 0; j < i; ++j) {
        sum = fma(a(i, j), v(j), sum);
        w(j) = fma(conj(a(i, j)), entry, w(j));
      }
    }
    w(i) = sum;
  }
}

// a ← Hᴴ·a·H in the lower triangle, as the update a - v·wᴴ - w·vᴴ. Here v holds its leading 1.
template <class T>
CW_FN void reflect_hermitian(View<T> a, View<T, int, One> v, T tau, View<T, int, One> w) {
  const int n = a.rows;
  multiply_hermitian(a, v, w);
  T overlap = zero<T>();
  for (int i = 0; i < n; ++i) overlap = fma(conj(tau * w(i)), v(i), overlap);
  const T correction = tau * overlap * constant<T>(0.5);
  CW_SPLIT(i, 0, n) w(i) = fnma(correction, v(i), tau * w(i));
  CW_SPLIT(i, 0, n) {
    const T vi = v(i), wi = w(i);
    for (int j = 0; j <= i; ++j) a(i, j) = fnma(vi, conj(w(j)), fnma(wi, conj(v(j)), a(i, j)));
  }
}

// Leaves reflector k in column k of `a`, from row k + 1 on.
template <class T>
CW_FN void tridiagonalise(View<T> a, View<T, int, One> tau, Band<Real<T>> band, Workspace work) {
  const int n = a.rows;
  const auto w = allocate<T>(work, n);
  for (int k = 0; k < n; ++k) {
    put(band.d(k), real(a(k, k)));
    const int rest = n - k - 1;
    if (rest == 0) break;
    put(tau(k), make_reflector(a.column(k), k + 1));
    CW_ONCE {
      band.e(k) = real(a(k + 1, k));
      a(k + 1, k) = one<T>();
    }
    reflect_hermitian(a.block(k + 1, k + 1, rest, rest), a.block(k + 1, k, rest, One{}), tau(k), w);
  }
}

// One QR step, which chases a bulge down the block. The diagonal changes by the differences p,
// which vanish as it converges (Martin and Wilkinson 1968).
template <class R>
CW_FN void sweep_tridiagonal(Band<R> band, Unreduced<R> block, Swept<R> vectors) {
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
    vectors.rotate(k, turn.only(inside));
  }
  d(last) = corner - p;
  e(last - 1) = select(block.holds(last - 1), g, e(last - 1));
}

// Leaves the ascending eigenvalues in band.d. `vectors` may have no rows.
template <class R>
CW_OUTLINED Mask<R> diagonalise_tridiagonal(Band<R> band, View<R> vectors, Workspace work) {
  set_identity(vectors);
  const Swept<R> swept(vectors, work);
  const Mask<R> converged = deflate(
      band, [&](Unreduced<R> block) CW_LAMBDA { sweep_tridiagonal(band, block, swept); }, swept);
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
  const auto rotations = corner_for(vectors, vectors.rows, n, work);
  const Mask<T> converged = diagonalise_tridiagonal(band, rotations, work);
  if (vectors.rows > 0) {
    embed(rotations, vectors);
    for (int k = n - 2; k >= 0; --k) reflect(a.column(k), k + 1, tau(k), vectors);
  }
  return converged;
}

}  // namespace cw
