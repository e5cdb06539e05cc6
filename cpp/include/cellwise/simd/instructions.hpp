// Every instruction of a lowered program, on vectors. The core's interpreter and the code that is
// compiled at run time both call these, and so give the same bits.
#pragma once

#include "cellwise/simd/math.hpp"

namespace cw::elementwise {

// Integers have no pack, and go one at a time through loops that the compiler may vectorise.
template <int kCount>
struct Integers {
  Integer v[kCount];

  Integers() = default;
  CW_FN explicit Integers(Integer value) {
    for (Integer& lane : v) lane = value;
  }
  // By lanes: GCC would copy the whole in halves, and a vector load of those stalls.
  CW_FN static Integers load(const char* from) {
    Integers x;
    for (int i = 0; i < kCount; ++i) __builtin_memcpy(&x.v[i], from + 8 * i, 8);
    return x;
  }
};

template <int kCount, class... Others>
CW_FN Integers<kCount> each_integer(auto function, Integers<kCount> x, Others... others) {
  for (int i = 0; i < kCount; ++i) x.v[i] = function(x.v[i], others.v[i]...);
  return x;
}

#define CW_ON_INTEGERS(name, parameters, ...)                                         \
  template <int kCount>                                                               \
  CW_FN Integers<kCount> name parameters {                                            \
    return each_integer([](auto... x) CW_LAMBDA { return name(x...); }, __VA_ARGS__); \
  }
#define CW_N Integers<kCount>
#define CW_BINARY(name) CW_ON_INTEGERS(name, (CW_N a, CW_N b), a, b)
#define CW_CHOICE(name) CW_ON_INTEGERS(name, (CW_N a, CW_N b, CW_N c, CW_N d), a, b, c, d)
// clang-format off
CW_ON_INTEGERS(negative, (CW_N a), a)
CW_BINARY(add) CW_BINARY(subtract) CW_BINARY(multiply) CW_BINARY(maximum) CW_BINARY(minimum)
CW_BINARY(bitwise_and) CW_BINARY(bitwise_or) CW_BINARY(bitwise_xor) CW_BINARY(bitwise_left_shift)
CW_BINARY(bitwise_right_shift) CW_BINARY(floor_divide) CW_BINARY(remainder) CW_BINARY(pow)
CW_CHOICE(if_less) CW_CHOICE(if_less_equal) CW_CHOICE(if_equal)
#undef CW_CHOICE
#undef CW_BINARY
#undef CW_N
#undef CW_ON_INTEGERS

template <class T>
struct LaneOf {
  using Type = Scalar<T>;
};
// clang-format on
template <int kCount>
struct LaneOf<Integers<kCount>> {
  using Type = Integer;
};

// Between two types with the same number of lanes.
template <class To, class From>
CW_FN To cast_lanes(From x) {
  using Wanted = typename LaneOf<To>::Type;
  using Given = typename LaneOf<From>::Type;
  typedef Given Before __attribute__((vector_size(sizeof(From))));
  typedef Wanted After __attribute__((vector_size(sizeof(To))));
  Before before;
  __builtin_memcpy(&before, &x, sizeof x);
  After after{};
  if constexpr (is_same<Wanted, Integer>) {
    for (unsigned i = 0; i < sizeof x / sizeof(Given); ++i) after[i] = cast<Integer>(before[i]);
  } else {
    after = __builtin_convertvector(before, After);
  }
  To result;
  __builtin_memcpy(&result, &after, sizeof result);
  return result;
}

template <class Half>
CW_FN Pack<float> round_to(Pack<float> x) {
  return each_lane([](float lane) CW_LAMBDA { return round_to<Half>(lane); }, x);
}
template <class Half>
CW_FN Paired<float> round_to(Paired<float> x) {
  return {round_to<Half>(x.low), round_to<Half>(x.high)};
}

// At any alignment.
template <class T>
CW_FN T get(const char* from) {
  if constexpr (requires(T x) { x.low; }) {
    return {get<Pack<Scalar<T>>>(from), get<Pack<Scalar<T>>>(from + kVectorBytes)};
  } else if constexpr (requires { T::load(from); }) {
    return T::load(from);
  } else {
    T value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
  }
}

template <class S>
CW_FN void put(char* to, Pack<S> value) {
  value.store(to);
}
template <class S>
CW_FN void put(char* to, Paired<S> value) {
  value.low.store(to);
  value.high.store(to + kVectorBytes);
}
template <int kCount>
CW_FN void put(char* to, Integers<kCount> value) {
  for (int i = 0; i < kCount; ++i) __builtin_memcpy(to + 8 * i, &value.v[i], 8);
}

// From a register that is one vector long, since all its lanes hold the same.
template <class T>
CW_FN T get_uniform(const char* from) {
  if constexpr (requires(T x) { x.low; }) {
    return {get<Pack<Scalar<T>>>(from), get<Pack<Scalar<T>>>(from)};
  } else if constexpr (sizeof(T) == kVectorBytes) {
    return get<T>(from);
  } else {
    return T(get<Integer>(from));
  }
}

// Hides from the compiler that the pointers stay the same, and so what it has loaded through them.
CW_FN void forget(char*& a, char*& b, char*& c) { asm("" : "+r"(a), "+r"(b), "+r"(c)); }

}  // namespace cw::elementwise
