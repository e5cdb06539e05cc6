// Twin rows are found by the cosine of each row's angle with a fixed direction. Every row is summed
// in the same order, and a power of two changes no rounding, so twins have exactly the same cosine.
// That fails only if a square underflows, and then the row is too short for its caller to trust.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "cpu/float_mode.hpp"
#include "cpu/large_cells.hpp"

namespace cellwise {
namespace {

// Numbers between 1 and 2 with no pattern, from the high bits of a linear congruential sequence.
std::vector<double> direction(Index length) {
  std::vector<double> entries(length);
  std::uint64_t state = 1;
  for (double& entry : entries) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    entry = std::bit_cast<double>(state >> 12 | std::bit_cast<std::uint64_t>(1.0));
  }
  return entries;
}

// Whether two of the values, which are not negative, are equal. `table` is scratch for hashing
// them: sorting would mispredict a branch for each, and take as long as reading a cell of 130×130.
bool has_repeat(const std::vector<double>& values, std::vector<double>& table) {
  table.assign(std::bit_ceil(4 * values.size()), -1.0);
  const std::size_t mask = table.size() - 1;
  for (const double value : values) {
    std::size_t place = std::bit_cast<std::uint64_t>(value) * 0x9E3779B97F4A7C15u >> 32;
    for (; table[place & mask] >= 0; ++place) {
      if (table[place & mask] == value) return true;
    }
    table[place & mask] = value;
  }
  return false;
}

// The power of two that brings the largest of the first row and the diagonal near 1, or 0 if there
// is none. With that the longest row cannot underflow.
template <class T>
double unit_of(const char* cell, Index n, int parts) {
  double top = 0;
  for (Index j = 0; j < n * parts; ++j) {
    for (const Index place : {j, (parts == 2 ? j / 2 : j) * n * parts + j}) {
      T entry;
      std::memcpy(&entry, cell + place * sizeof entry, sizeof entry);
      top = std::max<double>(top, std::abs(entry));
    }
  }
  return std::isnormal(top) ? std::ldexp(1.0, -std::ilogb(top)) : 0;
}

// `parts` is 2 for complex cells.
template <class T>
void survey_cells(const char* data, Index count, Index n, int parts, Survey* surveys) {
  const std::vector<double> weights = direction(n * parts + kSurveyGroup);
  std::vector<double> columns(weights.size()), cosines(n), table;
  const ScansOf<T>& loops = scans(current_isa());
  for (Survey* found = surveys; found != surveys + count; ++found) {
    std::ranges::fill(columns, 0.0);
    const double guess = unit_of<T>(data, n, parts), unit = guess ? guess : 1;
    double longest = 0, shortest = INFINITY;
    for (Index i = 0; i < n; ++i, data += n * parts * sizeof(T)) {
      const auto [square, product] =
          loops.survey_row(data, n * parts, unit, weights.data(), columns.data());
      longest = std::isnan(square) ? square : std::max(longest, square);
      shortest = std::min(shortest, square);
      const double cosine = std::abs(product) / std::sqrt(square);
      cosines[i] = std::isnan(cosine) ? 0 : cosine;
    }
    for (Index j = 0; j < n; ++j) {
      shortest = std::min(shortest, parts == 1 ? columns[j] : columns[2 * j] + columns[2 * j + 1]);
    }
    *found = {std::sqrt(longest) / unit,
              guess || longest > 0x1p-256 ? std::sqrt(shortest) / unit : 0,
              static_cast<double>(has_repeat(cosines, table))};
  }
}

}  // namespace

void survey(const Array& cells, Survey* surveys) {
  const DefaultFloatMode mode;
  const int parts = part_count(cells.dtype);
  const auto run =
      part_of(cells.dtype) == DType::float32 ? survey_cells<float> : survey_cells<double>;
  run(cells.data, cell_count(cells), cells.shape[cells.rank - 1], parts, surveys);
}

}  // namespace cellwise
