#include "cpu/snippet.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <forward_list>
#include <mutex>
#include <stdexcept>

#include "cpu/copies.hpp"
#include "cpu/library.hpp"
#include "cpu/sums.hpp"

namespace cellwise {
namespace {

static_assert(kMaxSnippetOperands < kMaxOperands);

// The driver steps through the cells' numbers as if they were an array of bytes that starts here.
char number_zero;

// Thrown through the frames of a snippet that has recorded an index out of range.
struct Stopped {};

struct Bounds {
  const char *low, *high;
};

Bounds bounds_of(const Array& array) {
  Bounds bounds{array.data, array.data + item_bytes(array.dtype)};
  for (int a = 0; a < array.rank; ++a) {
    if (array.shape[a] == 0) return {array.data, array.data};
    const Index reach = (array.shape[a] - 1) * array.stride[a];
    (reach < 0 ? bounds.low : bounds.high) += reach;
  }
  return bounds;
}

bool may_overlap(const Array& a, const Array& b) {
  const Bounds first = bounds_of(a), second = bounds_of(b);
  return std::max(first.low, second.low) < std::min(first.high, second.high);
}

// As a cell that is updated in place is read before it is written.
bool same_cells(const Array& a, const Array& b) {
  return a.data == b.data && a.dtype == b.dtype && a.rank == b.rank &&
         std::equal(a.shape, a.shape + a.rank, b.shape) &&
         std::equal(a.stride, a.stride + a.rank, b.stride);
}

bool is_aligned(const Array& array) {
  auto bits = reinterpret_cast<std::uintptr_t>(array.data);
  for (int a = 0; a < array.rank; ++a) bits |= array.shape[a] > 1 ? array.stride[a] : 0;
  return bits % item_bytes(part_of(array.dtype)) == 0;
}

// Copies between dense cells and a buffer, which is filled to `padded` cells with the last of them.
void stage(const Cells& cells, char* buffer, Index cell_bytes, Index padded, bool input) {
  const bool even = !cells.offset && cells.step == cell_bytes;
  const Index together = even ? cells.count : 1;
  for (Index i = 0; i < cells.count; i += together) {
    char* memory = cells.first + (cells.offset ? cells.offset[i] : i * cells.step);
    char* staged = buffer + i * cell_bytes;
    std::memcpy(input ? staged : memory, input ? memory : staged, together * cell_bytes);
  }
  for (Index i = cells.count; i < padded && input; ++i)
    std::memcpy(buffer + i * cell_bytes, buffer + (i - 1) * cell_bytes, cell_bytes);
}

void copy_array(const Array& from, Array& to) {
  to.data = from.data;
  to.dtype = from.dtype;
  to.rank = from.rank;
  std::copy_n(from.shape, from.rank, to.shape);
  std::copy_n(from.stride, from.rank, to.stride);
}

}  // namespace

// One call, and what each of its threads keeps.
class Snippet::Run {
 public:
  Run(const Snippet& snippet, const Call& call, std::span<const Array> arrays)
      : snippet_(snippet), call_(call), arrays_(arrays) {}

  // The call's one size is the number of lanes.
  static TileKernel select(DType, const int* size) { return {run_tile, size[0], 0}; }

  int threads() const { return threads_; }

  void collect_sums() const {
    for (const Thread& thread : states_) {
      for (const auto& [slot, sum] : thread.sums) sum.collect();
    }
  }

 private:
  struct Thread {
    Thread() {}  // Leaves `work` uninitialised.
    SnippetWork work;
    std::vector<std::pair<int, Sum>> sums;
  };

  Thread& join() {
    std::unique_lock lock(mutex_);
    Thread& thread = states_.emplace_front();
    ++threads_;
    lock.unlock();
    thread.work.stop = [] { throw Stopped{}; };
    for (int s = 0; s < std::ssize(arrays_); ++s) {
      const SnippetSlot& slot = snippet_.slots_[s];
      const Array& array = arrays_[s];
      const auto skipped = slot.whole() ? 0 : array.rank - std::ssize(slot.cell_shape);
      SnippetOperand& operand = thread.work.operand[s];
      operand = {array.data, 0,    nullptr, array.shape + skipped, array.stride + skipped,
                 false,      false};
      if (!slot.summed()) continue;
      const Sum& sum = thread.sums.emplace_back(s, Sum(array)).second;
      operand.data = sum.data();
      operand.shared = sum.shared();
    }
    return thread;
  }

  static void run_tile(Tile& tile) {
    Run& run = *static_cast<Run*>(tile.context);
    if (!tile.local) tile.local = &run.join();
    run.run_tile(tile, *static_cast<Thread*>(tile.local));
  }

  void run_tile(Tile& tile, Thread& thread) const {
    SnippetWork& work = thread.work;
    work.cells = tile.cells;
    work.scratch = tile.work;
    work.failed = tile.failed;
    work.cells_per_word = tile.size[0];
    std::fill_n(tile.failed, tile.packs, 0);
    const int lanes = snippet_.entry_.lanes;
    const auto stage_operand = [&](int i, bool input) {
      stage(tile.place[i], tile.data[i], tile.pack_bytes[i] / lanes, tile.packs * lanes, input);
    };
    std::uint64_t staged_outputs = 0;
    for (int i = 0; i < tile.operands; ++i) {
      const int s = snippet_.slot_of_[i];
      const Cells& place = tile.place[i];
      if (s < 0) {
        work.first_tid = place.first - &number_zero;
        work.tid_step = place.step;
        work.tid_offset = place.offset;
        continue;
      }
      const SnippetSlot& slot = snippet_.slots_[s];
      SnippetOperand& operand = work.operand[s];
      if (slot.access == Access::sum) {
        operand.step = Index{lanes} * item_bytes(slot.computed) * slot.cell_size();
        operand.data = static_cast<char*>(work.scratch.take(operand.step * tile.packs));
      } else if (snippet_.call_.operands[i].direct) {
        operand.data = place.first;
        operand.step = place.step;
        operand.offset = place.offset;
      } else {
        operand.borrowed = call_.operands[i].direct;
        const bool fits = operand.borrowed && tile.cells % lanes == 0 && !place.offset &&
                          place.step * lanes == tile.pack_bytes[i];
        operand.data = fits ? place.first : tile.data[i];
        if (!operand.borrowed || fits) continue;
        if (slot.read_only()) stage_operand(i, true);
        staged_outputs |= std::uint64_t{!slot.read_only()} << i;
      }
    }
    snippet_.entry_.run(work);

    for (; staged_outputs != 0; staged_outputs &= staged_outputs - 1)
      stage_operand(std::countr_zero(staged_outputs), false);
    for (const auto& [s, sum] : thread.sums) {
      const SnippetSlot& slot = snippet_.slots_[s];
      if (slot.whole()) continue;
      const auto i = std::ranges::find(snippet_.slot_of_, s) - snippet_.slot_of_.begin();
      const Slots from{work.operand[s].data, work.operand[s].step, lanes};
      sum.add(from, part_of(slot.computed), tile.place[i]);
    }
  }

  const Snippet& snippet_;
  const Call& call_;
  const std::span<const Array> arrays_;
  std::mutex mutex_;
  std::forward_list<Thread> states_;
  int threads_ = 0;
};

Snippet::Snippet(const std::string& library, int isa, DType computing_type,
                 std::vector<SnippetSlot> slots, bool numbered, bool serial)
    : isa_(isa), slots_(std::move(slots)), numbered_(numbered) {
  if (slots_.size() > kMaxSnippetOperands) throw std::invalid_argument("too many operands");
  entry_ = *static_cast<const SnippetEntry*>(find_symbol(library, "cellwise_snippet"));

  const auto add_operands = [&](bool outputs) {
    for (int s = 0; s < std::ssize(slots_); ++s) {
      const auto& [access, stored, computed, cell_shape, array, copied] = slots_[s];
      const bool output = access == Access::scatter || access == Access::store;
      if (slots_[s].whole() || output != outputs) continue;
      const bool direct = access != Access::gather && access != Access::scatter;
      uses_lanes_ = uses_lanes_ || !direct || access == Access::sum;
      call_.operands.push_back({stored, part_count(computed) == 2, cell_shape, false, direct});
      slot_of_.push_back(s);
    }
  };
  add_operands(false);
  call_.inputs = static_cast<int>(slot_of_.size());
  // As the first output, the numbers also give the batch its shape.
  call_.operands.push_back({DType::uint8, false, {}, false, true});
  slot_of_.push_back(-1);
  add_operands(true);
  call_.computing_type = computing_type;
  call_.column_size = -1;
  call_.serial = serial;
}

bool Snippet::is_unfit(std::size_t s, std::span<const Array> arrays) const {
  const SnippetSlot& slot = slots_[s];
  const Array& array = arrays[slot.array];
  bool unfit = slot.whole() && !is_aligned(array);
  for (std::size_t w = 0; w < slots_.size() && slot.read_only(); ++w) {
    const Array& written = arrays[slots_[w].array];
    if (slots_[w].read_only() || slots_[w].copied || !may_overlap(array, written)) continue;
    unfit = unfit || slot.whole() || slots_[w].whole() || !same_cells(array, written);
  }
  return unfit;
}

void Snippet::run(std::span<const Array> arrays, int inputs, std::span<const Index> batch,
                  Failures* failures, Poll poll) const {
  const auto is_missing = [&](const SnippetSlot& x) { return x.array >= std::ssize(arrays); };
  if (std::ranges::any_of(slots_, is_missing) || batch.size() > kMaxRank) {
    throw std::invalid_argument("wrong number of arrays or axes");
  }
  const ArrayList placed(slots_.size());
  std::vector<std::pair<std::size_t, Memory>> copies;
  for (std::size_t s = 0; s < slots_.size(); ++s) {
    const SnippetSlot& slot = slots_[s];
    const Array& given = arrays[slot.array];
    const bool is_input = slot.array < inputs;
    copy_array(given, placed[s]);
    if (slot.copied || slot.stored != given.dtype || is_unfit(s, arrays) ||
        (slot.summed() && !is_dense(given, element_count(given)))) {
      copies.emplace_back(s, replace_by_zeros(placed[s], slot.stored));
      if (is_input) copy_elements(given, placed[s], isa_);
    } else if (!is_input && (slot.whole() || slot.summed())) {
      set_to_zero(given, poll);  // The driver writes all of any other result.
    }
  }
  run_slots(placed, batch, failures, poll);
  for (const auto& [s, memory] : copies) {
    if (!slots_[s].read_only() && !slots_[s].copied)
      copy_elements(placed[s], arrays[slots_[s].array], isa_);
  }
}

void Snippet::run_slots(std::span<const Array> arrays, std::span<const Index> batch,
                        Failures* failures, Poll poll) const {
  Array operands[kMaxSnippetOperands + 1];
  const int count = static_cast<int>(slot_of_.size());
  for (int i = 0; i < count; ++i) {
    if (slot_of_[i] >= 0) copy_array(arrays[slot_of_[i]], operands[i]);
  }
  Array& numbers = operands[call_.inputs];
  numbers.data = &number_zero;
  numbers.dtype = DType::uint8;
  numbers.rank = static_cast<int>(batch.size());
  Index cells = 1;
  for (int a = numbers.rank - 1; a >= 0; cells *= batch[a--]) {
    numbers.shape[a] = batch[a];
    numbers.stride[a] = numbered_ ? cells : 0;
  }
  if (cells == 0) return;

  // Unmeasured cells count as slow, since waking the pool once costs less than missing it.
  const double measured = nanoseconds_.load(std::memory_order_relaxed);
  Call call = call_;
  call.nanoseconds = measured > 0 ? measured : std::clamp(2e6 / double(cells), 10.0, 1e4);
  // With nothing in lanes a pack may have any size, down to the one cell that is a task by itself.
  // But its failures are the bits of one word.
  const double most = failures ? 64 : 128;
  const auto affordable = static_cast<unsigned>(std::clamp(1e4 / call.nanoseconds, 1.0, most));
  call.size = {uses_lanes_ ? entry_.lanes : static_cast<int>(std::bit_floor(affordable))};
  // Streaming through a dense array as it computes, a snippet is faster than through the tile.
  for (int i = 0; i < count && cells >= entry_.lanes; ++i) {
    const int s = slot_of_[i];
    if (s < 0 || !(entry_.borrows >> s & 1) || slots_[s].stored != slots_[s].computed) continue;
    call.operands[i].direct |=
        is_aligned(arrays[s]) && is_dense(arrays[s], cells * slots_[s].cell_size());
  }
  Run run(*this, call, arrays);
  call.context = &run;

  const auto start = std::chrono::steady_clock::now();
  try {
    run_batch(call, Run::select, isa_, {operands, operands + count}, failures, poll);
  } catch (const Stopped&) {
    return;
  }
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  run.collect_sums();
  const double work = std::max(time.count() - 1000, 10.0) * run.threads();
  nanoseconds_.store(work / double(cells), std::memory_order_relaxed);
}

}  // namespace cellwise
