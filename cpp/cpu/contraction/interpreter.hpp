// Runs a lowered epilogue one instruction at a time, over chunks that stay in the first-level
// cache.
#pragma once

#include <span>
#include <vector>

#include "cellwise/workspace.hpp"
#include "cpu/program/operations.hpp"

namespace cellwise {

// Registers are numbered: first the inputs, the outputs and the uniforms, then the temporaries.
struct Program {
  // One part of the elements of an array.
  struct Port {
    int array;  // Among the step's arrays, or kSum.
    int part;
    DType type;
  };
  // The same number for every element.
  struct Uniform {
    DType type;
    int word;  // Which of the call's constants, or -1 for the literal.
    double literal;
  };
  struct Instruction {
    Operation by_isa[kMostIsas];
    std::vector<int> places;  // The result's register, and then the arguments'.
    std::vector<double> coefficients;
  };
  static constexpr int kSum = -1;

  std::vector<Port> inputs, outputs;
  std::vector<Uniform> uniforms;
  int temporaries = 0;
  std::vector<Instruction> instructions;

  bool empty() const { return outputs.empty(); }
  int ports() const { return static_cast<int>(inputs.size() + outputs.size()); }
  const Port& port(int i) const {
    return i < std::ssize(inputs) ? inputs[i] : outputs[i - inputs.size()];
  }
};

// One thread's registers.
class Interpreter {
 public:
  // `constants` are 8-byte words, each a double or an integer.
  Interpreter(const Program& program, std::span<const char> constants, int isa, Workspace& work);

  // Sets where a port's numbers are: padded to whole vectors, and `spacing` vectors apart.
  void connect(int port, char* data, int spacing = 1) {
    ports_[port] = {data, Index{spacing} * vector_bytes_};
  }

  void run(Index count);

 private:
  const Program& program_;
  int isa_, vector_bytes_;
  Stream *ports_, *registers_;
};

}  // namespace cellwise
