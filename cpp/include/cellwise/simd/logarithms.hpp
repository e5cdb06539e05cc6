// Logarithms on packs. With x = m · 2^e and m in [√½, √2), log m = 2 atanh(s) for
// s = (m - 1) / (m + 1), and s² < 0.03 makes that series short.
#pragma once

#include "cellwise/simd/series.hpp"

namespace cw::elementwise {

// (2 atanh(s) - 2s) / s³ as a polynomial in s².
inline constexpr double kAtanhSingle[] = {0.66666776, 0.3997757, 0.2987135};
inline constexpr double kAtanhDouble[] = {
    0.6666666666666735, 0.3999999999940987,  0.2857142874349205, 0.22222198455344577,
    0.1818357070475598, 0.15313880647625547, 0.14797717359163065};

// log 2 in two parts, the first so short that its product with an exponent is exact.
template <class R>
inline constexpr double kLog2Head = by_precision<R>(0x1.62e4p-1, 0x1.62e42fefa38p-1);
template <class R>
inline constexpr double kLog2Rest = by_precision<R>(1.4286068203094173e-6, 5.497923018708371e-14);

// x = mantissa · 2^exponent, with the mantissa in [√½, √2).
template <class R>
struct Centred {
  R mantissa, exponent;

  // For a normal x > 0. The offset makes the mantissa carry into the exponent at √2, not at 2.
  static CW_FN Centred of_normal(R x) {
    using S = Scalar<R>;
    constexpr int kMantissa = Limits<R>::mantissa_bits, kAbove = 8 * sizeof(S) - kMantissa;
    const auto root = to_bits(S(0.7071067811865476));
    const R moved = add_to_bits(x, to_bits(S(1)) - root), shifter = integer_shifter<R>();
    const R biased = bit_or(shift_right<kMantissa>(moved), shifter);
    return {add_to_bits(shift_right<kAbove>(shift_left<kAbove>(moved)), root),
            biased - (shifter + constant<R>(Limits<R>::max_exponent))};
  }

  // For any x. If its logarithm is not finite, that becomes the exponent. The mantissa is in range
  // whatever the bits of x, so a logarithm then needs no special cases of its own.
  static CW_FN Centred of(R x) {
    const R least = R(Limits<R>::min_normal);
    if (!any_rare(!(x >= least && x <= R(Limits<R>::max)))) return of_normal(x);
    const Centred scaled = of_normal(select(x < least, x * integer_shifter<R>(), x));
    const R shift = select(x < least, constant<R>(Limits<R>::mantissa_bits), zero<R>());
    const R special = select(x == zero<R>(), -infinity<R>(), select(x < zero<R>(), nan<R>(), x));
    return {scaled.mantissa,
            select(x > zero<R>() && is_finite(x), scaled.exponent - shift, special)};
  }
};

// log(1 + f) - f, for 1 + f in [√½, √2]. It is small beside f, and 2s = f - s·f.
template <class R>
CW_FN R log_bend(R f) {
  const R s = f / (f + constant<R>(2)), z = s * s;
  return s * fma(z, fitted<kAtanhSingle, kAtanhDouble>(z), -f);
}

// log((1 + f) · 2^e). Both parts of log 2 are positive, so an infinite e gives no NaN.
template <class R>
CW_FN R log_of_parts(R f, R e) {
  return fma(e, constant<R>(kLog2Head<R>), f + fma(e, constant<R>(kLog2Rest<R>), log_bend(f)));
}

template <class R>
CW_FN R log(R x) {
  const auto parts = Centred<R>::of(x);
  return log_of_parts(parts.mantissa - one<R>(), parts.exponent);
}

// log((1 + x) · 2^e). What the rounding of 1 + x loses is put back into the mantissa.
template <class R>
CW_FN R log1p_scaled(R x, R e) {
  const R u = one<R>() + x;
  const auto parts = Centred<R>::of(u);
  // In this order, min and max drop the NaN of an infinite x.
  const R lost = clamp(x - (u - one<R>()), -1, 1);
  const R f = fma(lost, power_of_two(-clamp(parts.exponent, -64, 64)), parts.mantissa - one<R>());
  return log_of_parts(f, parts.exponent + e);
}

template <class R>
CW_FN R log1p(R x) {
  return select(x == zero<R>(), x, log1p_scaled(x, zero<R>()));
}

// log(m) · (high + low), for m in [√½, √2].
template <class R>
CW_FN R log_times(R m, R high, R low) {
  const R f = m - one<R>();
  return fma(f, high, fma(log_bend(f), high, f * low));
}

template <class R>
CW_FN R log2(R x) {
  const auto parts = Centred<R>::of(x);
  const R low = constant_by_precision<R>(1.9259629911266175e-8, 2.0355273740931033e-17);
  return parts.exponent + log_times(parts.mantissa, constant<R>(1.4426950408889634), low);
}

template <class R>
CW_FN R log10(R x) {
  const auto parts = Centred<R>::of(x);
  const R low = constant_by_precision<R>(-1.0103050052231683e-8, 1.098319650216765e-17);
  const R of_mantissa = log_times(parts.mantissa, constant<R>(0.4342944819032518), low);
  // log10(2) in two positive parts, like log 2.
  const R head = constant_by_precision<R>(0x1.344p-2, 0x1.34413509f78p-2);
  const R rest = constant_by_precision<R>(4.605038981195214e-6, 2.8363394551044964e-14);
  return fma(parts.exponent, head, fma(parts.exponent, rest, of_mantissa));
}

}  // namespace cw::elementwise
