// The vector routines that an epilogue's interpreter strings together.
#pragma once

#include "cpu/dtype.hpp"
#include "cpu/isa.hpp"

namespace cellwise {

// Numbers of one type, in whole vectors. A step of 0 repeats one vector.
struct Stream {
  char* data;
  Index step;  // Bytes from one vector to the next.
};

inline constexpr int kMostArguments = 4;

struct Arguments {
  Stream result, input[kMostArguments];
  Index count;  // Of numbers; the routine rounds it up to whole vectors.
  const double* coefficients;
  int terms;
};

using Operation = void (*)(const Arguments&);

struct NamedOperation {
  const char* name;
  Operation of_float32, of_float64, of_int64;  // By the type of the result; null if there is none.
};

struct Operations {
  int vector_bytes;
  const NamedOperation* entries;
  int count;
};

}  // namespace cellwise

CW_PER_ISA(cellwise::Operations, operations)
