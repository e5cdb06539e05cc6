// The boundary between the core and a compiled snippet, which is called once for each tile.
#pragma once

#include "cellwise/workspace.hpp"

namespace cellwise {

inline constexpr int kMaxSnippetOperands = 33;

// The cells in a pack of a snippet that runs cell by cell: whole vectors on every instruction set.
inline constexpr int kScalarLanes = 16;

struct SnippetOperand {
  char* data;               // The first pack, the first cell or the whole array.
  long long step;           // Bytes from one pack or cell to the next, unless there are offsets.
  const long long* offset;  // If not null: from `data` to each cell.
  const long long *shape, *stride;  // Of a cell or of the whole array. Strides count bytes.
  bool shared;                      // Other threads add to the same memory.
  bool borrowed;  // In place of packs, `data` has as many dense cells, one after the other.
};

struct SnippetWork {
  int cells;
  long long first_tid, tid_step;
  const long long* tid_offset;  // If not null, it replaces the step.
  SnippetOperand operand[kMaxSnippetOperands];
  Workspace scratch;
  unsigned long long* failed;  // Zeros at first. A bit for each cell, if the snippet reports.
  int cells_per_word;
  void (*stop)();  // Ends the call, and does not return.
};

// What a library exports as `cellwise_snippet`.
struct SnippetEntry {
  void (*run)(const SnippetWork&);
  int lanes;
  bool wide;
  unsigned long long borrows;  // A bit for each operand that may be borrowed.
};

}  // namespace cellwise
