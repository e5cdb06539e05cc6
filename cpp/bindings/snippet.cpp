#include "bindings/snippet.hpp"

#include <pybind11/stl.h>

#include <memory>
#include <tuple>

#include "bindings/launch.hpp"
#include "cpu/isa.hpp"
#include "cpu/snippet.hpp"
#include "cpu/stack.hpp"

namespace py = pybind11;

namespace cellwise {
namespace {

// Those of SnippetSlot.
using SlotFields = std::tuple<std::string, std::string, std::string, std::vector<int>, int, bool>;

Access parse_access(const std::string& name) {
  const char* names[] = {"gather", "scatter",    "sum",         "load",
                         "store",  "whole_read", "whole_write", "whole_sum"};
  for (int i = 0; i < std::ssize(names); ++i) {
    if (name == names[i]) return static_cast<Access>(i);
  }
  throw py::value_error("the core has no access " + name);
}

std::shared_ptr<Snippet> make_snippet(const std::string& library, const std::string& isa_wanted,
                                      const std::string& computing_type,
                                      const std::vector<SlotFields>& fields, bool numbered,
                                      bool serial) {
  int isa = 0;
  while (isa < isa_count() && isa_wanted != isa_name(isa)) ++isa;
  if (isa == isa_count()) throw py::value_error("the core has no instruction set " + isa_wanted);
  std::vector<SnippetSlot> slots;
  for (const auto& [access, stored, computed, cell_shape, array, copied] : fields) {
    slots.push_back({parse_access(access), parse_dtype(stored), parse_dtype(computed), cell_shape,
                     array, copied});
  }
  return std::make_shared<Snippet>(library, isa, parse_dtype(computing_type), std::move(slots),
                                   numbered, serial);
}

class SnippetLaunch final : public Launch {
 public:
  SnippetLaunch(std::shared_ptr<const Snippet> snippet, Dtypes dtypes, std::vector<Index> batch)
      : Launch(std::move(dtypes)), snippet_(std::move(snippet)), batch_(std::move(batch)) {}

  void run(std::span<const Array> arrays, Failures* failures, Poll poll) const override {
    run_with_stack(kSnippetStackBytes, poll, [&](Poll own) {
      snippet_->run(arrays, dtypes().inputs, batch_, failures, own);
    });
  }

  std::vector<Index> batch(std::span<const Array>) const override { return batch_; }

 private:
  std::shared_ptr<const Snippet> snippet_;
  std::vector<Index> batch_;
};

std::unique_ptr<Launch> on_batch(std::shared_ptr<Snippet> snippet, Dtypes dtypes,
                                 std::vector<Index> batch) {
  return std::make_unique<SnippetLaunch>(std::move(snippet), std::move(dtypes), std::move(batch));
}

}  // namespace

void bind_snippet(py::module_& module) {
  using namespace py::literals;
  py::class_<Snippet, std::shared_ptr<Snippet>>(module, "Snippet")
      .def(py::init(&make_snippet), "library"_a, "isa"_a, "computing_type"_a, "slots"_a,
           "numbered"_a, "serial"_a)
      .def_property_readonly("is_wide", &Snippet::is_wide)
      .def("on", &on_batch);
}

}  // namespace cellwise
