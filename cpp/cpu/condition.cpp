// A bound on the condition number of a triangle T.
//
// Let M have |tᵢᵢ| on its diagonal, and -|tᵢⱼ| above it. Then |T⁻¹| ≤ M⁻¹ entry by entry, so M⁻¹·1
// bounds the sums of the rows of |T⁻¹|. All terms of that substitution are positive: none cancel.
#include <algorithm>
#include <cmath>
#include <vector>

#include "cpu/float_mode.hpp"
#include "cpu/matrix.hpp"

namespace cellwise {

void bound_condition(const Array& triangles, double* bounds) {
  const DefaultFloatMode mode;
  const Index n = triangles.shape[triangles.rank - 1], parts = part_count(triangles.dtype);
  const ScansOf<double>& loops = scans(current_isa());
  std::vector<double> column(n * parts), sums;
  for (Index cell = 0; cell < cell_count(triangles); ++cell) {
    const Matrix t = matrix_of(&triangles, cell);
    double of_t = 0, of_inverse = 0;
    sums.assign(n * parts, 1.0 / parts);  // Those of a row's two parts are added up at its turn.
    for (Index j = n - 1; j >= 0; --j) {
      t.rows_from(0, j + 1).load(j, column.data());
      const Index real = j * parts, last = real + parts - 1;
      const double pivot = std::max(std::abs(column[real]), std::abs(column[last]));
      const double x = (sums[real] + sums[last]) * parts / 2 / pivot;
      for (Index i = 0; i < real; ++i) sums[i] += std::abs(column[i]) * x;
      of_t += loops.reductions[2].of_run(reinterpret_cast<char*>(column.data()), last + 1,
                                         sizeof(double), 1);
      of_inverse += x * x;
    }
    bounds[cell] = std::sqrt(of_t) * std::sqrt(of_inverse);
  }
}

}  // namespace cellwise
