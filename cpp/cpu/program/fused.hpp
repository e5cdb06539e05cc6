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
// A short stage may have no group. It then loops by itself, over all the lanes before `first`.
// `ahead` has an address for each array, from which it may prefetch the next block's cells.
using Compiled = bool (*)(char* frame, Index first, const char* const* ahead);

struct Stage {
  std::vector<Instruction> instructions;
  Compiled compiled = nullptr;  // If there is one, it does what the instructions do.
  int group = 0;                // In lanes, or 0.
  int access = -1, loop = -1;   // Which of the program's follows the instructions, if any.
};

struct StageLoop {
  Index steps;
  int condition;  // A register, or -1. The loop ends once it is 0 for all cells of the block.
  DType type;     // Of that register.
  std::vector<Stage> body;
};

// Reads or writes some elements of an array's cell: `Box` in _symbolic/_machine.py.
struct BoxAccess {
  enum class Kind { load, store, sum } kind;
  int array;
  DType part;  // The type of the registers of the numbers, none of which is uniform.
  std::vector<int> axes;
  std::vector<Index> start;
  std::vector<int> shape;
  std::vector<std::vector<Index>> steps;
  std::vector<int> indices, numbers;  // Registers.
};

struct CellForm {
  DType dtype;
  std::vector<Index> shape;
};

struct BatchShape {
  int rank = 0;
  Index extent[kMaxRank];

  Index cells() const {
    Index product = 1;
    for (int a = 0; a < rank; ++a) product *= extent[a];
    return product;
  }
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
  int padding;  // With effects, the lanes of a block are rounded up to a multiple of this.
  double nanoseconds;
  double vector_nanoseconds;  // For one vector of cells. It is the same for all instruction sets.
  Index frame_bytes;
  Index uniform_bytes;   // What the stages read of the prologue's work. It starts the frame.
  std::string literals;  // The first of those bytes.
  std::vector<std::pair<Index, Index>> registers;  // The offset and the step of each.
  std::vector<Port> inputs, outputs;
  int failed;  // The register that tells the failed cells, or -1.
  DType failed_type;

  std::vector<CellForm> forms;  // Of the inputs, the results and the scratch arrays.
  int first_result, first_scratch;
  std::vector<int> summed;    // The results that cells add to.
  std::vector<int> streamed;  // The arguments and results that a loop goes through.
  std::vector<StageLoop> loops;
  std::vector<BoxAccess> accesses;

  std::vector<Instruction> prologue;
  std::vector<Stage> stages;
  std::vector<KernelCall> calls;
  int kept_calls = 0;
  // What the instructions point to.
  std::vector<std::vector<int>> places;
  std::vector<std::vector<double>> coefficients;

  // A result without a port is stored or summed.
  bool has_effects() const {
    return !loops.empty() || !accesses.empty() ||
           std::ssize(outputs) < first_scratch - first_result;
  }
  BatchShape batch(std::span<const Array> arrays) const;
  // `failures` and `poll` may be null.
  void run(std::span<const Array> arrays, Failures* failures, Poll poll) const;
};

}  // namespace cellwise
