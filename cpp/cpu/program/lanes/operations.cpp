// Each instruction of a lowered program as a loop over vectors.
#include "cpu/lanes/kernel.hpp"
#include "cpu/program/lanes/products.hpp"
#include "cpu/program/lanes/totals.hpp"

namespace cw::elementwise {
namespace {

using cellwise::NamedOperation;
using IntegerPack = Integers<kLanes<double>>;

template <class T>
CW_FN T at(Stream stream, Index vector) {
  return get<T>(stream.data + vector * stream.step);
}

template <class T>
CW_FN void set(Stream stream, Index vector, T value) {
  put(stream.data + vector * stream.step, value);
}

template <class T, class F, int... kInput>
CW_FN void map(const int* places, const Stream* registers, Index end, F f, Sequence<kInput...>) {
  const Stream result = registers[places[0]], input[] = {registers[places[kInput + 1]]...};
  if constexpr (sizeof(T) == kVectorBytes) {
    char *to = result.data, *from[] = {input[kInput].data...};
    const auto next = [&]() CW_LAMBDA {
      put(to, f(get<T>(from[kInput])...));
      to += result.step;
      ((from[kInput] += input[kInput].step), ...);
    };
    for (; end >= 4; end -= 4) next(), next(), next(), next();
    for (; end > 0; --end) next();
  } else {
    using P = Pack<Scalar<T>>;
    for (Index i = 0; i < end; i += 2) {
      const Index j = i + 1 < end ? i + 1 : i;
      const T value = f(T(at<P>(input[kInput], i), at<P>(input[kInput], j))...);
      set(result, i, value.low);
      set(result, j, value.high);
    }
  }
}

template <class T, int kArity, class F>
void run(const Arguments& args, const Stream* registers, Index count) {
  const Index vectors = vector_count<typename LaneOf<T>::Type>(count);
  const int *row = args.places, *const end = row + args.rows * (kArity + 1);
  for (; row != end; row += kArity + 1) map<T>(row, registers, vectors, F{}, UpTo<kArity>{});
}

// Horner's rule, on several vectors at once to hide its latency.
template <class S, int... k>
void polynomial(const Arguments& args, const Stream* registers, Index count) {
  const Index vectors = vector_count<S>(count);
  const double *const first = args.coefficients, *const end = first + args.terms;
  for (int row = 0; row < args.rows; ++row) {
    const Stream result = registers[args.places[2 * row]], x = registers[args.places[2 * row + 1]];
    for (Index done = 0; done < vectors; done += sizeof...(k)) {
      const auto vector = [&](int i) CW_LAMBDA { return done + i < vectors ? done + i : done; };
      const Pack<S> given[] = {at<Pack<S>>(x, vector(k))...};
      Pack<S> sum[] = {(void(k), constant<Pack<S>>(*first))...};
      for (const double* next = first + 1; next != end; ++next)
        ((sum[k] = fma(sum[k], given[k], constant<Pack<S>>(*next))), ...);
      (set(result, vector(k), sum[k]), ...);
    }
  }
}

// Both streams are dense, unless they repeat one number.
template <class To, class From>
void cast_all(const Arguments& args, const Stream* registers, Index count) {
  for (int row = 0; row < args.rows; ++row) {
    const Stream to = registers[args.places[2 * row]], from = registers[args.places[2 * row + 1]];
    const Index end = to.step == 0 ? kVectorBytes / sizeof(To) : count;
    const auto loop = [&](Index step) CW_LAMBDA {
      for (Index i = 0; i < end; ++i) {
        const To value = cast<To>(get<From>(from.data + i * step));
        __builtin_memcpy(to.data + i * sizeof value, &value, sizeof value);
      }
    };
    from.step == 0 ? loop(0) : loop(sizeof(From));
  }
}

// The places are the `terms` of a table, and then an index and a result for each row. All are dense
// or uniform.
template <class S>
void lookup(const Arguments& arguments, const Stream* registers, Index count) {
  const Arguments args = arguments;  // A local copy, which no store can change.
  const auto element = [&](int place, Index lane) CW_LAMBDA {
    const Stream x = registers[place];
    return get<S>(x.data + (x.step == 0 ? 0 : lane * sizeof(S)));
  };
  for (int row = 0; row < args.rows; ++row) {
    const int index = args.places[args.terms + row];
    char* const to = registers[args.places[args.terms + args.rows + row]].data;
    for (Index lane = 0, end = vector_count<S>(count) * kVectorBytes / sizeof(S); lane < end;
         ++lane) {
      const S value = element(args.places[within(element(index, lane), args.terms)], lane);
      __builtin_memcpy(to + lane * sizeof value, &value, sizeof value);
    }
  }
}

template <bool kIn>
void carry(const int* places, Index count, const Stream* registers, Index first, int vectors,
           int packs, char* slots) {
  const Index slot_bytes = vectors * kVectorBytes;
  for (Index i = 0; i < count; ++i) {
    const Stream x = registers[places[i]];
    const auto move = [&](char* slot, Index v) CW_LAMBDA {
      kIn ? put(slot, at<Pack<float>>(x, v)) : set(x, v, get<Pack<float>>(slot));
    };
    char* slot = slots + i * slot_bytes;
    for (Index v = first; v < first + packs * vectors; v += vectors, slot += count * slot_bytes) {
      move(slot, v);
      if (vectors == 2) move(slot + kVectorBytes, v + 1);
    }
  }
}

template <int kArity, bool kFloats, bool kIntegers, class F>
constexpr NamedOperation entry(const char* name, F) {
  NamedOperation operation{name, nullptr, nullptr, nullptr};
  if constexpr (kFloats)
    operation = {name, run<Pack<float>, kArity, F>, run<Pack<double>, kArity, F>, nullptr};
  if constexpr (kIntegers) operation.of_int64 = run<IntegerPack, kArity, F>;
  return operation;
}

#define CW_CALL(name) [](auto... x) CW_LAMBDA { return name(x...); }
#define CW_ANY(arity, name) entry<arity, true, true>(#name, CW_CALL(name))
#define CW_FLOATS(arity, name) entry<arity, true, false>(#name, CW_CALL(name))
#define CW_INTEGERS(name) entry<2, false, true>(#name, CW_CALL(name))
// These are long chains of dependent steps, so two run side by side.
#define CW_PAIRED(arity, name)                                \
  {#name, run<Paired<float>, arity, decltype(CW_CALL(name))>, \
   run<Paired<double>, arity, decltype(CW_CALL(name))>, nullptr}
#define CW_ROUND_TO(name, Half) \
  {name, run<Pack<float>, 1, decltype(CW_CALL(round_to<Half>))>, nullptr, nullptr}

template <class T>
CW_FN T copy(T x) {
  return x;
}

// clang-format off
constexpr NamedOperation kEntries[] = {
    CW_ANY(2, multiply), CW_ANY(2, add), CW_ANY(2, subtract), CW_ANY(1, copy), CW_ANY(1, negative),
    {"dot", dot<float>, dot<double>, nullptr},
    CW_ANY(2, maximum), CW_ANY(2, minimum),
    CW_ANY(4, if_less), CW_ANY(4, if_less_equal), CW_ANY(4, if_equal),
    CW_FLOATS(1, abs), CW_FLOATS(1, sqrt), CW_FLOATS(2, divide), CW_FLOATS(2, copysign),
    CW_FLOATS(1, ceil), CW_FLOATS(1, floor), CW_FLOATS(1, round), CW_FLOATS(1, trunc),
    CW_FLOATS(2, hypot),
    CW_PAIRED(1, exp), CW_PAIRED(1, expm1), CW_PAIRED(1, log), CW_PAIRED(1, log1p),
    CW_PAIRED(1, log2), CW_PAIRED(1, log10), CW_PAIRED(1, sigmoid), CW_PAIRED(1, cbrt),
    CW_PAIRED(1, sin), CW_PAIRED(1, cos), CW_PAIRED(1, tan),
    CW_PAIRED(1, asin), CW_PAIRED(1, acos), CW_PAIRED(1, atan), CW_PAIRED(2, atan2),
    CW_PAIRED(1, sinh), CW_PAIRED(1, cosh), CW_PAIRED(1, tanh),
    CW_PAIRED(1, asinh), CW_PAIRED(1, acosh), CW_PAIRED(1, atanh),
    CW_PAIRED(1, erf), CW_PAIRED(1, erfc), CW_PAIRED(2, pow),
    CW_PAIRED(2, fmod), CW_PAIRED(2, nextafter),
    CW_INTEGERS(bitwise_and), CW_INTEGERS(bitwise_or), CW_INTEGERS(bitwise_xor),
    CW_INTEGERS(bitwise_left_shift), CW_INTEGERS(bitwise_right_shift),
    CW_INTEGERS(floor_divide), CW_INTEGERS(remainder), CW_INTEGERS(pow),
    {"lookup", lookup<float>, lookup<double>, lookup<Integer>},
    {"product", product<float>, product<double>, nullptr},
    {"polynomial", polynomial<float, 0, 1, 2, 3>, polynomial<double, 0, 1, 2, 3>, nullptr},
    CW_ROUND_TO("round_to_float16", Float16), CW_ROUND_TO("round_to_bfloat16", BFloat16),
    {"from_float32", nullptr, cast_all<double, float>, cast_all<Integer, float>},
    {"from_float64", cast_all<float, double>, nullptr, cast_all<Integer, double>},
    {"from_int64", cast_all<float, Integer>, cast_all<double, Integer>, nullptr},
};
// clang-format on

}  // namespace
}  // namespace cw::elementwise

constinit const cellwise::Operations cw::operations = {
    kVectorBytes,
    kConstantSizes,
    elementwise::carry<true>,
    elementwise::carry<false>,
    elementwise::add_lanes<float>,
    elementwise::add_lanes<double>,
    elementwise::kEntries,
    sizeof elementwise::kEntries / sizeof(cellwise::NamedOperation)};
