// Each instruction of a lowered expression as a loop over vectors.
#include "cpu/contraction/operations.hpp"

#include "cellwise/simd/transcendental.hpp"
#include "cellwise/simd/transpose.hpp"
#include "cpu/contraction/lanes/registers.hpp"

namespace cw::elementwise {
namespace {

using cellwise::Arguments, cellwise::NamedOperation, cellwise::Stream;

// Integers have no pack, and go one at a time through loops that the compiler may vectorise.
struct Integers {
  Integer v[kVectorBytes / sizeof(Integer)];
};

template <class T>
CW_FN T get(Stream stream, Index vector) {
  return load<T>(stream.data + vector * stream.step);
}

template <class T>
CW_FN void put(Stream stream, Index vector, T value) {
  store(stream.data + vector * stream.step, value);
}

template <class S>
CW_FN Index vector_count(const Arguments& args) {
  return (args.count * Index{sizeof(S)} + kVectorBytes - 1) / kVectorBytes;
}

template <class T, class F, int... kInput>
CW_FN void map(const Arguments& args, F f, Sequence<kInput...>) {
  const Stream result = args.result, input[] = {args.input[kInput]...};
  if constexpr (is_same<T, Integers>) {
    for (Index i = 0, end = vector_count<Integer>(args); i < end; ++i) {
      const T x[] = {get<T>(input[kInput], i)...};
      T value;
      for (int lane = 0; lane < kLanes<double>; ++lane) value.v[lane] = f(x[kInput].v[lane]...);
      put(result, i, value);
    }
  } else if constexpr (is_same<T, Pack<Scalar<T>>>) {
    const Index end = vector_count<Scalar<T>>(args);
#pragma GCC unroll 4
    for (Index i = 0; i < end; ++i) put(result, i, f(get<T>(input[kInput], i)...));
  } else {
    using P = Pack<Scalar<T>>;
    for (Index i = 0, end = vector_count<Scalar<T>>(args); i < end; i += 2) {
      const Index j = i + 1 < end ? i + 1 : i;
      const T value = f(T(get<P>(input[kInput], i), get<P>(input[kInput], j))...);
      put(result, i, value.low);
      put(result, j, value.high);
    }
  }
}

template <class T, int kArity, class F>
void run(const Arguments& args) {
  map<T>(args, F{}, UpTo<kArity>{});
}

// Horner's rule, on several vectors at once to hide its latency.
template <class S>
void polynomial(const Arguments& arguments) {
  const Arguments args = arguments;  // A local copy, which no store can change.
  constexpr int kTogether = 4;
  const Index vectors = vector_count<S>(args);
  for (Index first = 0; first < vectors; first += kTogether) {
    Pack<S> x[kTogether], sum[kTogether];
    const auto vector = [&](int i) CW_LAMBDA { return first + i < vectors ? first + i : first; };
    CW_IN_REGISTERS
    for (int i = 0; i < kTogether; ++i) {
      x[i] = get<Pack<S>>(args.input[0], vector(i));
      sum[i] = constant<Pack<S>>(args.coefficients[0]);
    }
    for (int term = 1; term < args.terms; ++term) {
      const Pack<S> coefficient = constant<Pack<S>>(args.coefficients[term]);
      CW_IN_REGISTERS
      for (int i = 0; i < kTogether; ++i) sum[i] = fma(sum[i], x[i], coefficient);
    }
    CW_IN_REGISTERS
    for (int i = 0; i < kTogether; ++i) put(args.result, vector(i), sum[i]);
  }
}

// Both streams are dense, unless the source repeats one number.
template <class To, class From>
void cast_all(const Arguments& args) {
  const char* from = args.input[0].data;
  char* to = args.result.data;
  const Index count = args.count;
  const auto loop = [&](Index step) CW_LAMBDA {
    for (Index i = 0; i < count; ++i)
      store(to + i * sizeof(To), cast<To>(load<From>(from + i * step)));
  };
  args.input[0].step == 0 ? loop(0) : loop(sizeof(From));
}

template <int kArity, bool kFloats, bool kIntegers, class F>
constexpr NamedOperation entry(const char* name, F) {
  NamedOperation operation{name, nullptr, nullptr, nullptr};
  if constexpr (kFloats)
    operation = {name, run<Pack<float>, kArity, F>, run<Pack<double>, kArity, F>, nullptr};
  if constexpr (kIntegers) operation.of_int64 = run<Integers, kArity, F>;
  return operation;
}

template <class Half>
struct RoundTo {
  CW_FN Pack<float> operator()(Pack<float> x) const {
    return each_lane([](float lane) CW_LAMBDA { return round_to<Half>(lane); }, x);
  }
};

#define CW_CALL(name) [](auto... x) CW_LAMBDA { return name(x...); }
#define CW_ANY(arity, name) entry<arity, true, true>(#name, CW_CALL(name))
#define CW_FLOATS(arity, name) entry<arity, true, false>(#name, CW_CALL(name))
// These are long chains of dependent steps, so two run side by side.
#define CW_PAIRED(name)                                   \
  {#name, run<Paired<float>, 1, decltype(CW_CALL(name))>, \
   run<Paired<double>, 1, decltype(CW_CALL(name))>, nullptr}
#define CW_INTEGERS(name) entry<2, false, true>(#name, CW_CALL(name))
// The rarer functions call libm for each lane.
#define CW_LIBM(arity, name)                                 \
  entry<arity, true, false>(#name, [](auto... x) CW_LAMBDA { \
    return each_lane(                                        \
        [](auto first, auto... rest) {                       \
          if constexpr (is_same<decltype(first), float>) {   \
            return __builtin_##name##f(first, rest...);      \
          } else {                                           \
            return __builtin_##name(first, rest...);         \
          }                                                  \
        },                                                   \
        x...);                                               \
  })

template <class T>
CW_FN T copy(T x) {
  return x;
}

// clang-format off
constexpr NamedOperation kEntries[] = {
    CW_ANY(1, copy), CW_ANY(1, negative), CW_ANY(2, add), CW_ANY(2, subtract), CW_ANY(2, multiply),
    CW_ANY(2, maximum), CW_ANY(2, minimum),
    CW_ANY(4, if_less), CW_ANY(4, if_less_equal), CW_ANY(4, if_equal),
    CW_FLOATS(1, abs), CW_FLOATS(1, sqrt), CW_FLOATS(2, divide), CW_FLOATS(2, copysign),
    CW_FLOATS(1, ceil), CW_FLOATS(1, floor), CW_FLOATS(1, round), CW_FLOATS(1, trunc),
    CW_PAIRED(exp), CW_PAIRED(expm1), CW_PAIRED(log), CW_PAIRED(log1p),
    CW_FLOATS(1, sin), CW_FLOATS(1, cos), CW_PAIRED(tanh), CW_FLOATS(2, hypot),
    CW_PAIRED(sigmoid),
    CW_INTEGERS(bitwise_and), CW_INTEGERS(bitwise_or), CW_INTEGERS(bitwise_xor),
    CW_INTEGERS(bitwise_left_shift), CW_INTEGERS(bitwise_right_shift),
    CW_INTEGERS(floor_divide), CW_INTEGERS(remainder),
    CW_LIBM(1, acos), CW_LIBM(1, acosh), CW_LIBM(1, asin), CW_LIBM(1, asinh), CW_LIBM(1, atan),
    CW_LIBM(1, atanh), CW_LIBM(1, cosh), CW_LIBM(1, sinh), CW_LIBM(1, tan), CW_LIBM(1, log2),
    CW_LIBM(1, log10), CW_LIBM(2, atan2), CW_LIBM(2, fmod), CW_LIBM(2, nextafter), CW_LIBM(2, pow),
    {"polynomial", polynomial<float>, polynomial<double>, nullptr},
    {"round_to_float16", run<Pack<float>, 1, RoundTo<Float16>>, nullptr, nullptr},
    {"round_to_bfloat16", run<Pack<float>, 1, RoundTo<BFloat16>>, nullptr, nullptr},
    {"from_float32", nullptr, cast_all<double, float>, cast_all<Integer, float>},
    {"from_float64", cast_all<float, double>, nullptr, cast_all<Integer, double>},
    {"from_int64", cast_all<float, Integer>, cast_all<double, Integer>, nullptr},
};
// clang-format on

}  // namespace
}  // namespace cw::elementwise

constinit const cellwise::Operations cw::operations = {
    kVectorBytes, elementwise::kEntries,
    sizeof elementwise::kEntries / sizeof(cellwise::NamedOperation)};
