// The complex numbers of snippets, which mix with real ones as C++'s own do.
#pragma once

#include "cellwise/snippet/math.hpp"

namespace cw::api {

template <class R>
struct Complex {
  R re, im;

  Complex() = default;
  template <snippet::Number X, snippet::Number Y = R>
  CW_FN Complex(X real_part, Y imaginary_part = 0) : re(R(real_part)), im(R(imaginary_part)) {}
  template <class S>
  CW_FN Complex(Complex<S> z) : re(R(z.re)), im(R(z.im)) {}

  friend CW_FN Complex operator+(Complex a) { return a; }
  friend CW_FN Complex operator-(Complex a) { return {-a.re, -a.im}; }
  friend CW_FN Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend CW_FN Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend CW_FN Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  // Smith's division, which squares nothing and so does not overflow needlessly.
  friend CW_FN Complex operator/(Complex a, Complex b) {
    if (math::abs(b.re) < math::abs(b.im)) a = {a.im, -a.re}, b = {b.im, -b.re};
    const R ratio = b.im == 0 ? R(0) : b.im / b.re, size = b.re + b.im * ratio;
    return {(a.re + a.im * ratio) / size, (a.im - a.re * ratio) / size};
  }
  friend CW_FN bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }

  // A real factor does not turn an infinite part into NaN. NVRTC misreads a friend that is
  // abbreviated with `auto`.
  template <snippet::Number X>
  friend CW_FN Complex operator*(Complex a, X x) {
    return {a.re * R(x), a.im * R(x)};
  }
  template <snippet::Number X>
  friend CW_FN Complex operator*(X x, Complex a) {
    return a * x;
  }

  CW_FN Complex& operator+=(Complex b) { return *this = *this + b; }
  CW_FN Complex& operator-=(Complex b) { return *this = *this - b; }
  CW_FN Complex& operator*=(auto b) { return *this = *this * b; }
  CW_FN Complex& operator/=(Complex b) { return *this = *this / b; }
};

}  // namespace cw::api

namespace cw::snippet {

template <class X>
inline constexpr bool is_complex = false;
template <class R>
inline constexpr bool is_complex<api::Complex<R>> = true;

// From the type of an element in memory to the one a snippet sees, or back.
template <class To, class From>
CW_FN To cast(From x) {
  if constexpr (is_complex<From> && !is_complex<To>) {
    return cast<To>(x.re);
  } else if constexpr (is_half<From> || is_half<To>) {
    return To(static_cast<float>(x));
  } else {
    return To(x);
  }
}

}  // namespace cw::snippet

namespace cw::math {

template <class R>
CW_FN R real(api::Complex<R> z) {
  return z.re;
}
template <class R>
CW_FN R imag(api::Complex<R> z) {
  return z.im;
}
template <class R>
CW_FN api::Complex<R> conj(api::Complex<R> z) {
  return {z.re, -z.im};
}
template <class R>
CW_FN R abs(api::Complex<R> z) {
  return hypot(z.re, z.im);
}
template <class R>
CW_FN R arg(api::Complex<R> z) {
  return atan2(z.im, z.re);
}
template <class R>
CW_FN api::Complex<R> exp(api::Complex<R> z) {
  const R size = exp(z.re);
  return {size * cos(z.im), z.im == 0 ? z.im : size * sin(z.im)};
}
template <class R>
CW_FN api::Complex<R> log(api::Complex<R> z) {
  return {log(abs(z)), arg(z)};
}
// The larger part comes from a sum of positive terms, and the other from it, so nothing cancels.
template <class R>
CW_FN api::Complex<R> sqrt(api::Complex<R> z) {
  const R large = sqrt(abs(z) / 2 + abs(z.re) / 2);
  const R small = large == 0 ? R(0) : abs(z.im) / (2 * large);
  return {z.re < 0 ? small : large, copysign(z.re < 0 ? large : small, z.im)};
}

// So that one snippet serves real and complex `T`.
template <snippet::Number X>
CW_FN X real(X x) {
  return x;
}
template <snippet::Number X>
CW_FN X imag(X) {
  return 0;
}
template <snippet::Number X>
CW_FN X conj(X x) {
  return x;
}

}  // namespace cw::math
