// The 16-bit storage types. The conversions round to nearest even and use selects only, so loops
// over them vectorise.
#pragma once

#include "cellwise/number.hpp"

namespace cw {

struct Float16 {
  unsigned short bits;

  Float16() = default;
  CW_FN explicit Float16(float x) {
    const unsigned size = to_bits(abs(x));
    const unsigned normal = (size - (112u << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    // Adding ½ leaves the multiple of 2^-24, rounded, in the low bits.
    const unsigned subnormal = to_bits(abs(x) + 0.5f) - to_bits(0.5f);
    const unsigned finite = size < (113u << 23) ? subnormal : normal;
    const unsigned special = size > 0x7f800000u ? 0x7e00u : 0x7c00u;
    bits = static_cast<unsigned short>((to_bits(x) >> 16 & 0x8000u) |
                                       (size < (143u << 23) ? finite : special));
  }

  CW_FN explicit operator float() const {
    const unsigned size = bits & 0x7fffu;
    const unsigned normal = (size << 13) + (size < 0x7c00u ? 112u << 23 : 224u << 23);
    const unsigned subnormal = to_bits(static_cast<float>(static_cast<int>(size)) * 0x1p-24f);
    return from_bits<float>((bits & 0x8000u) << 16 | (size < 0x400u ? subnormal : normal));
  }
};

struct BFloat16 {
  unsigned short bits;

  BFloat16() = default;
  CW_FN explicit BFloat16(float x) {
    const unsigned wide = to_bits(x);
    const unsigned rounded = (wide + 0x7fffu + (wide >> 16 & 1)) >> 16;
    bits = static_cast<unsigned short>(x != x ? 0x7fc0u : rounded);
  }

  CW_FN explicit operator float() const { return from_bits<float>(unsigned{bits} << 16); }
};

template <class S>
inline constexpr bool is_half = is_same<S, Float16> || is_same<S, BFloat16>;

// Between any two of bool, the integers, the 16-bit types, float and double.
template <class To, class From>
CW_FN To convert(From x) {
  if constexpr (is_half<From> || is_half<To>) {
    return static_cast<To>(static_cast<float>(x));
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace cw
