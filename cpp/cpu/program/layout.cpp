#include "cpu/program/layout.hpp"

#include <algorithm>
#include <new>
#include <stdexcept>

namespace cellwise {
namespace {

constexpr Index kFewestFetchedCells = 8;  // The processor follows a few streams by itself.
constexpr Index kMostFetchedWhole = 128 << 10;

int batch_rank(const CellForm& form, const Array& array) {
  return array.rank - static_cast<int>(form.shape.size());
}

// Python has checked all this. It is repeated so that no slip there can become a stray write here.
Index checked_cells(const Fused& fused, std::span<const Array> arrays, const BatchShape& batch) {
  for (int i = 0; i < fused.first_scratch; ++i) {
    const CellForm& form = fused.forms[i];
    const Array& array = arrays[i];
    const int own = batch_rank(form, array);
    const bool broadcasts = i < fused.first_result || std::ranges::count(fused.summed, i) > 0;
    bool fits = array.dtype == form.dtype && own >= 0 && own <= batch.rank &&
                (broadcasts || own == batch.rank) &&
                std::equal(form.shape.begin(), form.shape.end(), array.shape + own);
    for (int a = 0; fits && a < own; ++a) {
      fits = array.shape[a] == batch.extent[batch.rank - own + a] ||
             (broadcasts && array.shape[a] == 1);
    }
    if (!fits) throw std::invalid_argument("an operand has the wrong dtype or shape");
  }
  return batch.cells();
}

std::vector<Total> totals_of(const Fused& fused, std::span<const Array> arrays,
                             const BatchShape& batch) {
  std::vector<Total> totals;
  totals.reserve(fused.summed.size());
  for (const int i : fused.summed)
    totals.emplace_back(arrays[i], batch_rank(fused.forms[i], arrays[i]), batch);
  return totals;
}

Index least_accumulators(std::span<const Total> totals) {
  Index count = 0;
  for (const Total& total : totals) count += total.least_numbers();
  return count;
}

Index cell_bytes(const CellForm& form) {
  Index bytes = item_bytes(form.dtype);
  for (const Index extent : form.shape) bytes *= extent;
  return bytes;
}

}  // namespace

BatchLayout::BatchLayout(const Fused& fused, std::span<const Array> arrays, const BatchShape& batch,
                         Arena& arena)
    : cells(checked_cells(fused, arrays, batch)),
      totals(totals_of(fused, arrays, batch)),
      division(fused, cells, least_accumulators(totals)),
      places(fused.forms.size()) {
  for (Total& total : totals) total.set_parts(division.parts);
  collect_axes(fused, arrays, batch);
  plan_prefetching(fused);
  place_scratch(fused, arena);
}

void BatchLayout::collect_axes(const Fused& fused, std::span<const Array> arrays,
                               const BatchShape& batch) {
  int axis_of[kMaxRank];  // By the distance from the last axis of the batch.
  for (int back = 0; back < batch.rank; ++back) {
    axis_of[back] = axes.rank;
    if (const Index extent = batch.extent[batch.rank - 1 - back]; extent != 1)
      axes.axis[axes.rank++] = {extent, {}};
  }
  for (int i = 0; i < fused.first_scratch; ++i) {
    const auto sum = std::ranges::find(fused.summed, i);
    const Index* const stride =
        sum == fused.summed.end() ? arrays[i].stride : totals[sum - fused.summed.begin()].stride();
    const int own = batch_rank(fused.forms[i], arrays[i]);
    Place& place = places[i] = {stride + own};
    for (int a = 0; a < own; ++a) {
      if (arrays[i].shape[a] == 1) continue;
      if (place.track < 0) place.track = axes.tracks++;
      if (place.track == kMaxOperands) throw std::invalid_argument("too many operands");
      axes.axis[axis_of[own - 1 - a]].stride[place.track] = stride[a];
    }
  }
  Index inner_cells = 1;
  for (int a = 0; a < axes.rank; inner_cells *= axes.axis[a++].extent)
    axes.axis[a].stride[axes.tracks] = inner_cells;
  ++axes.tracks;
  // Sums take the cells in C order, whatever the strides are.
  if (totals.empty()) axes.sort_by_stride();
  axes.merge();
}

void BatchLayout::plan_prefetching(const Fused& fused) {
  for (const int i : fused.streamed) {
    Place& place = places[i];
    if (place.track < 0 || cells < kFewestFetchedCells) continue;
    const Index bytes = cell_bytes(fused.forms[i]);
    const Index step = axes.axis[0].stride[place.track];
    place.is_fetched_whole =
        bytes <= step && step <= 2 * bytes && step * division.block_cells <= kMostFetchedWhole;
    place.is_fetched_by_step = !place.is_fetched_whole && step != 0;
  }
}

void BatchLayout::place_scratch(const Fused& fused, Arena& arena) {
  for (int i = fused.first_scratch; i < std::ssize(fused.forms); ++i) {
    const auto& [dtype, shape] = fused.forms[i];
    Index* const stride = arena.take<Index>(std::ssize(shape));
    places[i] = {stride, -1, scratch_bytes};
    Index bytes = Index{item_bytes(dtype)} * division.block_cells;
    for (auto a = std::ssize(shape) - 1; a >= 0; --a) {
      stride[a] = bytes;
      if (__builtin_mul_overflow(bytes, shape[a], &bytes)) throw std::bad_alloc();
    }
    if (bytes > (Index{1} << 60) - scratch_bytes) throw std::bad_alloc();
    scratch_bytes += (bytes + 63) & -64;
  }
}

}  // namespace cellwise
