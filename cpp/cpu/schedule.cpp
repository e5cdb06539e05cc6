#include "cpu/schedule.hpp"

#include <algorithm>
#include <stdexcept>

namespace cellwise {
namespace {

// More right-hand sides than this are not held in one cell, which bounds a tile's memory.
constexpr int kMostColumns = 64;
// One at a time, each would load all the factors for itself, which for large ones is most of the
// work.
constexpr int kColumnGroup = 4, kFewestRowsGrouped = 10;
constexpr Index kTileBytes = 16 << 10;

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

int batch_rank(const Operand& operand, const Array& array) {
  return array.rank - static_cast<int>(operand.cell_shape.size());
}

// Python has checked all this and worded the errors. It is repeated so that no slip there can
// become a stray write here.
void validate(const Call& call, std::span<const Array> arrays) {
  require(arrays.size() == call.operands.size() && arrays.size() <= kMaxOperands &&
              call.inputs < std::ssize(arrays) && call.size.size() <= kMaxSizes,
          "wrong number of operands or sizes");
  const Array& result = arrays[call.inputs];
  const int rank = batch_rank(call.operands[call.inputs], result);
  for (int i = 0; i < std::ssize(arrays); ++i) {
    const Operand& operand = call.operands[i];
    const Array& array = arrays[i];
    const int own = batch_rank(operand, array);
    require(array.dtype == operand.stored && operand.cell_shape.size() <= kMaxCellRank &&
                own >= 0 && own <= rank && (i < call.inputs || own == rank),
            "an operand has the wrong dtype or rank");
    require(std::equal(array.shape + own, array.shape + array.rank, operand.cell_shape.begin()),
            "an operand has the wrong cell shape");
    for (int a = 0; a < own; ++a) {
      require(array.shape[a] == result.shape[rank - own + a] ||
                  (i < call.inputs && array.shape[a] == 1),
              "an operand has the wrong batch shape");
    }
  }
}

// Whether a cell has no gaps, in C's order or else in Fortran's.
bool is_dense(const Operand& operand, const Array& array, bool fortran) {
  const int rank = static_cast<int>(operand.cell_shape.size());
  Index expected = item_bytes(array.dtype);
  for (int step = 0; step < rank; ++step) {
    const int a = array.rank - (fortran ? rank - step : step + 1);
    if (array.shape[a] != 1 && array.stride[a] != expected) return false;
    expected *= array.shape[a];
  }
  return true;
}

}  // namespace

Schedule::Schedule(const Call& call, SelectKernel select, std::span<const Array> arrays) {
  validate(call, arrays);
  std::copy(call.size.begin(), call.size.end(), size);
  collect_axes(call, arrays);
  const auto has_slots = [&](const Operand& operand) { return slots(operand) > 0; };
  const bool writes =
      std::any_of(call.operands.begin() + call.inputs, call.operands.end(), has_slots);
  cells = writes ? lanes.count() : 0;
  if (cells == 0) return;

  kernel = select(call.computing_type, size);
  const int columns = call.column_size < 0 ? 1 : size[call.column_size];
  if (columns > kMostColumns || (cells < kernel.lanes && columns >= kernel.lanes)) {
    split_columns(call, arrays);
    kernel = select(call.computing_type, size);
  }
  require(kernel.run, "the kernel is not compiled for this type and size");

  lanes.sort_by_stride();
  if (kernel.state_bytes > 0) place_shared_axes();
  lanes.merge();
  repeats.merge();
  if (kernel.stream) choose_streaming(call, arrays);
  size_tasks(call, call.nanoseconds / std::max(split_length, 1));
}

Index Schedule::slots(const Operand& operand) const {
  Index count = operand.complex ? 2 : 1;
  const bool split = is_split(operand);
  for (int a = 0; a < std::ssize(operand.cell_shape) - split; ++a) count *= operand.cell_shape[a];
  return split ? count * column_group : count;
}

void Schedule::collect_axes(const Call& call, std::span<const Array> arrays) {
  const int count = static_cast<int>(arrays.size());
  lanes.tracks = repeats.tracks = count + 1;
  const Array& result = arrays[call.inputs];
  const int rank = batch_rank(call.operands[call.inputs], result);
  Index inner_cells = 1;
  for (int back = 1; back <= rank; ++back) {
    const Index extent = result.shape[rank - back];
    if (extent == 1) continue;
    Axis& axis = lanes.axis[lanes.rank++];
    axis.extent = extent;
    for (int i = 0; i < count; ++i) {
      const int a = batch_rank(call.operands[i], arrays[i]) - back;
      axis.stride[i] = a >= 0 && arrays[i].shape[a] != 1 ? arrays[i].stride[a] : 0;
    }
    axis.stride[count] = inner_cells;
    inner_cells *= extent;
  }
}

void Schedule::split_columns(const Call& call, std::span<const Array> arrays) {
  const int columns = size[call.column_size];
  if (size[0] >= kFewestRowsGrouped && columns >= kColumnGroup * kernel.lanes)
    column_group = kColumnGroup;
  split_length = columns / column_group;
  Axis& axis = lanes.axis[lanes.rank++] = Axis{split_length, {}};
  for (int i = 0; i < std::ssize(arrays); ++i) {
    if (call.operands[i].has_columns)
      axis.stride[i] = column_group * arrays[i].stride[arrays[i].rank - 1];
  }
  size[call.column_size] = column_group;
}

// The axes along which operand 0 is shared either go innermost, where every lane holds the same
// factors, or become repeats, where each lane has its own.
void Schedule::place_shared_axes() {
  int own_rank = 0;
  for (int a = 0; a < lanes.rank; ++a) {
    const Axis& axis = lanes.axis[a];
    (axis.stride[0] == 0 ? repeats.axis[repeats.rank++] : lanes.axis[own_rank++]) = axis;
  }
  lanes.rank = own_rank;
  const Index own = lanes.count(), shared = repeats.count();
  const bool long_enough = shared >= Index{kernel.lanes} * std::max(size[0], 4);
  if (long_enough || (own < kernel.lanes && shared > own)) {
    std::copy_backward(lanes.axis, lanes.axis + own_rank, lanes.axis + own_rank + repeats.rank);
    std::copy_n(repeats.axis, repeats.rank, lanes.axis);
    lanes.rank += repeats.rank;
    repeats.rank = 0;
  }
}

void Schedule::choose_streaming(const Call& call, std::span<const Array> arrays) {
  const Index bytes = item_bytes(part_of(call.computing_type));
  const Axis& row = lanes.axis[0];
  if (split_length > 0 || repeats.count() > 1 || row.extent < 2 * kernel.lanes) return;
  for (int i = 0; i < std::ssize(arrays); ++i) {
    const Operand& operand = call.operands[i];
    if (operand.stored != call.computing_type || row.stride[i] != slots(operand) * bytes) return;
    if (is_dense(operand, arrays[i], false)) continue;
    transposed = i == 0 && is_dense(operand, arrays[i], true);
    if (!transposed) return;
  }
  streams = true;
}

void Schedule::size_tasks(const Call& call, double nanoseconds) {
  const Index positions = lanes.count(), repeat_count = repeats.count();
  const Index slot_bytes = Index{kernel.lanes} * item_bytes(part_of(call.computing_type));
  Index pack_bytes = kernel.state_bytes;
  for (const Operand& operand : call.operands) pack_bytes += slots(operand) * slot_bytes;
  packs = static_cast<int>(std::clamp<Index>(
      std::min(kTileBytes / pack_bytes, divide_up(positions, kernel.lanes)), 1, kMaxPacks));
  // A tile is never shared, so one of slow cells must be no longer than a task.
  const double pack_time = std::max(nanoseconds, 0.1) * kernel.lanes;
  packs = static_cast<int>(std::min<double>(packs, kTaskNanoseconds / pack_time + 1));

  const Index tile_cells = Index{packs} * kernel.lanes;
  const Index tiles = divide_up(positions, tile_cells);
  const double tile_time = std::max(nanoseconds, 0.1) * static_cast<double>(tile_cells);
  const auto steps = static_cast<Index>(kTaskNanoseconds / tile_time) + 1;
  threads = threads_for(tile_time * static_cast<double>(tiles) * static_cast<double>(repeat_count));
  // Splitting the repeats prepares operand 0 again, so it is done only to have tasks for every
  // thread, or to keep a task short enough to interrupt.
  const Index pieces = threads == 1 ? 1 : divide_up(4 * Index{threads}, tiles);
  task_repeats = std::min(divide_up(repeat_count, pieces), 1024 * steps);
  task_cells = divide_up(steps, task_repeats) * tile_cells;
  repeat_tasks = divide_up(repeat_count, task_repeats);
  tasks = divide_up(positions, task_cells) * repeat_tasks;
}

}  // namespace cellwise
