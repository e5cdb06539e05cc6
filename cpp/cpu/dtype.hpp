// The element types that the core can read and write.
#pragma once

namespace cellwise {

using Index = long long;

// name, bytes
// clang-format off
#define CW_FOR_EACH_DTYPE(X)                                \
  X(bool_, 1)                                               \
  X(int8, 1) X(int16, 2) X(int32, 4) X(int64, 8)            \
  X(uint8, 1) X(uint16, 2) X(uint32, 4) X(uint64, 8)        \
  X(float16, 2) X(bfloat16, 2) X(float32, 4) X(float64, 8)  \
  X(complex64, 8) X(complex128, 16)
// clang-format on

enum class DType {
#define CW_ENUMERATOR(name, bytes) name,
  CW_FOR_EACH_DTYPE(CW_ENUMERATOR)
#undef CW_ENUMERATOR
};

constexpr int item_bytes(DType dtype) {
#define CW_BYTES(name, bytes) bytes,
  constexpr int kBytes[] = {CW_FOR_EACH_DTYPE(CW_BYTES)};
#undef CW_BYTES
  return kBytes[static_cast<int>(dtype)];
}

// The type of the real and imaginary parts, or else the type itself.
constexpr DType part_of(DType dtype) {
  if (dtype == DType::complex64) return DType::float32;
  return dtype == DType::complex128 ? DType::float64 : dtype;
}

constexpr int part_count(DType dtype) { return part_of(dtype) == dtype ? 1 : 2; }

}  // namespace cellwise
