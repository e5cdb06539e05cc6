#include "cpu/contraction/direct.hpp"

#include <algorithm>

namespace cellwise {
namespace {

constexpr Index kMostPrefetchedOfCell = 1024;

// Some cells of an operand or an intermediate.
struct Stretch {
  char* first;
  Index step;
};

// Whether B is a dense square matrix, in either order, and the rows of A are contiguous.
bool is_square(const Link& link, Index b_column, Index item) {
  const Index side = std::ssize(link.columns), b_depth = b_column == item ? side * item : item;
  bool square =
      std::ssize(link.summed) == side && (side == 1 || b_column * b_depth == side * item * item);
  for (Index k = 0; square && k < side; ++k)
    square = link.summed[k].a == k * item && link.summed[k].b == k * b_depth;
  return square;
}

// Covers the rows and columns of a link with blocks. Each of the two is one axis.
void multiply(const Link& link, const Stretch* arrays, Index cells, const DirectProducts& kernels,
              Index item) {
  const Stretch &a = arrays[link.a], &b = arrays[link.b], &c = arrays[link.c];
  const Position row = link.rows[link.rows.size() > 1];
  const Position column = link.columns[link.columns.size() > 1];
  DirectProduct p{};
  p.cells = cells, p.a_cell = a.step, p.b_cell = b.step, p.c_cell = c.step;
  p.prefetched = std::min(std::max({a.step, b.step, c.step}), kMostPrefetchedOfCell);
  p.a_row = row.a, p.c_row = row.c, p.b_column = column.b;
  p.summed = link.summed.data(), p.summed_end = p.summed + link.summed.size();
  p.conjugate_a = link.conjugate_a, p.conjugate_b = link.conjugate_b;
  const bool square =
      std::ssize(link.columns) <= kernels.columns && is_square(link, column.b, item);
  for (const Position& at : link.batch) {
    for_each_piece(std::ssize(link.rows), kMostCellSide, [&](Index m, Index rows) {
      for_each_piece(std::ssize(link.columns), kernels.columns, [&](Index n, Index columns) {
        p.a = a.first + at.a + m * row.a;
        p.b = b.first + at.b + n * column.b;
        p.c = c.first + at.c + m * row.c + n * item;
        kernels.block[rows - 1][columns - 1][column.b == item][square](p);
        p.prefetched = 0;  // The first block has seen to it.
      });
    });
  }
}

}  // namespace

void run_direct(const Chain& chain, int isa, const Tile& tile) {
  const std::span places(tile.place, tile.operands);
  const bool listed = std::ranges::any_of(places, [](const Cells& x) { return x.offset; });
  const Index most = listed ? 1 : chain.direct_cells;
  Workspace work = tile.work;
  Stretch arrays[2 * Chain::kMostArrays];
  Stretch* next = arrays + tile.operands;
  for (const int bytes : chain.intermediates)
    *next++ = {static_cast<char*>(work.take(most * bytes)), bytes};
  for (Index done = 0; done < tile.cells; done += most) {
    for (int i = 0; i < tile.operands; ++i) {
      const Cells& x = places[i];
      arrays[i] = {x.first + (x.offset ? x.offset[done] : done * x.step), x.step};
    }
    for (const Link& link : chain.links) {
      multiply(link, arrays, std::min(most, tile.cells - done), direct_products(isa)[chain.type],
               item_bytes(chain.type));
    }
  }
}

}  // namespace cellwise
