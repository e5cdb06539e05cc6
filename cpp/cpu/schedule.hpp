// Deciding how a call's batch is laid over lanes, tiles and threads.
#pragma once

#include <span>

#include "cpu/axes.hpp"
#include "cpu/batch.hpp"

namespace cellwise {

inline constexpr int kMaxSizes = 16;
// The work that is worth handing to another thread.
inline constexpr double kTaskNanoseconds = 20e3;

inline Index divide_up(Index a, Index b) { return (a + b - 1) / b; }

struct Schedule {
  Schedule(const Call& call, SelectKernel select, std::span<const Array> arrays);

  Index cells;  // In the caller's batch; 0 if there is nothing to write.
  // Right-hand sides may be split into groups, which become a batch axis. Its length is 0 if they
  // are not. Those that do not fill a group are left for another schedule.
  int split_length = 0, column_group = 1;
  int size[kMaxSizes];
  TileKernel kernel;

  // Lanes run along `lanes`. Each tile then visits every position of `repeats`, along which operand
  // 0 does not change, so it is prepared once. The last track is the cell's number.
  Axes lanes, repeats;

  // Whether each row of `lanes` suits kernel.stream, and DenseCells::transposed for it.
  bool streams = false, transposed = false;

  int packs;  // In a full tile.
  int threads;
  // A task is a range of lane positions and a range of repeats.
  Index task_cells, task_repeats, repeat_tasks, tasks;

  bool is_split(const Operand& operand) const { return split_length > 0 && operand.has_columns; }
  Index slots(const Operand& operand) const;

 private:
  void collect_axes(const Call& call, std::span<const Array> arrays);
  void split_columns(const Call& call, std::span<const Array> arrays);
  void place_shared_axes();
  void choose_streaming(const Call& call, std::span<const Array> arrays);
  void size_tasks(const Call& call, double nanoseconds);
};

}  // namespace cellwise
