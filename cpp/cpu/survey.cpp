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

using Pair = double __attribute__((vector_size(16)));
constexpr int kChains = 4;  // Of additions, which run side by side.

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

template <class T>
Pair load(const void* place) {
  T entries[2];
  std::memcpy(entries, place, sizeof entries);
  return Pair{entries[0], entries[1]};
}

// Returns the sum of the squares and the product with `weights`, and adds each square to `columns`.
template <class T>
std::pair<double, double> read_row(const char* row, Index length, double unit,
                                   const double* weights, double* columns) {
  Pair squares[kChains] = {}, products[kChains] = {};
  const auto read = [&](Pair x, Index j, int chain) {
    x *= unit;
    const Pair square = x * x, sums = load<double>(columns + j) + square;
    std::memcpy(columns + j, &sums, sizeof sums);
    squares[chain] += square;
    products[chain] += x * load<double>(weights + j);
  };
  Index j = 0;
  for (; j + 2 * kChains <= length; j += 2 * kChains) {
    for (int c = 0; c < kChains; ++c) read(load<T>(row + (j + 2 * c) * sizeof(T)), j + 2 * c, c);
  }
  for (; j < length; j += 2) {
    T rest[2] = {};
    std::memcpy(rest, row + j * sizeof(T), sizeof(T));
    if (j + 1 < length) std::memcpy(rest + 1, row + (j + 1) * sizeof(T), sizeof(T));
    read(load<T>(rest), j, 0);
  }
  for (int c = 1; c < kChains; ++c) {
    squares[0] += squares[c];
    products[0] += products[c];
  }
  return {squares[0][0] + squares[0][1], products[0][0] + products[0][1]};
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
  const std::vector<double> weights = direction(n * parts + 1);  // The last may pair with a 0.
  std::vector<double> columns(n * parts + 1), cosines(n);
  for (Survey* found = surveys; found != surveys + count; ++found) {
    std::ranges::fill(columns, 0.0);
    const double guess = unit_of<T>(data, n, parts), unit = guess ? guess : 1;
    double longest = 0, shortest = INFINITY;
    for (Index i = 0; i < n; ++i, data += n * parts * sizeof(T)) {
      const auto [square, product] =
          read_row<T>(data, n * parts, unit, weights.data(), columns.data());
      longest = std::isnan(square) ? square : std::max(longest, square);
      shortest = std::min(shortest, square);
      const double cosine = std::abs(product) / std::sqrt(square);
      cosines[i] = std::isnan(cosine) ? 0 : cosine;
    }
    for (Index j = 0; j < n; ++j) {
      shortest = std::min(shortest, parts == 1 ? columns[j] : columns[2 * j] + columns[2 * j + 1]);
    }
    std::ranges::sort(cosines);
    const bool repeats = std::ranges::adjacent_find(cosines) != cosines.end();
    *found = {std::sqrt(longest) / unit,
              guess || longest > 0x1p-256 ? std::sqrt(shortest) / unit : 0,
              static_cast<double>(repeats)};
  }
}

}  // namespace

void survey(const Array& cells, Survey* surveys) {
  const DefaultFloatMode mode;
  Index count = 1;
  for (int a = 0; a + 2 < cells.rank; ++a) count *= cells.shape[a];
  const bool is_single = cells.dtype == DType::float32 || cells.dtype == DType::complex64;
  const int parts = item_bytes(cells.dtype) / (is_single ? 4 : 8);
  const auto run = is_single ? survey_cells<float> : survey_cells<double>;
  run(cells.data, count, cells.shape[cells.rank - 1], parts, surveys);
}

}  // namespace cellwise
