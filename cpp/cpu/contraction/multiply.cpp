#include "cpu/contraction/multiply.hpp"

#include <algorithm>
#include <cstdint>

#include "cpu/contraction/routines.hpp"

namespace cellwise {
namespace {

// The block of a micro-kernel repeats along one dimension of a tile.
struct Repeat {
  Index count, a, b, c;
};

// Has the kernel itself run the last of the loops that has more than one step.
void run_blocks(ProductKernel kernel, Product p, Repeat outer, Repeat middle, Repeat inner) {
  if (inner.count == 1) std::swap(inner, middle);
  if (inner.count == 1) std::swap(inner, outer);
  p.repeats = inner.count, p.a_step = inner.a, p.b_step = inner.b, p.c_step = inner.c;
  const Product first = p;
  for (Index i = 0; i < outer.count; ++i) {
    for (Index j = 0; j < middle.count; ++j) {
      p.a = first.a + i * outer.a + j * middle.a;
      p.b = first.b + i * outer.b + j * middle.b;
      p.c = first.c + i * outer.c + j * middle.c;
      kernel(p);
    }
  }
}

// Like cut_evenly, for `count` numbers in vectors: `body(start, vectors, repeats, last_lanes)`.
template <class Body>
void cut_into_vectors(Index count, Index lanes, Body body) {
  const Index vectors = (count + lanes - 1) / lanes, last = count - (vectors - 1) * lanes;
  cut_evenly(vectors, kMostVectors, [&](Index start, Index size, Index repeats) {
    const bool ragged = last < lanes && start + size * repeats == vectors;
    if (repeats > ragged) body(start * lanes, size, repeats - ragged, lanes);
    if (ragged) body((vectors - size) * lanes, size, 1, last);
  });
}

// Whether the rows that one `across_block` walks side by side fit the first-level cache together.
// Those that lie a multiple of 4 KB apart compete for eight places, and more make it 4 times
// slower.
bool rows_fit_cache(const Product& p, Index rows, Index columns) {
  constexpr Index kSets = 64, kLine = 64, kMostInSet = 6, kMostWalked = 36;
  if ((rows + columns) * p.depth + rows * columns > kMostWalked) return false;
  Index in_set[kSets] = {}, most = 0;
  const auto count = [&](const char* corner, Index m, Index m_step, Index n, Index n_step) {
    for (Index i = 0; i < m; ++i) {
      for (Index j = 0; j < n; ++j) {
        const auto address = reinterpret_cast<std::uintptr_t>(corner + i * m_step + j * n_step);
        most = std::max(most, ++in_set[address / kLine % kSets]);
      }
    }
  };
  count(p.a, rows, p.a_row, p.depth, p.a_depth);
  count(p.b, columns, p.b_column, p.depth, p.b_depth);
  count(p.c, rows, p.c_row, columns, p.c_column);
  return most <= kMostInSet;
}

// Sets rows of C to the elementwise products of A and B. The rows of B and C are contiguous. So are
// those of A, unless `a_step` is 0: then A has one number for each row.
void weight_rows(DType type, int isa, const char* a, Index a_step, const char* b, char* c,
                 Index length, Repeat rows) {
  const Products& kernels = products(isa)[type];
  const Index item = item_bytes(type);
  Lookahead nothing{};
  cut_into_vectors(length, kernels.lanes, [&](Index at, Index vectors, Index repeats, Index last) {
    Product p{};
    p.a = a + at * a_step, p.b = b + at * item, p.c = c + at * item;
    p.depth = 1, p.last_lanes = static_cast<int>(last), p.prefetch = &nothing;
    const Index step = vectors * kernels.lanes;
    run_blocks(a_step ? kernels.across[vectors - 1] : kernels.outer[0][vectors - 1], p,
               {1, 0, 0, 0}, rows, {repeats, step * a_step, step * item, step * item});
  });
}

}  // namespace

void multiply_elements(DType type, int isa, const char* a, const char* b, char* c, Index bytes) {
  const Index item = item_bytes(type);
  weight_rows(type, isa, a, item, b, c, bytes / item, {1, 0, 0, 0});
}

bool multiply_rows(DType type, int isa, const Box& a_box, const char* a, const Box& b_box,
                   const char* b, char* c) {
  constexpr Index kLeastRowBytes = 256;
  const Index item = item_bytes(type);
  int row = 0;
  while (row < a_box.rank && a_box.loop[row].to != item) ++row;
  if (row == a_box.rank || a_box.loop[row].from != item) return false;
  const Index length = a_box.loop[row].extent, b_step = b_box.loop[row].from;
  if (b_step != 0 && (b_step != item || length * item < kLeastRowBytes)) return false;

  // The kernels themselves go through the rows along the last other loop.
  const int last = a_box.rank - 1 - (row == a_box.rank - 1);
  Repeat rows{1, 0, 0, 0};
  if (last >= 0) {
    const Loop& loop = a_box.loop[last];
    rows = {loop.extent, b_box.loop[last].from, loop.from, loop.to};
  }
  const auto walk = [&](auto self, int at, const char* x, const char* y, char* z) -> void {
    if (at >= last) return weight_rows(type, isa, y, b_step, x, z, length, rows);
    const Loop &loop = a_box.loop[at], &other = b_box.loop[at];
    for (Index i = 0; i < (at == row ? 1 : loop.extent); ++i)
      self(self, at + 1, x + i * loop.from, y + i * other.from, z + i * loop.to);
  };
  walk(walk, 0, a, b, c);
  return true;
}

void multiply(const Blocked& blocked, int isa, Sizes size, const char* a, const char* b, char* c,
              bool add, Lookahead& prefetch) {
  const Products& kernels = products(isa)[blocked.type];
  const Index lanes = kernels.lanes;
  const Sizes &as = blocked.a.stride, &bs = blocked.b.stride, &cs = blocked.c.stride;
  const auto block_at = [&](Index g, Index m, Index n, Index last_lanes) {
    return Product{a + g * as[kBatch] + m * as[kRows],
                   b + g * bs[kBatch] + n * bs[kColumns],
                   c + g * cs[kBatch] + m * cs[kRows] + n * cs[kColumns],
                   as[kRows],
                   as[kSummed],
                   bs[kSummed],
                   bs[kColumns],
                   cs[kRows],
                   cs[kColumns],
                   size[kSummed],
                   static_cast<int>(last_lanes),
                   add,
                   blocked.conjugate[0],
                   blocked.conjugate[1],
                   0,
                   0,
                   0,
                   0,
                   &prefetch};
  };
  const auto along = [&](Group group, Index count, Index step) {
    return Repeat{count, group == kColumns ? 0 : step * as[group],
                  group == kRows ? 0 : step * bs[group], step * cs[group]};
  };
  const Repeat batch = along(kBatch, size[kBatch], 1);

  const auto pieces = [&](Group group, Index most) { return (size[group] + most - 1) / most; };
  const auto spread_over = [&](Index blocks) {
    prefetch.each = (prefetch.end - prefetch.next + blocks - 1) / blocks;
  };

  if (blocked.method == Method::across) {
    const Index side = kernels.across_side, whole = size[kBatch] / lanes;
    Index done = 0;
    if (side > 0 && whole > 0 && size[kRows] * size[kColumns] > 1 &&
        rows_fit_cache(block_at(0, 0, 0, lanes), std::min(size[kRows], side),
                       std::min(size[kColumns], side))) {
      spread_over(pieces(kRows, side) * pieces(kColumns, side) * whole);
      cut_evenly(size[kRows], side, [&](Index m, Index rows, Index strips) {
        cut_evenly(size[kColumns], side, [&](Index n, Index columns, Index repeats) {
          run_blocks(kernels.across_block[rows - 1][columns - 1], block_at(0, m, n, lanes),
                     along(kRows, strips, rows), along(kColumns, repeats, columns),
                     along(kBatch, whole, lanes));
        });
      });
      done = whole * lanes;
      if (done == size[kBatch]) return;
    } else {
      spread_over(size[kRows] * size[kColumns] * pieces(kBatch, kMostVectors * lanes));
    }
    return cut_into_vectors(
        size[kBatch] - done, lanes, [&](Index g, Index vectors, Index repeats, Index last) {
          run_blocks(kernels.across[vectors - 1], block_at(done + g, 0, 0, last),
                     along(kRows, size[kRows], 1), along(kColumns, size[kColumns], 1),
                     along(kBatch, repeats, vectors * lanes));
        });
  }
  const bool dot = blocked.method == Method::dot;
  const bool narrow = size[kColumns] <= (kMostVectors - 1) * lanes;
  const Index most_rows = dot ? kernels.dot_rows : narrow ? kernels.narrow_rows : kernels.rows;
  spread_over(size[kBatch] * pieces(kRows, most_rows) *
              pieces(kColumns, dot ? kernels.dot_columns : kMostVectors * lanes));
  cut_evenly(size[kRows], most_rows, [&](Index m, Index rows, Index strips) {
    if (dot) {
      return cut_evenly(
          size[kColumns], kernels.dot_columns, [&](Index n, Index columns, Index repeats) {
            run_blocks(kernels.dot[rows - 1][columns - 1],
                       block_at(0, m, n, (size[kSummed] - 1) % lanes + 1),
                       along(kRows, strips, rows), along(kColumns, repeats, columns), batch);
          });
    }
    cut_into_vectors(size[kColumns], lanes, [&](Index n, Index vectors, Index repeats, Index last) {
      run_blocks(kernels.outer[rows - 1][vectors - 1], block_at(0, m, n, last),
                 along(kRows, strips, rows), along(kColumns, repeats, vectors * lanes), batch);
    });
  });
}

}  // namespace cellwise
