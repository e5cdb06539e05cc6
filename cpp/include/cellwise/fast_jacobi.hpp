// Jacobi iterations with fast rotations, for the real 3 × 3 and 4 × 4 cells of the CPU.
//
// A rotation is c·[1, t; -t, 1]. Leaving out the cosine c saves half of its roots, divisions and
// products, and their rounding. The two columns then grow, so each has a weight w: it is √w times
// the true column, and is divided by that once, at the end. The angles and the tests are those of
// jacobi.hpp, whose remarks on stability hold here too.
#pragma once

#include "cellwise/jacobi.hpp"

namespace cw {

// A rotation at most doubles a weight. With so few columns the weights stay below 2^6 in practice,
// and there is room for 2^18 before a product overflows.
template <class T, class N>
inline constexpr bool has_fast_jacobi =
    !CW_DEVICE && !is_complex<T> && (is_same<N, Const<3>> || is_same<N, Const<4>>);

// JacobiRotation for columns p and q with weights, which it updates. `g` couples the columns as
// they are stored, and `gap` is w_p·w_q·(b - a) for the true diagonal entries a and b.
template <class R>
struct FastRotation {
  R tangent;  // t / √(w_p·w_q). The true entry a loses tangent·g, and b gains it.
  R into_p, into_q;

  FastRotation() = default;
  CW_FN FastRotation(R gap, R g, R& w_p, R& w_q, Mask<R> where) {
    const R both = w_p * w_q, twice = g + g;
    const R root = sqrt(fma(gap, gap, twice * twice * both));
    // copysign(root, gap), but for a zero gap, whose sign an idle lane may lose.
    const R signed_root = bit_or(root, bit_and(plain_zero(gap), constant<R>(-0.0)));
    tangent = select(where, twice / (gap + signed_root), zero<R>());
    into_p = tangent * w_p;
    into_q = tangent * w_q;
    const R growth = tangent * both;
    w_p = fma(into_p, growth, w_p);
    w_q = fma(into_q, growth, w_q);
  }

  CW_FN void apply(R& x, R& y) const {
    const R first = fnma(into_p, y, x);
    y = fma(into_q, x, y);
    x = first;
  }
};

// Calls f(k, p, q) on the pairs of a round, which k numbers. They are disjoint, so their latencies
// overlap, and the three rounds of a sweep hold every pair.
template <class N, class F>
CW_FN void for_each_pair(N, int round, F f) {
  if constexpr (N::value == 3) {
    f(0, round == 2 ? 1 : 0, round == 0 ? 1 : 2);
  } else {
    f(0, 0, round + 1);
    f(1, round == 0 ? 2 : 1, round == 2 ? 2 : 3);
  }
}

// Calls rotate(round), which returns whether it rotated, until a whole sweep does not.
template <class Rotate>
CW_FN void sweep_rounds(Rotate rotate) {
  bool rotated = true;
  for (int sweep = 0; rotated && sweep < kMostSweeps; ++sweep) {
    rotated = false;
    for_each_step(Const<3>{}, [&](int round) CW_LAMBDA { rotated |= rotate(round); });
  }
}

template <class A, class R>
CW_FN void rotate_round(A a, int round, const FastRotation<R>* turns) {
  for_each_pair(a.columns, round, [&](int k, int p, int q) CW_LAMBDA {
    for_each_step(a.rows, [&](int i) CW_LAMBDA { turns[k].apply(a(i, p), a(i, q)); });
  });
}

template <class X, class R>
CW_FN void scale_column(X x, R factor) {
  for_each_step(x.rows, [&](int i) CW_LAMBDA { x(i) = x(i) * factor; });
}

template <class A>
CW_FN typename A::Value dot_columns(A a, int p, int q) {
  auto sum = zero<typename A::Value>();
  for_each_step(a.rows, [&](int i) CW_LAMBDA {
    sum = i == 0 ? a(i, p) * a(i, q) : fma(a(i, p), a(i, q), sum);
  });
  return sum;
}

// As diagonalise_jacobi.
template <class R, class N, class Values, class Vectors>
CW_FN void diagonalise_fast(View<R, N, N> a, Values values, Vectors vectors) {
  const N n;
  R w[N::value];
  for_each_step(n, [&](int i) CW_LAMBDA { values(i) = a(i, i), w[i] = one<R>(); });
  const auto entry = [&](int i, int j) CW_LAMBDA -> R& { return i > j ? a(i, j) : a(j, i); };
  sweep_rounds([&](int round) CW_LAMBDA {
    Mask<R> active[2];
    for_each_pair(n, round, [&](int k, int p, int q) CW_LAMBDA {
      active[k] = couples_diagonal(values(p), values(q), a(q, p));
    });
    if (!any(n == 3 ? active[0] : active[0] || active[1])) return false;
    FastRotation<R> turns[2];
    for_each_pair(n, round, [&](int k, int p, int q) CW_LAMBDA {
      const R g = a(q, p);
      turns[k] = {(values(q) - values(p)) * (w[p] * w[q]), g, w[p], w[q], active[k]};
      values(p) = fnma(turns[k].tangent, g, values(p));
      values(q) = fma(turns[k].tangent, g, values(q));
      a(q, p) = select(active[k], zero<R>(), g);
    });
    for_each_pair(n, round, [&](int k, int p, int q) CW_LAMBDA {
      for_each_step(n, [&](int r) CW_LAMBDA {
        if (r != p && r != q) turns[k].apply(entry(r, p), entry(r, q));
      });
    });
    rotate_round(vectors, round, turns);
    return true;
  });
  for_each_step(n, [&](int j) CW_LAMBDA {
    scale_column(vectors.column(j), one<R>() / sqrt(dot_columns(vectors, j, j)));
  });
}

// As orthogonalise_jacobi.
template <class R, class M, class N, class Vectors>
CW_FN void orthogonalise_fast(View<R, M, N> a, Vectors vectors) {
  // A common factor of the weights changes no angle. This one makes room above the fourth powers.
  constexpr double kRootOfUnit = 0x1p-10;
  const N n;
  R w[N::value], squares[N::value];
  for_each_step(n, [&](int j) CW_LAMBDA {
    w[j] = constant<R>(kRootOfUnit * kRootOfUnit);
    squares[j] = dot_columns(a, j, j);
  });
  sweep_rounds([&](int round) CW_LAMBDA {
    R g[2];
    Mask<R> active[2];
    for_each_pair(n, round, [&](int k, int p, int q) CW_LAMBDA {
      g[k] = dot_columns(a, p, q);
      active[k] = couples_columns(a.rows, squares[p], squares[q], g[k]);
    });
    if (!any(n == 3 ? active[0] : active[0] || active[1])) return false;
    FastRotation<R> turns[2];
    for_each_pair(n, round, [&](int k, int p, int q) CW_LAMBDA {
      turns[k] = {fnma(squares[p], w[q], squares[q] * w[p]), g[k], w[p], w[q], active[k]};
    });
    for_each_pair(n, round, [&](int k, int p, int q) CW_LAMBDA {
      for_each_step(a.rows, [&](int i) CW_LAMBDA {
        turns[k].apply(a(i, p), a(i, q));
        squares[p] = i == 0 ? a(i, p) * a(i, p) : add_square(a(i, p), squares[p]);
        squares[q] = i == 0 ? a(i, q) * a(i, q) : add_square(a(i, q), squares[q]);
      });
    });
    rotate_round(vectors, round, turns);
    return true;
  });
  for_each_step(n, [&](int j) CW_LAMBDA {
    const R factor = constant<R>(kRootOfUnit) / sqrt(w[j]);
    scale_column(a.column(j), factor);
    scale_column(vectors.column(j), factor);
  });
}

}  // namespace cw
