// The conventions of reference/_conventions.py, applied in place to LAPACK's results.
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdlib>
#include <vector>

#include "cpu/large_cells.hpp"

namespace cellwise {
namespace {

template <class T>
struct CellView {
  T* data;
  Index rows, columns, row_step, column_step;

  T& operator()(Index i, Index j) const { return data[i * row_step + j * column_step]; }
  CellView transposed() const { return {data, columns, rows, column_step, row_step}; }

  // Calls visit(entry, i, j) in the order of memory.
  template <class Visit>
  void for_each(Visit visit) const {
    if (column_step == 1) {
      for (Index i = 0; i < rows; ++i) {
        for (Index j = 0; j < columns; ++j) visit(data[i * row_step + j], i, j);
      }
    } else {
      for (Index j = 0; j < columns; ++j) {
        for (Index i = 0; i < rows; ++i) visit((*this)(i, j), i, j);
      }
    }
  }
};

template <class T>
CellView<T> cell_of(const Array& x, Index number) {
  const int a = x.rank - 2;
  constexpr Index kBytes = sizeof(T);
  return {reinterpret_cast<T*>(start_of_cell(x, number)), x.shape[a], x.shape[a + 1],
          x.stride[a] / kBytes, x.stride[a + 1] / kBytes};
}

// Adding 0 turns -0 into 0. The library's complex product would look for infinities first.
template <class T>
T times(T x, T y) {
  return x * y + T(0);
}
template <class T>
std::complex<T> times(std::complex<T> x, std::complex<T> y) {
  return {x.real() * y.real() - x.imag() * y.imag() + T(0),
          x.real() * y.imag() + x.imag() * y.real() + T(0)};
}

// Multiplies column j by factors[j]. Any further columns stay as they are.
template <class T>
void scale_columns(CellView<T> x, const std::vector<T>& factors) {
  x.columns = std::min<Index>(x.columns, std::ssize(factors));
  const T* __restrict const of = factors.data();
  x.for_each([of](T& entry, Index, Index j) { entry = times(entry, of[j]); });
}

template <class T>
void fix_phases_of(CellView<T> vectors, const CellView<T>* paired) {
  using Real = decltype(std::real(T()));
  std::vector<Real> tops(vectors.columns);
  std::vector<Index> places(vectors.columns);
  vectors.for_each([&](T entry, Index i, Index j) {
    const Real square = std::real(entry) * std::real(entry) + std::imag(entry) * std::imag(entry);
    if (square > tops[j]) [[unlikely]] {
      tops[j] = square;
      places[j] = i;
    }
  });
  std::vector<T> phases(vectors.columns), inverses(vectors.columns);
  for (Index j = 0; j < vectors.columns; ++j) {
    tops[j] = std::abs(vectors(places[j], j));
    inverses[j] = phases[j] = vectors(places[j], j) / tops[j];
    if constexpr (!std::is_same_v<T, Real>) inverses[j] = std::conj(phases[j]);
  }
  scale_columns(vectors, inverses);
  for (Index j = 0; j < vectors.columns; ++j) vectors(places[j], j) = tops[j];
  if (paired) scale_columns(*paired, phases);
}

template <class T>
void fix_signs_of(CellView<T> q, CellView<T> r) {
  std::vector<T> signs(std::min(r.rows, r.columns));
  for (Index j = 0; j < std::ssize(signs); ++j) signs[j] = std::real(r(j, j)) < 0 ? -1 : 1;
  scale_columns(q, signs);
  scale_columns(r.transposed(), signs);
}

// Calls body(a zero of the array's type, the cell's number).
template <class Body>
void for_each_cell(const Array& x, Body body) {
  for (Index cell = 0; cell < cell_count(x); ++cell) {
    if (x.dtype == DType::float32) body(float(), cell);
    if (x.dtype == DType::float64) body(double(), cell);
    if (x.dtype == DType::complex64) body(std::complex<float>(), cell);
    if (x.dtype == DType::complex128) body(std::complex<double>(), cell);
  }
}

}  // namespace

void fix_phases(const Array& vectors, const Array* paired) {
  for_each_cell(vectors, [&]<class T>(T, Index cell) {
    const CellView<T> other = cell_of<T>(paired ? *paired : vectors, cell);
    fix_phases_of(cell_of<T>(vectors, cell), paired ? &other : nullptr);
  });
}

void fix_signs(const Array& q, const Array& r) {
  for_each_cell(
      q, [&]<class T>(T, Index cell) { fix_signs_of(cell_of<T>(q, cell), cell_of<T>(r, cell)); });
}

}  // namespace cellwise
