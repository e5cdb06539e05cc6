// A strided batch as a kernel sees it, and access to its elements. Indices are 64-bit throughout.
#pragma once

#include "cellwise/complex.hpp"
#include "cellwise/storage.hpp"

namespace cw::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = ~0u;

// A kernel's one parameter. Every field has 8 bytes, and strides count bytes.
template <int kOperands, int kExtras, int kBatchRank, int kCellRank>
struct Batch {
  static constexpr int kRank = kBatchRank;
  char* data[kOperands];
  Index extra[kExtras];
  Index count;
  Index shape[kRank];
  Index batch_stride[kOperands][kRank];
  Index cell_stride[kOperands][kCellRank];

  // How many cells a block takes, for a loop that is told.
  CW_FN Index span() const { return extra[kExtras - 1]; }
};

// Of numbers that are not negative. Unsigned division is the cheaper one.
CW_FN Index quotient(Index a, Index b) {
  using Unsigned = unsigned long long;
  return Index(Unsigned(a) / Unsigned(b));
}

// The place of one cell in the batch.
template <class B>
struct Position {
  const B& batch;
  Index coordinate[B::kRank];

  CW_FN Position(const B& of, Index index) : batch(of) {
    CW_UNROLL
    for (int axis = B::kRank - 1; axis > 0; --axis) {
      const Index rest = quotient(index, batch.shape[axis]);
      coordinate[axis] = index - rest * batch.shape[axis];
      index = rest;
    }
    coordinate[0] = index;
  }

  CW_FN char* cell(int operand) const {
    Index offset = 0;
    CW_UNROLL
    for (int axis = 0; axis < B::kRank; ++axis) {
      offset += coordinate[axis] * batch.batch_stride[operand][axis];
    }
    return batch.data[operand] + offset;
  }

  // Of the cells that share a broadcast output, only the first writes it.
  CW_FN bool owns(int operand) const {
    bool first = true;
    CW_UNROLL
    for (int axis = 0; axis < B::kRank; ++axis) {
      first = first && (batch.batch_stride[operand][axis] != 0 || coordinate[axis] == 0);
    }
    return first;
  }
};

template <class T>
inline constexpr bool has_parts = false;
template <class R>
inline constexpr bool has_parts<Complex<R>> = true;

template <class To, class From>
CW_FN To convert_element(From x) {
  if constexpr (is_same<To, From>) {
    return x;
  } else if constexpr (has_parts<From>) {
    return To(convert<Real<To>>(x.re), convert<Real<To>>(x.im));
  } else if constexpr (has_parts<To>) {
    return To(convert<Real<To>>(x));
  } else {
    return convert<To>(x);
  }
}

// Elements that are stored as one type and computed as another. A misaligned access would kill the
// CUDA context, so an operand that is not aligned goes byte by byte.
template <class InMemory, class Computed, bool kAligned = true>
struct Element {
  using Stored = InMemory;
  using Value = Computed;
  static constexpr int kBytes = sizeof(Stored);

  struct Bytes {
    char byte[kBytes];
  };

  static CW_FN Value load(const char* address) {
    if constexpr (kAligned) {
      return convert_element<Value>(*reinterpret_cast<const Stored*>(address));
    } else {
      const Bytes bytes = *reinterpret_cast<const Bytes*>(address);
      return convert_element<Value>(__builtin_bit_cast(Stored, bytes));
    }
  }

  static CW_FN void store(char* address, Value value) {
    if constexpr (kAligned) {
      *reinterpret_cast<Stored*>(address) = convert_element<Stored>(value);
    } else {
      *reinterpret_cast<Bytes*>(address) =
          __builtin_bit_cast(Bytes, convert_element<Stored>(value));
    }
  }
};

// A number that is an argument of the kernel: its "address" has the bits of an int64 or a float64.
template <class Stored, class Computed>
struct Immediate {
  using Value = Computed;
  static constexpr int kBytes = sizeof(Stored);

  static CW_FN Value load(const char* word) {
    const Index bits = reinterpret_cast<Index>(word);
    if constexpr (Float<Stored>) {
      return convert_element<Value>(Stored(__builtin_bit_cast(double, bits)));
    } else {
      return convert_element<Value>(Stored(bits));
    }
  }
};

// A loop whose condition is the same in all lanes still puts it to the vote. Otherwise the compiler
// cannot tell that they stay together, and adds a second form of each shuffle for lanes that part.
CW_FN bool warp_any(bool vote) { return __any_sync(kAllLanes, vote); }

// Calls f(first) for each run of `cells` cells that falls to this warp. It strides over the grid,
// so a grid of any size covers the batch. All lanes of a warp make the same calls.
template <class F>
CW_FN void for_each_run(Index count, int cells, F f) {
  const Index warps = blockDim.x / kWarp;
  const Index start = (blockIdx.x * warps + threadIdx.x / kWarp) * cells;
  for (Index first = start; warp_any(first < count); first += gridDim.x * warps * cells) f(first);
}

// This warp's part of the block's dynamic shared memory.
CW_FN char* warp_memory(int bytes_per_warp) {
  extern __shared__ __align__(16) char block_memory[];
  return block_memory + threadIdx.x / kWarp * bytes_per_warp;
}

}  // namespace cw::cuda
