// Carrying one operand's cells into or out of a tile, whatever their strides and stored type.
#pragma once

#include "cpu/arena.hpp"
#include "cpu/batch.hpp"
#include "cpu/moves.hpp"

namespace cellwise {

// Made once per call, and then shared by the threads.
class Transfer {
 public:
  Transfer() = default;
  // `cells` is how many there are to carry.
  Transfer(const Operand& operand, const Array& array, bool input, DType tile_type,
           const Moves& moves, Index cells, Arena& arena);

  Index cell_bytes() const { return Index{map_.count} * stored_bytes_; }
  // Scratch memory that `gather` and `scatter` need for each cell.
  Index staging_bytes() const { return convert_ ? Index{map_.count} * tile_bytes_ : 0; }

  // From now on the slots are the vectors of a frame, and the number that belonged in slot s starts
  // at `slots[s]`.
  void use_frame(const int* slots, Arena& arena);

  void gather(const Cells& cells, const Slots& slots, char* staging) const;
  void scatter(const Cells& cells, const Slots& slots, char* staging) const;

 private:
  void convert(const Cells& cells, char* staging, bool input) const;
  Cells staged(const Cells& cells, char* staging) const;

  const Moves* moves_;
  Move gather_, scatter_;
  int stored_bytes_, tile_bytes_;
  CellMap map_;
  // A type other than the tile's passes through dense cells of the tile's type.
  Convert convert_;
  CellMap staged_map_;
};

}  // namespace cellwise
