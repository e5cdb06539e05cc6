#include "cpu/program/fused.hpp"

#include <algorithm>
#include <cstring>
#include <new>
#include <stdexcept>

#include "cpu/program/effects.hpp"
#include "cpu/program/ports.hpp"

namespace cellwise {
namespace {

// What the threads of one call share.
struct Run {
  const Fused& fused;
  const Ports& ports;
  const char* uniforms;
};

// Takes `count` cells of the tile, from the cell `first` on.
void run_block(const Run& run, Frame& frame, Tile& tile, int first, int count) {
  const Fused& fused = run.fused;
  Cells cells[kMaxOperands];
  for (int i = 0; i < run.ports.size(); ++i) {
    const Cells& all = tile.place[i];
    cells[i] = all.offset ? Cells{all.first, 0, all.offset + first, count}
                          : Cells{all.first + first * all.step, all.step, nullptr, count};
  }
  run.ports.read(frame, cells);
  const Index padded = (count + fused.granule - 1) & -fused.granule;
  for (const Stage& stage : fused.stages) frame.run(stage, padded);
  for (int lane = 0; lane < count; lane += kWord)
    tile.failed[(first + lane) / tile.size[0]] = run.ports.blank_failed(frame, lane, count - lane);
  run.ports.write(frame, cells);
}

void run_tile(Tile& tile) {
  const Run& run = *static_cast<const Run*>(tile.context);
  if (!tile.local) {
    Workspace work = tile.work;
    void* const memory = work.take(sizeof(Frame));
    Frame* const fresh = new (memory) Frame(run.fused, work);
    std::memcpy(fresh->data(), run.uniforms, run.fused.uniform_bytes);
    tile.local = fresh;
  }
  const int lanes = run.fused.lanes;
  for (int first = 0; first < tile.cells; first += lanes)
    run_block(run, *static_cast<Frame*>(tile.local), tile, first,
              std::min(lanes, tile.cells - first));
}

TileKernel select_kernel(DType, const int* size) { return {run_tile, size[0], 0}; }

// Without effects, a program is a kernel of the batch driver.
void run_as_kernel(Run run, std::span<const Array> arrays, Arena& arena, Failures* failures,
                   Poll poll) {
  const auto& [fused, ports, uniforms] = run;
  // The driver only steps through the batch, so it is shown the arrays without their cells.
  Array* const batches = arena.take<Array>(ports.size());
  Call call{DType::float32,
            {std::min(fused.lanes, kWord)},
            {},
            {},
            ports.inputs(),
            -1,
            fused.nanoseconds,
            &run};
  call.operands.reserve(ports.size());
  for (int i = 0; i < ports.size(); ++i) {
    const Array& array = arrays[ports[i].array];
    Array& batch = batches[i];
    batch.data = array.data, batch.dtype = array.dtype;
    batch.rank = array.rank - static_cast<int>(ports[i].operand.cell_shape.size());
    std::copy_n(array.shape, batch.rank, batch.shape);
    std::copy_n(array.stride, batch.rank, batch.stride);
    call.operands.push_back({array.dtype, false, {}, false, true});
  }
  run_batch(call, select_kernel, fused.isa, {batches, batches + ports.size()}, failures, poll);
}

}  // namespace

BatchShape Fused::batch(std::span<const Array> arrays) const {
  if (std::ssize(arrays) != first_scratch || first_result == first_scratch)
    throw std::invalid_argument("wrong number of operands");
  BatchShape batch;
  // Each result has the whole batch, unless some are summed.
  const int first = summed.empty() ? first_result : 0;
  const int end = summed.empty() ? first_result + 1 : first_scratch;
  const auto rank_of = [&](int i) { return arrays[i].rank - int(forms[i].shape.size()); };
  for (int i = first; i < end; ++i) batch.rank = std::max(batch.rank, rank_of(i));
  std::fill_n(batch.extent, batch.rank, 1);
  for (int i = first; i < end; ++i) {
    for (int a = 0; a < rank_of(i); ++a) {
      if (arrays[i].shape[a] != 1) batch.extent[batch.rank - rank_of(i) + a] = arrays[i].shape[a];
    }
  }
  return batch;
}

void Fused::run(std::span<const Array> arrays, Failures* failures, Poll poll) const {
  const BatchShape shape = batch(arrays);
  const Index cells = shape.cells();
  if (cells == 0 && summed.empty()) return;

  Arena arena, for_prologue;
  Frame shared(*this, for_prologue.rest());
  std::memcpy(shared.data(), literals.data(), literals.size());
  const Ports ports(*this, arrays, cells, shared, arena);
  shared.interpret(prologue, 1);
  if (has_effects()) {
    run_with_effects(*this, arrays, shape, ports, shared.data(), arena, failures, poll);
  } else {
    run_as_kernel({*this, ports, shared.data()}, arrays, arena, failures, poll);
  }
}

}  // namespace cellwise
