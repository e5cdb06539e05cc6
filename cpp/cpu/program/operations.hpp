// The vector routines that an interpreter strings together: one for each kind of instruction.
#pragma once

#include "cellwise/simd/stream.hpp"
#include "cpu/dtype.hpp"
#include "cpu/isa.hpp"

namespace cellwise {

struct Arguments {
  const int* places;  // For each row, the register of the result and then those of the arguments.
  int rows;
  int terms;  // Of a polynomial or a dot product.
  const double* coefficients;
};

// `count` is that of the numbers in a register. The routine rounds it up to whole vectors.
using Operation = void (*)(const Arguments&, const Stream* registers, Index count);

struct NamedOperation {
  const char* name;
  Operation of_float32, of_float64, of_int64;  // By the type of the result; null if there is none.
};

// Copies some registers, from their vector `first` on, to or from the packs of a kernel's operand.
// A slot of those has one or two `vectors`.
using Carry = void (*)(const int* places, Index count, const Stream* registers, Index first,
                       int vectors, int packs, char* slots);

// Adds the sum of the first `lanes` of each of some registers to `totals[offsets[i]]`, in an order
// that is the same for all instruction sets.
using AddLanes = void (*)(const int* places, Index count, const Stream* registers, int lanes,
                          double* totals, const Index* offsets);

struct Operations {
  int vector_bytes;
  bool has_constant_sizes;  // Of the built-in kernels.
  Carry pack, unpack;
  AddLanes add_float32, add_float64;
  const NamedOperation* entries;
  int count;
};

// Throws if no operation has this name and type.
Operation find_operation(const char* name, DType type, int isa);

}  // namespace cellwise

CW_PER_ISA(cellwise::Operations, operations)
