// Cyclic Jacobi iterations, for cells of constant size: they stay in registers and need no
// run-time index. Every step is a rotation, so they are backward stable and their vectors are
// orthonormal at repeated values too. A pair is rotated until it is small beside its own diagonal,
// which also keeps the small values of a graded cell accurate (Demmel and Veselić 1992).
#pragma once

#include "cellwise/rotation.hpp"

namespace cw {

// Convergence is quadratic, and takes under ten sweeps at these sizes.
inline constexpr int kMostSweeps = 30;

// Diagonalises [a, g; conj(g), b] by the smaller of the two angles, in the lanes of `where`.
template <class T>
struct JacobiRotation {
  Rotation<T> rotation;
  Real<T> shift;  // a loses it and b gains it.

  CW_FN JacobiRotation(Real<T> a, Real<T> b, T g, Mask<T> where) {
    using R = Real<T>;
    const R denominator = rotation_denominator((b - a) * constant<R>(0.5), abs_squared(g));
    const T tangent = select(where, g / denominator, zero<T>());
    const R c = one<R>() / sqrt(add_square(tangent, one<R>()));
    rotation = {c, tangent * c};
    shift = real(tangent * conj(g));
  }
};

// Calls rotate_pair(p, q) on every pair, which returns whether it rotated, until none does.
template <class N, class Rotate>
CW_FN void sweep_pairs(N n, int most_sweeps, Rotate rotate_pair) {
  bool rotated = true;
  CW_ROLLED
  for (int sweep = 0; rotated && sweep < most_sweeps; ++sweep) {
    rotated = false;
    // Pairs with the same sum, modulo n, are disjoint: in a row, their latencies overlap.
    CW_UNROLL
    for (int sum = 1; sum <= n; ++sum) {
      CW_UNROLL
      for (int p = 0; p < n; ++p) {
        const int q = (sum + n - p) % n;
        if (p < q) rotated |= rotate_pair(p, q);
      }
    }
  }
}

// The eigenvalues, unsorted, of the Hermitian matrix in the lower triangle of `a`, which is at the
// working scale. The columns of `vectors` are rotated along.
template <class T, class N, class Values, class Vectors>
CW_FN void diagonalise_jacobi(View<T, N, N> a, Values values, Vectors vectors) {
  using R = Real<T>;
  const R tolerance = constant<R>(Limits<T>::eps * Limits<T>::eps / 4);
  CW_UNROLL
  for (int i = 0; i < a.rows; ++i) values(i) = real(a(i, i));
  sweep_pairs(a.rows, a.rows == 2 ? 1 : kMostSweeps, [&](int p, int q) CW_LAMBDA {
    const T g = conj(a(q, p));
    const R negligible = fma(abs(values(p) * values(q)), tolerance, constant<R>(kTinySquares<T>));
    const Mask<T> active = abs_squared(g) > negligible;
    if (!any(active)) return false;
    const JacobiRotation<T> turn(values(p), values(q), g, active);
    values(p) = values(p) - turn.shift;
    values(q) = values(q) + turn.shift;
    a(q, p) = select(active, zero<T>(), a(q, p));
    CW_UNROLL
    for (int r = 0; r < a.rows; ++r) {
      if (r == p || r == q) continue;
      T x = r > p ? a(r, p) : conj(a(p, r)), y = r > q ? a(r, q) : conj(a(q, r));
      turn.rotation.apply(x, y);
      (r > p ? a(r, p) : a(p, r)) = r > p ? x : conj(x);
      (r > q ? a(r, q) : a(q, r)) = r > q ? y : conj(y);
    }
    rotate_columns(vectors, p, q, turn.rotation);
    return true;
  });
}

// At the working scale a column shorter than this is noise, and has no direction of its own.
template <class T>
inline constexpr double kNoiseLength = kRoundoff<T> / 16;

// Hestenes' one-sided method: rotates the columns of `a`, which is at the working scale, until all
// but noise are orthogonal. The columns of `vectors` are rotated along.
template <class T, class M, class N, class Vectors>
CW_FN void orthogonalise_jacobi(View<T, M, N> a, Vectors vectors) {
  using R = Real<T>;
  const R tolerance = constant<R>(double(M::value) * Limits<T>::eps * Limits<T>::eps);
  const R noise = constant<R>(kNoiseLength<T> * kNoiseLength<T>);
  sweep_pairs(a.columns, kMostSweeps, [&](int p, int q) CW_LAMBDA {
    const R first = sum_of_squares(a.column(p)), second = sum_of_squares(a.column(q));
    T g = zero<T>();
    CW_UNROLL
    for (int i = 0; i < a.rows; ++i) g = fma(conj(a(i, p)), a(i, q), g);
    const Mask<T> active = abs_squared(g) > max(first, noise) * max(second, noise) * tolerance;
    if (!any(active)) return false;
    const JacobiRotation<T> turn(first, second, g, active);
    rotate_columns(a, p, q, turn.rotation);
    rotate_columns(vectors, p, q, turn.rotation);
    return true;
  });
}

}  // namespace cw
