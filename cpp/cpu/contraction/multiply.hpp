// Covering one tile of a product with micro-kernel calls.
#pragma once

#include "cpu/contraction/blocked.hpp"
#include "cpu/contraction/routines.hpp"

namespace cellwise {

void multiply(const Blocked& blocked, int isa, Sizes size, const char* a, const char* b, char* c,
              bool add, Lookahead& prefetch);

}  // namespace cellwise
