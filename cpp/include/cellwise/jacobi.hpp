// Cyclic Jacobi iterations, for small cells: at constant sizes they stay in registers and need no
// run-time index. Every step is a rotation, so they are backward stable and their vectors are
// orthonormal at repeated values too. A pair is rotated until it is small beside its own diagonal,
// which also keeps the small values of a graded cell accurate (Demmel and Veselić 1992), within the
// spans that docs/decompositions.md gives.
#pragma once

#include "cellwise/rotation.hpp"

namespace cw {

// A CUDA team takes these too up to 8 × 8, as a thread would, for that accuracy.
CW_FN bool team_prefers_jacobi(int rows, int columns) { return kTeamwork && rows * columns <= 64; }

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

// Calls rotate_pair(p, q) on every pair, which returns whether it rotated, until none does. With
// kApart it touches only those two columns, and a team deals out the pairs.
template <bool kApart, class N, class Rotate>
CW_FN void sweep_pairs(N n, int most_sweeps, Rotate rotate_pair) {
  bool rotated = true;
  CW_ROLLED
  for (int sweep = 0; rotated && sweep < most_sweeps; ++sweep) {
    rotated = false;
    // Pairs with the same sum, modulo n, are disjoint: in a row, their latencies overlap.
    const auto visit = [&](int sum, int p) CW_LAMBDA {
      const int q = (sum + n - p) % n;
      if (p < q) rotated |= rotate_pair(p, q);
    };
    if constexpr (!kTeamwork) {
      CW_UNROLL
      for (int sum = 1; sum <= n; ++sum) {
        CW_UNROLL
        for (int p = 0; p < n; ++p) visit(sum, p);
      }
    } else if constexpr (kApart) {
      CW_ROLLED
      for (int sum = 1; sum <= n; ++sum) {
        CW_SPLIT(p, 0, n) visit(sum, p);
      }
      rotated = team_any(rotated);
    } else {
      CW_ROLLED
      for (int pair = 0; pair < n * n; ++pair) visit(pair / n + 1, pair % n);
    }
  }
}

// Whether g is more than rounding in [a, g; conj(g), b], at the working scale.
template <class T>
CW_FN Mask<T> couples_diagonal(Real<T> a, Real<T> b, T g) {
  const Real<T> tolerance = constant<T>(Limits<T>::eps * Limits<T>::eps / 4);
  return abs_squared(g) > fma(abs(a * b), tolerance, constant<T>(kTinySquares<T>));
}

// The eigenvalues, unsorted, of the Hermitian matrix in the lower triangle of `a`, which is at the
// working scale. The columns of `vectors` are rotated along.
template <class T, class N, class Values, class Vectors>
CW_FN void diagonalise_jacobi(View<T, N, N> a, Values values, Vectors vectors) {
  CW_SPLIT(i, 0, a.rows) values(i) = real(a(i, i));
  sweep_pairs<false>(a.rows, a.rows == 2 ? 1 : kMostSweeps, [&](int p, int q) CW_LAMBDA {
    const T g = conj(a(q, p));
    const Mask<T> active = couples_diagonal(values(p), values(q), g);
    if (!any(active)) return false;
    const JacobiRotation<T> turn(values(p), values(q), g, active);
    CW_ONCE {
      values(p) = values(p) - turn.shift;
      values(q) = values(q) + turn.shift;
      a(q, p) = select(active, zero<T>(), a(q, p));
    }
    CW_SPLIT(r, 0, a.rows) {
      if (r == p || r == q) continue;
      T x = r > p ? a(r, p) : conj(a(p, r)), y = r > q ? a(r, q) : conj(a(q, r));
      turn.rotation.apply(x, y);
      (r > p ? a(r, p) : a(p, r)) = r > p ? x : conj(x);
      (r > q ? a(r, q) : a(q, r)) = r > q ? y : conj(y);
    }
    CW_SPLIT(i, 0, vectors.rows) turn.rotation.apply(vectors(i, p), vectors(i, q));
    return true;
  });
}

// At the working scale a column shorter than this is noise, and has no direction of its own.
template <class T>
inline constexpr double kNoiseLength = kRoundoff<T> / 16;

// Whether two columns, with these squared lengths and the inner product g, are not yet orthogonal.
template <class T>
CW_FN Mask<T> couples_columns(int rows, Real<T> first, Real<T> second, T g) {
  const Real<T> tolerance = constant<T>(double(rows) * Limits<T>::eps * Limits<T>::eps);
  const Real<T> noise = constant<T>(kNoiseLength<T> * kNoiseLength<T>);
  return abs_squared(g) > max(first, noise) * max(second, noise) * tolerance;
}

// Hestenes' one-sided method: rotates the columns of `a`, which is at the working scale, until all
// but noise are orthogonal. The columns of `vectors` are rotated along.
template <class T, class M, class N, class Vectors>
CW_FN void orthogonalise_jacobi(View<T, M, N> a, Vectors vectors) {
  using R = Real<T>;
  sweep_pairs<true>(a.columns, kMostSweeps, [&](int p, int q) CW_LAMBDA {
    const R first = sum_of_squares(a.column(p)), second = sum_of_squares(a.column(q));
    T g = zero<T>();
    CW_UNROLL
    for (int i = 0; i < a.rows; ++i) g = fma(conj(a(i, p)), a(i, q), g);
    const Mask<T> active = couples_columns(a.rows, first, second, g);
    if (!any(active)) return false;
    const JacobiRotation<T> turn(first, second, g, active);
    rotate_columns(a, p, q, turn.rotation);
    rotate_columns(vectors, p, q, turn.rotation);
    return true;
  });
}

}  // namespace cw
