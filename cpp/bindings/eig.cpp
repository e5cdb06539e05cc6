#include "bindings/eig.hpp"

#include <pybind11/complex.h>
#include <pybind11/numpy.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <vector>

#include "bindings/gil.hpp"

namespace py = pybind11;

namespace cellwise {
namespace {

template <class T>
using Dense = py::array_t<T, py::array::c_style | py::array::forcecast>;

// NumPy makes the factor complex first, which decides the signs of zeros.
template <class S>
std::complex<S> scaled_by(std::complex<S> z, S factor) {
  return {z.real() * factor - z.imag() * 0, z.real() * 0 + z.imag() * factor};
}

template <class S>
S scaled_by(S x, S factor) {
  return x * factor;
}

// The power of two that takes a cell to the working scale. It is 0 for a cell that is not ordinary:
// one that is zero or not finite, may need balancing, or is at the edge of the range.
template <class S, class T>
S working_factor(const T* cell, py::ssize_t size) {
  constexpr bool kDouble = sizeof(S) == 8;
  constexpr int kWorkingExponent = kDouble ? 240 : 20, kMostBits = kDouble ? 700 : 90;
  S least = std::numeric_limits<S>::max(), largest = 0;
  for (py::ssize_t i = 0; i < size; ++i) {
    const S re = std::abs(std::real(cell[i])), im = std::abs(std::imag(cell[i]));
    if (!std::isfinite(re + im)) return 0;
    largest = std::max({largest, re, im});
    if (re + im != 0) least = std::min(least, std::max(re, im));
  }
  int exponent;
  const S mantissa = std::frexp(largest, &exponent);
  // Just below a power of two, the reference's logarithm may round up.
  const bool rounds_up = mantissa > 1 - 2048 * std::numeric_limits<S>::epsilon();
  if (largest == 0 || rounds_up || std::abs(exponent) > kMostBits) return 0;
  if (exponent - std::ilogb(least) > kMostBits) return 0;
  return std::ldexp(S{1}, kWorkingExponent + 1 - exponent);
}

// Gives each column length 1 and makes its largest entry positive. False unless that entry is real,
// as LAPACK leaves it but for ties.
template <class S>
bool normalise_columns(std::complex<S>* cell, py::ssize_t n) {
  const auto squared = [](std::complex<S> z) { return z.real() * z.real() + z.imag() * z.imag(); };
  for (std::complex<S>* column = cell; column < cell + n; ++column) {
    S squares = 0;
    for (py::ssize_t i = 0; i < n; ++i) squares += squared(column[i * n]);
    if (!std::isnormal(squares)) return false;
    py::ssize_t top = 0;
    for (py::ssize_t i = 0; i < n; ++i) {
      column[i * n] *= 1 / std::sqrt(squares);
      if (squared(column[i * n]) > squared(column[top * n])) top = i;
    }
    if (column[top * n].imag() != 0) return false;
    const S size = std::abs(column[top * n].real()), phase = column[top * n].real() * (1 / size);
    for (py::ssize_t i = 0; i < n; ++i) column[i * n] = column[i * n] * phase + std::complex<S>{};
    column[top * n] = size;
  }
  return true;
}

template <class S, class T>
py::object ordinary_eig_of(const Dense<T>& a, const py::object& lapack) {
  const py::ssize_t n = a.shape(a.ndim() - 1), size = n * n;
  Dense<T> scaled(std::vector(a.shape(), a.shape() + a.ndim()));
  std::vector<S> factors(a.size() / size);
  for (py::ssize_t cell = 0; cell < std::ssize(factors); ++cell) {
    const S factor = factors[cell] = working_factor<S>(a.data() + cell * size, size);
    if (factor == 0) return py::none();
    for (py::ssize_t i = cell * size; i < (cell + 1) * size; ++i) {  // As the reference's ldexp.
      scaled.mutable_data()[i] = scaled_by(scaled_by(scaled_by(a.data()[i], S{1}), S{1}), factor);
    }
  }

  const py::object found = call_or_throw(lapack, scaled);
  const bool with_vectors = py::isinstance<py::tuple>(found);
  Dense<std::complex<S>> values(with_vectors ? found[py::int_(0)] : found);
  for (py::ssize_t i = 0; i < values.size(); ++i) {
    std::complex<S>& value = values.mutable_data()[i];
    if (!std::isfinite(value.real() + value.imag())) return py::none();
    value = value / factors[i / n] + std::complex<S>{};  // Adding 0 makes -0 plain.
  }
  if (!with_vectors) return py::make_tuple(values);
  Dense<std::complex<S>> vectors(found[py::int_(1)]);
  for (py::ssize_t start = 0; start < vectors.size(); start += size) {
    if (!normalise_columns(vectors.mutable_data() + start, n)) return py::none();
  }
  return py::make_tuple(values, vectors);
}

// A batch is left to array code. That is quick enough by then, and one unusual cell would have
// LAPACK solve all of them twice.
constexpr py::ssize_t kMostEigEntries = 2048;

// `lapack` is NumPy's eig or eigvals. Returns a tuple of the results, or None to decline.
py::object ordinary_eig(const py::array& a, const py::object& lapack) {
  if (a.size() == 0 || a.size() > kMostEigEntries) return py::none();
  switch (a.dtype().char_()) {
    case 'f':
      return ordinary_eig_of<float, float>(a, lapack);
    case 'd':
      return ordinary_eig_of<double, double>(a, lapack);
    case 'F':
      return ordinary_eig_of<float, std::complex<float>>(a, lapack);
    case 'D':
      return ordinary_eig_of<double, std::complex<double>>(a, lapack);
    default:
      return py::none();
  }
}

}  // namespace

void bind_eig(py::module_& module) { module.def("ordinary_eig", ordinary_eig); }

}  // namespace cellwise
