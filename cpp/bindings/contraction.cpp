#include "bindings/contraction.hpp"

#include <string>

#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"
#include "cpu/contraction/blocked.hpp"
#include "cpu/contraction/chain.hpp"
#include "cpu/stack.hpp"

namespace py = pybind11;

namespace cellwise {
namespace {

// The plan's named tuples have the fields of the structs, under the same names.
template <class T>
T field(py::handle object, const char* name) {
  return object.attr(name).cast<T>();
}

DType dtype_field(py::handle object) { return parse_dtype(field<std::string>(object, "type")); }

template <class Read>
auto list_field(py::handle object, const char* name, Read read) {
  std::vector<decltype(read(object))> items;
  for (const py::handle item : object.attr(name)) items.push_back(read(item));
  return items;
}

template <class T>
std::vector<T> numbers_field(py::handle object, const char* name) {
  return list_field(object, name, [](py::handle item) { return item.cast<T>(); });
}

Program read_program(py::handle program) {
  const auto port = [](py::handle x) {
    return Program::Port{field<int>(x, "array"), field<int>(x, "part"), dtype_field(x)};
  };
  const auto uniform = [](py::handle x) {
    return Program::Uniform{dtype_field(x), field<int>(x, "word"), field<double>(x, "literal")};
  };
  const auto instruction = [](py::handle x) {
    return Program::Instruction{find_operation(field<std::string>(x, "op"), dtype_field(x)),
                                dtype_field(x), field<int>(x, "result"),
                                numbers_field<int>(x, "args"),
                                numbers_field<double>(x, "coefficients")};
  };
  return {list_field(program, "inputs", port), list_field(program, "outputs", port),
          list_field(program, "uniforms", uniform), field<int>(program, "temporaries"),
          list_field(program, "instructions", instruction)};
}

Step read_step(py::handle plan, py::handle epilogue) {
  const py::object step = plan.attr("step");
  const auto dtype = [](py::handle name) { return parse_dtype(name.cast<std::string>()); };
  return {dtype_field(step), list_field(step, "stored", dtype), field<int>(step, "results"),
          epilogue.is_none() ? Program{} : read_program(epilogue),
          field<double>(plan, "nanoseconds")};
}

Blocked read_blocked(py::handle plan, py::handle epilogue) {
  const auto axis = [](py::handle x) {
    return TiledAxis{field<int>(x, "group"), field<Index>(x, "extent"), field<Index>(x, "tile"),
                     numbers_field<Index>(x, "strides")};
  };
  const auto layout = [](py::handle x) {
    const auto s = numbers_field<Index>(x, "strides");
    return Layout{
        field<bool>(x, "in_place"), {s.at(0), s.at(1), s.at(2), s.at(3)}, field<Index>(x, "bytes")};
  };
  const int conjugated = field<int>(plan.attr("step"), "conjugated");
  return {read_step(plan, epilogue),
          static_cast<Method>(field<int>(plan, "method")),
          list_field(plan, "axes", axis),
          layout(plan.attr("a")),
          layout(plan.attr("b")),
          layout(plan.attr("c")),
          list_field(plan, "rows", layout),
          numbers_field<int>(plan, "prefetched"),
          {conjugated == 0, conjugated == 1},
          field<Index>(plan, "splits")};
}

Chain read_chain(py::handle plan, py::handle epilogue) {
  const auto view = [](py::handle x) {
    return Chain::View{numbers_field<Index>(x, "shape"), numbers_field<Index>(x, "strides"),
                       field<int>(x, "cell_rank")};
  };
  const auto position = [](py::handle x) {
    const auto abc = x.cast<py::tuple>();
    return Position{abc[0].cast<int>(), abc[1].cast<int>(), abc[2].cast<int>()};
  };
  const auto link = [&](py::handle x) {
    return Link{field<int>(x, "a"),
                field<int>(x, "b"),
                field<int>(x, "c"),
                field<bool>(x, "conjugate"),
                list_field(x, "batch", position),
                list_field(x, "rows", position),
                list_field(x, "columns", position),
                list_field(x, "summed", position)};
  };
  return {read_step(plan, epilogue), list_field(plan, "views", view),
          field<int>(plan.attr("step"), "factors"), numbers_field<int>(plan, "intermediates"),
          list_field(plan, "links", link)};
}

// The arrays must have the shapes and strides from which the step was planned.
template <class Kind>
void run_step(const Kind& step, const py::list& objects, const py::bytes& constants) {
  const int count = static_cast<int>(step.stored.size());
  if (std::ssize(objects) != count) throw py::value_error("wrong number of arrays");
  std::vector<char*> data(count);
  for (int i = 0; i < count; ++i) {
    Array array;
    read_array(objects[i], step.stored[i], i >= count - step.results, array);
    data[i] = array.data;
  }
  const std::string_view words = constants;
  run_without_gil([&](Poll poll) {
    run_with_stack(kKernelStackBytes, poll,
                   [&](Poll own) { step.run({data, words, current_isa(), own}); });
  });
}

}  // namespace

void bind_contraction(py::module_& module) {
  py::class_<Blocked>(module, "Blocked")
      .def(py::init(&read_blocked))
      .def("run", &run_step<Blocked>);
  py::class_<Chain>(module, "Chain").def(py::init(&read_chain)).def("run", &run_step<Chain>);
  module.def("vector_bytes", [] { return operations(current_isa()).vector_bytes; });
}

}  // namespace cellwise
