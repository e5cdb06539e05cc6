// The routines of the contraction engine that are compiled per instruction set. All strides are in
// bytes, and no address needs to be aligned.
#pragma once

#include "cpu/isa.hpp"
#include "cpu/moves.hpp"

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
  Index repeats, a_step, b_step, c_step;
  Lookahead* prefetch;
};

using ProductKernel = void (*)(const Product&);

inline constexpr int kMostRows = 8, kMostVectors = 3, kDotRows = 4, kDotColumns = 2;
inline constexpr int kAcrossSide = 3;

// Each table is indexed by its block's sizes, less one.
struct Products {
  int lanes, rows;
  ProductKernel outer[kMostRows][kMostVectors];  // Vectors run along the rows of B and C.
  ProductKernel dot[kDotRows][kDotColumns];      // Vectors run along the sum.
  ProductKernel across[kMostVectors];            // Vectors run along the batch.
  ProductKernel across_block[kAcrossSide][kAcrossSide];
};

// Where one position of a loop within a cell is, in vectors from the start of each operand's pack.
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

// Conversions that the batch driver has no need of.
struct Conversions {
  Convert (*integer_reader)(DType stored);
  Convert (*integer_writer)(DType stored);
  Convert (*truth_writer)(DType computed);
};

}  // namespace cellwise

CW_PER_ISA(cellwise::Products, float_products)
CW_PER_ISA(cellwise::Products, double_products)
CW_PER_ISA(cellwise::Products, integer_products)
CW_PER_ISA(cellwise::CellProductsByType, float_cell_products)
CW_PER_ISA(cellwise::CellProductsByType, double_cell_products)
CW_PER_ISA(cellwise::Copies, four_byte_copies)
CW_PER_ISA(cellwise::Copies, eight_byte_copies)
CW_PER_ISA(cellwise::Conversions, conversions)
