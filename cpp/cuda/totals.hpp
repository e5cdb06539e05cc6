// The last step of a sum over cells: adds up the copies that the threads kept, and rounds once.
#pragma once

#include "cuda/batch.hpp"

namespace cw::cuda {

struct Totals {
  const double* terms;  // Dense, with axes for the element, the copy and the element's part.
  char* result;         // Dense, with `count` real numbers.
  Index count, copies;
};

// Gives each number kLanes lanes. The order of the additions depends on `copies` alone.
template <class T, int kParts, int kLanes>
CW_FN void add_up(const Totals& totals) {
  const int lane = threadIdx.x % kWarp;
  for_each_run(totals.count, kWarp / kLanes, [&](Index first) {
    const Index number = first + lane / kLanes;
    if (number >= totals.count) return;
    const double* terms = totals.terms + number / kParts * totals.copies * kParts + number % kParts;
    double total = 0;
    for (Index copy = lane % kLanes; copy < totals.copies; copy += kLanes) {
      total += terms[copy * kParts];
    }
    if constexpr (kLanes > 1) {
      static_assert(kLanes == kWarp, "every lane of the warp must reach the shuffle");
      for (int step = kWarp / 2; step > 0; step /= 2) {
        total += __shfl_xor_sync(kAllLanes, total, step);
      }
    }
    if (lane % kLanes == 0) reinterpret_cast<T*>(totals.result)[number] = T(total);
  });
}

}  // namespace cw::cuda
