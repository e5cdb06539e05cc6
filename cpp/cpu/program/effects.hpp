// The driver for programs that have loops, or that load, store or sum.
//
// The batch driver would not do: it chooses its tiles by strides and threads, which would change
// the order of a sum, and it cannot be interrupted within a tile.
#pragma once

#include "cpu/program/ports.hpp"

namespace cellwise {

// `uniforms` is the frame of the prologue. `failures` and `poll` may be null.
void run_with_effects(const Fused& fused, std::span<const Array> arrays, const BatchShape& batch,
                      const Ports& ports, const char* uniforms, Arena& arena, Failures* failures,
                      Poll poll);

}  // namespace cellwise
