// Exact scaling by powers of two. Exponents are whole numbers held in the floating type, so that a
// pack needs no integer twin.
#pragma once

#include "cellwise/complex.hpp"

namespace cw {

// Adding this to a small whole number leaves that number in the low bits.
template <class R>
CW_FN R integer_shifter() {
  return constant<R>(1 / Limits<R>::eps);
}

// 2^e, for the exponent of a normal number.
template <RealNumber R>
CW_FN R power_of_two(R e) {
  const R biased = e + (integer_shifter<R>() + constant<R>(Limits<R>::max_exponent));
  return shift_left<Limits<R>::mantissa_bits>(biased);
}

// The exponent field of x: floor(log2 |x|) if x is normal, and -max_exponent below that.
template <RealNumber R>
CW_FN R stored_exponent(R x) {
  const R biased = bit_or(shift_right<Limits<R>::mantissa_bits>(abs(x)), integer_shifter<R>());
  return biased - (integer_shifter<R>() + constant<R>(Limits<R>::max_exponent));
}

// Below the exponent of every number, even after two other exponents are subtracted.
inline constexpr double kExponentOfZero = -16384;

// floor(log2) of the larger part of a finite x, subnormals included.
template <class T>
CW_FN Real<T> exponent(T x) {
  using R = Real<T>;
  const R size = abs_max(x);
  const Mask<T> subnormal = size < R(Limits<T>::min_normal);
  const R e = stored_exponent(select(subnormal, size * integer_shifter<R>(), size));
  const R corrected = select(subnormal, e - constant<R>(Limits<T>::mantissa_bits), e);
  return select(size == zero<R>(), constant<R>(kExponentOfZero), corrected);
}

// x · 2^e for any e. Three factors reach from the smallest subnormal to overflow; the mildest goes
// first, so that a subnormal result is not rounded on the way.
template <class T>
CW_FN T ldexp(T x, Real<T> e) {
  constexpr int kStep = Limits<T>::max_exponent - 1;
#if CW_DEVICE
  // The same factors from integers. In float64 a matrix's worth of them would fill the registers.
  if constexpr (is_same<Real<T>, double>) {
    const auto step = [](int k) { return k < -kStep ? -kStep : k > kStep ? kStep : k; };
    const auto power = [](int k) { return __longlong_as_double(Index(k + kStep + 1) << 52); };
    const int total = int(::rint(clamp(e, -3 * kStep, 3 * kStep)));
    const int third = step(total), second = step(total - third);
    return x * power(total - third - second) * power(second) * power(third);
  }
#endif
  const Real<T> third = clamp(e, -kStep, kStep);
  const Real<T> second = clamp(e - third, -kStep, kStep);
  const Real<T> first = clamp(e - third - second, -kStep, kStep);
  return x * power_of_two(first) * power_of_two(second) * power_of_two(third);
}

// The power of two that brings `size` near 1, as far as one normal number can.
template <RealNumber R>
CW_FN R normaliser(R size) {
  constexpr int kStep = Limits<R>::max_exponent - 1;
  return power_of_two(clamp(-stored_exponent(size), -kStep, kStep));
}

// The nearest whole number, for |x| < 1 / (2 eps).
template <RealNumber R>
CW_FN R round_small(R x) {
  const R shifter = constant<R>(1.5 / Limits<R>::eps);
  return (x + shifter) - shifter;
}

// The modulus, without needless overflow or underflow.
template <class R>
CW_FN R abs(Complex<R> z) {
  const R scale = normaliser(abs_max(z));
  return sqrt(abs_squared(z * scale)) / scale;
}

}  // namespace cw
