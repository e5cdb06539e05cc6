// Moving consecutive elements 16 bytes at a time, which is the most that one instruction can.
#pragma once

#include "cuda/batch.hpp"

namespace cw::cuda {

inline constexpr int kVectorBytes = 16;

struct alignas(kVectorBytes) Vector {
  unsigned word[4];
};

// Vectors of kCount elements, whose type `E` is an `Element`. An address must be a multiple of 16.
template <class E>
struct Vectors {
  using Piece = Vector;
  static constexpr int kCount = kVectorBytes / E::kBytes;

  struct Elements {
    typename E::Stored stored[kCount];
  };

  static CW_FN Vector load(const char* address) {
    return *reinterpret_cast<const Vector*>(address);
  }
  static CW_FN void store(char* address, Vector vector) {
    *reinterpret_cast<Vector*>(address) = vector;
  }

  // Assigns element i to place(i).
  template <class F>
  static CW_FN void unpack(Vector vector, F place) {
    const Elements elements = __builtin_bit_cast(Elements, vector);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      place(i) = convert_element<typename E::Value>(elements.stored[i]);
    }
  }

  template <class F>
  static CW_FN Vector pack(F value) {
    Elements elements;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      elements.stored[i] = convert_element<typename E::Stored>(value(i));
    }
    return __builtin_bit_cast(Vector, elements);
  }
};

// Vectors if kWide, and otherwise the same for single elements, at any address that `E` allows.
template <class E, bool kWide>
struct Pieces : Vectors<E> {};

template <class E>
struct Pieces<E, false> : E {
  using Piece = typename E::Value;
  static constexpr int kCount = 1;

  static CW_FN void unpack(Piece piece, auto place) { place(0) = piece; }
  static CW_FN Piece pack(auto value) { return value(0); }
};

}  // namespace cw::cuda
