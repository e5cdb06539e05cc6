// Sine, cosine and tangent on packs, by Cody and Waite's reduction to |r| ≤ π/4. Lanes too large
// for it go to libm, which has the long reduction.
#pragma once

#include "cellwise/simd/twofold.hpp"

namespace cw::elementwise {

// (sin(r) - r) / r³ and (cos(r) - 1) / r², as polynomials in r².
inline constexpr double kSineSingle[] = {-0.16666655, 0.008332189, -0.0001951819};
inline constexpr double kSineDouble[] = {-0.16666666666666632,    0.008333333333322429,
                                         -0.00019841269829778136, 2.755731367152299e-06,
                                         -2.5050753721062768e-08, 1.5896485043699032e-10};
inline constexpr double kCosineSingle[] = {-0.5, 0.041666646, -0.0013887312, 2.4432715e-05};
inline constexpr double kCosineDouble[] = {-0.5,
                                           0.041666666666666595,
                                           -0.0013888888888873405,
                                           2.4801587289058173e-05,
                                           -2.755731423477666e-07,
                                           2.0875707767498227e-09,
                                           -1.1358862657427933e-11};

// x = n·π/2 + r.high + r.low
template <class R>
struct ReducedAngle {
  // The parts of π/2 are so short that, up to the limit, their products with n are exact.
  static constexpr double kLimit = by_precision<R>(6000.0, 1e6);
  static constexpr int kSignBit = 8 * sizeof(Scalar<R>) - 1;
  R quadrant;  // Its lowest bits are those of n.
  Twofold<R> r;

  CW_FN explicit ReducedAngle(R x) {
    const R shifter = constant<R>(1.5 / Limits<R>::eps);
    quadrant = fma(x, constant<R>(0.6366197723675814), shifter);
    const R n = quadrant - shifter;
    r = {fnma(n, constant_by_precision<R>(0x1.92p0, 0x1.921fb544p0), x), zero<R>()};
    subtract(n, constant_by_precision<R>(0x1.fb4p-12, 0x1.0b4611a6p-34));
    subtract(n, constant_by_precision<R>(0x1.444p-24, 0x1.3198a2ep-69));
    subtract(n, constant_by_precision<R>(0x1.68c234p-39, 0x1.b839a252049c1p-104));
  }

  CW_FN void subtract(R n, R part) {
    const R next = fnma(n, part, r.high);
    r = {next, r.low + fnma(n, part, r.high - next)};
  }

  // -1 if this bit of n + kQuarters is set, and otherwise 1.
  template <int kBit, int kQuarters>
  CW_FN R sign_of_bit() const {
    return copysign(one<R>(), shift_left<kSignBit - kBit>(add_to_bits(quadrant, kQuarters)));
  }
};

// Outlined, because the calls would otherwise drive the caller's values out of their registers.
template <class R>
CW_OUTLINED R mend_far_lanes(double (*function)(double), R x, R near) {
  return select(abs(x) > constant<R>(ReducedAngle<R>::kLimit), each_lane(function, x), near);
}

template <class R>
CW_FN R near_or_far(R x, R near, double (*far)(double)) {
  if (!any_rare(abs(x) > constant<R>(ReducedAngle<R>::kLimit))) return near;
  return mend_far_lanes(far, x, near);
}

// sin(x + kQuarters·π/2), up to the limit.
template <int kQuarters, class R>
CW_FN R shifted_sine(R x) {
  const ReducedAngle<R> angle(x);
  const R r = angle.r.high, z = r * r;
  const R sine = fma(r * z, fitted<kSineSingle, kSineDouble>(z), r);
  const R cosine = fma(z, fitted<kCosineSingle, kCosineDouble>(z), one<R>());
  const Mask<R> odd = angle.template sign_of_bit<0, 0>() < zero<R>();
  const R value = kQuarters ? select(odd, sine, cosine) : select(odd, cosine, sine);
  return value * angle.template sign_of_bit<1, kQuarters>();
}

template <class R>
CW_FN R sin(R x) {
  const R near = select(x == zero<R>(), x, shifted_sine<0>(x));
  return near_or_far(x, near, [](double lane) { return __builtin_sin(lane); });
}

template <class R>
CW_FN R cos(R x) {
  return near_or_far(x, shifted_sine<1>(x), [](double lane) { return __builtin_cos(lane); });
}

// The quotient adds up the errors of sine and cosine, so both take r.low into account.
template <class R>
CW_FN R tan(R x) {
  const ReducedAngle<R> angle(x);
  const R r = angle.r.high, low = angle.r.low, z = r * r;
  const R cosine_rest = fitted<kCosineSingle, kCosineDouble>(z);
  const R sine =
      r + fma(r * z, fitted<kSineSingle, kSineDouble>(z), fma(low * z, cosine_rest, low));
  const R cosine = one<R>() + fma(z, cosine_rest, -(r * low));
  const Mask<R> odd = angle.template sign_of_bit<0, 0>() < zero<R>();
  const R near = select(x == zero<R>(), x, select(odd, -cosine, sine) / select(odd, sine, cosine));
  return near_or_far(x, near, [](double lane) { return __builtin_tan(lane); });
}

}  // namespace cw::elementwise
