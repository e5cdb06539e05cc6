// How a snippet on CUDA reaches its operands, and the driver for one that states its block size.
#pragma once

#include "cellwise/snippet/products.hpp"
#include "cellwise/snippet/whole.hpp"
#include "cuda/threads.hpp"

#pragma nv_diag_error 940  // A missing return statement.

namespace cw::snippet {

// The driver's elements and the snippet's have the same bytes.
template <class V, int... kShape>
CW_FN auto read_cell(const auto* from, int argument) {
  CellOf<V, kShape...> cell{};
  label(cell, argument);
  CW_EACH((1 * ... * kShape)) elements(cell)[e] = __builtin_bit_cast(V, from[e]);
  return cell;
}

template <class V, int... kShape>
CW_FN auto new_cell(int argument) {
  CellOf<V, kShape...> cell{};
  label(cell, argument);
  return cell;
}

template <int kSize, class To>
CW_FN void write_cell(const auto& cell, To* to) {
  CW_EACH(kSize) to[e] = __builtin_bit_cast(To, elements(cell)[e]);
}

// From the words of its address, its shape and its strides.
template <class View, int kRank>
CW_FN View open_whole(const Index* words, int argument) {
  View view;
  view.cw_data = reinterpret_cast<char*>(words[0]);
  view.cw_argument = argument;
  view.cw_shared = true;
  CW_EACH(kRank) {
    view.cw_shape[e] = words[1 + e];
    view.cw_stride[e] = words[1 + kRank + e];
  }
  return view;
}

// Adds a cell to a dense one of doubles. If the 32 threads of a warp are all here and all add to
// the same cell, they sum among themselves first.
template <int kSize>
CW_FN void add_cell(const auto& cell, char* address, bool full_warp) {
  using cuda::kAllLanes, cuda::kWarp;
  const Index own = reinterpret_cast<Index>(address);
  const bool together = full_warp && __all_sync(kAllLanes, own == __shfl_sync(kAllLanes, own, 0));
  double* to = reinterpret_cast<double*>(address);
  const auto add = [&](double value) {
    for (int step = kWarp / 2; together && step > 0; step /= 2) {
      value += __shfl_xor_sync(kAllLanes, value, step);
    }
    if (!together || threadIdx.x % kWarp == 0) atomicAdd(to, value);
    ++to;
  };
  CW_EACH(kSize) {
    const auto value = elements(cell)[e];
    add(math::real(value));
    if constexpr (is_complex<decltype(math::conj(value))>) add(math::imag(value));
  }
}

// Calls body(index, cells...) for each cell, in blocks of consecutive cells.
template <bool kSynchronises, class... Operands, class B, class Body>
CW_FN void for_each_block(const B& batch, Body body) {
  const Index size = blockDim.x;
  for (Index first = blockIdx.x * size; first < batch.count; first += gridDim.x * size) {
    cuda::run_cells<0>(batch, first + threadIdx.x / cuda::kWarp * cuda::kWarp, body, Operands()...);
    if constexpr (kSynchronises) __syncthreads();  // The next round reuses the shared memory.
  }
}

}  // namespace cw::snippet
