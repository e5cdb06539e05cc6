#include "bindings/fused.hpp"

#include <pybind11/stl.h>

#include <memory>

#include "bindings/fields.hpp"
#include "bindings/launch.hpp"
#include "cpu/library.hpp"
#include "cpu/program/fused.hpp"
#include "cpu/registry.hpp"
#include "cpu/stack.hpp"

namespace py = pybind11;

namespace cellwise {
namespace {

class FusedLaunch final : public Launch {
 public:
  // `program` is an `Assembled` of fusion/_cpu/_assembly.py, and `library` has its compiled stages.
  FusedLaunch(Dtypes dtypes, py::handle program, const std::string& library)
      : Launch(std::move(dtypes)) {
    fused_.isa = field<int>(program, "isa");
    fused_.lanes = field<int>(program, "lanes");
    fused_.granule = field<int>(program, "granule");
    fused_.padding = field<int>(program, "padding");
    fused_.vector_nanoseconds = field<double>(program, "vector_nanoseconds");
    fused_.nanoseconds = field<double>(program, "nanoseconds");
    fused_.frame_bytes = field<Index>(program, "frame_bytes");
    fused_.uniform_bytes = field<Index>(program, "uniform_bytes");
    fused_.literals = field<std::string>(program, "literals");
    fused_.registers = field<decltype(fused_.registers)>(program, "registers");
    fused_.inputs = list_field(program, "inputs", read_port);
    fused_.outputs = list_field(program, "outputs", read_port);
    fused_.failed = field<int>(program, "failed");
    fused_.failed_type = dtype_field(program, "failed_type");
    fused_.forms = list_field(program, "forms", [](py::handle x) {
      return CellForm{dtype_field(x, "dtype"), numbers_field<Index>(x, "shape")};
    });
    fused_.first_result = this->dtypes().inputs;
    fused_.first_scratch = static_cast<int>(this->dtypes().each.size());
    fused_.summed = numbers_field<int>(program, "summed");
    fused_.streamed = numbers_field<int>(program, "streamed");
    fused_.prologue = read_instructions(program, "prologue");
    fused_.stages = read_stages(program, library);
  }

  void run(std::span<const Array> arrays, Failures* failures, Poll poll) const override {
    run_with_stack(kSnippetStackBytes, poll, [&](Poll own) { fused_.run(arrays, failures, own); });
  }

  std::vector<Index> batch(std::span<const Array> arrays) const override {
    const BatchShape shape = fused_.batch(arrays);
    return {shape.extent, shape.extent + shape.rank};
  }

 private:
  static Port read_port(py::handle x) {
    const DType stored = dtype_field(x, "stored");
    return {field<int>(x, "array"),
            {stored, part_count(stored) == 2, numbers_field<int>(x, "cell_shape"), false},
            dtype_field(x),
            field<Index>(x, "offset"),
            field<bool>(x, "uniform"),
            field<int>(x, "ahead")};
  }

  static BoxAccess read_access(py::handle x) {
    using enum BoxAccess::Kind;
    const auto op = field<std::string>(x, "op");
    const py::object box = x.attr("box");
    return {op == "load"    ? load
            : op == "store" ? store
                            : sum,
            field<int>(x, "array"),
            dtype_field(x),
            numbers_field<int>(box, "axes"),
            numbers_field<Index>(box, "start"),
            numbers_field<int>(box, "shape"),
            field<std::vector<std::vector<Index>>>(box, "steps"),
            numbers_field<int>(x, "indices"),
            numbers_field<int>(x, "numbers")};
  }

  std::vector<Stage> read_stages(py::handle owner, const std::string& library) {
    return list_field(owner, "stages", [&](py::handle x) {
      const auto name = field<std::string>(x, "name");
      const bool compiled = !library.empty() && !name.empty();
      Stage stage{read_instructions(x, "instructions"),
                  compiled ? find_function<Compiled>(library, name) : nullptr,
                  field<int>(x, "group")};
      if (const py::object access = x.attr("access"); !access.is_none()) {
        stage.access = static_cast<int>(fused_.accesses.size());
        fused_.accesses.push_back(read_access(access));
      }
      if (const py::object loop = x.attr("loop"); !loop.is_none()) {
        fused_.loops.push_back({field<Index>(loop, "steps"), field<int>(loop, "condition"),
                                dtype_field(loop), read_stages(loop, library)});
        stage.loop = static_cast<int>(fused_.loops.size()) - 1;
      }
      return stage;
    });
  }

  std::vector<Instruction> read_instructions(py::handle owner, const char* name) {
    return list_field(owner, name, [&](py::handle x) { return read_instruction(x); });
  }

  Instruction read_instruction(py::handle x) {
    const DType type = dtype_field(x);
    if (!py::hasattr(x, "kernel")) {
      const auto& places = fused_.places.emplace_back(numbers_field<int>(x, "places"));
      const auto& values =
          fused_.coefficients.emplace_back(numbers_field<double>(x, "coefficients"));
      return {find_operation(field<std::string>(x, "op").c_str(), type, fused_.isa),
              {places.data(), field<int>(x, "rows"), field<int>(x, "terms"), values.data()}};
    }
    auto size = numbers_field<int>(x, "sizes");
    const KernelEntry& entry = find_kernel(field<std::string>(x, "kernel"), fused_.isa);
    const TileKernel kernel = entry.select(type, size.data());
    if (!kernel.run) throw py::value_error("the kernel is not compiled for this type and size");
    const bool keeps = kernel.state_bytes > 0 && field<bool>(x, "first_is_uniform");
    fused_.calls.push_back(
        {kernel, part_of(type), std::move(size), numbers_field<double>(x, "options"),
         field<std::vector<std::vector<int>>>(x, "operands"), field<int>(x, "inputs"),
         field<int>(x, "failed"), keeps ? fused_.kept_calls++ : -1});
    return {nullptr, {nullptr, 0, static_cast<int>(fused_.calls.size()) - 1, nullptr}};
  }

  Fused fused_;
};

}  // namespace

void bind_fused(py::module_& module) {
  module.def("has_constant_sizes", [] { return operations(current_isa()).has_constant_sizes; });
  module.def("fused", [](Dtypes dtypes, py::handle program, const std::string& library) {
    return std::unique_ptr<Launch>(new FusedLaunch(std::move(dtypes), program, library));
  });
}

}  // namespace cellwise
