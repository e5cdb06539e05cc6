#include "cpu/program/total.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <stdexcept>

#include "cpu/moves.hpp"

namespace cellwise {
namespace {

constexpr Index kChunk = 2048;  // Numbers that are finished together.

}  // namespace

Total::Total(const Array& array, int batch_rank, const BatchShape& batch)
    : array_(array), numbers_(part_count(array.dtype)), row_cells_(batch.cells()) {
  const DType part = part_of(array.dtype);
  bool dense = true;
  for (int a = array.rank - 1; a >= 0; numbers_ *= array.shape[a--]) {
    stride_[a] = numbers_ * Index{sizeof(double)};
    dense = dense && (array.shape[a] == 1 || array.stride[a] == numbers_ * item_bytes(part));
  }
  if ((!dense && numbers_ > 0) || part < DType::float16)
    throw std::invalid_argument("a summed result must be dense and floating");

  row_numbers_ = numbers_;
  for (int a = 0; a < batch.rank && row_cells_ > 0; ++a) {
    const int own = a - (batch.rank - batch_rank);
    if ((own < 0 ? 1 : array.shape[own]) != batch.extent[a]) break;
    row_numbers_ /= batch.extent[a], row_cells_ /= batch.extent[a];
  }
}

Total::Window Total::open(Index part, Index first_cell, Index end_cell) {
  auto& [first, end, sums] = parts_[part];
  first = first_cell / row_cells_ * row_numbers_;
  end = ((end_cell - 1) / row_cells_ + 1) * row_numbers_;
  // A spare cache line keeps other threads' accumulators out of the last one.
  sums.reset(static_cast<double*>(std::calloc(end - first + 8, sizeof(double))));
  if (!sums) throw std::bad_alloc();
  return {reinterpret_cast<char*>(sums.get()), first * Index{sizeof(double)}};
}

void Total::finish(int isa, Poll poll) const {
  const Convert write = double_moves(isa).writer(part_of(array_.dtype));
  const Index bytes = item_bytes(part_of(array_.dtype));
  const int threads =
      threads_for(static_cast<double>(numbers_ + row_numbers_ * std::ssize(parts_)));
  run_tasks((numbers_ + kChunk - 1) / kChunk, threads, poll, [&](Tasks& tasks) {
    double chunk[kChunk];
    for (Index task; tasks.next(task);) {
      const Index start = task * kChunk, stop = std::min(start + kChunk, numbers_);
      std::fill_n(chunk, stop - start, 0.0);
      for (const auto& [first, end, sums] : parts_) {
        for (Index i = std::max(first, start), last = std::min(end, stop); i < last; ++i)
          chunk[i - start] += sums[i - first];
      }
      write(reinterpret_cast<const char*>(chunk), sizeof(double), array_.data + start * bytes,
            bytes, stop - start);
    }
  });
}

}  // namespace cellwise
