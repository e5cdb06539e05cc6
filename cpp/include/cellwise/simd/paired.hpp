// Two packs side by side, as one number. An iteration of square roots and divisions is a single
// chain of long latencies; with a second, independent chain the processor has work while it waits.
#pragma once

#include "cellwise/simd/pack.hpp"

namespace cw {

template <class S>
struct PairedLanes {
  Lanes<S> low, high;

  PairedLanes() = default;
  CW_FN PairedLanes(Lanes<S> first, Lanes<S> second) : low(first), high(second) {}
  CW_FN explicit PairedLanes(bool value) : low(value), high(value) {}

  friend CW_FN PairedLanes operator!(PairedLanes a) { return {!a.low, !a.high}; }
  friend CW_FN PairedLanes operator&&(PairedLanes a, PairedLanes b) {
    return {a.low && b.low, a.high && b.high};
  }
  friend CW_FN PairedLanes operator||(PairedLanes a, PairedLanes b) {
    return {a.low || b.low, a.high || b.high};
  }

  CW_FN unsigned long long bits() const {
    return low.bits() | high.bits() << Traits<Pack<S>>::lanes;
  }
};

template <class S>
struct Paired {
  using Mask = PairedLanes<S>;
  Pack<S> low, high;

  Paired() = default;
  CW_FN Paired(Pack<S> first, Pack<S> second) : low(first), high(second) {}
  CW_FN explicit Paired(S value) : low(value), high(value) {}

  friend CW_FN Paired operator-(Paired a) { return {-a.low, -a.high}; }
  friend CW_FN Paired operator+(Paired a, Paired b) { return {a.low + b.low, a.high + b.high}; }
  friend CW_FN Paired operator-(Paired a, Paired b) { return {a.low - b.low, a.high - b.high}; }
  friend CW_FN Paired operator*(Paired a, Paired b) { return {a.low * b.low, a.high * b.high}; }
  friend CW_FN Paired operator/(Paired a, Paired b) { return {a.low / b.low, a.high / b.high}; }

  friend CW_FN Mask operator<(Paired a, Paired b) { return {a.low < b.low, a.high < b.high}; }
  friend CW_FN Mask operator<=(Paired a, Paired b) { return {a.low <= b.low, a.high <= b.high}; }
  friend CW_FN Mask operator==(Paired a, Paired b) { return {a.low == b.low, a.high == b.high}; }
  friend CW_FN Mask operator>(Paired a, Paired b) { return b < a; }
  friend CW_FN Mask operator>=(Paired a, Paired b) { return b <= a; }
  friend CW_FN Mask operator!=(Paired a, Paired b) { return !(a == b); }
};

template <class S>
struct Traits<Paired<S>> {
  using Scalar = S;
  using Real = Paired<S>;
  using Mask = PairedLanes<S>;
  static constexpr int lanes = 2 * Traits<Pack<S>>::lanes;
};

template <class S>
CW_FN bool any(PairedLanes<S> m) {
  return any(m.low || m.high);
}
template <class S>
CW_FN bool all(PairedLanes<S> m) {
  return all(m.low && m.high);
}
template <class S>
CW_FN Paired<S> select(PairedLanes<S> m, Paired<S> a, Paired<S> b) {
  return {select(m.low, a.low, b.low), select(m.high, a.high, b.high)};
}
template <class S>
CW_FN void swap_where(PairedLanes<S> m, Paired<S>& a, Paired<S>& b) {
  swap_where(m.low, a.low, b.low), swap_where(m.high, a.high, b.high);
}
template <int kBits, class S>
CW_FN Paired<S> shift_left(Paired<S> x) {
  return {shift_left<kBits>(x.low), shift_left<kBits>(x.high)};
}
template <int kBits, class S>
CW_FN Paired<S> shift_right(Paired<S> x) {
  return {shift_right<kBits>(x.low), shift_right<kBits>(x.high)};
}
template <class S>
CW_FN Paired<S> bit_or(Paired<S> a, Paired<S> b) {
  return {bit_or(a.low, b.low), bit_or(a.high, b.high)};
}
template <class S>
CW_FN Paired<S> bit_and(Paired<S> a, Paired<S> b) {
  return {bit_and(a.low, b.low), bit_and(a.high, b.high)};
}
template <class S>
CW_FN Paired<S> abs(Paired<S> x) {
  return {abs(x.low), abs(x.high)};
}
template <class S>
CW_FN Paired<S> copysign(Paired<S> x, Paired<S> sign) {
  return {copysign(x.low, sign.low), copysign(x.high, sign.high)};
}
template <class S>
CW_FN Paired<S> sqrt(Paired<S> x) {
  return {sqrt(x.low), sqrt(x.high)};
}
template <class S>
CW_FN Paired<S> min(Paired<S> a, Paired<S> b) {
  return {min(a.low, b.low), min(a.high, b.high)};
}
template <class S>
CW_FN Paired<S> max(Paired<S> a, Paired<S> b) {
  return {max(a.low, b.low), max(a.high, b.high)};
}
template <class S>
CW_FN Paired<S> fma(Paired<S> a, Paired<S> b, Paired<S> c) {
  return {fma(a.low, b.low, c.low), fma(a.high, b.high, c.high)};
}
template <class S>
CW_FN Paired<S> fnma(Paired<S> a, Paired<S> b, Paired<S> c) {
  return {fnma(a.low, b.low, c.low), fnma(a.high, b.high, c.high)};
}

}  // namespace cw
