// Arrays that a fused function reaches where they lie in global memory, by computed coordinates.
// No extent is part of a type, so one kernel serves arrays of every length.
#pragma once

#include "cuda/batch.hpp"

namespace cw::cuda {

// One cell, whose real numbers have the type `Stored`. The `part` of a complex element is 0 or 1.
template <class Stored, bool kAligned, int kRank>
struct Strided {
  char* start;
  Index stride[kRank > 0 ? kRank : 1];

  CW_FN char* address(int part, auto... coordinates) const {
    static_assert(sizeof...(coordinates) == kRank);
    Index offset = part * Index(sizeof(Stored));
    if constexpr (kRank > 0) {
      int axis = 0;
      ((offset += coordinates * stride[axis++]), ...);
    }
    return start + offset;
  }
};

template <class T, class Stored, bool kAligned, int kRank>
CW_FN T load(const Strided<Stored, kAligned, kRank>& array, auto... place) {
  return Element<Stored, T, kAligned>::load(array.address(place...));
}

template <class T, class Stored, bool kAligned, int kRank>
CW_FN void store(T value, const Strided<Stored, kAligned, kRank>& array, auto... place) {
  Element<Stored, T, kAligned>::store(array.address(place...), value);
}

// It is atomic even if the thread has the array to itself: then it need not wait for the old value,
// and one thread's additions to an address still happen in their order.
template <int kRank>
CW_FN void sum(double value, const Strided<double, true, kRank>& array, auto... place) {
  atomicAdd(reinterpret_cast<double*>(array.address(place...)), value);
}

CW_FN Index thread_in_grid() { return Index(blockIdx.x) * blockDim.x + threadIdx.x; }

}  // namespace cw::cuda
