// A chain's kernel for cells that are read and written where they lie.
#pragma once

#include "cpu/contraction/chain.hpp"

namespace cellwise {

// Every operand of the tile is direct.
void run_direct(const Chain& chain, int isa, const Tile& tile);

}  // namespace cellwise
