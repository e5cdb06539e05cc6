// The product of the pivots is kept as a mantissa and an exponent, so it cannot overflow. A sum of
// their logarithms would err by eps times its size, which grows with the scale of the cell.
#include <algorithm>
#include <cmath>

#include "cpu/float_mode.hpp"
#include "cpu/large_cells.hpp"

namespace cellwise {

Determinant determinant(std::span<const std::complex<double>> pivots, const int* swaps, double low,
                        double high) {
  const DefaultFloatMode mode;
  const auto size_of = [](double x, double y) { return std::max(std::abs(x), std::abs(y)); };
  double real = 1, imag = 0;
  Index exponent = 0;
  for (Index i = 0; i < std::ssize(pivots); ++i) {
    const std::complex<double> pivot = swaps[i] == i ? pivots[i] : -pivots[i];
    const double x = pivot.real(), y = pivot.imag(), size = size_of(x, y);
    if (std::isnan(y) || !(size == 0 || (size >= low && size <= high))) return {NAN, 0};
    const double next_real = real * x - imag * y, next_imag = real * y + imag * x;
    int shift;
    std::frexp(size_of(next_real, next_imag), &shift);
    const double unit = std::ldexp(1.0, -shift);
    real = next_real * unit;
    imag = next_imag * unit;
    exponent += shift;
  }
  return {{real + 0.0, imag + 0.0}, exponent};
}

}  // namespace cellwise
