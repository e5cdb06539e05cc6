#include "cpu/batch.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <optional>

#include "cpu/schedule.hpp"
#include "cpu/transfer.hpp"

namespace cellwise {

Failures::~Failures() { std::free(release()); }

void Failures::record(Index cell, Index cells) {
  unsigned char* flags = flags_.load();
  if (!flags) {
    auto* fresh = static_cast<unsigned char*>(std::calloc(cells, 1));
    if (!fresh) throw std::bad_alloc();
    if (flags_.compare_exchange_strong(flags, fresh)) {
      flags = fresh;
    } else {
      std::free(fresh);
    }
  }
  // Threads that split one cell's columns all report it.
  __atomic_store_n(flags + cell, 1, __ATOMIC_RELAXED);
}

namespace {

constexpr int kLongestPause = 15;

// One thread's tile, and the loop that fills it, runs the kernel and empties it.
class Worker {
 public:
  Worker(const Call& call, const Schedule& schedule, std::span<const Array> arrays,
         const Transfer* transfers, Failures* failures)
      : call_(call),
        schedule_(schedule),
        arrays_(arrays),
        transfers_(transfers),
        failures_(failures),
        operands_(static_cast<int>(arrays.size())),
        capacity_(schedule.packs * schedule.kernel.lanes) {
    const Index slot_bytes =
        Index{schedule.kernel.lanes} * item_bytes(part_of(call.computing_type));
    Index staging = 0;
    for (int i = 0; i < operands_; ++i) {
      const Operand& operand = call.operands[i];
      tile_.pack_bytes[i] = schedule.slots(operand) * slot_bytes;
      const Index bytes = tile_.pack_bytes[i] * schedule.packs;
      tile_.data[i] = arena_.take<char>(bytes);
      // A real array never touches the imaginary slots.
      if (operand.complex && part_count(operand.stored) == 1) std::memset(tile_.data[i], 0, bytes);
      if (!operand.direct) staging = std::max(staging, transfers[i].staging_bytes());
    }
    staging_ = arena_.take<char>(staging * capacity_);
    offsets_ = arena_.take<Index>(Index{operands_ + 1} * capacity_);
    tile_.operands = operands_;
    tile_.size = schedule.size;
    tile_.option = call.option.data();
    tile_.place = held_;
    tile_.context = call.context;
    tile_.state = arena_.take<char>(Index{schedule.kernel.state_bytes} * schedule.packs);
    tile_.work = dense_.work = arena_.rest();
    dense_.transposed = schedule.transposed;
    dense_.size = tile_.size;
    dense_.option = tile_.option;
    dense_.pace = 64;
  }

  void run(Index task) {
    const Index begin = task / schedule_.repeat_tasks * schedule_.task_cells;
    const Index first_repeat = task % schedule_.repeat_tasks * schedule_.task_repeats;
    const Index repeats =
        std::min(schedule_.task_repeats, schedule_.repeats.count() - first_repeat);
    Odometer position(schedule_.lanes, begin);
    for (Index left = std::min(schedule_.task_cells, schedule_.lanes.count() - begin); left > 0;) {
      if (schedule_.streams && (left -= stream(position, left)) == 0) break;
      left -= place_tile(position, left);
      Odometer repeat(schedule_.repeats, first_repeat);
      for (Index r = 0; r < repeats; ++r, repeat.advance(1)) run_tile(repeat, r > 0);
    }
  }

 private:
  // Takes the kernel's shortcut as far along the row as it goes, and returns the number of cells.
  // While it refuses the very first pack, ever more tiles pass before it is tried again.
  Index stream(Odometer& position, Index left) {
    if (pause_left_ > 0) {
      --pause_left_;
      return 0;
    }
    for (int i = 0; i < operands_; ++i) dense_.data[i] = arrays_[i].data + position.offset(i);
    dense_.count = std::min(left, position.left_in_row());
    const Index done = schedule_.kernel.stream(dense_);
    if (done > 0) {
      pause_ = 0;
    } else if (dense_.count >= 2 * schedule_.kernel.lanes) {
      pause_left_ = pause_;
      pause_ = std::min(2 * pause_ + 1, kLongestPause);
    }
    position.advance(done);
    return done;
  }

  // Chooses the next cells, and returns their number. A tile ends with the row, where cells are
  // evenly spaced, unless rows are too short to fill the lanes.
  int place_tile(Odometer& position, Index left) {
    const Axis& row = schedule_.lanes.axis[0];
    const Index wanted = std::min<Index>(left, capacity_);
    const bool one_row =
        position.left_in_row() >= wanted || row.extent >= 4 * schedule_.kernel.lanes;
    const int count = static_cast<int>(one_row ? std::min(wanted, position.left_in_row()) : wanted);
    position.step_over(count, tracks_, offsets_, capacity_);
    tile_.cells = count;
    tile_.packs = (count + schedule_.kernel.lanes - 1) / schedule_.kernel.lanes;
    return count;
  }

  void run_tile(const Odometer& repeat, bool same_lanes) {
    const auto cells = [&](int i) {
      const Track& track = tracks_[i];
      return Cells{arrays_[i].data + track.start + repeat.offset(i), track.step, track.offset,
                   tile_.cells};
    };
    const auto slots = [&](int i) {
      return Slots{tile_.data[i], tile_.pack_bytes[i], schedule_.kernel.lanes};
    };
    for (int i = 0; i < operands_; ++i) {
      if (call_.operands[i].direct) held_[i] = cells(i);
    }
    for (int i = 0; i < call_.inputs; ++i) {
      if (call_.operands[i].direct) continue;
      // A broadcast operand stays in the tile.
      const Cells next = cells(i);
      Cells& held = held_[i];
      const bool evenly_spaced = !next.offset && !held.offset && next.count <= held.count;
      const bool kept = next.first == held.first && (same_lanes || evenly_spaced);
      if (!kept) transfers_[i].gather(held = next, slots(i), staging_);
      if (i == 0) tile_.fresh = !kept;
    }
    plan_prefetch(repeat);
    schedule_.kernel.run(tile_);
    for (int i = call_.inputs; i < operands_; ++i)
      if (!call_.operands[i].direct) transfers_[i].scatter(cells(i), slots(i), staging_);
    if (failures_) record_failures(repeat.offset(operands_));
  }

  // This tile's outputs and the next tile's inputs, where they are dense enough. An address past
  // the end of an array is harmless to prefetch.
  void plan_prefetch(const Odometer& repeat) {
    tile_.prefetches = 0;
    for (int i = 0; i < operands_; ++i) {
      const Track& track = tracks_[i];
      const Index bytes = track.step * schedule_.kernel.lanes;
      if (track.offset || bytes < tile_.pack_bytes[i] / 4 || bytes > 2 * tile_.pack_bytes[i] ||
          bytes > kMostPrefetched)
        continue;
      const Index ahead = i < call_.inputs ? tile_.cells * track.step : 0;
      const auto address = reinterpret_cast<std::uintptr_t>(arrays_[i].data) + track.start +
                           repeat.offset(i) + ahead;
      tile_.prefetch[tile_.prefetches++] = {reinterpret_cast<const char*>(address), bytes};
    }
  }

  void record_failures(Index repeat_offset) {
    const Track& number = tracks_[operands_];
    for (int pack = 0; pack < tile_.packs; ++pack) {
      for (auto bits = tile_.failed[pack]; bits != 0; bits &= bits - 1) {
        const int i = pack * schedule_.kernel.lanes + std::countr_zero(bits);
        if (i >= tile_.cells) break;
        failures_->record(number.at(i) + repeat_offset, schedule_.cells);
      }
    }
  }

  const Call& call_;
  const Schedule& schedule_;
  const std::span<const Array> arrays_;
  const Transfer* const transfers_;
  Failures* const failures_;
  const int operands_, capacity_;

  Arena arena_;
  Tile tile_{};
  DenseCells dense_;
  int pause_ = 0, pause_left_ = 0;  // In tiles.
  char* staging_;
  Index* offsets_;
  Track tracks_[kMaxTracks];
  Cells held_[kMaxOperands] = {};
};

// The same call, on the right-hand sides from `first` on.
void run_last_columns(Call call, int first, SelectKernel select, int isa,
                      std::span<const Array> arrays, Failures* failures, Poll poll) {
  const int columns = call.size[call.column_size] -= first;
  call.nanoseconds *= static_cast<double>(columns) / (first + columns);
  const ArrayList rest(arrays.size());
  for (int i = 0; i < std::ssize(arrays); ++i) {
    Array& array = rest[i] = arrays[i];
    if (!call.operands[i].has_columns) continue;
    array.data += first * array.stride[array.rank - 1];
    array.shape[array.rank - 1] = call.operands[i].cell_shape.back() = columns;
  }
  run_batch(call, select, isa, rest, failures, poll);
}

}  // namespace

void run_batch(const Call& call, SelectKernel select, int isa, std::span<const Array> arrays,
               Failures* failures, Poll poll) {
  const Schedule schedule(call, select, arrays);
  if (schedule.cells == 0) return;

  const DType tile_type = part_of(call.computing_type);
  const Moves& moves = moves_for(tile_type, isa);
  Arena arena;
  Transfer transfers[kMaxOperands];
  for (int i = 0; i < std::ssize(arrays); ++i) {
    const Operand& operand = call.operands[i];
    if (operand.direct) continue;
    std::optional<Operand> group;
    if (schedule.is_split(operand))
      group.emplace(operand).cell_shape.back() = schedule.column_group;
    transfers[i] = Transfer(group ? *group : operand, arrays[i], i < call.inputs, tile_type, moves,
                            schedule.lanes.count(), arena);
  }
  run_tasks(schedule.tasks, call.serial ? 1 : schedule.threads, poll, [&](Tasks& tasks) {
    Worker worker(call, schedule, arrays, transfers, failures);
    for (Index task; tasks.next(task);) worker.run(task);
  });
  const int done = schedule.split_length * schedule.column_group;
  if (done > 0 && done < call.size[call.column_size])
    run_last_columns(call, done, select, isa, arrays, failures, poll);
}

}  // namespace cellwise
