// Choosing an instruction set at run time.
//
// The folders lanes/ and kernels/ are compiled once per instruction set, with `cw` defined as
// cw_avx2 and so on, so that the linker never merges their inline functions. For the same reason
// that code uses nothing from the standard library, and has no dynamic initialisers.
#pragma once

#include "cellwise_build.hpp"

namespace cellwise {

inline constexpr int kMostIsas = 3;

// Instruction sets are numbered as built, from the oldest.
int isa_count();
const char* isa_name(int isa);
bool isa_runs_here(int isa);
int current_isa();
void set_current_isa(int isa);

}  // namespace cellwise

#define CW_DECLARE_IN_ISA(isa, Type, name) \
  namespace cw_##isa {                     \
    extern const Type name;                \
  }
#define CW_ADDRESS_IN_ISA(isa, Type, name) &cw_##isa::name,

// Declares a constant `cw::name` that each instruction set defines, and `cellwise::name(isa)`,
// which picks one.
#define CW_PER_ISA(Type, name)                                                              \
  CW_FOR_EACH_ISA(CW_DECLARE_IN_ISA, Type, name)                                            \
  namespace cellwise {                                                                      \
  inline const Type& name(int isa) {                                                        \
    static constexpr const Type* kAll[] = {CW_FOR_EACH_ISA(CW_ADDRESS_IN_ISA, Type, name)}; \
    return *kAll[isa];                                                                      \
  }                                                                                         \
  }
