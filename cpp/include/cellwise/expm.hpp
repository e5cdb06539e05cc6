// expm, by scaling and squaring a Taylor polynomial, which needs no solve and keeps zeros in place.
//
// The scaling comes from the norms of powers, as in Al-Mohy and Higham (2009): the 1-norm alone
// over-scales a badly scaled cell. A stiff cell needs many squarings all the same, and each would
// double the error of a slow mode, whose diagonal entry is 1 plus very little. So that 1 is kept
// apart until the entry has decayed.
#pragma once

#include "cellwise/cell.hpp"
#include "cellwise/scaling.hpp"
#include "cellwise/small_product.hpp"

namespace cw {

// The least s for which the 4th and 5th powers of |a| / 2^s have 1-norms below 1. That bounds all
// powers from the 12th on. With |a| for a, it bounds their rounding errors too, and costs only n².
template <class T, class N>
CW_FN Real<T> count_squarings(View<T, N, N> a, Workspace work) {
  using R = Real<T>;
  constexpr int kRoom = 12;  // The row stays below 2^-11, so that no sum overflows.
  auto row = allocate<R>(work, a.rows), next = allocate<R>(work, a.rows);
  CW_UNROLL
  for (int i = 0; i < a.rows; ++i) row(i) = constant<R>(1.0 / (1 << kRoom));
  R scale = constant<R>(kRoom), squarings = zero<R>();  // The column sums are row · 2^scale.
  CW_UNROLL
  for (int power = 1; power <= 5; ++power) {
    CW_UNROLL
    for (int j = 0; j < a.rows; ++j) {
      R sum = constant<R>(Limits<T>::min_normal);  // What underflowed is no larger.
      CW_UNROLL
      for (int i = 0; i < a.rows; ++i) {
        if constexpr (is_complex<T>) sum = fma(row(i), abs(a(i, j).im), sum);
        sum = fma(row(i), abs(real(a(i, j))), sum);
      }
      next(j) = sum;
    }
    const R top = stored_exponent(largest_entry(next.view()));
    if (power >= 4) {
      // The norm is below 2^bits. Adding 0.45 makes rounding a ceiling, for quarters and fifths.
      const R bits = scale + top + one<R>();
      squarings =
          max(round_small(fma(bits, constant<R>(1.0 / power), constant<R>(0.45))), squarings);
    }
    const R shift = max(top + constant<R>(kRoom), zero<R>());
    const PowerOfTwo<R> factor(-shift);
    scale = scale + shift;
    CW_UNROLL
    for (int j = 0; j < a.rows; ++j) row(j) = factor.times(next(j));
  }
  return squarings;
}

// x · c + sum, for a real c.
template <class T>
CW_FN T add_multiple(T x, Real<T> c, T sum) {
  if constexpr (is_complex<T>) {
    return {fma(x.re, c, sum.re), fma(x.im, c, sum.im)};
  } else {
    return fma(x, c, sum);
  }
}

// result = exp(a) - I for a scaled `a`, by Paterson and Stockmeyer's scheme: Horner's rule in a⁴.
template <class T, class N>
CW_FN void taylor_expm1(View<T, N, N> a, View<T, N, N> result, Workspace work) {
  constexpr int kDegree = is_single<T> ? 12 : 20;
  const auto square = [&]() CW_LAMBDA { return allocate<T>(work, a.rows, a.rows); };
  auto a2 = square(), a3 = square(), a4 = square(), sum = square();
  set_product(a2.view(), a, a);
  set_product(a3.view(), a2.view(), a);
  set_product(a4.view(), a2.view(), a2.view());
  double coefficient = is_single<T> ? 1 / 479001600.0 : 1 / 2432902008176640000.0;
  CW_UNROLL
  for (int degree = kDegree; degree > 0; degree -= 4) {
    const Real<T> c4 = constant<T>(coefficient), c3 = constant<T>(coefficient *= degree);
    const Real<T> c2 = constant<T>(coefficient *= degree - 1);
    const Real<T> c1 = constant<T>(degree == 4 ? 1 : coefficient *= degree - 2);
    const T c0(constant<T>(degree == 4 ? 0 : coefficient *= degree - 3));
    for_each_index(a, [&](int i, int j) CW_LAMBDA {
      const T terms = add_multiple(a(i, j), c1, add_multiple(a2(i, j), c2, a3(i, j) * c3));
      sum(i, j) = i == j ? terms + c0 : terms;
      if (degree == kDegree) sum(i, j) = add_multiple(a4(i, j), c4, sum(i, j));
    });
    if (degree < kDegree) add_product(sum.view(), a4.view(), result);
    copy(sum.view(), result);
  }
}

template <class T, class N>
CW_FN void expm(View<T, N, N> a, View<T, N, N> result, Workspace work) {
  using R = Real<T>;
  const Mask<T> finite = all_finite(a);
  const R squarings = select(finite, count_squarings(a, work), zero<R>());
  const PowerOfTwo<R> factor(-squarings);
  auto rest = allocate<T>(work, a.rows, a.rows), next = allocate<T>(work, a.rows, a.rows);
  for_each_index(a, [&](int i, int j) CW_LAMBDA { next(i, j) = factor.times(a(i, j)); });
  taylor_expm1(next.view(), rest.view(), work);

  // The exponential is diag(ones) + rest, where `ones` holds 1 or 0.
  auto ones = allocate<R>(work, a.rows);
  CW_UNROLL
  for (int i = 0; i < a.rows; ++i) ones(i) = one<R>();
  CW_ROLLED
  for (R done = zero<R>(); any(done < squarings); done = done + one<R>()) {
    CW_UNROLL
    for (int i = 0; i < a.rows; ++i) {
      const T entry = rest(i, i) + T(ones(i));
      const Mask<T> decayed = abs1(entry) < constant<R>(0.5);
      rest(i, i) = select(decayed, entry, rest(i, i));
      ones(i) = select(decayed, zero<R>(), ones(i));
    }
    for_each_index(a,
                   [&](int i, int j) CW_LAMBDA { next(i, j) = rest(i, j) * (ones(i) + ones(j)); });
    add_product(next.view(), rest.view(), rest.view());
    const Mask<T> active = done < squarings;
    for_each_index(
        a, [&](int i, int j) CW_LAMBDA { rest(i, j) = select(active, next(i, j), rest(i, j)); });
  }
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    result(i, j) = plain_zero(i == j ? rest(i, i) + T(ones(i)) : rest(i, j));
  });
  poison(result, !finite);
}

struct Expm {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    expm(operand<T>(cell, 0, n, n), operand<T>(cell, 1, n, n), cell.work);
    return Mask<T>(false);
  }
};

}  // namespace cw
