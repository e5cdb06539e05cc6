#include "bindings/large_cells.hpp"

#include <pybind11/numpy.h>

#include <vector>

#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"
#include "cpu/large_cells.hpp"

namespace py = pybind11;

namespace cellwise {
namespace {

// A floating array that is not empty, and a new float64 result for it.
ArrayList with_result(const py::array& x, const py::array& result) {
  const auto dtype = x.dtype().char_();
  if (x.size() == 0 || std::string_view("fdFD").find(dtype) == std::string_view::npos) {
    throw py::value_error("a large cell must be floating, and not empty");
  }
  const DType real = dtype == 'f' ? DType::float32 : DType::float64;
  const DType complex = dtype == 'F' ? DType::complex64 : DType::complex128;
  py::list both;
  both.append(x);
  both.append(result);
  return read_arrays(both, {{x.dtype().kind() == 'c' ? complex : real, DType::float64}, 1});
}

// Over the last `rank` axes.
py::array sum_powers_of(const py::array& x, int rank, int order, double unit) {
  if (x.dtype().kind() != 'f' || rank < 0 || rank > x.ndim() || order < 0 || order > 3) {
    throw py::value_error("sum_powers needs a real array, some of its axes and an order up to 3");
  }
  const py::array_t<double> sums(std::vector(x.shape(), x.shape() + x.ndim() - rank));
  const ArrayList arrays = with_result(x, sums);
  while (arrays[1].rank < arrays[0].rank) arrays[1].shape[arrays[1].rank++] = 1;
  run_without_gil([&](Poll poll) { sum_powers(arrays[0], arrays[1], order, unit, poll); });
  return sums;
}

// The result has the fields of `Survey` on its last axis.
py::array survey_of(const py::array& given) {
  const py::array cells = py::array::ensure(given, py::array::c_style);
  if (!cells) throw std::bad_alloc();
  if (cells.ndim() < 2 || cells.shape(cells.ndim() - 1) != cells.shape(cells.ndim() - 2)) {
    throw py::value_error("survey needs square cells");
  }
  std::vector shape(cells.shape(), cells.shape() + cells.ndim() - 1);
  shape.back() = sizeof(Survey) / sizeof(double);
  const py::array_t<double> found(shape);
  const ArrayList arrays = with_result(cells, found);
  run_without_gil([&](Poll) { survey(arrays[0], reinterpret_cast<Survey*>(arrays[1].data)); });
  return found;
}

}  // namespace

void bind_large_cells(py::module_& module) {
  module.def("sum_powers", &sum_powers_of);
  module.def("survey", &survey_of);
}

}  // namespace cellwise
