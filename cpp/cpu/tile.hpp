// The boundary between the batch driver, which knows no types, and the kernels.
//
// A tile is a few packs of cells, small enough to stay in the first-level cache. Within a pack an
// operand is a row-major sequence of slots: one real number (or half a complex one) of every lane.
#pragma once

#include "cellwise/workspace.hpp"
#include "cpu/dtype.hpp"

namespace cellwise {

inline constexpr int kMaxOperands = 96;
inline constexpr int kMaxPacks = 64;

// Memory that will be needed soon. Asking for it a little at a time, between packs, lets it arrive
// while the kernel computes.
struct Prefetch {
  const char* next;
  Index pack_bytes;
};

inline constexpr Index kMostPrefetched = 8 << 10;  // For one pack.

struct Tile {
  int operands, packs;
  int cells;  // The lanes past these are padding, and hold copies of real cells.
  char* data[kMaxOperands];
  Index pack_bytes[kMaxOperands];  // From one pack of an operand to the next.
  const int* size;
  const double* option;
  Workspace work;

  int prefetches;
  Prefetch prefetch[kMaxOperands];

  // For kernels of two stages.
  bool fresh;  // Operand 0 has changed since the last call.
  char* state;
  Workspace work_after_state;

  // For kernels that are made at run time.
  const struct Cells* place;  // Where the cells of each direct operand are.
  void* context;              // The call's.
  void* local;                // Null at first, and kept for the rest of this thread's tiles.

  unsigned long long failed[kMaxPacks];  // Set by the kernel: a bit for each lane.
};

// Cells of the computing type that abut in memory, and so need no tile.
struct DenseCells {
  char* data[kMaxOperands];
  Index count;
  bool transposed;  // Operand 0 is stored by columns.
  const int* size;
  const double* option;
  Workspace work;
  Index pace;  // The step of a Lookahead. The stream adjusts it, and the driver keeps it.
};

// A kernel, compiled for one type and perhaps for constant sizes.
struct TileKernel {
  void (*run)(Tile&);
  int lanes;        // In a pack: a whole number of vectors.
  int state_bytes;  // For each pack; 0 unless the kernel has two stages.
  // May be null. Does whole packs until one holds a cell that is not ordinary, and returns the
  // number of cells done. It writes nothing of the others.
  Index (*stream)(DenseCells&) = nullptr;
};

struct KernelEntry {
  const char* name;
  int size_count;
  TileKernel (*select)(DType computing_type, const int* size);
};

struct KernelFamily {
  const KernelEntry* entries;
  int count;
};

}  // namespace cellwise
