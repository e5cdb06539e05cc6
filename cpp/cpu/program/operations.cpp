#include "cpu/program/operations.hpp"

#include <span>
#include <stdexcept>
#include <string>

namespace cellwise {

Operation find_operation(const char* name, DType type, int isa) {
  const Operations& table = operations(isa);
  for (const NamedOperation& entry : std::span(table.entries, table.count)) {
    const Operation of_float = type == DType::float32 ? entry.of_float32 : entry.of_float64;
    const Operation found = type == DType::int64 ? entry.of_int64 : of_float;
    if (found && std::string_view(name) == entry.name) return found;
  }
  throw std::invalid_argument(std::string("the interpreter has no ") + name + " for this type");
}

}  // namespace cellwise
