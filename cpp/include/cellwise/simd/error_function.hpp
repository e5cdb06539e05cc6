// The error function and its complement on packs.
#pragma once

#include "cellwise/simd/exponential.hpp"

namespace cw::elementwise {

// erf(x) / x - 1 as a polynomial in x² ≤ 1.
inline constexpr double kErfSingle[] = {0.12837917,  -0.37612626,   0.11283583,  -0.026853692,
                                        0.005188074, -0.0008007878, 7.846108e-05};
inline constexpr double kErfDouble[] = {
    0.12837916709551256,    -0.3761263890318346,     0.11283791670942665,   -0.02686617064293256,
    0.005223977604943734,   -0.0008548325882071148,  0.000120552923545296,  -1.4924691541464483e-05,
    1.6446901430521658e-06, -1.6204710387527729e-07, 1.370460825708913e-08, -7.768450773847752e-10};
// log erfc(x) as a polynomial in x - 1, from 1 to where erf rounds to 1. Its error grows as erfc
// falls, so it serves erf alone.
inline constexpr double kLogErfcSingle[] = {-1.8496056,  -2.6389654,    -0.84313035,  -0.041461684,
                                            0.009833814, -0.0017886298, 0.00017662559};
inline constexpr double kLogErfcDouble[] = {
    -1.8496055099332482,     -2.6389675142347815,     -0.8431072563592309,
    -0.04156109802779172,    0.01003382520212724,     -0.0019779013388462807,
    0.00023731687610165943,  2.6295222359268166e-05,  -2.719699239134865e-05,
    9.6687906716371e-06,     -2.1294563683026383e-06, 2.0305490488226667e-07,
    5.892232064052176e-08,   -3.373180136690851e-08,  8.607926652159505e-09,
    -1.3345692641122081e-09, 1.209193796316309e-10,   -4.938687209643288e-12};
// exp(-x²) / (√π erfc(x)) - x as a polynomial in (x - 3) / (x + 3), from ½ to where erfc is zero.
inline constexpr double kMillsSingle[] = {0.15187685,   -0.25563452, 0.14460677,    -0.039789047,
                                          -0.012749753, 0.016821183, -0.0033991742, -0.0043568756,
                                          0.0021137653, 0.0011993862};
inline constexpr double kMillsDouble[] = {
    0.15187684450161723,     -0.25563468719255933,    0.14460746976801803,
    -0.039780482496115155,   -0.012756030429767631,   0.01671131506475809,
    -0.0034329648513819725,  -0.0038431527905041563,  0.002531961540806815,
    0.00037040461857241623,  -0.0009434754504890877,  0.00016616632399738757,
    0.00025445150371639807,  -0.00012106009557215678, -4.747088446669226e-05,
    4.829664098326238e-05,   2.4618515716548635e-06,  -1.434301700976222e-05,
    2.498062434330589e-06,   3.1513944417398677e-06,  -1.1766647221438891e-06,
    -4.0113923512885243e-07, 2.2379120833471042e-07};

template <class R>
CW_FN R erf(R x) {
  const R size = min(constant_by_precision<R>(4, 6), abs(x));
  const R inner = fma(size, fitted<kErfSingle, kErfDouble>(size * size), size);
  const ReducedExp<R> e(fitted<kLogErfcSingle, kLogErfcDouble>(size - one<R>()), -60, 0);
  const R scale = power_of_two(e.n), outer = one<R>() - fma(scale, e.excess(), scale);
  return copysign(select(size >= one<R>(), outer, inner), x);
}

// From ½ on, erfc(x) = exp(log(2 / √π) - x²) / (2 (x + p)), where p is the polynomial. The
// argument of exp is twofold, and x outweighs p, so few roundings reach the result in full.
template <class R>
CW_FN R erfc(R x) {
  const R size = min(constant_by_precision<R>(10.5, 27.5), abs(x)), three = constant<R>(3);
  const Twofold<R> square = twofold_product(size, size);
  const Twofold<R> power = twofold_sum(-square.high, constant<R>(0.12078223763524522));
  const R rest = constant_by_precision<R>(-3.5899973924005753e-9, 4.1797047492946264e-18);
  const R divisor = size + fitted<kMillsSingle, kMillsDouble>((size - three) / (size + three));
  const R tail =
      twofold_exp<R>({power.high, (power.low - square.low) + rest}) / (divisor + divisor);

  const Twofold<R> linear = twofold_sum(one<R>(), -x);
  const R inner = linear.high + fnma(x, fitted<kErfSingle, kErfDouble>(square.high), linear.low);
  return select(size < constant<R>(0.5), inner, select(x < zero<R>(), constant<R>(2) - tail, tail));
}

}  // namespace cw::elementwise
