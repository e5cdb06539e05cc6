// A floating cell of any strides, whose columns are read and written as doubles.
#pragma once

#include <cstring>

#include "cpu/large_cells.hpp"

namespace cellwise {

struct Matrix {
  char* data;
  DType dtype;
  Index rows, columns, row_step, column_step;

  Matrix rows_from(Index first, Index count) const {
    return {data + first * row_step, dtype, count, columns, row_step, column_step};
  }

  // Calls visit(a zero of the stored type, the address, the number) for each real part of a column.
  void for_parts(Index column, auto visit) const {
    const auto loop = [&, rows = rows, step = row_step](auto zero, Index parts) {
      for (Index part = 0; part < parts; ++part) {
        char* place = data + column * column_step + part * sizeof zero;
#pragma GCC unroll 4
        for (Index i = part; i < rows * parts; i += parts, place += step) visit(zero, place, i);
      }
    };
    part_of(dtype) == DType::float32 ? loop(0.0f, part_count(dtype)) : loop(0.0, part_count(dtype));
  }
  [[gnu::noinline]] void load(Index column, double* to) const {
    for_parts(column, [to](auto x, const char* place, Index i) {
      std::memcpy(&x, place, sizeof x);
      to[i] = x;
    });
  }
  [[gnu::noinline]] void store(Index column, const double* from) const {
    for_parts(column, [from](auto zero, char* place, Index i) {
      const auto x = decltype(zero)(from[i]) + zero;  // Adding 0 turns -0 into 0.
      std::memcpy(place, &x, sizeof x);
    });
  }
};

// An absent array has no columns.
inline Matrix matrix_of(const Array* x, Index number) {
  if (!x) return {};
  const int a = x->rank - 2;
  return {start_of_cell(*x, number), x->dtype,     x->shape[a],
          x->shape[a + 1],           x->stride[a], x->stride[a + 1]};
}

}  // namespace cellwise
