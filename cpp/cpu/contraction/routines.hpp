// The routines of the contraction engine that are compiled per instruction set. All strides are in
// bytes, and no address needs to be aligned.
#pragma once

#include "cpu/dtype.hpp"
#include "cpu/isa.hpp"

namespace cellwise {

// Cache lines to fetch while a product computes.
struct Lookahead {
  const char *const *next, *const *end;
  Index each;  // How many for each block.
};

// One block of C = A·B that fits in registers, and then others like it at regular steps.
struct Product {
  const char *a, *b;
  char* c;
  Index a_row, a_depth, b_depth, b_column, c_row, c_column;
  Index depth;
  int last_lanes;  // How much of the last vector is wanted.
  bool add;        // To what C holds.
  bool conjugate_a, conjugate_b;
  Index repeats, a_step, b_step, c_step;
  Lookahead* prefetch;
};

using ProductKernel = void (*)(const Product&);

inline constexpr int kMostRows = 8, kMostVectors = 3, kMostDotRows = 4, kMostDotColumns = 2;
inline constexpr int kMostAcrossSide = 3;

// Each table is indexed by its block's sizes, less one.
struct Products {
  int lanes;
  // How far the tables are filled. With fewer than kMostVectors, `outer` has `narrow_rows`.
  int rows, narrow_rows, dot_rows, dot_columns, across_side;
  ProductKernel outer[kMostRows][kMostVectors];      // Vectors run along the rows of B and C.
  ProductKernel dot[kMostDotRows][kMostDotColumns];  // Vectors run along the sum.
  ProductKernel across[kMostVectors];                // Vectors run along the batch.
  ProductKernel across_block[kMostAcrossSide][kMostAcrossSide];
};

template <class Table>
struct ByType {
  Table of[static_cast<int>(DType::complex128) + 1];

  constexpr Table& operator[](DType type) { return of[static_cast<int>(type)]; }
  const Table& operator[](DType type) const { return of[static_cast<int>(type)]; }
};

// Where one position of a loop within a cell is, in vectors from the start of each operand's pack.
// For a direct product it is in bytes from the start of the cell.
struct Position {
  int a, b, c;
};

// One block of a product of cells, in every lane of some packs.
struct CellProduct {
  const char *a, *b;
  char* c;
  Index a_pack, b_pack, c_pack;
  int packs, batch_count, depth;
  const Position *batch, *rows, *columns, *summed;
  Lookahead* prefetch;
};

using CellKernel = void (*)(const CellProduct&);

inline constexpr int kMostCellSide = 4;

struct CellProducts {
  int side;  // The most rows or columns that fit in the registers.
  CellKernel block[kMostCellSide][kMostCellSide];
};

struct CellProductsByType {
  CellProducts real, complex, conjugating;  // The last conjugates A.
};

// One block of the product of each of some cells, where they lie. The rows of C are contiguous.
struct DirectProduct {
  const char *a, *b;
  char* c;
  Index cells, a_cell, b_cell, c_cell;
  Index a_row, c_row, b_column;
  Index prefetched;  // For each cell, so many bytes further on in each array.
  const Position *summed, *summed_end;
  bool conjugate_a, conjugate_b;
};

struct DirectProducts {
  int columns;  // The most that fit in a vector.
  // By rows, columns, whether the rows of B are contiguous, and whether B is a dense square matrix
  // while the rows of A are contiguous. Then every step is a constant.
  void (*block[kMostCellSide][kMostCellSide][2][2])(const DirectProduct&);
};

struct Loop {
  Index extent, from, to;
};

using PlaneCopy = void (*)(const char* from, char* to, const Loop& outer, const Loop& inner);

// For elements of one size. The inner loop is contiguous in the destination.
struct Copies {
  PlaneCopy rows;       // It is contiguous in the source too.
  PlaneCopy fill;       // The source stands still in it.
  PlaneCopy transpose;  // The outer loop is contiguous in the source, and covers 16 bytes or more.
};

}  // namespace cellwise

CW_PER_ISA(cellwise::ByType<cellwise::Products>, products)
CW_PER_ISA(cellwise::ByType<cellwise::DirectProducts>, direct_products)
CW_PER_ISA(cellwise::CellProductsByType, float_cell_products)
CW_PER_ISA(cellwise::CellProductsByType, double_cell_products)
CW_PER_ISA(cellwise::Copies, four_byte_copies)
CW_PER_ISA(cellwise::Copies, eight_byte_copies)
