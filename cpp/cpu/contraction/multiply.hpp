// Covering one tile of a product with micro-kernel calls.
#pragma once

#include "cpu/contraction/blocked.hpp"
#include "cpu/contraction/box.hpp"

namespace cellwise {

// c = a·b for each number of three buffers.
void multiply_elements(DType type, int isa, const char* a, const char* b, char* c, Index bytes);

// The same for two boxes with equal loops, straight into their buffer. Returns false, and does
// nothing, unless the rows of A are contiguous, and B has long ones too or one number for each.
bool multiply_rows(DType type, int isa, const Box& a_box, const char* a, const Box& b_box,
                   const char* b, char* c);

// Sets the tile `c` to the product of the tiles `a` and `b`, or with `add` adds that to it.
void multiply(const Blocked& blocked, int isa, Sizes size, const char* a, const char* b, char* c,
              bool add, Lookahead& prefetch);

}  // namespace cellwise
