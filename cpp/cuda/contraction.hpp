// The kernels of C[G, M, N] = Σ_K A[G, M, K] · B[G, K, N]. Generated code supplies a `Body`:
//
//   using T;                                   the type of the sum
//   static T a(loops, place), b(loops, place); an element of an operand
//   static T add_term(loops, place, T sum);
//   static void finish(loops, place, T sum);   the epilogue, and the stores
//
// Each kernel strides over its grid, and sums in an order that depends on the shapes alone.
#pragma once

#include "cuda/batch.hpp"
#include "cuda/instructions.hpp"

namespace cw::cuda {

enum Group { kBatch, kRows, kColumns, kSummed };

inline constexpr int kBlockThreads = 256;

// Bytes from the start of each array. The compiler drops those that are never read.
template <int kArrays>
struct Place {
  Index offset[kArrays] = {};
};

// A kernel's one parameter. The axes are listed group by group, outermost first.
template <int kArrays, int kConstants, int kG, int kM, int kN, int kK>
struct Loops {
  using At = Place<kArrays>;
  static constexpr int kAxes = kG + kM + kN + kK + 1;  // One is spare, since no array may be empty.

  char* data[kArrays];
  Index constant[kConstants + 1];
  Index count[4];
  Index extent[kAxes];
  Index stride[kArrays][kAxes];

  CW_FN At step(At place, int axis, Index steps) const {
    CW_UNROLL
    for (int array = 0; array < kArrays; ++array)
      place.offset[array] += steps * stride[array][axis];
    return place;
  }

  // Moves to position `index` of a group.
  template <Group kGroup>
  CW_FN At move(At place, Index index) const {
    constexpr int kFirst =
        (kGroup > kBatch) * kG + (kGroup > kRows) * kM + (kGroup > kColumns) * kN;
    constexpr int kRank = kGroup == kBatch     ? kG
                          : kGroup == kRows    ? kM
                          : kGroup == kColumns ? kN
                                               : kK;
    CW_UNROLL
    for (int axis = kFirst + kRank - 1; axis > kFirst; --axis) {
      const Index rest = quotient(index, extent[axis]);
      place = step(place, axis, index - rest * extent[axis]);
      index = rest;
    }
    return kRank > 0 ? step(place, kFirst, index) : place;
  }

  CW_FN char* address(int array, const At& place) const {
    return data[array] + place.offset[array];
  }
};

// Integer sums are unsigned, so that they wrap around.
CW_FN unsigned long long multiply_add(unsigned long long a, unsigned long long b,
                                      unsigned long long c) {
  return a * b + c;
}
template <class T>
CW_FN T multiply_add(T a, T b, T c) {
  return fma(a, b, c);
}

template <class T>
CW_FN T whole(int value) {
  return convert_element<T>(value);
}

// A thread for each position of G. `Body::cell` holds all its products in registers.
template <class Body, class L>
CW_FN void contract_cells(const L& loops) {
  const Index start = Index(blockIdx.x) * blockDim.x + threadIdx.x;
  for (Index g = start; g < loops.count[kBatch]; g += Index(gridDim.x) * blockDim.x) {
    Body::cell(loops, loops.template move<kBatch>({}, g));
  }
}

// A team of threads for each position of G, for products with no rows and columns to reuse.
template <class Body, int kTeam, class L>
CW_FN void contract_sums(const L& loops) {
  using T = typename Body::T;
  constexpr int kTeams = kBlockThreads / kTeam;
  constexpr Index kStretch = 256 * kTeam;  // Summed apart, to keep rounding errors small.
  __shared__ T partial[kBlockThreads];
  const int member = threadIdx.x % kTeam;
  const Index count = loops.count[kBatch], depth = loops.count[kSummed];
  for (Index first = Index(blockIdx.x) * kTeams; first < count;
       first += Index(gridDim.x) * kTeams) {
    const Index g = first + threadIdx.x / kTeam;
    const auto place = loops.template move<kBatch>({}, g < count ? g : first);
    T sum = whole<T>(0);
    for (Index start = 0; start < depth; start += kStretch) {
      const Index end = start + kStretch < depth ? start + kStretch : depth;
      T part = whole<T>(0);
      for (Index k = start + member; k < end; k += kTeam) {
        part = Body::add_term(loops, loops.template move<kSummed>(place, k), part);
      }
      sum = start == 0 ? part : sum + part;
    }
    // A thread publishes its sum once, in the round that it drops out.
    for (int half = kTeam / 2; half > 0; half /= 2) {
      if (member >= half && member < 2 * half) partial[threadIdx.x] = sum;
      __syncthreads();
      if (member < half) sum = sum + partial[threadIdx.x + half];
    }
    if (member == 0 && g < count) Body::finish(loops, place, sum);
    if constexpr (kTeam > 1) __syncthreads();
  }
}

// One thread's part in copying an operand's tiles to shared memory. Neighbouring threads take
// neighbouring elements, along K or along the other group.
template <Group kGroup, int kSide, int kEach, bool kAlongSum, class L>
struct Stager {
  typename L::At place[kEach];
  const int k = (kAlongSum ? threadIdx.x : threadIdx.x / kSide) % kSide;
  const int line = (kAlongSum ? threadIdx.x / kSide : threadIdx.x) % kSide;

  // Lines past the end repeat the first. What they give is never stored.
  CW_FN Stager(const L& loops, const typename L::At& batch, Index first) {
    CW_UNROLL
    for (int i = 0; i < kEach; ++i) {
      const Index index = first + line + i * kSide;
      place[i] = loops.template move<kGroup>(batch, index < loops.count[kGroup] ? index : first);
    }
  }

  template <class T, class Load>
  CW_FN void copy(const L& loops, Index start, T (&tile)[kSide][kEach * kSide + 1],
                  Load load) const {
    const bool inside = start + k < loops.count[kSummed];
    CW_UNROLL
    for (int i = 0; i < kEach; ++i) {
      tile[k][line + i * kSide] =
          inside ? load(loops.template move<kSummed>(place[i], start + k)) : whole<T>(0);
    }
  }
};

// A square of kSide × kSide threads for each tile of C, of which each thread has kDown × kAcross
// elements. K advances by kSide. Small squares share a block, so that small products fill it.
template <class Body, int kSide, int kDown, int kAcross, bool kAAlongSum, bool kBAlongSum, class L>
CW_FN void contract_tiles(const L& loops) {
  using T = typename Body::T;
  constexpr int kSquares = kBlockThreads / (kSide * kSide);
  __shared__ T lefts[kSquares][kSide][kDown * kSide + 1];
  __shared__ T rights[kSquares][kSide][kAcross * kSide + 1];
  const int x = threadIdx.x % kSide, y = threadIdx.x / kSide % kSide;
  const int square = threadIdx.x / (kSide * kSide) % kSquares;
  auto& left = lefts[square];
  auto& right = rights[square];
  const Index rows = loops.count[kRows], columns = loops.count[kColumns];
  const Index down = (rows - 1) / (kDown * kSide) + 1,
              across = (columns - 1) / (kAcross * kSide) + 1;
  const Index tiles = loops.count[kBatch] * down * across;
  for (Index lead = Index(blockIdx.x) * kSquares; lead < tiles;
       lead += Index(gridDim.x) * kSquares) {
    const bool exists = lead + square < tiles;  // A square past the end still meets the barriers.
    Index cell = exists ? lead + square : lead, top = 0, first = 0;
    if (down * across > 1) {
      const Index band = quotient(cell, across);
      first = (cell - band * across) * kAcross * kSide;
      cell = quotient(band, down);
      top = (band - cell * down) * kDown * kSide;
    }
    const auto batch = loops.template move<kBatch>({}, cell);
    const Stager<kRows, kSide, kDown, kAAlongSum, L> a(loops, batch, top);
    const Stager<kColumns, kSide, kAcross, kBAlongSum, L> b(loops, batch, first);
    T sum[kDown * kAcross];
    CW_UNROLL
    for (int e = 0; e < kDown * kAcross; ++e) sum[e] = whole<T>(0);

    for (Index start = 0; start < loops.count[kSummed]; start += kSide) {
      a.copy(loops, start, left, [&](const auto& place) { return Body::a(loops, place); });
      b.copy(loops, start, right, [&](const auto& place) { return Body::b(loops, place); });
      __syncthreads();
      for (int k = 0; k < kSide; ++k) {
        CW_UNROLL
        for (int e = 0; e < kDown * kAcross; ++e) {
          sum[e] = multiply_add(left[k][y + e / kAcross * kSide], right[k][x + e % kAcross * kSide],
                                sum[e]);
        }
      }
      __syncthreads();
    }

    CW_UNROLL
    for (int e = 0; e < kDown * kAcross; ++e) {
      const Index m = top + y + e / kAcross * kSide, n = first + x + e % kAcross * kSide;
      if (exists && m < rows && n < columns) {
        Body::finish(loops, loops.template move<kColumns>(loops.template move<kRows>(batch, m), n),
                     sum[e]);
      }
    }
  }
}

}  // namespace cw::cuda
