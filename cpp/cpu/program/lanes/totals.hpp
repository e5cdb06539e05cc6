// Adding up the lanes of registers, in float64.
#pragma once

#include "cellwise/simd/instructions.hpp"
#include "cpu/program/operations.hpp"

namespace cw::elementwise {

// Lane i goes to the partial sum i % 8, whatever the width of a vector, so all give the same bits.
template <class S>
void add_lanes(const int* places, Index count, const cellwise::Stream* registers, int lanes,
               double* totals, const Index* offsets) {
  constexpr int kPartials = 8, W = kLanes<double>;
  typedef S Given __attribute__((vector_size(W * sizeof(S))));
  typedef double Wide __attribute__((vector_size(W * sizeof(double))));
  const int whole = lanes & -kPartials;
  for (Index i = 0; i < count; ++i) {
    const char* const numbers = registers[places[i]].data;
    Wide sums[kPartials / W] = {};
    for (int lane = 0; lane < whole; lane += kPartials) {
      for (int k = 0; k < kPartials / W; ++k) {
        Given given;
        __builtin_memcpy(&given, numbers + (lane + k * W) * sizeof(S), sizeof given);
        sums[k] += __builtin_convertvector(given, Wide);
      }
    }
    const auto pair = [&](int k)
                          CW_LAMBDA { return sums[k / W][k % W] + sums[(k + 4) / W][(k + 4) % W]; };
    double total = (pair(0) + pair(2)) + (pair(1) + pair(3));
    for (int lane = whole; lane < lanes; ++lane) total += get<S>(numbers + lane * sizeof(S));
    totals[offsets[i]] += total;
  }
}

}  // namespace cw::elementwise
