// Angles from ratios, on packs. Each is a multiple of π/4 plus the arctangent or the arcsine of a
// number of at most ½, and the differences that lead there are exact.
#pragma once

#include "cellwise/simd/series.hpp"

namespace cw::elementwise {

// (atan(q) - q) / q³ and (asin(q) - q) / q³, as polynomials in q² ≤ ¼.
inline constexpr double kAtanSingle[] = {-0.33333236, 0.19994296, -0.14175878, 0.101642326,
                                         -0.051396154};
inline constexpr double kAtanDouble[] = {
    -0.33333333333332993,  0.19999999999905643, -0.14285714276588274, 0.1111111066772301,
    -0.09090896432767503,  0.07692076664558645, -0.066638370217964,   0.05858467479756232,
    -0.051227152937238174, 0.0418839581587624,  -0.02746389163918481, 0.010136209229235478};
inline constexpr double kAsinSingle[] = {0.16666754, 0.074952535, 0.04547577, 0.024153648,
                                         0.042208966};
inline constexpr double kAsinDouble[] = {
    0.16666666666665383,  0.07500000000342794,  0.044642856823733264,  0.030381959319909526,
    0.022371753808946293, 0.017359766688228005, 0.01388464260572208,   0.012172988958403108,
    0.006512104165088913, 0.019570509352715704, -0.016288797249073107, 0.03195539139661999};

// eighths·π/4 + q + rest. The head of π/4 is so short that its multiples up to 4 are exact.
template <class R>
CW_FN R plus_eighths(R eighths, R q, R rest) {
  const R head = constant_by_precision<R>(0x1.921fb8p-1, 0x1.921fb54442d18p-1);
  const R tail = constant_by_precision<R>(-8.146033977632184e-8, 3.061616997868383e-17);
  return fma(eighths, head, q) + fma(eighths, tail, rest);
}

// The angle of the point (x, y), or of (-x, y) where `left`. Neither is negative, and x + y is
// neither zero nor an overflow. Near the diagonal, atan(a / b) = π/4 + atan((a - b) / (a + b)).
template <class R>
CW_FN R upper_angle(R y, R x, Mask<R> left) {
  const Mask<R> steep = y > x;
  const R a = select(steep, x, y), b = select(steep, y, x);
  const Mask<R> diagonal = a + a > b;
  R q = select(diagonal, a - b, a) / select(diagonal, a + b, b);
  R eighths = select(diagonal, one<R>(), zero<R>());
  q = select(steep, -q, q);
  eighths = select(steep, constant<R>(2) - eighths, eighths);
  q = select(left, -q, q);
  eighths = select(left, constant<R>(4) - eighths, eighths);
  const R z = q * q;
  return plus_eighths(eighths, q, q * z * fitted<kAtanSingle, kAtanDouble>(z));
}

template <class R>
CW_FN R atan(R x) {
  return copysign(upper_angle(abs(x), one<R>(), Mask<R>(false)), x);
}

template <class R>
CW_FN R atan2(R y, R x) {
  R up = abs(y), across = abs(x);
  const R sum = up + across;
  if (any_rare(sum == zero<R>() || sum == infinity<R>())) {
    const R scale = select(sum == infinity<R>(), constant<R>(0.5), one<R>());
    const Mask<R> both_infinite = up == infinity<R>() && across == infinity<R>();
    up = select(both_infinite, one<R>(), up * scale);
    across = select(both_infinite || sum == zero<R>(), one<R>(), across * scale);
  }
  return copysign(upper_angle(up, across, copysign(one<R>(), x) < zero<R>()), y);
}

// Beyond ½, asin(size) = π/2 - 2 asin(√z) with z = (1 - size) / 2.
template <class R>
struct ReducedSine {
  Mask<R> outer;
  R z, q;  // q is 2√z where `outer`, and elsewhere the size.

  CW_FN explicit ReducedSine(R size) : outer(size > constant<R>(0.5)) {
    z = select(outer, fnma(size, constant<R>(0.5), constant<R>(0.5)), size * size);
    const R root = sqrt(z);
    q = select(outer, root + root, size);
  }

  CW_FN R angle(R eighths, R signed_q) const {
    return plus_eighths(eighths, signed_q, signed_q * z * fitted<kAsinSingle, kAsinDouble>(z));
  }
};

template <class R>
CW_FN R asin(R x) {
  const ReducedSine<R> s(abs(x));
  const R eighths = select(s.outer, constant<R>(2), zero<R>());
  return copysign(s.angle(eighths, select(s.outer, -s.q, s.q)), x);
}

template <class R>
CW_FN R acos(R x) {
  const ReducedSine<R> s(abs(x));
  const R two = constant<R>(2), eighths = select(s.outer, two - copysign(two, x), two);
  return s.angle(eighths, select(s.outer, copysign(s.q, x), -x));
}

}  // namespace cw::elementwise
