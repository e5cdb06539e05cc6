// Bringing a cell to the working scale of the orthogonal decompositions.
//
// Their thresholds are constants, because the largest entry is always about 2^kWorkingExponent.
// That is as high as sums of fourth powers allow, which leaves the most room for small entries.
#pragma once

#include "cellwise/exponent.hpp"
#include "cellwise/matrix.hpp"

namespace cw {

template <class T>
inline constexpr bool is_single = is_same<Scalar<T>, float>;

template <class T>
inline constexpr int kWorkingExponent = is_single<T> ? 20 : 240;

// The rounding error of the largest entry, at the working scale.
template <class T>
inline constexpr double kRoundoff = is_single<T> ? 0x1p-3 : 0x1p188;

// The largest part of any entry. It need not show a NaN.
template <class A>
CW_FN Real<typename A::Value> largest_entry(A a) {
  auto top = constant<typename A::Value>(0);
  for_each_index(a, [&](int i, int j) CW_LAMBDA { top = max(abs_max(a(i, j)), top); });
  return team_max(top);
}

// Multiplies by 2^e in two steps, which reach further than one normal number can.
template <class R>
struct PowerOfTwo {
  R first, second;

  CW_FN explicit PowerOfTwo(R e) {
    const R half = round_small(e * constant<R>(0.5));
    first = power_of_two(half);
    second = power_of_two(e - half);
  }

  template <class T>
  CW_FN T times(T x) const {
    return x * first * second;
  }
};

// The original is 2^exponent times the scaled cell.
template <class R>
struct Scaling {
  R exponent;
  Mask<R> valid;  // The cell is finite, and its iteration converged.
};

// A sum of squares below kTinySquares may have lost digits to underflow. Its terms are then taken
// again times kBoost, which lifts even a subnormal clear and overflows nothing.
template <class T>
inline constexpr double kTinySquares = is_single<T> ? 0x1p-80 : 0x1p-918;
template <class T>
inline constexpr double kBoost = is_single<T> ? 0x1p100 : 0x1p700;

// The largest part of any entry, rounded down to a power of two. It is 0 if all are subnormal, and
// infinite if any is not finite.
template <class A>
CW_FN Real<typename A::Value> leading_power(A a) {
  using T = typename A::Value;
  Real<T> top[2] = {constant<T>(0), constant<T>(0)};  // Two chains, of half the latency.
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    Real<T> power = bit_and(real(a(i, j)), infinity<T>());
    if constexpr (is_complex<T>) power = max(bit_and(a(i, j).im, infinity<T>()), power);
    const int chain = is_const<decltype(a.columns)> ? j % 2 : 0;
    top[chain] = max(power, top[chain]);
  });
  return team_max(max(top[0], top[1]));
}

// A cell that is not finite becomes all NaN, which no iteration takes for work to do.
template <class A>
CW_FN Scaling<Real<typename A::Value>> to_working_scale(A a) {
  using R = Real<typename A::Value>;
  const auto multiply = [&](R factor) CW_LAMBDA {
    for_each_index(a, [&](int i, int j) CW_LAMBDA { a(i, j) = a(i, j) * factor; });
  };
  const R working = constant<R>(kWorkingExponent<R>);
  R top = leading_power(a), boosted_by = zero<R>();
  const Mask<R> finite = top < infinity<R>();
  // No single factor takes such a cell to the working scale.
  const Mask<R> tiny = top < power_of_two(working - constant<R>(Limits<R>::max_exponent));
  if (any_rare(tiny || !finite)) {
    multiply(select(finite, select(tiny, constant<R>(kBoost<R>), one<R>()), nan<R>()));
    top = leading_power(a);
    const Mask<R> has_scale = finite && top > zero<R>();
    boosted_by = select(tiny && has_scale, stored_exponent(constant<R>(kBoost<R>)), zero<R>());
    top = select(has_scale, top, power_of_two(working));
  }
  const R e = working - stored_exponent(top);
  multiply(power_of_two(e));
  return {zero<R>() - (e + boosted_by), finite};
}

// Adding zero makes -0 plain. An idle lane is multiplied by 1 and has 0 added while its neighbours
// iterate, which can change the sign of a zero and nothing else. So no routine here looks at that
// sign, and every result passes through this.
template <class T>
CW_FN T plain_zero(T x) {
  return x + zero<T>();
}

// Takes values back to the original scale.
template <class A>
CW_FN void restore_scale(A a, Real<typename A::Value> exponent) {
  const PowerOfTwo<Real<typename A::Value>> factor(exponent);
  for_each_index(a, [&](int i, int j) CW_LAMBDA { a(i, j) = plain_zero(factor.times(a(i, j))); });
}

// Likewise, and makes those of invalid cells NaN.
template <class A, class R>
CW_FN void restore_scale(A a, Scaling<R> scaling) {
  restore_scale(a, scaling.exponent);
  poison(a, !scaling.valid);
}

template <class T>
CW_FN Real<T> add_square(T x, Real<T> sum) {
  if constexpr (is_complex<T>) {
    return fma(x.im, x.im, fma(x.re, x.re, sum));
  } else {
    return fma(x, x, sum);
  }
}

// A sum down a long column is taken in blocks of this length. Term by term, thousands of like terms
// would lose enough to hide a deficient rank.
inline constexpr int kSumBlock = 64;

// The end of the block that starts at `first`. A column of constant length is one block.
template <class Rows>
CW_FN int block_end(Rows rows, int first) {
  return is_const<Rows> || rows - first < kSumBlock ? int(rows) : first + kSumBlock;
}

// Over the entries of a column from `first` on.
template <class X>
CW_FN Real<typename X::Value> sum_of_squares(X x, int first = 0) {
  const auto sum_block = [&](int start) CW_LAMBDA {
    auto sum = constant<typename X::Value>(0);
    CW_UNROLL
    for (int i = start; i < block_end(x.rows, start); ++i) sum = add_square(x(i), sum);
    return sum;
  };
  auto total = sum_block(first);
  if constexpr (!is_const<decltype(x.rows)>) {
    for (int i = first + kSumBlock; i < x.rows; i += kSumBlock) total = total + sum_block(i);
  }
  return total;
}

}  // namespace cw
