// Complex numbers over a scalar or a pack.
#pragma once

#include "cellwise/number.hpp"

namespace cw {

template <class R>
struct Complex {
  R re, im;

  Complex() = default;
  CW_FN Complex(R real_part, R imaginary_part) : re(real_part), im(imaginary_part) {}
  CW_FN explicit Complex(R real_part) : re(real_part), im(constant<R>(0)) {}

  friend CW_FN Complex operator-(Complex a) { return {-a.re, -a.im}; }
  friend CW_FN Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend CW_FN Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend CW_FN Complex operator*(Complex a, R b) { return {a.re * b, a.im * b}; }
  friend CW_FN Complex operator*(R a, Complex b) { return b * a; }
  friend CW_FN Complex operator/(Complex a, R b) { return {a.re / b, a.im / b}; }
  friend CW_FN Complex operator*(Complex a, Complex b) {
    return {fnma(a.im, b.im, a.re * b.re), fma(a.im, b.re, a.re * b.im)};
  }
};

template <class R>
struct Traits<Complex<R>> : Traits<R> {};

template <class R>
CW_FN Complex<R> select(Mask<R> m, Complex<R> a, Complex<R> b) {
  return {select(m, a.re, b.re), select(m, a.im, b.im)};
}

template <class R>
CW_FN void swap_where(Mask<R> m, Complex<R>& a, Complex<R>& b) {
  swap_where(m, a.re, b.re), swap_where(m, a.im, b.im);
}

template <int kLane, class R>
CW_FN Complex<R> select_lane(Complex<R> a, Complex<R> b) {
  return {select_lane<kLane>(a.re, b.re), select_lane<kLane>(a.im, b.im)};
}

template <class R>
CW_FN Complex<R> fma(Complex<R> a, Complex<R> b, Complex<R> c) {
  return {fnma(a.im, b.im, fma(a.re, b.re, c.re)), fma(a.im, b.re, fma(a.re, b.im, c.im))};
}

template <class R>
CW_FN Complex<R> fnma(Complex<R> a, Complex<R> b, Complex<R> c) {
  return {fma(a.im, b.im, fnma(a.re, b.re, c.re)), fnma(a.im, b.re, fnma(a.re, b.im, c.im))};
}

template <class R>
CW_FN R real(Complex<R> z) {
  return z.re;
}

template <class R>
CW_FN Complex<R> conj(Complex<R> z) {
  return {z.re, -z.im};
}

// Within √2 of the modulus, and NaN if either part is.
template <class R>
CW_FN R abs1(Complex<R> z) {
  return abs(z.re) + abs(z.im);
}

// Within √2 of the modulus, and never overflows.
template <class R>
CW_FN R abs_max(Complex<R> z) {
  return max(abs(z.re), abs(z.im));
}

template <class R>
CW_FN R abs_squared(Complex<R> z) {
  return z.re * z.re + z.im * z.im;
}

template <class R>
CW_FN Mask<R> is_finite(Complex<R> z) {
  return is_finite(z.re) && is_finite(z.im);
}

}  // namespace cw
