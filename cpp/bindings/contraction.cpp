#include "bindings/contraction.hpp"

#include <algorithm>
#include <bit>
#include <memory>
#include <string>

#include "bindings/arrays.hpp"
#include "bindings/fields.hpp"
#include "bindings/gil.hpp"
#include "cpu/contraction/steps.hpp"
#include "cpu/copies.hpp"
#include "cpu/library.hpp"
#include "cpu/stack.hpp"

namespace py = pybind11;

namespace cellwise {
namespace {

Program read_program(py::handle program) {
  const auto port = [](py::handle x) {
    return Program::Port{field<int>(x, "array"), field<int>(x, "part"), dtype_field(x)};
  };
  const auto uniform = [](py::handle x) {
    return Program::Uniform{dtype_field(x), field<int>(x, "word"), field<double>(x, "literal")};
  };
  const auto instruction = [](py::handle x) {
    Program::Instruction read{
        {}, numbers_field<int>(x, "places"), numbers_field<double>(x, "coefficients")};
    const auto name = field<std::string>(x, "op");
    for (int isa = 0; isa < isa_count(); ++isa)
      read.by_isa[isa] = find_operation(name.c_str(), dtype_field(x), isa);
    return read;
  };
  Program read{list_field(program, "inputs", port), list_field(program, "outputs", port),
               list_field(program, "uniforms", uniform), field<int>(program, "temporaries"),
               list_field(program, "instructions", instruction)};
  if (const auto library = field<std::string>(program, "library"); !library.empty()) {
    // A schedule serves one instruction set.
    read.temporaries = 0;
    read.instructions.assign(1, {});
    std::ranges::fill(read.instructions[0].by_isa, find_function<Operation>(library, "epilogue"));
  }
  return read;
}

Step read_step(py::handle way, py::handle epilogue) {
  const py::object step = way.attr("step");
  const auto dtype = [](py::handle name) { return parse_dtype(name.cast<std::string>()); };
  return {dtype_field(step), list_field(step, "stored", dtype), field<int>(step, "results"),
          epilogue.is_none() ? Program{} : read_program(epilogue),
          field<double>(way, "nanoseconds")};
}

Blocked read_blocked(py::handle way, py::handle epilogue) {
  const auto axis = [](py::handle x) {
    return TiledAxis{field<int>(x, "group"), field<Index>(x, "extent"), field<Index>(x, "tile"),
                     numbers_field<Index>(x, "strides")};
  };
  const auto layout = [](py::handle x) {
    const auto s = numbers_field<Index>(x, "strides");
    return Layout{
        field<bool>(x, "in_place"), {s.at(0), s.at(1), s.at(2), s.at(3)}, field<Index>(x, "bytes")};
  };
  const int conjugated = field<int>(way.attr("step"), "conjugated");
  return {read_step(way, epilogue),
          static_cast<Method>(field<int>(way, "method")),
          list_field(way, "axes", axis),
          layout(way.attr("a")),
          layout(way.attr("b")),
          layout(way.attr("c")),
          list_field(way, "rows", layout),
          field<bool>(way, "streams"),
          {conjugated == 0, conjugated == 1},
          field<int>(way, "weighted"),
          field<Index>(way, "splits")};
}

Chain read_chain(py::handle way, py::handle epilogue) {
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
                field<bool>(x, "conjugate_a"),
                field<bool>(x, "conjugate_b"),
                list_field(x, "batch", position),
                list_field(x, "rows", position),
                list_field(x, "columns", position),
                list_field(x, "summed", position)};
  };
  return {read_step(way, epilogue),
          list_field(way, "views", view),
          field<int>(way.attr("step"), "factors"),
          numbers_field<int>(way, "intermediates"),
          list_field(way, "links", link),
          field<int>(way, "direct_cells")};
}

std::shared_ptr<Steps> read_steps(const py::list& ways, const py::list& temporary_bytes) {
  auto steps = std::make_shared<Steps>();
  for (const py::handle item : ways) {
    const auto fields = item.cast<py::tuple>();
    const py::handle way = fields[1], epilogue = fields[2];
    auto arrays = numbers_field<int>(way.attr("step"), "arrays");
    if (fields[0].cast<bool>()) {
      steps->entries.push_back({read_chain(way, epilogue), std::move(arrays)});
    } else {
      steps->entries.push_back({read_blocked(way, epilogue), std::move(arrays)});
    }
  }
  for (const py::handle bytes : temporary_bytes)
    steps->temporary_bytes.push_back(bytes.cast<Index>());
  return steps;
}

// A contraction on arrays whose shapes differ at most in an open size. It keeps the steps for the
// last arrays that it met, and asks Python for the schedule of any others.
class Contraction {
 public:
  Contraction(Dtypes dtypes, py::function find_schedule, std::string constants)
      : dtypes_(std::move(dtypes)),
        find_schedule_(std::move(find_schedule)),
        constants_(std::move(constants)) {}

  void run(py::handle objects, bool) {
    const ArrayList arrays = read_arrays(objects, dtypes_);
    const int isa = current_isa();
    // The GIL guards the members. Another thread may replace the steps while these run.
    const std::shared_ptr<const Steps> steps =
        isa == isa_ && are_like_last(arrays) ? steps_ : fit(arrays, isa);
    const auto body = [&](Poll poll) {
      run_with_stack(kKernelStackBytes, poll,
                     [&](Poll own) { steps->run(arrays, constants_, isa, own); });
    };
    steps->is_brief() ? body(nullptr) : run_without_gil(body);
  }

 private:
  bool are_like_last(std::span<const Array> arrays) const {
    auto last = layout_.begin();
    for (const Array& x : arrays) {
      if (layout_.end() - last < 2 * x.rank) return false;
      for (int a = 0; a < x.rank; ++a) {
        if (*last++ != x.shape[a] || *last++ != x.stride[a]) return false;
      }
    }
    return true;
  }

  std::shared_ptr<Steps> fit(std::span<const Array> arrays, int isa) {
    const auto is_row_major = [](const Array& x) { return is_dense(x, element_count(x)); };
    const bool row_major = std::ranges::all_of(arrays, is_row_major);
    Index longest = 0;
    for (const Array& x : arrays) {
      for (int a = 0; a < x.rank; ++a) longest = std::max(longest, x.shape[a]);
    }
    // A class of sizes is made of whole octaves: see contraction/_schedules.py.
    const int octave = row_major ? std::bit_width(static_cast<std::size_t>(longest - 1)) : -1;
    if (isa == isa_ && row_major && octave == octave_ && has_one_long_axis_) {
      scale_.size[0] = longest;
    } else {
      ask(arrays, row_major, isa);
    }
    isa_ = isa;
    octave_ = octave;
    layout_.clear();
    for (const Array& x : arrays) {
      for (int a = 0; a < x.rank; ++a) layout_.insert(layout_.end(), {x.shape[a], x.stride[a]});
    }
    if (scale_.size.empty()) return steps_ = schedule_;
    // Assigning reuses the memory of the last steps, if no call is still running them.
    if (steps_.use_count() != 1) steps_ = std::make_shared<Steps>();
    (*steps_ = *schedule_).resize(scale_);
    return steps_;
  }

  void ask(std::span<const Array> arrays, bool row_major, int isa) {
    const auto of_each = [&](auto member) {
      const py::tuple each(arrays.size());
      for (std::size_t i = 0; i < arrays.size(); ++i) {
        const py::tuple own(arrays[i].rank);
        for (int a = 0; a < arrays[i].rank; ++a) own[a] = (arrays[i].*member)[a];
        each[i] = own;
      }
      return py::object(each);
    };
    const py::tuple answer = call_or_throw(find_schedule_, of_each(&Array::shape),
                                           row_major ? py::none() : of_each(&Array::stride),
                                           py::int_(operations(isa).vector_bytes));
    const py::sequence stand_ins = answer[1].attr("stand_ins"), sizes = answer[1].attr("sizes");
    schedule_ = answer[0].attr("in_core").cast<std::shared_ptr<Steps>>();
    scale_ = {};
    has_one_long_axis_ = stand_ins.size() == 1 && stand_ins[0].cast<Index>() != 0;
    for (std::size_t i = 0; i < stand_ins.size(); ++i) {
      if (const auto stand_in = stand_ins[i].cast<Index>()) {
        scale_.stand_in.push_back(stand_in);
        scale_.size.push_back(sizes[i].cast<Index>());
      }
    }
  }

  const Dtypes dtypes_;
  const py::function find_schedule_;
  const std::string constants_;
  int isa_ = -1, octave_ = -1;
  std::vector<Index> layout_;  // The size and stride of each axis of the last arrays.
  Scale scale_;
  bool has_one_long_axis_ = false;
  std::shared_ptr<Steps> schedule_, steps_;  // With the stand-ins, and with the real sizes.
};

}  // namespace

void bind_contraction(py::module_& module) {
  py::class_<Steps, std::shared_ptr<Steps>>(module, "Steps").def(py::init(&read_steps));
  py::class_<Contraction>(module, "Contraction")
      .def(py::init<Dtypes, py::function, std::string>())
      .def("run", &Contraction::run);
  module.def("vector_bytes", [] { return operations(current_isa()).vector_bytes; });
}

}  // namespace cellwise
