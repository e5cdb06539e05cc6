// Plane rotations, and putting the vectors that they yield in order.
#pragma once

#include "cellwise/scaling.hpp"

namespace cw {

// The unitary matrix [c, s; -conj(s), c], which multiplies from the right.
template <class T>
struct Rotation {
  Real<T> c;
  T s;

  CW_FN void apply(T& x, T& y) const {
    const T first = fnma(conj(s), y, x * c);
    y = fma(s, x, y * c);
    x = first;
  }

  CW_FN Rotation only(Mask<T> where) const {
    return {select(where, c, constant<T>(1)), select(where, s, zero<T>())};
  }
};

template <class A, class T>
CW_FN void rotate_columns(A a, int p, int q, Rotation<T> rotation) {
  CW_UNROLL
  for (int i = 0; i < a.rows; ++i) rotation.apply(a(i, p), a(i, q));
}

// The rotation that takes the row (f, g) to (length, 0).
template <class R>
struct Givens {
  R c, s, length;

  CW_FN Givens(R f, R g) {
    const R squares = fma(f, f, g * g);
    // At the working scale such a pair is far below rounding, and is left as it is.
    const Mask<R> tiny = squares < constant<R>(Limits<R>::min_normal / Limits<R>::eps);
    const R root = sqrt(squares), inverse = one<R>() / root;
    c = select(tiny, one<R>(), f * inverse);
    s = select(tiny, zero<R>(), g * inverse);
    length = select(tiny, f, root);
  }

  CW_FN Rotation<R> only(Mask<R> where) const { return Rotation<R>{c, -s}.only(where); }
};

// For the matrix [a, g; conj(g), b], with half_gap = (b - a) / 2: its eigenvalue nearer to b is
// b + |g|² / (this). Both terms have one sign, so nothing cancels.
template <class R>
CW_FN R rotation_denominator(R half_gap, R coupling_squared) {
  const R root = sqrt(fma(half_gap, half_gap, coupling_squared));
  return half_gap + select(half_gap < zero<R>(), -root, root);
}

template <class A>
CW_FN void swap_columns(A a, int p, int q, Mask<typename A::Value> where) {
  if (kTeamwork && !any(where)) return;
  CW_SPLIT(i, 0, int(a.rows)) {  // Even a single row is the team's.
    const auto x = a(i, p), y = a(i, q);
    a(i, p) = select(where, y, x);
    a(i, q) = select(where, x, y);
  }
}

// Sorts `values`, and the columns of each of `vectors` with them. A network makes the same
// comparisons in every lane: insertion for constant sizes, and else Batcher's merge exchange.
template <bool kDescending, class Values, class... Vectors>
CW_FN void sort_columns(Values values, Vectors... vectors) {
  const int n = values.rows;
  const auto order = [&](int p, int q) CW_LAMBDA {
    const auto swap = kDescending ? values(p) < values(q) : values(q) < values(p);
    swap_columns(values.transposed(), p, q, swap);
    (swap_columns(vectors, p, q, swap), ...);
  };
  if constexpr (is_const<decltype(values.rows)>) {
    CW_UNROLL
    for (int last = 1; last < n; ++last) {
      CW_UNROLL
      for (int q = last; q > 0; --q) order(q - 1, q);
    }
  } else {
    for (int run = 1; run < n; run *= 2) {
      for (int step = run; step > 0; step /= 2) {
        for (int start = step & (run - 1); start + step < n; start += 2 * step) {
          for (int p = start; p < start + step && p + step < n; ++p) {
            if ((p ^ (p + step)) < 2 * run) order(p, p + step);  // Both are in one merge.
          }
        }
      }
    }
  }
}

// plain_zero(x · phase), where a real phase is ±1.
template <class T>
CW_FN T with_phase(T x, T phase) {
  return is_complex<T> ? plain_zero(x * phase) : fma(x, phase, zero<T>());
}

// Makes the first of the largest entries of a unit vector real and positive. Returns the factor.
template <class X>
CW_FN typename X::Value fix_phase(X x) {
  using T = typename X::Value;
  using R = Real<T>;
  const auto size_of = [](T entry)
                           CW_LAMBDA { return is_complex<T> ? abs_squared(entry) : abs1(entry); };
  T top = x(0);
  R best = size_of(top), place = zero<R>();
  CW_UNROLL
  for (int i = 1; i < x.rows; ++i) {
    const R size = size_of(x(i));
    top = select(size > best, x(i), top);
    place = select(size > best, constant<R>(i), place);
    best = max(size, best);
  }
  T phase;
  if constexpr (is_complex<T>) {
    phase = conj(top) / sqrt(best);
  } else {
    phase = copysign(one<R>(), top);
  }
  CW_UNROLL
  for (int i = 0; i < x.rows; ++i) {
    T entry = with_phase(x(i), phase);
    if constexpr (is_complex<T>) entry.im = select(place == constant<R>(i), zero<R>(), entry.im);
    x(i) = entry;
  }
  return phase;
}

}  // namespace cw
