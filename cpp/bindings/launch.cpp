#include "bindings/launch.hpp"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <cstdlib>
#include <memory>
#include <string>
#include <tuple>

#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"
#include "cpu/isa.hpp"
#include "cpu/registry.hpp"
#include "cpu/stack.hpp"

namespace py = pybind11;

namespace cellwise {

namespace {

class BuiltIn final : public Launch {
 public:
  BuiltIn(const std::string& kernel, Dtypes dtypes, Call call)
      : Launch(std::move(dtypes)), call_(std::move(call)) {
    const auto sizes = std::ssize(call_.size), operands = std::ssize(call_.operands);
    if (operands > kMaxOperands || call_.inputs < 0 || call_.inputs >= operands ||
        call_.column_size >= sizes || find_kernel(kernel, 0).size_count != sizes) {
      throw py::value_error("wrong number of operands or sizes for " + kernel);
    }
    for (int isa = 0; isa < isa_count(); ++isa) select_.push_back(find_kernel(kernel, isa).select);
  }

  void run(std::span<const Array> arrays, Failures* failures, Poll poll) const override {
    const int isa = current_isa();
    run_with_stack(kKernelStackBytes, poll,
                   [&](Poll own) { run_batch(call_, select_[isa], isa, arrays, failures, own); });
  }

  std::vector<Index> batch(std::span<const Array> arrays) const override {
    const Array& result = arrays[call_.inputs];
    return {result.shape,
            result.shape + result.rank - call_.operands[call_.inputs].cell_shape.size()};
  }

 private:
  Call call_;
  std::vector<SelectKernel> select_;  // For each instruction set.
};

using OperandFields = std::tuple<std::string, bool, std::vector<int>, bool>;

std::unique_ptr<Launch> built_in(const std::string& kernel, const std::string& computing_type,
                                 std::vector<int> sizes, std::vector<double> options,
                                 const std::vector<OperandFields>& operands, int inputs,
                                 int column_size, double nanoseconds) {
  Call call{parse_dtype(computing_type),
            std::move(sizes),
            std::move(options),
            {},
            inputs,
            column_size,
            nanoseconds};
  Dtypes dtypes{{}, inputs};
  for (const auto& [stored, complex, cell_shape, has_columns] : operands) {
    dtypes.each.push_back(parse_dtype(stored));
    call.operands.push_back({dtypes.each.back(), complex, cell_shape, has_columns});
  }
  return std::make_unique<BuiltIn>(kernel, std::move(dtypes), std::move(call));
}

Dtypes make_dtypes(const std::vector<std::string>& inputs,
                   const std::vector<std::string>& results) {
  Dtypes dtypes{{}, static_cast<int>(inputs.size())};
  for (const auto* side : {&inputs, &results}) {
    for (const std::string& name : *side) dtypes.each.push_back(parse_dtype(name));
  }
  return dtypes;
}

// Returns the mask of the failed cells, or None if none failed or `report` is false.
py::object run_launch(const Launch& launch, py::handle objects, bool report) {
  const ArrayList arrays = read_arrays(objects, launch.dtypes());
  Failures failures;
  run_without_gil([&](Poll poll) { launch.run(arrays, report ? &failures : nullptr, poll); });
  unsigned char* flags = failures.release();
  if (!flags) return py::none();
  const py::capsule owner(flags, [](void* memory) { std::free(memory); });
  const auto batch = launch.batch(arrays);
  return py::array(py::dtype::of<bool>(), std::vector<py::ssize_t>(batch.begin(), batch.end()),
                   flags, owner);
}

}  // namespace

void bind_launch(py::module_& module) {
  using namespace py::literals;
  py::class_<Dtypes>(module, "Dtypes").def(py::init(&make_dtypes));
  py::class_<Launch>(module, "Launch").def("run", &run_launch);
  module.def("built_in", &built_in, "kernel"_a, "computing_type"_a, "sizes"_a, "options"_a,
             "operands"_a, "inputs"_a, "column_size"_a, "nanoseconds"_a);
}

}  // namespace cellwise
