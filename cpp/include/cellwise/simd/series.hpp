// What the functions of math.hpp share: polynomials, and a few operations on bits and on lanes.
//
// Each table of coefficients starts with the constant term. It is a fit that nearly minimises the
// largest relative error of the final result, which then is below 0.15 ulp. The coefficients were
// rounded one at a time, and the remaining ones fitted again to make up for it.
#pragma once

#include "cellwise/elementwise.hpp"
#include "cellwise/simd/paired.hpp"

namespace cw::elementwise {

template <class R>
CW_FN constexpr auto by_precision(auto if_single, auto if_double) {
  return is_same<Scalar<R>, float> ? if_single : if_double;
}

template <class R>
CW_FN R constant_by_precision(double if_single, double if_double) {
  return constant<R>(by_precision<R>(if_single, if_double));
}

constexpr double factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }

// The sum of x^i / (kFirst + i·kStep)! for i < kTerms.
template <int kFirst, int kStep, int kTerms, class R>
CW_FN R factorial_series(R x) {
  constexpr double kCoefficient = 1 / factorial(kFirst);
  if constexpr (kTerms == 1) {
    return constant<R>(kCoefficient);
  } else {
    return fma(factorial_series<kFirst + kStep, kStep, kTerms - 1>(x), x,
               constant<R>(kCoefficient));
  }
}

// The sum of kTable[kFirst + i·kStep] · x^i, by Horner's rule.
template <const auto& kTable, unsigned kFirst, unsigned kStep, class R>
CW_FN R horner(R x) {
  constexpr double kCoefficient = kTable[kFirst];
  if constexpr (kFirst + kStep >= sizeof kTable / sizeof(double)) {
    return constant<R>(kCoefficient);
  } else {
    return fma(horner<kTable, kFirst + kStep, kStep>(x), x, constant<R>(kCoefficient));
  }
}

// The polynomial whose table suits R. A long one sums its even and its odd terms apart, which
// halves the chain of dependent steps. The constant term comes last, so that it is rounded once.
template <const auto& kSingle, const auto& kDouble, class R>
CW_FN R fitted(R x) {
  if constexpr (is_same<Scalar<R>, float>) {
    return horner<kSingle, 0, 1>(x);
  } else if constexpr (sizeof kDouble / sizeof(double) <= 6) {
    return horner<kDouble, 0, 1>(x);
  } else {
    const R z = x * x, rest = fma(horner<kDouble, 2, 2>(z), x, horner<kDouble, 1, 2>(z));
    return fma(rest, x, constant<R>(kDouble[0]));
  }
}

// Adds an integer to the bits of each lane.
template <class S>
CW_FN Pack<S> add_to_bits(Pack<S> x, typename Format<S>::Bits step) {
  return typename Pack<S>::Vector(typename Pack<S>::Bits(x.v) + step);
}

template <class S>
CW_FN Paired<S> add_to_bits(Paired<S> x, typename Format<S>::Bits step) {
  return {add_to_bits(x.low, step), add_to_bits(x.high, step)};
}

// x cut off after its first kDigits binary digits.
template <int kDigits, class R>
CW_FN R leading_digits(R x) {
  constexpr int kDropped = Limits<R>::mantissa_bits + 1 - kDigits;
  return shift_left<kDropped>(shift_right<kDropped>(x));
}

// Applies a scalar function, such as libm's, to each lane.
template <class S, class... Others>
CW_FN Pack<S> each_lane(auto function, Pack<S> x, Others... others) {
  for (int i = 0; i < Traits<Pack<S>>::lanes; ++i)
    x.v[i] = S(function(S(x.v[i]), S(others.v[i])...));
  return x;
}

template <class S, class... Others>
CW_FN Paired<S> each_lane(auto function, Paired<S> x, Others... others) {
  return {each_lane(function, x.low, others.low...), each_lane(function, x.high, others.high...)};
}

}  // namespace cw::elementwise
