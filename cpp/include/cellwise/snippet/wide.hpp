// A `T` that stands for the same number of many cells, so that scalar code runs on SIMD lanes.
//
// Arithmetic promotes as it would on one lane. A comparison gives a plain bool: that of the first
// active lane. Lanes that disagree stop being active, what they go on to compute is discarded, and
// the cell's code runs again for them. So branches and loops mean what they do in scalar code,
// provided that it has no side effect. Code that needs more than is here does not compile, and is
// then compiled for scalars.
#pragma once

#include "cellwise/simd/pack.hpp"
#include "cellwise/snippet/math.hpp"

namespace cw::snippet {

inline constexpr int kLanes = Traits<Pack<CW_REAL>>::lanes;
inline constexpr unsigned kAllLanes = (1u << kLanes) - 1;

template <Float S>
struct Wide {
  static_assert(sizeof(S) >= sizeof(CW_REAL));
  static constexpr int kParts = sizeof(S) / sizeof(CW_REAL);  // Doubles among floats need two.
  Pack<S> part[kParts];

  Wide() = default;
  CW_FN Wide(Number auto value) {
    for (Pack<S>& each : part) each = Pack<S>(S(value));
  }
  template <Float Other>
  CW_FN Wide(const Wide<Other>& other) {
    typedef Other From __attribute__((vector_size(sizeof other)));
    typedef S To __attribute__((vector_size(sizeof part)));
    From from;
    __builtin_memcpy(&from, other.part, sizeof from);
    const To to = __builtin_convertvector(from, To);
    __builtin_memcpy(part, &to, sizeof to);
  }

  CW_FN Wide& operator+=(const auto& other) { return *this = *this + other; }
  CW_FN Wide& operator-=(const auto& other) { return *this = *this - other; }
  CW_FN Wide& operator*=(const auto& other) { return *this = *this * other; }
  CW_FN Wide& operator/=(const auto& other) { return *this = *this / other; }
};

template <class X>
struct LaneOf {};
template <Number X>
struct LaneOf<X> {
  using Type = X;
};
template <class S>
struct LaneOf<Wide<S>> {
  using Type = S;
};

// What some numbers promote to, of which at least one is wide.
template <class... X>
  requires(!(Number<X> && ...))
using Common = Wide<decltype((typename LaneOf<X>::Type{} + ...))>;

// Applies a function of packs.
template <class... X>
CW_FN Common<X...> each_pack(auto function, const X&... x) {
  using W = Common<X...>;
  W result;
  for (int p = 0; p < W::kParts; ++p) result.part[p] = function(W(x).part[p]...);
  return result;
}

// Applies a function of scalars.
template <class... X>
CW_FN Common<X...> each_lane(auto function, const X&... x) {
  const auto on_pack = [&](auto first, auto... rest) CW_LAMBDA {
    for (int i = 0; i < Traits<decltype(first)>::lanes; ++i)
      first.v[i] = function(first.v[i], rest.v[i]...);
    return first;
  };
  return each_pack(on_pack, x...);
}

CW_FN void store_lanes(Pack<CW_REAL> x, char* to, unsigned lanes) {
  if (lanes != kAllLanes) {
    Pack<CW_REAL>::Bits bit;
    for (int lane = 0; lane < kLanes; ++lane) bit[lane] = 1u << lane;
    x.v = (bit & lanes) != 0 ? x.v : Pack<CW_REAL>::load(to).v;
  }
  x.store(to);
}

// Stores the active lanes `step` numbers apart.
CW_OUTLINED inline void store_apart(Pack<CW_REAL> x, char* to, int step) {
  for (unsigned lanes = context().active; lanes != 0; lanes &= lanes - 1) {
    const int lane = __builtin_ctz(lanes);
    reinterpret_cast<CW_REAL*>(to)[lane * step] = x.v[lane];
  }
}

template <class W>
CW_FN bool follow_first(auto compare, const W& a, const W& b) {
  unsigned votes = 0;
  for (int p = 0; p < W::kParts; ++p)
    votes |= unsigned(compare(a.part[p], b.part[p]).bits()) << (p * kLanes / W::kParts);
  unsigned& active = context().active;
  const bool result = votes & active & -active;
  active &= result ? votes : ~votes;
  return result;
}

template <class S>
CW_FN Wide<S> operator+(const Wide<S>& a) {
  return a;
}
template <class S>
CW_FN Wide<S> operator-(const Wide<S>& a) {
  return each_pack([](auto x) CW_LAMBDA { return -x; }, a);
}

#define CW_ARITHMETIC(op)                                                    \
  template <class A, class B>                                                \
  CW_FN Common<A, B> operator op(const A& a, const B& b) {                   \
    return each_pack([](auto x, auto y) CW_LAMBDA { return x op y; }, a, b); \
  }
#define CW_COMPARISON(op)                                                                \
  template <class A, class B, class W = Common<A, B>>                                    \
  CW_FN bool operator op(const A& a, const B& b) {                                       \
    return follow_first<W>([](auto x, auto y) CW_LAMBDA { return x op y; }, W(a), W(b)); \
  }
// clang-format off
CW_ARITHMETIC(+) CW_ARITHMETIC(-) CW_ARITHMETIC(*) CW_ARITHMETIC(/)
CW_COMPARISON(<) CW_COMPARISON(<=) CW_COMPARISON(>) CW_COMPARISON(>=)
CW_COMPARISON(==) CW_COMPARISON(!=)
// clang-format on
#undef CW_ARITHMETIC
#undef CW_COMPARISON

}  // namespace cw::snippet
