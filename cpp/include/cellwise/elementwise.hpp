// The instructions of a lowered expression, with the Array API's special cases. They take a scalar
// (a CUDA thread), a pack (the CPU's interpreter) or a 64-bit integer, which wraps around.
#pragma once

#include "cellwise/exponent.hpp"
#include "cellwise/storage.hpp"

namespace cw::elementwise {

using Integer = long long;
using Unsigned = unsigned long long;

template <class T>
CW_FN T if_less(T a, T b, T then, T otherwise) {
  return select(a < b, then, otherwise);
}
template <class T>
CW_FN T if_less_equal(T a, T b, T then, T otherwise) {
  return select(a <= b, then, otherwise);
}
template <class T>
CW_FN T if_equal(T a, T b, T then, T otherwise) {
  return select(a == b, then, otherwise);
}

template <class R>
CW_FN R add(R a, R b) {
  return a + b;
}
template <class R>
CW_FN R subtract(R a, R b) {
  return a - b;
}
template <class R>
CW_FN R multiply(R a, R b) {
  return a * b;
}
template <class R>
CW_FN R divide(R a, R b) {
  return a / b;
}
template <class R>
CW_FN R negative(R x) {
  return -x;
}

// Unlike cw::max and cw::min, these give NaN if either argument is.
template <class R>
CW_FN R maximum(R a, R b) {
  return select(a == a, max(a, b), a);
}
template <class R>
CW_FN R minimum(R a, R b) {
  return select(a == a, min(a, b), a);
}

// Halves go to the even neighbour. From 1 / eps on, every number is whole.
template <class R>
CW_FN R round(R x) {
  const R shifter = integer_shifter<R>(), size = abs(x);
  return select(size < shifter, copysign((size + shifter) - shifter, x), x);
}
template <class R>
CW_FN R floor(R x) {
  const R nearest = round(x);
  return select(nearest > x, nearest - one<R>(), nearest);
}
template <class R>
CW_FN R ceil(R x) {
  return -floor(-x);
}
template <class R>
CW_FN R trunc(R x) {
  return copysign(floor(abs(x)), x);
}

template <class R>
CW_FN R hypot(R a, R b) {
  const R inf = infinity<R>();
  return select(abs(a) == inf || abs(b) == inf, inf, abs(Complex<R>(a, b)));
}

template <class Half>
CW_FN float round_to(float x) {
  return float(Half(x));
}

// A conversion that C++ leaves undefined gives the lowest integer, as x86 does.
template <class To, class From>
CW_FN To cast(From x) {
  if constexpr (is_same<To, Integer>) {
    return x > From(-0x1p63) && x < From(0x1p63) ? Integer(x) : Integer(Unsigned{1} << 63);
  } else {
    return To(x);
  }
}

// An index of a lookup. The program keeps it in range; this makes sure that no read is ever wild.
template <class T>
CW_FN int within(T index, int count) {
  return index > T(0) && index < T(count) ? int(index) : 0;
}

CW_FN Integer if_less(Integer a, Integer b, Integer x, Integer y) { return a < b ? x : y; }
CW_FN Integer if_less_equal(Integer a, Integer b, Integer x, Integer y) { return a <= b ? x : y; }
CW_FN Integer if_equal(Integer a, Integer b, Integer x, Integer y) { return a == b ? x : y; }
CW_FN Integer add(Integer a, Integer b) { return Integer(Unsigned(a) + Unsigned(b)); }
CW_FN Integer subtract(Integer a, Integer b) { return Integer(Unsigned(a) - Unsigned(b)); }
CW_FN Integer multiply(Integer a, Integer b) { return Integer(Unsigned(a) * Unsigned(b)); }
CW_FN Integer negative(Integer x) { return Integer(0 - Unsigned(x)); }
CW_FN Integer maximum(Integer a, Integer b) { return a > b ? a : b; }
CW_FN Integer minimum(Integer a, Integer b) { return a < b ? a : b; }
CW_FN Integer bitwise_and(Integer a, Integer b) { return a & b; }
CW_FN Integer bitwise_or(Integer a, Integer b) { return a | b; }
CW_FN Integer bitwise_xor(Integer a, Integer b) { return a ^ b; }

// Where the standard is silent, these follow NumPy: a long shift moves every bit out, and a
// division by zero gives zero.
CW_FN Integer bitwise_left_shift(Integer a, Integer b) {
  return Unsigned(b) < 64 ? Integer(Unsigned(a) << b) : 0;
}
CW_FN Integer bitwise_right_shift(Integer a, Integer b) { return a >> (Unsigned(b) < 64 ? b : 63); }
CW_FN Integer remainder(Integer a, Integer b) {
  const Integer rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
CW_FN Integer floor_divide(Integer a, Integer b) {
  if (b == 0 || b == -1) return multiply(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

// By repeated squaring. A negative exponent gives the truncated quotient, and zero for a = 0.
CW_FN Integer pow(Integer a, Integer b) {
  if (b < 0) return a != 1 && a != -1 ? 0 : b & 1 ? a : 1;
  Integer power = 1;
  for (; b != 0; b >>= 1, a = multiply(a, a)) power = b & 1 ? multiply(power, a) : power;
  return power;
}

}  // namespace cw::elementwise
