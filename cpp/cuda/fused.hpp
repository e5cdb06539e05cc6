// What the generated code of a fused function calls. That code sees every cell as a flat array of
// real numbers, in which a complex element takes two places.
#pragma once

#include "cellwise/teamwork.hpp"
#include "cuda/instructions.hpp"
#include "cuda/strided.hpp"
#include "cuda/threads.hpp"

namespace cw::cuda {

// An input that all cells share, or a cell that is too long to copy. Each number is read from the
// array when it is needed, so a thread holds none of it. `E` loads one of the kParts numbers of an
// element. With no extents the cell is dense, and needs no strides.
template <class E, int kParts, Index... kExtents>
struct InPlace {
  const char* start;
  Index stride[sizeof...(kExtents) > 0 ? sizeof...(kExtents) : 1];

  CW_FN typename E::Value operator[](Index number) const {
    if constexpr (sizeof...(kExtents) == 0) {
      return E::load(start + number * E::kBytes);
    } else {
      const char* address = start;
      const Index element = number / kParts;
      Index span = (1 * ... * kExtents);
      int axis = 0;
      ((span /= kExtents, address += element / span % kExtents * stride[axis++]), ...);
      return E::load(address + number % kParts * E::kBytes);
    }
  }
};

template <class T>
CW_FN T* numbers(T* cell) {
  return cell;
}
template <class R>
CW_FN R* numbers(Complex<R>* cell) {
  return reinterpret_cast<R*>(cell);
}

// The result of a failed cell: NaN, or 0 if it is not floating.
template <int kCount, class T>
CW_FN void blank(T* result) {
  CW_SPLIT(i, 0, kCount) {
    if constexpr (Float<T>) {
      result[i] = nan<T>();
    } else {
      result[i] = T(0);
    }
  }
}

// c(i, j) = Σ a(k, i) · b(k, j), into a dense c. The terms are added in order, as on the CPU.
template <int kRows, int kColumns, int kTerms, class T, class A, class B>
CW_FN void product(T* c, A a, B b) {
  const auto set = [&](int i, int j) {
    T sum = a(0, i) * b(0, j);
#pragma unroll 4
    for (int k = 1; k < kTerms; ++k) sum = fma(a(k, i), b(k, j), sum);
    c[i * kColumns + j] = sum;
  };
  if constexpr (kTeamwork) {
    CW_SPLIT(e, 0, kRows * kColumns) set(unsigned(e) / kColumns, unsigned(e) % kColumns);
  } else {
    CW_ROLLED
    for (int i = 0; i < kRows; ++i) {
      CW_ROLLED
      for (int j = 0; j < kColumns; ++j) set(i, j);
    }
  }
}

}  // namespace cw::cuda
