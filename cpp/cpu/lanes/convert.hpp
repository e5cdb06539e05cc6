// Converting between stored types and the computing type.
#pragma once

#include "cellwise/storage.hpp"
#include "cpu/moves.hpp"

namespace cw {

// Any nonzero byte is true, which C++'s own bool does not promise.
struct Boolean {
  unsigned char byte;
  template <class S>
  CW_FN explicit operator S() const {
    return S(byte != 0);
  }
};

template <class To, class From>
void convert_all(const char* from, Index from_step, char* to, Index to_step, Index count) {
  const auto loop = [&](Index in_step, Index out_step) CW_LAMBDA {
    for (Index i = 0; i < count; ++i) {
      From stored;
      __builtin_memcpy(&stored, from + i * in_step, sizeof stored);
      const To value = convert<To>(stored);
      __builtin_memcpy(to + i * out_step, &value, sizeof value);
    }
  };
  if (from_step == sizeof(From) && to_step == sizeof(To)) {
    loop(sizeof(From), sizeof(To));  // With constant steps it vectorises.
  } else {
    loop(from_step, to_step);
  }
}

template <class S>
cellwise::Convert reader(cellwise::DType stored) {
  using cellwise::DType;
  switch (stored) {
    case DType::bool_:
      return convert_all<S, Boolean>;
    case DType::int8:
      return convert_all<S, signed char>;
    case DType::int16:
      return convert_all<S, short>;
    case DType::int32:
      return convert_all<S, int>;
    case DType::int64:
      return convert_all<S, long long>;
    case DType::uint8:
      return convert_all<S, unsigned char>;
    case DType::uint16:
      return convert_all<S, unsigned short>;
    case DType::uint32:
      return convert_all<S, unsigned>;
    case DType::uint64:
      return convert_all<S, unsigned long long>;
    case DType::float16:
      return convert_all<S, Float16>;
    case DType::bfloat16:
      return convert_all<S, BFloat16>;
    case DType::float32:
      return convert_all<S, float>;
    case DType::float64:
      return convert_all<S, double>;
    default:
      return nullptr;
  }
}

// A kernel's integer results are counts, which it computes as whole floating-point numbers.
template <class S>
cellwise::Convert writer(cellwise::DType stored) {
  using cellwise::DType;
  if constexpr (!Float<S>) {  // Narrowing keeps the low bits, whatever the sign.
    if (stored == DType::int8 || stored == DType::uint8) return convert_all<signed char, S>;
    if (stored == DType::int16 || stored == DType::uint16) return convert_all<short, S>;
    if (stored == DType::uint32) return convert_all<int, S>;
    if (stored == DType::uint64) return convert_all<S, S>;
  }
  switch (stored) {
    case DType::bool_:
      return convert_all<bool, S>;
    case DType::int32:
      return convert_all<int, S>;
    case DType::int64:
      return convert_all<long long, S>;
    case DType::float16:
      return convert_all<Float16, S>;
    case DType::bfloat16:
      return convert_all<BFloat16, S>;
    case DType::float32:
      return convert_all<float, S>;
    case DType::float64:
      return convert_all<double, S>;
    default:
      return nullptr;
  }
}

}  // namespace cw
