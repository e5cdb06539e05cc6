// The functions of <math.h>, alike on both devices. That header is slow to compile, and NVRTC has
// none. These are templates so that a snippet that does include it finds nothing ambiguous.
#pragma once

#include "cellwise/snippet/context.hpp"

#if CW_DEVICE
#define CW_LIBM(name) ::name
#else
#define CW_LIBM(name) __builtin_##name
extern "C" int printf(const char*, ...);
#endif

// clang-format off
#define CW_FOR_EACH_UNARY(X)                                                                  \
  X(sqrt) X(cbrt) X(fabs) X(exp) X(exp2) X(expm1) X(log) X(log2) X(log10) X(log1p) X(sin)     \
  X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh)    \
  X(erf) X(erfc) X(lgamma) X(tgamma) X(floor) X(ceil) X(trunc) X(round) X(rint)
#define CW_FOR_EACH_BINARY(X) X(pow) X(atan2) X(hypot) X(fmod) X(copysign) X(fmin) X(fmax)
// clang-format on

// Spelt as the C library spells them, so that its header may define them again.
#define M_PI 3.14159265358979323846
#if CW_DEVICE
#define INFINITY (__int_as_float(0x7f800000))
#define NAN (__int_as_float(0x7fc00000))
#else
#define INFINITY (__builtin_inff())
#define NAN (__builtin_nanf(""))
#endif

namespace cw::math {

#ifdef __INT64_TYPE__
using int64_t = __INT64_TYPE__;
using uint64_t = __UINT64_TYPE__;
#else
using int64_t = long long;
using uint64_t = unsigned long long;
#endif
using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;
using size_t = decltype(sizeof 0);

// A function computes in float if its arguments add up to a float, and otherwise in double.
#define CW_UNARY(name)                 \
  template <snippet::Number X>         \
  CW_FN float name##f(X x) {           \
    return CW_LIBM(name##f)(float(x)); \
  }                                    \
  template <snippet::Number X>         \
  CW_FN auto name(X x) {               \
    if constexpr (is_same<X, float>) { \
      return CW_LIBM(name##f)(x);      \
    } else {                           \
      return CW_LIBM(name)(double(x)); \
    }                                  \
  }
#define CW_BINARY(name)                              \
  template <snippet::Number X, snippet::Number Y>    \
  CW_FN float name##f(X x, Y y) {                    \
    return CW_LIBM(name##f)(float(x), float(y));     \
  }                                                  \
  template <snippet::Number X, snippet::Number Y>    \
  CW_FN auto name(X x, Y y) {                        \
    if constexpr (is_same<decltype(x + y), float>) { \
      return CW_LIBM(name##f)(float(x), float(y));   \
    } else {                                         \
      return CW_LIBM(name)(double(x), double(y));    \
    }                                                \
  }
CW_FOR_EACH_UNARY(CW_UNARY)
CW_FOR_EACH_BINARY(CW_BINARY)
#undef CW_UNARY
#undef CW_BINARY

template <snippet::Number X>
CW_FN auto rsqrt(X x) {
  return 1 / sqrt(x);
}

template <snippet::Number X, snippet::Number Y, snippet::Number Z>
CW_FN auto fma(X x, Y y, Z z) {
  if constexpr (is_same<decltype(x + y + z), float>) {
    return CW_LIBM(fmaf)(float(x), float(y), float(z));
  } else {
    return CW_LIBM(fma)(double(x), double(y), double(z));
  }
}

template <snippet::Number X>
CW_FN X abs(X x) {
  if constexpr (Float<X>) {
    return fabs(x);
  } else {
    return x < 0 ? -x : x;
  }
}

// As in CUDA, these pass over a NaN.
template <snippet::Number X, snippet::Number Y>
CW_FN auto min(X x, Y y) {
  return ((x < y) | (y != y)) ? x : y;
}
template <snippet::Number X, snippet::Number Y>
CW_FN auto max(X x, Y y) {
  return ((x > y) | (y != y)) ? x : y;
}

template <snippet::Number X>
CW_FN bool isnan(X x) {
  return x != x;
}
template <snippet::Number X>
CW_FN bool isinf(X x) {
  return fabs(x) == INFINITY;
}
template <snippet::Number X>
CW_FN bool isfinite(X x) {
  return fabs(x) < INFINITY;
}

}  // namespace cw::math
