#include "bindings/snippet.hpp"

#include <pybind11/stl.h>

#include <memory>
#include <tuple>

#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"
#include "cpu/isa.hpp"
#include "cpu/snippet.hpp"
#include "cpu/stack.hpp"

namespace py = pybind11;

namespace cellwise {
namespace {

// Its access, its stored and computed dtypes, and its cell shape.
using SlotFields = std::tuple<std::string, std::string, std::string, std::vector<int>>;

Access parse_access(const std::string& name) {
  const char* names[] = {"gather", "scatter",    "sum",         "load",
                         "store",  "whole_read", "whole_write", "whole_sum"};
  for (int i = 0; i < std::ssize(names); ++i) {
    if (name == names[i]) return static_cast<Access>(i);
  }
  throw py::value_error("the core has no access " + name);
}

std::unique_ptr<Snippet> make_snippet(const std::string& library, const std::string& isa_wanted,
                                      const std::string& computing_type,
                                      const std::vector<SlotFields>& operands, bool numbered,
                                      bool serial) {
  int isa = 0;
  while (isa < isa_count() && isa_wanted != isa_name(isa)) ++isa;
  if (isa == isa_count()) throw py::value_error("the core has no instruction set " + isa_wanted);
  std::vector<SnippetSlot> slots;
  for (const auto& [access, stored, computed, cell_shape] : operands) {
    slots.push_back({parse_access(access), parse_dtype(stored), parse_dtype(computed), cell_shape});
  }
  return std::make_unique<Snippet>(library, isa, parse_dtype(computing_type), std::move(slots),
                                   numbered, serial);
}

// Returns Snippet::needs_copy, and runs only if that is 0.
std::uint64_t run_snippet(const Snippet& snippet, const py::list& objects, const py::tuple& shape) {
  const auto& slots = snippet.slots();
  if (objects.size() != slots.size() || shape.size() > kMaxRank) {
    throw py::value_error("wrong number of arrays or axes");
  }
  const ArrayList arrays(slots.size());
  for (std::size_t s = 0; s < slots.size(); ++s)
    read_array(objects[s], slots[s].stored, !slots[s].read_only(), arrays[s]);
  Index batch[kMaxRank];
  const std::size_t rank = shape.size();
  for (std::size_t a = 0; a < rank; ++a) batch[a] = shape[a].cast<Index>();

  if (const auto bits = snippet.needs_copy(arrays)) return bits;
  run_without_gil([&](Poll poll) {
    run_with_stack(kSnippetStackBytes, poll,
                   [&](Poll own) { snippet.run(arrays, {batch, rank}, own); });
  });
  return 0;
}

}  // namespace

void bind_snippet(py::module_& module) {
  using namespace py::literals;
  py::class_<Snippet>(module, "Snippet")
      .def(py::init(&make_snippet), "library"_a, "isa"_a, "computing_type"_a, "operands"_a,
           "numbered"_a, "serial"_a)
      .def("run", &run_snippet);
}

}  // namespace cellwise
