#include "cpu/registry.hpp"

#include <span>
#include <stdexcept>
#include <string>

#include "cpu/isa.hpp"

#define CW_DECLARE_FAMILY(family) CW_PER_ISA(cellwise::KernelFamily, family##_kernels)
CW_FOR_EACH_FAMILY(CW_DECLARE_FAMILY)

namespace cellwise {

const KernelEntry& find_kernel(std::string_view name, int isa) {
#define CW_FAMILY(family) family##_kernels(isa),
  for (const KernelFamily& family : {CW_FOR_EACH_FAMILY(CW_FAMILY)}) {
    for (const KernelEntry& entry : std::span(family.entries, family.count)) {
      if (name == entry.name) return entry;
    }
  }
  throw std::invalid_argument("no kernel is named " + std::string(name));
}

}  // namespace cellwise
