// Real powers and the cube root on packs.
#pragma once

#include "cellwise/simd/exponential.hpp"
#include "cellwise/simd/logarithms.hpp"

namespace cw::elementwise {

// (2 atanh(s) - 2s - 2s³/3) / s⁵ as a polynomial in s², for s² < 0.03.
inline constexpr double kAtanhTailSingle[] = {0.40000153, 0.28547087, 0.23419763};
inline constexpr double kAtanhTailDouble[] = {
    0.4000000000000228,  0.28571428570089086, 0.22222222521794474, 0.18181784202469362,
    0.15386764981101367, 0.1325663777833665,  0.13198017730448897};

// log x with some ten more bits than R has, since exp magnifies the error of its argument by up to
// 745. In the series 2s + s³ (2/3 + …), only what the dots stand for can do with plain arithmetic.
template <class R>
CW_FN Twofold<R> twofold_log(R x) {
  const auto [m, e] = Centred<R>::of(x);
  const R f = m - one<R>();
  const Twofold<R> divisor = twofold_sum(constant<R>(2), f);
  const R s = f / divisor.high;
  const Twofold<R> back = twofold_product(s, divisor.high), square = twofold_product(s, s);
  const R z = square.high, residual = fnma(s, divisor.low, (f - back.high) - back.low);
  // The rounding of s changes 2 atanh(s) by residual / (1 + s).
  const R correction = fnma(residual, s, residual) * fma(z, z, z + one<R>());

  const Twofold<R> cube = twofold_product(s, z);
  const Twofold<R> factor =
      twofold_sum(constant<R>(2.0 / 3), z * fitted<kAtanhTailSingle, kAtanhTailDouble>(z));
  const R rest_of_two_thirds =
      constant_by_precision<R>(-1.9868214925130207e-8, 3.700743415417188e-17);
  const Twofold<R> term = twofold_product(cube.high, factor.high);
  const R term_low = fma(fma(s, square.low, cube.low), factor.high,
                         fma(cube.high, factor.low + rest_of_two_thirds, term.low));

  const Twofold<R> of_mantissa = twofold_sum(s + s, term.high);
  const Twofold<R> total = twofold_sum(e * constant<R>(kLog2Head<R>), of_mantissa.high);
  const R small = (correction + term_low) + (of_mantissa.low + total.low);
  return {total.high, fma(e, constant<R>(kLog2Rest<R>), small)};
}

// exp(y log |x|), which is also right if either factor is infinite and the other is not zero.
template <class R>
CW_FN R pow(R x, R y) {
  const Twofold<R> logarithm = twofold_log(abs(x)), product = twofold_product(y, logarithm.high);
  const R size = twofold_exp<R>({product.high, fma(y, logarithm.low, product.low)});
  if (!any_rare(!(x > zero<R>() && is_finite(x) && is_finite(y)))) return size;

  const R half = y * constant<R>(0.5);
  const Mask<R> whole = round(y) == y, odd = whole && round(half) != half;
  const Mask<R> unit = y == zero<R>() || x == one<R>() || (x == -one<R>() && whole);
  const R value = select(unit, one<R>(), size);
  const Mask<R> complex = x < zero<R>() && is_finite(x) && !whole;
  return select(complex, nan<R>(), select(odd, copysign(value, x), value));
}

// The cube root on [√½, √2], to 7e-4 and to 1e-5.
inline constexpr double kCbrtSingle[] = {0.5537506, 0.5535706, -0.107433125};
inline constexpr double kCbrtDouble[] = {0.4516929, 0.90471375, -0.53547525, 0.21683723,
                                         -0.037764344};
// ((1 + u)^⅓ - 1) / u
inline constexpr double kBinomialOfThird[] = {1.0 / 3, -1.0 / 9, 5.0 / 81, -10.0 / 243};

// A guess g is cut so short that g³ is exact. Then cbrt(t) = g (1 + u)^⅓ for u = (t - g³) / g³,
// and the binomial series adds only a small correction to g.
template <class R>
CW_FN R cbrt(R x) {
  const auto [m, e] = Centred<R>::of(abs(x));
  const R third = round_small(e * constant<R>(1.0 / 3)), k = fnma(third, constant<R>(3), e);
  const R t = m * power_of_two(k);
  // This parabola is 2^(k/3) at -1, 0 and 1.
  const R slope = fma(k, constant<R>(0.02681078793948645), constant<R>(0.2331102619553867));
  const R guess = fitted<kCbrtSingle, kCbrtDouble>(m) * fma(k, slope, one<R>());
  const R g = leading_digits<by_precision<R>(8, 17)>(guess), cube = g * g * g;
  const R u = (t - cube) / cube;
  const R root = fma(g * u, horner<kBinomialOfThird, 0, 1>(u), g) * power_of_two(third);
  return select(is_finite(e), copysign(root, x), x);
}

}  // namespace cw::elementwise
