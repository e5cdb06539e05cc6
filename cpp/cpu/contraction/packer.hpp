// Brings the tiles of A and B into the form that the micro-kernels read.
#pragma once

#include "cpu/contraction/cursor.hpp"

namespace cellwise {

class Packer {
 public:
  Packer(const Blocked& blocked, int isa, const Copier& copier, Arena& arena);

  // The tile of A (0) or of B (1): where it lies, or else in a buffer.
  const char* operand(int array, const Cursor& tile);

 private:
  // A buffer, and the tile that it is for.
  struct Packed {
    char* buffer = nullptr;
    const char* source = nullptr;
    Box box = {};
  };

  const Layout& layout(int array) const;
  // Returns false if the buffer is for this tile already.
  bool aim(int array, const Cursor& tile);
  void load(int array) const;
  void apply_weights() const;

  const Blocked& blocked_;
  const int isa_;
  const Copier& copier_;
  Packed packed_[3];  // A, B and the weights.
  char* weighted_ = nullptr;
};

}  // namespace cellwise
