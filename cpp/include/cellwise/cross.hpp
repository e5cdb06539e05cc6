// The cross product. Nothing is fused, so it is exactly antisymmetric and zero for equal vectors.
#pragma once

#include "cellwise/cell.hpp"
#include "cellwise/exponent.hpp"

namespace cw {

template <class T>
CW_FN T commuting_product(T a, T b) {
  if constexpr (is_complex<T>) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  } else {
    return a * b;
  }
}

// a·b - c·d, which is taken again at a smaller scale if it is not finite: the products may have
// overflowed although their difference does not.
template <class T>
CW_FN T difference_of_products(T a, T b, T c, T d) {
  const T plain = commuting_product(a, b) - commuting_product(c, d);
  if (all(is_finite(plain))) return plain;
  constexpr int kShift = Limits<T>::max_exponent / 2 + 3;
  const Real<T> down = power_of_two(constant<T>(-kShift)), up = power_of_two(constant<T>(kShift));
  const T small = commuting_product(a * down, b * down) - commuting_product(c * down, d * down);
  return select(!is_finite(plain) && is_finite(small), small * up * up, plain);
}

template <class A, class B, class C>
CW_FN void cross(A a, B b, C result) {
  CW_UNROLL
  for (int i = 0; i < 3; ++i) {
    const int j = (i + 1) % 3, k = (i + 2) % 3;
    result(i) = difference_of_products(a(j), b(k), a(k), b(j));
  }
}

struct Cross {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    CW_ONCE cross(operand<T>(cell, 0, n), operand<T>(cell, 1, n), operand<T>(cell, 2, n));
    return Mask<T>(false);
  }
};

}  // namespace cw
