// Covering one tile of a product with micro-kernel calls.
#pragma once

#include "cpu/contraction/blocked.hpp"
#include "cpu/contraction/routines.hpp"

namespace cellwise {

// A complex product is computed as a real one of twice the width and depth. For that, each row of a
// packed B is followed by room for a second, which this fills. Conjugation is folded in.
void embed_complex(const Blocked& blocked, const Sizes& size, char* b);

void multiply(const Blocked& blocked, int isa, Sizes size, const char* a, const char* b, char* c,
              bool add, Lookahead& prefetch);

}  // namespace cellwise
