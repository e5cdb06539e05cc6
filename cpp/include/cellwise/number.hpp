// The number types. Numerics are written against the functions here, which simd/pack.hpp repeats
// for a pack of lanes. Code that must serve both never branches on a value: it uses `select`, and
// `any` to skip work that no lane needs.
#pragma once

#include "cellwise/config.hpp"

namespace cw {

template <class T>
struct Traits;

template <class S>
concept Float = is_same<S, float> || is_same<S, double>;

template <Float S>
struct Traits<S> {
  using Scalar = S;
  using Real = S;
  using Mask = bool;
  static constexpr int lanes = 1;
};

template <class T>
using Scalar = typename Traits<T>::Scalar;  // float or double
template <class T>
using Real = typename Traits<T>::Real;  // T without an imaginary part
template <class T>
using Mask = typename Traits<T>::Mask;  // what comparing two Real<T> gives

template <class T>
concept RealNumber = is_same<T, Real<T>>;
template <class T>
inline constexpr bool is_complex = !is_same<T, Real<T>>;

template <class S>
struct Format;

template <>
struct Format<float> {
  using Bits = unsigned;
  static constexpr int mantissa_bits = 23, max_exponent = 127;
  static constexpr float eps = 0x1p-23f, min_normal = 0x1p-126f, max = 0x1.fffffep127f;
  // A product of four values between these two neither overflows nor underflows.
  static constexpr float safe_min = 0x1p-30f, safe_max = 0x1p30f;
};

template <>
struct Format<double> {
  using Bits = unsigned long long;
  static constexpr int mantissa_bits = 52, max_exponent = 1023;
  static constexpr double eps = 0x1p-52, min_normal = 0x1p-1022, max = 0x1.fffffffffffffp1023;
  static constexpr double safe_min = 0x1p-254, safe_max = 0x1p254;
};

template <class T>
using Limits = Format<Scalar<T>>;

template <Float S>
CW_FN typename Format<S>::Bits to_bits(S x) {
  return __builtin_bit_cast(typename Format<S>::Bits, x);
}

template <Float S>
CW_FN S from_bits(typename Format<S>::Bits bits) {
  return __builtin_bit_cast(S, bits);
}

CW_FN bool any(bool m) { return m; }
CW_FN bool all(bool m) { return m; }

template <Float S>
CW_FN S select(bool m, S a, S b) {
  return m ? a : b;
}

template <Float S>
CW_FN void swap_where(bool m, S& a, S& b) {
  const S old_a = a, old_b = b;
  a = select(m, old_b, old_a);
  b = select(m, old_a, old_b);
}

// Both give `b` when either argument is NaN, as x86 does.
template <Float S>
CW_FN S min(S a, S b) {
  return a < b ? a : b;
}
template <Float S>
CW_FN S max(S a, S b) {
  return a > b ? a : b;
}

#if CW_DEVICE
CW_FN float abs(float x) { return ::fabsf(x); }
CW_FN double abs(double x) { return ::fabs(x); }
CW_FN float sqrt(float x) { return ::sqrtf(x); }
CW_FN double sqrt(double x) { return ::sqrt(x); }
CW_FN float copysign(float x, float sign) { return ::copysignf(x, sign); }
CW_FN double copysign(double x, double sign) { return ::copysign(x, sign); }
CW_FN float fma(float a, float b, float c) { return ::fmaf(a, b, c); }
CW_FN double fma(double a, double b, double c) { return ::fma(a, b, c); }
#else
CW_FN float abs(float x) { return __builtin_fabsf(x); }
CW_FN double abs(double x) { return __builtin_fabs(x); }
CW_FN float sqrt(float x) { return __builtin_sqrtf(x); }
CW_FN double sqrt(double x) { return __builtin_sqrt(x); }
CW_FN float copysign(float x, float sign) { return __builtin_copysignf(x, sign); }
CW_FN double copysign(double x, double sign) { return __builtin_copysign(x, sign); }
// The compilers are told never to fuse by themselves, so the source alone decides the bits.
CW_FN float fma(float a, float b, float c) {
  return CW_HAS_FMA ? __builtin_fmaf(a, b, c) : a * b + c;
}
CW_FN double fma(double a, double b, double c) {
  return CW_HAS_FMA ? __builtin_fma(a, b, c) : a * b + c;
}
#endif

// Operations on the bits of a number, for reading and building exponents.
template <int kBits, Float S>
CW_FN S shift_left(S x) {
  return from_bits<S>(to_bits(x) << kBits);
}
template <int kBits, Float S>
CW_FN S shift_right(S x) {
  return from_bits<S>(to_bits(x) >> kBits);
}
template <Float S>
CW_FN S bit_or(S a, S b) {
  return from_bits<S>(to_bits(a) | to_bits(b));
}
template <Float S>
CW_FN S bit_and(S a, S b) {
  return from_bits<S>(to_bits(a) & to_bits(b));
}

// What follows is written in terms of the above, and so serves packs too.

// any(), for the way into a rare path.
template <class M>
CW_FN bool any_rare(M m) {
#if CW_DEVICE
  return any(m);
#else
  return __builtin_expect(any(m), false);
#endif
}

template <class T>
CW_FN Real<T> constant(auto value) {
  return Real<T>(Scalar<T>(value));
}

template <class T>
CW_FN Real<T> infinity() {
  using Bits = typename Limits<T>::Bits;
  return Real<T>(
      from_bits<Scalar<T>>(Bits(2 * Limits<T>::max_exponent + 1) << Limits<T>::mantissa_bits));
}

template <class T>
CW_FN T nan() {
  using Bits = typename Limits<T>::Bits;
  const Real<T> value(from_bits<Scalar<T>>(Bits(4 * Limits<T>::max_exponent + 3)
                                           << (Limits<T>::mantissa_bits - 1)));
  if constexpr (is_complex<T>) {
    return T(value, value);
  } else {
    return value;
  }
}

template <class T>
CW_FN T zero() {
  return T(constant<T>(0));
}

template <class T>
CW_FN T one() {
  return T(constant<T>(1));
}

// c - a * b
template <RealNumber R>
CW_FN R fnma(R a, R b, R c) {
  return fma(-a, b, c);
}

template <RealNumber R>
CW_FN R clamp(R x, double low, double high) {
  return min(max(x, constant<R>(low)), constant<R>(high));
}

template <RealNumber R>
CW_FN Mask<R> is_finite(R x) {
  return abs(x) <= R(Limits<R>::max);
}

// False for NaN.
template <RealNumber R>
CW_FN Mask<R> is_safe(R magnitude) {
  return magnitude >= R(Limits<R>::safe_min) && magnitude <= R(Limits<R>::safe_max);
}

// A real number stands in wherever complex.hpp's functions are used.
template <RealNumber R>
CW_FN R real(R x) {
  return x;
}
template <RealNumber R>
CW_FN R conj(R x) {
  return x;
}
template <RealNumber R>
CW_FN R abs1(R x) {
  return abs(x);
}
template <RealNumber R>
CW_FN R abs_max(R x) {
  return abs(x);
}
template <RealNumber R>
CW_FN R abs_squared(R x) {
  return x * x;
}

}  // namespace cw
