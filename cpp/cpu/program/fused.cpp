#include "cpu/program/fused.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <new>
#include <stdexcept>

#include "cpu/program/frame.hpp"
#include "cpu/transfer.hpp"

namespace cellwise {
namespace {

constexpr int kWord = 64;  // The most lanes in a pack of the driver, whose failures are one word.

// What the threads of one call share.
struct Run {
  Run(const Fused& of, const char* computed) : fused(of), uniforms(computed) {}

  const Fused& fused;
  const char* uniforms;
  int inputs = 0, ports = 0;  // Of the batch driver.
  const Port* port[kMaxOperands];
  Transfer transfer[kMaxOperands];
  Index staging_bytes = 0;
};

Transfer transfer_of(const Port& port, const Array& array, bool input, Index cells, int isa,
                     Arena& arena) {
  const auto& shape = port.operand.cell_shape;
  if (array.dtype != port.operand.stored || array.rank < std::ssize(shape) ||
      !std::equal(shape.begin(), shape.end(), array.shape + array.rank - shape.size())) {
    throw std::invalid_argument("an operand has the wrong dtype or cell shape");
  }
  const Moves& moves = port.part == DType::float32   ? float_moves(isa)
                       : port.part == DType::float64 ? double_moves(isa)
                                                     : integer_moves(isa);
  const int rank = static_cast<int>(shape.size());
  return Transfer(port.operand, array, rank, input, port.part, moves, cells, arena);
}

Index register_count(const Port& port) {
  Index count = port.operand.complex ? 2 : 1;
  for (const int extent : port.operand.cell_shape) count *= extent;
  return count;
}

template <class S>
unsigned long long nonzero_lanes(const char* data, int first, int count) {
  const S* const lanes = reinterpret_cast<const S*>(data) + first;
  static constexpr S kZeros[kWord] = {};
  if (std::memcmp(lanes, kZeros, count * sizeof(S)) == 0) return 0;
  unsigned long long bits = 0;
  for (int i = 0; i < count; ++i) bits |= static_cast<unsigned long long>(lanes[i] != 0) << i;
  return bits;
}

// Makes the results of the failed cells NaN, or 0 where they are not floating.
void blank(const Fused& fused, char* frame, int first, unsigned long long failed) {
  for (const Port& port : fused.outputs) {
    const auto fill = [&]<class S>(S value) {
      S* const slots = reinterpret_cast<S*>(frame + port.offset) + first;
      for (Index at = 0, end = register_count(port) * fused.lanes; at < end; at += fused.lanes) {
        for (auto left = failed; left != 0; left &= left - 1)
          slots[at + __builtin_ctzll(left)] = value;
      }
    };
    const double value =
        port.operand.stored == DType::bool_ ? 0 : std::numeric_limits<double>::quiet_NaN();
    if (port.part == DType::float32) fill(static_cast<float>(value));
    if (port.part == DType::float64) fill(value);
    if (port.part == DType::int64) fill(Index{0});
  }
}

// Takes `count` cells of the tile, from the cell `first` on.
void run_block(const Run& run, Frame& frame, Tile& tile, int first, int count) {
  const Fused& fused = run.fused;
  char* const staging = static_cast<char*>(frame.scratch().take(run.staging_bytes));
  const auto cells = [&](int i) {
    const Cells& all = tile.place[i];
    if (all.offset) return Cells{all.first, 0, all.offset + first, count};
    return Cells{all.first + first * all.step, all.step, nullptr, count};
  };
  const auto slots = [&](int i) {
    return Slots{frame.data() + run.port[i]->offset, 0, fused.lanes};
  };

  frame.prefetcher.restart();
  for (int i = 0; i < run.ports; ++i) {
    // An address past the end of an array is harmless to prefetch.
    const Cells these = cells(i);
    const Index bytes = these.step * count;
    const Index wanted = run.transfer[i].cell_bytes() * count;
    const int ahead = run.port[i]->ahead;
    if (ahead >= 0) frame.ahead[ahead] = bytes == wanted ? these.first + bytes : frame.data();
    if (bytes >= wanted + (ahead >= 0) && bytes <= 2 * wanted)
      frame.prefetcher.add(these.first + bytes, bytes);
    if (i < run.inputs) run.transfer[i].gather(these, slots(i), staging);
  }
  const Index padded = (count + fused.granule - 1) & -fused.granule;
  for (const Stage& stage : fused.stages) frame.run(stage, padded);

  const auto find =
      fused.failed_type == DType::float32 ? nonzero_lanes<float> : nonzero_lanes<double>;
  for (int lane = 0; lane < count; lane += kWord) {
    auto& failed = tile.failed[(first + lane) / tile.size[0]];
    failed =
        fused.failed < 0 ? 0 : find(frame[fused.failed].data, lane, std::min(kWord, count - lane));
    if (failed) blank(fused, frame.data(), lane, failed);
  }
  // A kernel may have kept the memory that was free before.
  char* const spare = static_cast<char*>(frame.scratch().take(run.staging_bytes));
  for (int i = run.inputs; i < run.ports; ++i) run.transfer[i].scatter(cells(i), slots(i), spare);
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

}  // namespace

void Fused::run(std::span<const Array> arrays, Failures* failures, Poll poll) const {
  const Port& first = outputs.at(0);
  const Array& result = arrays[first.array];
  Index cells = 1;
  for (int a = 0; a < result.rank - std::ssize(first.operand.cell_shape); ++a)
    cells *= result.shape[a];
  if (cells == 0) return;

  Arena arena, for_prologue;
  Frame shared(*this, for_prologue.rest());
  std::memcpy(shared.data(), literals.data(), literals.size());
  Run run(*this, shared.data());
  // The driver only steps through the batch, so it is shown the arrays without their cells.
  Array* const batches = arena.take<Array>(std::ssize(inputs) + std::ssize(outputs));
  Call call{DType::float32, {std::min(lanes, kWord)}, {}, {}, 0, -1, nanoseconds, &run};
  call.operands.reserve(inputs.size() + outputs.size());
  const auto connect = [&](const Port& port, bool input) {
    const Array& array = arrays[port.array];
    const Transfer transfer = transfer_of(port, array, input, port.uniform ? 1 : cells, isa, arena);
    if (port.uniform) {
      const int width = operations(isa).vector_bytes / item_bytes(port.part);
      return transfer.gather({array.data, 0, nullptr, 1}, {shared.data() + port.offset, 0, width},
                             arena.take<char>(transfer.staging_bytes()));
    }
    if (run.ports == kMaxOperands) throw std::invalid_argument("too many operands");
    Array& batch = batches[run.ports];
    batch.data = array.data, batch.dtype = array.dtype;
    batch.rank = array.rank - static_cast<int>(port.operand.cell_shape.size());
    std::copy_n(array.shape, batch.rank, batch.shape);
    std::copy_n(array.stride, batch.rank, batch.stride);
    call.operands.push_back({array.dtype, false, {}, false, true});
    run.staging_bytes = std::max(run.staging_bytes, transfer.staging_bytes() * lanes);
    run.port[run.ports] = &port;
    run.transfer[run.ports++] = transfer;
  };
  for (const Port& port : inputs) connect(port, true);
  call.inputs = run.inputs = run.ports;
  for (const Port& port : outputs) connect(port, false);

  shared.interpret(prologue, 1);
  run_batch(call, select_kernel, isa, {batches, batches + run.ports}, failures, poll);
}

}  // namespace cellwise
