// Takes a tile of the whole sum through the epilogue to the results.
#pragma once

#include "cpu/contraction/cursor.hpp"

namespace cellwise {

class Finisher {
 public:
  // `sum` has the product's layout of C.
  Finisher(const Blocked& blocked, const Invocation& call, const Copier& copier, char* sum,
           Workspace work);

  void finish(const Cursor& tile);

 private:
  Sizes buffer_strides(DType type) const;
  void load(const Cursor& tile, int port, Index count) const;
  void store(const Cursor& tile, const Program::Port& port, const char* buffer, DType stored) const;

  const Blocked& blocked_;
  const Copier& copier_;
  char* sum_;
  char** buffers_;  // For each port.
  Interpreter interpreter_;
};

}  // namespace cellwise
