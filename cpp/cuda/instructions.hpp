// Every instruction of a lowered program, on the scalars of one thread. It is the twin of
// cellwise/simd/instructions.hpp: the same printed text compiles against either.
#pragma once

#include "cellwise/complex.hpp"
#include "cellwise/elementwise.hpp"

namespace cw::elementwise {

// These are CUDA's own functions. They are declared again here because a name in this namespace or
// in `cw`, such as the `pow` of integers, hides the global one.
#define CW_UNARY(name)                               \
  CW_FN float name(float x) { return ::name##f(x); } \
  CW_FN double name(double x) { return ::name(x); }
#define CW_BINARY(name)                                          \
  CW_FN float name(float x, float y) { return ::name##f(x, y); } \
  CW_FN double name(double x, double y) { return ::name(x, y); }

CW_UNARY(exp);
CW_UNARY(expm1);
CW_UNARY(log);
CW_UNARY(log1p);
CW_UNARY(log2);
CW_UNARY(log10);
CW_UNARY(cbrt);
CW_UNARY(sin);
CW_UNARY(cos);
CW_UNARY(tan);
CW_UNARY(asin);
CW_UNARY(acos);
CW_UNARY(atan);
CW_UNARY(sinh);
CW_UNARY(cosh);
CW_UNARY(tanh);
CW_UNARY(asinh);
CW_UNARY(acosh);
CW_UNARY(atanh);
CW_UNARY(erf);
CW_UNARY(erfc);
CW_BINARY(atan2);
CW_BINARY(pow);
CW_BINARY(fmod);
CW_BINARY(nextafter);

#undef CW_BINARY
#undef CW_UNARY

template <Float S>
CW_FN S sigmoid(S x) {
  const S small = exp(-abs(x));  // It cannot overflow.
  return (x < S(0) ? small : S(1)) / (S(1) + small);
}

// A thread has one lane.
template <class To, class From>
CW_FN To cast_lanes(From x) {
  return cast<To>(x);
}

}  // namespace cw::elementwise
