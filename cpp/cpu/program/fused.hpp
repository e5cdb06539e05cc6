// A fused function, as fusion/_cpu/ has assembled it.
//
// Each thread has a frame of registers. A register holds one number of each of `lanes` cells, or is
// uniform: one vector, with the same number in every lane. The prologue computes the uniform
// registers once for a call. Then the stages run on one block of cells after another.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cpu/batch.hpp"
#include "cpu/program/operations.hpp"

namespace cellwise {

// A call of a built-in kernel.
struct KernelCall {
  TileKernel kernel;
  DType part;  // The type of its registers.
  std::vector<int> size;
  std::vector<double> option;
  std::vector<std::vector<int>> operands;  // The registers of each input, and then of each result.
  int inputs;
  int failed;  // The register that is set to 1 in the lanes that fail, and to 0 in the others.
  int kept;    // If the work on operand 0 serves all cells, its number among such calls; or -1.
};

struct Instruction {
  Operation operation;  // Null for a kernel, which is the call `arguments.terms`.
  Arguments arguments;
};

// Does the lanes from `first` on, for one group. False if it met a cell that is not ordinary, and
// so may have written anything.
// `ahead` has an address for each array, from which it may prefetch the next block's cells.
using Compiled = bool (*)(char* frame, Index first, const char* const* ahead);

struct Stage {
  std::vector<Instruction> instructions;
  Compiled compiled = nullptr;  // If there is one, it does what the instructions do.
  int group = 0;                // In lanes.
};

// Where an array's cell is in the frame: in consecutive registers.
struct Port {
  int array;
  Operand operand;
  DType part;
  Index offset;
  bool uniform;
  int ahead;  // Its place among the addresses that a stage prefetches from, or -1.
};

struct Fused {
  int isa;
  int lanes;
  int granule;  // Every stage and kernel can do any multiple of this many lanes.
  double nanoseconds;
  Index frame_bytes;
  Index uniform_bytes;   // What the stages read of the prologue's work. It starts the frame.
  std::string literals;  // The first of those bytes.
  std::vector<std::pair<Index, Index>> registers;  // The offset and the step of each.
  std::vector<Port> inputs, outputs;
  int failed;  // The register that tells the failed cells, or -1.
  DType failed_type;

  std::vector<Instruction> prologue;
  std::vector<Stage> stages;
  std::vector<KernelCall> calls;
  int kept_calls = 0;
  // What the instructions point to.
  std::vector<std::vector<int>> places;
  std::vector<std::vector<double>> coefficients;

  // `failures` and `poll` may be null.
  void run(std::span<const Array> arrays, Failures* failures, Poll poll) const;
};

}  // namespace cellwise
