// Two packs side by side, as one number. An iteration of square roots and divisions is a single
// chain of long latencies; with a second, independent chain the processor has work while it waits.
#pragma once

#include "cellwise/simd/pack.hpp"

namespace cw {

template <class S>
struct WideLanes {
  Lanes<S> low, high;

  WideLanes() = default;
  CW_FN WideLanes(Lanes<S> first, Lanes<S> second) : low(first), high(second) {}
  CW_FN explicit WideLanes(bool value) : low(value), high(value) {}

  friend CW_FN WideLanes operator!(WideLanes a) { return {!a.low, !a.high}; }
  friend CW_FN WideLanes operator&&(WideLanes a, WideLanes b) {
    return {a.low && b.low, a.high && b.high};
  }
  friend CW_FN WideLanes operator||(WideLanes a, WideLanes b) {
    return {a.low || b.low, a.high || b.high};
  }

  CW_FN unsigned long long bits() const {
    return low.bits() | high.bits() << Traits<Pack<S>>::lanes;
  }
};

template <class S>
struct Wide {
  using Mask = WideLanes<S>;
  Pack<S> low, high;

  Wide() = default;
  CW_FN Wide(Pack<S> first, Pack<S> second) : low(first), high(second) {}
  CW_FN explicit Wide(S value) : low(value), high(value) {}

  friend CW_FN Wide operator-(Wide a) { return {-a.low, -a.high}; }
  friend CW_FN Wide operator+(Wide a, Wide b) { return {a.low + b.low, a.high + b.high}; }
  friend CW_FN Wide operator-(Wide a, Wide b) { return {a.low - b.low, a.high - b.high}; }
  friend CW_FN Wide operator*(Wide a, Wide b) { return {a.low * b.low, a.high * b.high}; }
  friend CW_FN Wide operator/(Wide a, Wide b) { return {a.low / b.low, a.high / b.high}; }

  friend CW_FN Mask operator<(Wide a, Wide b) { return {a.low < b.low, a.high < b.high}; }
  friend CW_FN Mask operator<=(Wide a, Wide b) { return {a.low <= b.low, a.high <= b.high}; }
  friend CW_FN Mask operator==(Wide a, Wide b) { return {a.low == b.low, a.high == b.high}; }
  friend CW_FN Mask operator>(Wide a, Wide b) { return b < a; }
  friend CW_FN Mask operator>=(Wide a, Wide b) { return b <= a; }
  friend CW_FN Mask operator!=(Wide a, Wide b) { return !(a == b); }
};

template <class S>
struct Traits<Wide<S>> {
  using Scalar = S;
  using Real = Wide<S>;
  using Mask = WideLanes<S>;
  static constexpr int lanes = 2 * Traits<Pack<S>>::lanes;
};

template <class S>
CW_FN bool any(WideLanes<S> m) {
  return any(m.low || m.high);
}
template <class S>
CW_FN bool all(WideLanes<S> m) {
  return all(m.low && m.high);
}
template <class S>
CW_FN Wide<S> select(WideLanes<S> m, Wide<S> a, Wide<S> b) {
  return {select(m.low, a.low, b.low), select(m.high, a.high, b.high)};
}
template <int kBits, class S>
CW_FN Wide<S> shift_left(Wide<S> x) {
  return {shift_left<kBits>(x.low), shift_left<kBits>(x.high)};
}
template <int kBits, class S>
CW_FN Wide<S> shift_right(Wide<S> x) {
  return {shift_right<kBits>(x.low), shift_right<kBits>(x.high)};
}
template <class S>
CW_FN Wide<S> bit_or(Wide<S> a, Wide<S> b) {
  return {bit_or(a.low, b.low), bit_or(a.high, b.high)};
}
template <class S>
CW_FN Wide<S> abs(Wide<S> x) {
  return {abs(x.low), abs(x.high)};
}
template <class S>
CW_FN Wide<S> copysign(Wide<S> x, Wide<S> sign) {
  return {copysign(x.low, sign.low), copysign(x.high, sign.high)};
}
template <class S>
CW_FN Wide<S> sqrt(Wide<S> x) {
  return {sqrt(x.low), sqrt(x.high)};
}
template <class S>
CW_FN Wide<S> min(Wide<S> a, Wide<S> b) {
  return {min(a.low, b.low), min(a.high, b.high)};
}
template <class S>
CW_FN Wide<S> max(Wide<S> a, Wide<S> b) {
  return {max(a.low, b.low), max(a.high, b.high)};
}
template <class S>
CW_FN Wide<S> fma(Wide<S> a, Wide<S> b, Wide<S> c) {
  return {fma(a.low, b.low, c.low), fma(a.high, b.high, c.high)};
}
template <class S>
CW_FN Wide<S> fnma(Wide<S> a, Wide<S> b, Wide<S> c) {
  return {fnma(a.low, b.low, c.low), fnma(a.high, b.high, c.high)};
}

}  // namespace cw
