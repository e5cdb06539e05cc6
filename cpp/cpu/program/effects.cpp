#include "cpu/program/effects.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "cpu/program/access.hpp"
#include "cpu/program/layout.hpp"

namespace cellwise {
namespace {

constexpr int kStepsBetweenPolls = 64;  // A poll reads the clock.

// What the threads of one call share.
struct Shared {
  const Fused& fused;
  std::span<const Array> arrays;
  const Ports& ports;
  const char* uniforms;
  BatchLayout& layout;
  std::span<const Accessor> accessors;
  Failures* failures;
};

template <class S>
bool any_set(const char* data, int count) {
  const S* const lanes = reinterpret_cast<const S*>(data);
  return std::any_of(lanes, lanes + count, [](S lane) { return lane != 0; });
}

// One thread's frame and scratch memory, and the loop that takes it through a part of the batch.
class PartWorker : Shared {
 public:
  PartWorker(const Shared& shared, Tasks& tasks)
      : Shared(shared),
        tasks_(tasks),
        homes_(arena_.take<Total::Window>(std::ssize(fused.forms))),
        cells_(arena_.take<Cells>(std::ssize(fused.forms))),
        offsets_(arena_.take<Index>(Index{layout.axes.tracks} * fused.lanes)),
        last_(arena_.take<Trail>(std::ssize(accessors))),
        scratch_(arena_.take<char>(layout.scratch_bytes)),
        space_{arena_.take<Index>(fused.lanes), arena_.take<char>(staging_bytes())},
        frame_(fused, arena_.rest()) {
    std::memcpy(frame_.data(), uniforms, fused.uniform_bytes);
    std::fill_n(last_, accessors.size(), Trail{});
    for (int i = 0; i < fused.first_scratch; ++i) homes_[i] = {arrays[i].data, 0};
  }

  void run(Index part) {
    const Division& division = layout.division;
    const Index first = part * division.part_cells;
    const Index end = std::min(first + division.part_cells, layout.cells);
    for (std::size_t i = 0; i < fused.summed.size(); ++i)
      homes_[fused.summed[i]] = layout.totals[i].open(part, first, end);
    Odometer position(layout.axes, first);
    for (Index cell = first; cell < end && is_wanted(); cell += count_) {
      count_ = static_cast<int>(std::min<Index>(division.block_cells, end - cell));
      padded_ = (count_ + fused.padding - 1) & -fused.padding;
      position.step_over(count_, tracks_, offsets_, fused.lanes);
      place_cells();
      run_block();
    }
  }

 private:
  Index staging_bytes() const {
    Index most = 0;
    for (const Accessor& accessor : accessors) most = std::max(most, accessor.staging_bytes());
    return most * fused.lanes;
  }

  bool is_wanted() {
    if (--until_poll_ > 0) return true;
    if (!tasks_.wanted()) return false;
    until_poll_ = kStepsBetweenPolls;
    return true;
  }

  void place_cells() {
    for (int i = 0; i < fused.first_scratch; ++i) {
      const int t = layout.places[i].track;
      const auto [start, step, offset] = t < 0 ? Track{} : tracks_[t];
      cells_[i] = {homes_[i].data + (start - homes_[i].skipped), step, offset, count_};
    }
    for (int i = fused.first_scratch; i < std::ssize(fused.forms); ++i) {
      cells_[i] = {scratch_ + layout.places[i].start, item_bytes(fused.forms[i].dtype), nullptr,
                   count_};
    }
  }

  void run_block() {
    Cells of_ports[kMaxOperands];
    for (int i = 0; i < ports.size(); ++i) of_ports[i] = cells_[ports[i].array];
    ports.read(frame_, of_ports);
    for (const int i : fused.streamed) {
      if (const Cells& these = cells_[i]; layout.places[i].is_fetched_whole && !these.offset)
        frame_.prefetcher.add(these.first + these.step * count_, these.step * count_);
    }
    if (!run_stages(fused.stages)) return;
    const Track& number = tracks_[layout.axes.tracks - 1];
    for (int lane = 0; lane < count_; lane += kWord) {
      auto failed = ports.blank_failed(frame_, lane, count_ - lane);
      for (; failures && failed != 0; failed &= failed - 1)
        failures->record(number.at(lane + std::countr_zero(failed)), layout.cells);
    }
    ports.write(frame_, of_ports);
  }

  // False if the job has ended.
  bool run_stages(std::span<const Stage> stages) {
    for (const Stage& stage : stages) {
      if (!stage.instructions.empty()) frame_.run(stage, padded_);
      if (stage.access >= 0) {
        const Accessor& accessor = accessors[stage.access];
        accessor.run(cells_[accessor.array()], padded_, frame_, space_, last_[stage.access]);
      } else if (stage.loop >= 0 && !run_loop(fused.loops[stage.loop])) {
        return false;
      }
    }
    return true;
  }

  bool run_loop(const StageLoop& loop) {
    const auto is_going = loop.type == DType::float32   ? any_set<float>
                          : loop.type == DType::float64 ? any_set<double>
                                                        : any_set<Index>;
    for (Index step = 0; step < loop.steps; ++step) {
      if (loop.condition >= 0 && !is_going(frame_[loop.condition].data, count_)) break;
      if (!is_wanted() || !run_stages(loop.body)) return false;
    }
    return true;
  }

  Tasks& tasks_;
  Arena arena_;
  Total::Window* const homes_;  // Of each array, or for a sum of this part's accumulators.
  Cells* const cells_;          // The block's, in each array.
  Index* const offsets_;
  Trail* const last_;  // Of each accessor.
  char* const scratch_;
  const AccessSpace space_;
  Frame frame_;
  Track tracks_[kMaxTracks];
  int count_ = 0, padded_ = 0, until_poll_ = kStepsBetweenPolls;
};

}  // namespace

void run_with_effects(const Fused& fused, std::span<const Array> arrays, const BatchShape& batch,
                      const Ports& ports, const char* uniforms, Arena& arena, Failures* failures,
                      Poll poll) {
  BatchLayout layout(fused, arrays, batch, arena);
  std::vector<Accessor> accessors;
  accessors.reserve(fused.accesses.size());
  for (const BoxAccess& access : fused.accesses) {
    const BatchLayout::Place& place = layout.places.at(access.array);
    accessors.emplace_back(fused, access, place.stride, layout.cells, place.is_fetched_by_step,
                           arena);
  }

  const Shared shared{fused, arrays, ports, uniforms, layout, accessors, failures};
  const int threads = threads_for(fused.nanoseconds * static_cast<double>(layout.cells));
  run_tasks(layout.division.parts, threads, poll, [&](Tasks& tasks) {
    Index part;
    if (!tasks.next(part)) return;  // A thread that comes late takes no scratch memory.
    PartWorker worker(shared, tasks);
    do worker.run(part);
    while (tasks.next(part));
  });
  for (const Total& total : layout.totals) total.finish(fused.isa, poll);
}

}  // namespace cellwise
