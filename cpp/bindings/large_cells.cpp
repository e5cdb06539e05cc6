#include "bindings/large_cells.hpp"

#include <pybind11/numpy.h>

#include <algorithm>
#include <array>
#include <vector>

#include "bindings/gil.hpp"
#include "cpu/large_cells.hpp"

namespace py = pybind11;

namespace cellwise {
namespace {

DType floating_type_of(const py::array& x) {
  const std::size_t place = std::string_view("fdFD").find(x.dtype().char_());
  if (x.size() == 0 || place == std::string_view::npos) {
    throw py::value_error("a large cell must be floating, and not empty");
  }
  return std::array{DType::float32, DType::float64, DType::complex64, DType::complex128}[place];
}

// Describes an array in place. These calls are so brief that `read_arrays` would double their time.
void describe(const py::array& x, Array& array) {
  array.dtype = floating_type_of(x);
  array.data = static_cast<char*>(const_cast<void*>(x.data()));
  array.rank = static_cast<int>(x.ndim());
  std::copy_n(x.shape(), array.rank, array.shape);
  std::copy_n(x.strides(), array.rank, array.stride);
}

ArrayList read_both(const py::array& x, const py::array& y) {
  ArrayList both(2);
  describe(x, both[0]);
  describe(y, both[1]);
  return both;
}

void check_alike(const py::array& x, const py::array& y) {
  const py::ssize_t rank = x.ndim();
  if (rank < 2 || y.ndim() != rank || floating_type_of(x) != floating_type_of(y) ||
      !std::equal(x.shape(), x.shape() + rank - 2, y.shape())) {
    throw py::value_error("two factors must have the same dtype and batch");
  }
}

ArrayList read_factors(const py::array& x, const py::array& y) {
  check_alike(x, y);
  if (!x.writeable() || !y.writeable()) throw py::value_error("a factor is read-only");
  return read_both(x, y);
}

// Returns Q, R and Qᴴ·b, where Q has `side` columns. Without `with_q` or `b`, one of them is None.
py::tuple qr_of(const py::array& a, const py::object& b, py::ssize_t side, bool with_q) {
  const py::array right = b.is_none() ? a : py::array(b);
  check_alike(a, right);
  const py::ssize_t last = a.ndim() - 1, m = a.shape(last - 1), n = a.shape(last);
  if (right.shape(last - 1) != m || (side != m && side != std::min(m, n))) {
    throw py::value_error("qr needs the rows of a in b, and a side that Q can have");
  }
  const ArrayList arrays(5);
  describe(a, arrays[0]);
  describe(right, arrays[1]);
  const auto result = [&](int place, py::ssize_t rows, py::ssize_t columns) -> py::object {
    std::vector shape(a.shape(), a.shape() + a.ndim());
    shape[last - 1] = rows, shape[last] = columns;
    const py::array x(a.dtype(), std::move(shape));
    describe(x, arrays[place]);
    return x;
  };
  const py::object q = with_q ? result(2, m, side) : py::none(), r = result(3, side, n);
  const py::object c = b.is_none() ? b : result(4, side, right.shape(last));
  const Array* const given = b.is_none() ? nullptr : &arrays[1];
  run_without_gil([&](Poll poll) {
    householder_qr(arrays[0], given, with_q ? &arrays[2] : nullptr, arrays[3],
                   given ? &arrays[4] : nullptr, poll);
  });
  return py::make_tuple(q, r, c);
}

// Over the last `rank` axes. Returns the sums, and what `sum_powers` does.
py::tuple sum_powers_of(const py::array& x, int rank, int order, double unit) {
  if (x.dtype().kind() != 'f' || rank < 0 || rank > x.ndim() || order < 0 || order > kLargest) {
    throw py::value_error("sum_powers needs a real array, some of its axes and a known order");
  }
  const py::array_t<double> sums(std::vector(x.shape(), x.shape() + x.ndim() - rank));
  const ArrayList arrays = read_both(x, sums);
  while (arrays[1].rank < arrays[0].rank) arrays[1].shape[arrays[1].rank++] = 1;
  bool in_range = false;
  run_without_gil(
      [&](Poll poll) { in_range = sum_powers(arrays[0], arrays[1], order, unit, poll); });
  return py::make_tuple(sums, in_range);
}

bool all_is_within(const py::object& array_or_scalar, double low, double high, bool or_zero) {
  const Bounds bounds{low, high, or_zero};
  const py::array x = array_or_scalar;
  if (x.dtype().kind() != 'f') throw py::value_error("is_within needs a real array");
  if (x.size() == 0) return true;
  Array array;
  describe(x, array);
  if (x.size() < 1 << 15) return is_within(array, bounds);  // Too brief to free the GIL.
  bool answer = false;
  run_without_gil([&](Poll) { answer = is_within(array, bounds); });
  return answer;
}

// A NumPy array on another library's memory, which `owner` keeps alive. Strides are in elements.
py::array view_of(const py::object& owner, const py::dtype& dtype, std::uintptr_t address,
                  const py::tuple& shape, const py::tuple& strides) {
  std::vector<py::ssize_t> sizes(shape.size()), steps(shape.size());
  for (std::size_t a = 0; a < sizes.size(); ++a) {
    sizes[a] = shape[a].cast<py::ssize_t>();
    steps[a] = strides[a].cast<py::ssize_t>() * dtype.itemsize();
  }
  return {dtype, std::move(sizes), std::move(steps), reinterpret_cast<void*>(address), owner};
}

void check_square(const py::array& x) {
  if (x.ndim() < 2 || x.shape(x.ndim() - 1) != x.shape(x.ndim() - 2)) {
    throw py::value_error("the cells must be square");
  }
}

// The result has the fields of `Survey` on its last axis.
py::array survey_of(const py::array& given) {
  const py::array cells = py::array::ensure(given, py::array::c_style);
  if (!cells) throw std::bad_alloc();
  check_square(cells);
  std::vector shape(cells.shape(), cells.shape() + cells.ndim() - 1);
  shape.back() = sizeof(Survey) / sizeof(double);
  const py::array_t<double> found(shape);
  const ArrayList arrays = read_both(cells, found);
  run_without_gil([&](Poll) { survey(arrays[0], reinterpret_cast<Survey*>(arrays[1].data)); });
  return found;
}

template <class T>
using DenseArray = py::array_t<T, py::array::c_style | py::array::forcecast>;

// Returns the mantissas and the exponents. A cell's pivots and swaps are on the last axis.
py::tuple determinants_of(const DenseArray<std::complex<double>>& pivots,
                          const DenseArray<int>& swaps, double low, double high) {
  if (pivots.ndim() == 0 || swaps.size() != pivots.size()) {
    throw py::value_error("determinants needs a swap for each pivot");
  }
  const std::vector batch(pivots.shape(), pivots.shape() + pivots.ndim() - 1);
  const std::size_t n = pivots.shape(pivots.ndim() - 1);
  py::array_t<std::complex<double>> mantissas(batch);
  py::array_t<Index> exponents(batch);
  for (py::ssize_t i = 0; i < mantissas.size(); ++i) {
    const auto found = determinant({pivots.data() + i * n, n}, swaps.data() + i * n, low, high);
    mantissas.mutable_data()[i] = found.mantissa;
    exponents.mutable_data()[i] = found.exponent;
  }
  return py::make_tuple(mantissas, exponents);
}

}  // namespace

void bind_large_cells(py::module_& module) {
  module.def("sum_powers", &sum_powers_of);
  module.def("largest", [](const py::array& x, int rank) -> py::object {
    return sum_powers_of(x, rank, kLargest, 1)[0];
  });
  module.def("is_within", &all_is_within, py::arg(), py::arg(), py::arg(), py::arg() = false);
  module.def("view", &view_of);
  module.def("determinants", &determinants_of);
  module.def("qr", &qr_of);
  module.def("bound_condition", [](const py::array& triangles) {
    check_square(triangles);
    const py::ssize_t* const shape = triangles.shape();
    const py::array_t<double> bounds(std::vector(shape, shape + triangles.ndim() - 2));
    const ArrayList arrays = read_both(triangles, bounds);
    run_without_gil(
        [&](Poll) { bound_condition(arrays[0], reinterpret_cast<double*>(arrays[1].data)); });
    return bounds;
  });
  module.def("survey", &survey_of);
  module.def("fix_phases", [](const py::array& vectors) {
    fix_phases(read_factors(vectors, vectors)[0], nullptr);
  });
  module.def("fix_paired_phases", [](const py::array& vectors, const py::array& paired) {
    const ArrayList arrays = read_factors(vectors, paired);
    fix_phases(arrays[0], &arrays[1]);
  });
  module.def("fix_signs", [](const py::array& q, const py::array& r) {
    const ArrayList arrays = read_factors(q, r);
    fix_signs(arrays[0], arrays[1]);
  });
}

}  // namespace cellwise
