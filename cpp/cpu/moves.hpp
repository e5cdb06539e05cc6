// The routines, compiled per instruction set, that carry cells into and out of a tile.
#pragma once

#include "cpu/dtype.hpp"
#include "cpu/isa.hpp"

namespace cellwise {

// Some cells of one operand, in lane order.
struct Cells {
  char* first;
  Index step;           // Bytes from one cell to the next, unless there are offsets.
  const Index* offset;  // If not null: from `first` to each cell.
  int count;
};

// Where the numbers of a cell are, in memory order, and which slot each belongs in.
struct CellMap {
  int count;
  const Index* offset;
  const int* slot;
  int run;  // The numbers form contiguous runs of this length.

  // The same numbers, covered by contiguous windows of `width`, if that is possible and pays. The
  // slot of a number that is not wanted is -1.
  int windows, width;
  const Index* window_offset;
  const int* window_slot;
};

// One operand's part of a tile.
struct Slots {
  char* data;
  Index pack_bytes;
  int lanes;
};

using Move = void (*)(const CellMap&, const Cells&, const Slots&);
using Convert = void (*)(const char* from, Index from_step, char* to, Index to_step, Index count);

// For tiles of float, of double or of 64-bit integers.
struct Moves {
  int narrow_window, wide_window;
  Move gather, scatter;  // The memory holds the tile's own type.
  // The same for a few numbers of each cell, where a pack is one vector and the packs abut.
  Move gather_box, scatter_box;
  Convert (*reader)(DType stored);
  Convert (*writer)(DType stored);
};

}  // namespace cellwise

CW_PER_ISA(cellwise::Moves, float_moves)
CW_PER_ISA(cellwise::Moves, double_moves)
CW_PER_ISA(cellwise::Moves, integer_moves)

namespace cellwise {

inline const Moves& moves_for(DType tile_type, int isa) {
  if (tile_type == DType::int64) return integer_moves(isa);
  return tile_type == DType::float32 ? float_moves(isa) : double_moves(isa);
}

}  // namespace cellwise
