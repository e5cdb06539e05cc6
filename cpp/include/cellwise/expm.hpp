// expm, by scaling and squaring a Taylor polynomial, which needs no solve and keeps zeros in place.
//
// The scaling comes from the norms of powers, as in Al-Mohy and Higham (2009): the 1-norm alone
// over-scales a badly scaled cell. A stiff cell needs many squarings all the same, and each would
// double the error of a slow mode, whose diagonal entry is 1 plus very little. So that 1 is kept
// apart until the entry has decayed.
//
// Two kinds of cell get more. One whose small entries the scaling would lose is balanced first. And
// for a nilpotent one the series is summed as it is.
#pragma once

#include "cellwise/balance.hpp"
#include "cellwise/cell.hpp"
#include "cellwise/nilpotent.hpp"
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
  CW_SPLIT(i, 0, a.rows) row(i) = constant<R>(1.0 / (1 << kRoom));
  R scale = constant<R>(kRoom), squarings = zero<R>();  // The column sums are row · 2^scale.
  CW_UNROLL
  for (int power = 1; power <= 5; ++power) {
    CW_SPLIT(j, 0, a.rows) {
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
    CW_SPLIT(j, 0, a.rows) row(j) = factor.times(next(j));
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

// Fewer squarings than this do too little harm to look for the two kinds of cell.
inline constexpr double kManySquarings = 5;
// Undoing a balance magnifies what long paths contribute, so it is for huge cells only, and goes
// only as far as entries of 2^kBalancedExponent.
inline constexpr double kBalancedExponent = 8, kSquaringsToBalance = 16;

// Sets `scaled` to the balanced cell over 2^s, and returns s.
template <class T, class N, class Shifts>
CW_OUTLINED Real<T> balance_and_scale(View<T, N, N> a, Mask<T> wanted, Shifts shifts,
                                      View<T, N, N> scaled, Workspace work) {
  find_balance(a, wanted, constant<T>(kBalancedExponent), shifts, work);
  for_each_index(
      a, [&](int i, int j) CW_LAMBDA { scaled(i, j) = ldexp(a(i, j), shifts(j) - shifts(i)); });
  int least = 1;  // With fewer, the polynomial would leave out the longest paths.
  for (int n = a.rows; n > 0; n /= 2) ++least;
  const Real<T> squarings = max(count_squarings(scaled, work), constant<T>(least));
  const PowerOfTwo<Real<T>> factor(-squarings);
  for_each_index(a, [&](int i, int j) CW_LAMBDA { scaled(i, j) = factor.times(scaled(i, j)); });
  return squarings;
}

template <class A, class Shifts>
CW_OUTLINED void undo_balance(A a, Shifts shifts) {
  for_each_index(a, [&](int i, int j)
                        CW_LAMBDA { a(i, j) = plain_zero(ldexp(a(i, j), shifts(i) - shifts(j))); });
}

// The rare paths work on copies, so that no pointer to `rest` or `next` takes them out of
// registers.
template <class T, class N>
CW_FN void expm(View<T, N, N> a, View<T, N, N> result, Workspace work) {
  using R = Real<T>;
  const auto square = [&](Workspace& from) CW_LAMBDA { return allocate<T>(from, a.rows, a.rows); };
  const auto take = [&](Mask<T> where, auto from, auto to) CW_LAMBDA {
    for_each_index(a,
                   [&](int i, int j) CW_LAMBDA { to(i, j) = select(where, from(i, j), to(i, j)); });
  };
  const Mask<T> finite = all_finite(a);
  R squarings = select(finite, count_squarings(a, work), zero<R>());
  const PowerOfTwo<R> factor(-squarings);
  auto rest = square(work), next = square(work);
  for_each_index(a, [&](int i, int j) CW_LAMBDA { next(i, j) = factor.times(a(i, j)); });

  Mask<T> graded(false), suspect(false);
  auto shifts = allocate<R>(work, a.rows);
  if (const Mask<T> many = squarings >= constant<R>(kManySquarings); any(many)) {
    graded = squarings >= constant<R>(kSquaringsToBalance) &&
             factor.times(least_entry(a)) < R(Limits<T>::min_normal);
    suspect = many && !graded && may_be_nilpotent(next.view());
  }
  if (any_rare(graded)) {
    Workspace spare = work;
    auto scaled = square(spare);
    const R fewer = balance_and_scale(any_size(a), graded, any_size(shifts.view()),
                                      any_size(scaled.view()), spare);
    squarings = select(graded, fewer, squarings);
    take(graded, scaled.view(), next.view());
  }
  taylor_expm1(next.view(), rest.view(), work);
  if (any_rare(suspect)) {
    Workspace spare = work;
    auto scaled = square(spare), series = square(spare);
    copy(next.view(), scaled.view());
    const Mask<T> ended = sum_finite_series(any_size(scaled.view()), squarings, suspect,
                                            any_size(series.view()), spare);
    squarings = select(ended, zero<R>(), squarings);
    take(ended, series.view(), rest.view());
  }

  // The exponential is diag(ones) + rest, where `ones` holds 1 or 0.
  auto ones = allocate<R>(work, a.rows);
  CW_SPLIT(i, 0, a.rows) ones(i) = one<R>();
  CW_ROLLED
  for (R done = zero<R>(); any(done < squarings); done = done + one<R>()) {
    CW_SPLIT(i, 0, a.rows) {
      const T entry = rest(i, i) + T(ones(i));
      const Mask<T> decayed = abs1(entry) < constant<R>(0.5);
      rest(i, i) = select(decayed, entry, rest(i, i));
      ones(i) = select(decayed, zero<R>(), ones(i));
    }
    // The product comes first: its terms may be huge and cancel, and would swallow the others.
    set_product(next.view(), rest.view(), rest.view());
    const Mask<T> active = done < squarings;
    for_each_index(a, [&](int i, int j) CW_LAMBDA {
      rest(i, j) =
          select(active, add_multiple(rest(i, j), ones(i) + ones(j), next(i, j)), rest(i, j));
    });
  }
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    result(i, j) = plain_zero(i == j ? rest(i, i) + T(ones(i)) : rest(i, j));
  });
  if (any_rare(graded)) undo_balance(any_size(result), any_size(shifts.view()));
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
