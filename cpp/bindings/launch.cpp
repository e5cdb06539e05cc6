#include "bindings/launch.hpp"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <cstdlib>
#include <tuple>

#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"
#include "cpu/isa.hpp"
#include "cpu/registry.hpp"
#include "cpu/stack.hpp"

namespace py = pybind11;

namespace cellwise {

Launch::Launch(const std::string& kernel, Call call) : call_(std::move(call)) {
  const auto sizes = std::ssize(call_.size), operands = std::ssize(call_.operands);
  if (operands > kMaxOperands || call_.inputs < 0 || call_.inputs >= operands ||
      call_.column_size >= sizes || find_kernel(kernel, 0).size_count != sizes) {
    throw py::value_error("wrong number of operands or sizes for " + kernel);
  }
  for (int isa = 0; isa < isa_count(); ++isa) select_.push_back(find_kernel(kernel, isa).select);
}

void Launch::run(std::span<const Array> arrays, Failures* failures, Poll poll) const {
  const int isa = current_isa();
  run_with_stack(kKernelStackBytes, poll,
                 [&](Poll own) { run_batch(call_, select_[isa], isa, arrays, failures, own); });
}

namespace {

using OperandFields = std::tuple<std::string, bool, std::vector<int>, bool>;

Launch make_launch(const std::string& kernel, const std::string& computing_type,
                   std::vector<int> sizes, std::vector<double> options,
                   const std::vector<OperandFields>& operands, int inputs, int column_size,
                   double nanoseconds) {
  Call call{parse_dtype(computing_type),
            std::move(sizes),
            std::move(options),
            {},
            inputs,
            column_size,
            nanoseconds};
  for (const auto& [stored, complex, cell_shape, has_columns] : operands) {
    call.operands.push_back({parse_dtype(stored), complex, cell_shape, has_columns});
  }
  return {kernel, std::move(call)};
}

py::object run_launch(const Launch& launch, const py::list& objects, bool report) {
  const Call& call = launch.call();
  if (objects.size() != call.operands.size()) throw py::value_error("wrong number of arrays");
  const int count = static_cast<int>(objects.size());
  const ArrayList arrays(count);
  for (int i = 0; i < count; ++i)
    read_array(objects[i], call.operands[i].stored, i >= call.inputs, arrays[i]);

  Failures failures;
  run_without_gil([&](Poll poll) { launch.run(arrays, report ? &failures : nullptr, poll); });
  unsigned char* flags = failures.release();
  if (!flags) return py::none();
  const py::capsule owner(flags, [](void* memory) { std::free(memory); });
  const Array& result = arrays[call.inputs];
  const Index* batch_end =
      result.shape + result.rank - call.operands[call.inputs].cell_shape.size();
  return py::array(py::dtype::of<bool>(), std::vector<py::ssize_t>(result.shape, batch_end), flags,
                   owner);
}

}  // namespace

void bind_launch(py::module_& module) {
  using namespace py::literals;
  py::class_<Launch>(module, "Launch")
      .def(py::init(&make_launch), "kernel"_a, "computing_type"_a, "sizes"_a, "options"_a,
           "operands"_a, "inputs"_a, "column_size"_a, "nanoseconds"_a)
      .def("run", &run_launch);
}

}  // namespace cellwise
