// Running a user's compiled snippet on the batch driver.
#pragma once

#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "cellwise/snippet/work.hpp"
#include "cpu/batch.hpp"

namespace cellwise {

enum class Access {
  gather,   // Cells that the driver carries into the tile,
  scatter,  // or out of it.
  sum,      // Cells that the snippet leaves in lanes, to be added to a dense, broadcast array.
  load,     // Cells of another type than the tile's, which the snippet reads where they are,
  store,    // or writes.
  whole_read,
  whole_write,
  whole_sum,  // Dense. Both kinds of sum are float64 or complex128.
};

struct SnippetSlot {
  Access access;
  DType stored, computed;
  std::vector<int> cell_shape;
  int array;    // Its place among the inputs and results of a call.
  bool copied;  // The snippet may write it, but must leave that array as it is.

  Index cell_size() const {
    Index count = 1;
    for (const int extent : cell_shape) count *= extent;
    return count;
  }
  bool whole() const { return access >= Access::whole_read; }
  bool summed() const { return access == Access::sum || access == Access::whole_sum; }
  bool read_only() const {
    return access == Access::gather || access == Access::load || access == Access::whole_read;
  }
};

class Snippet {
 public:
  // The library stays loaded for good. `numbered` says that the snippet reads `tid`.
  Snippet(const std::string& library, int isa, DType computing_type, std::vector<SnippetSlot> slots,
          bool numbered, bool serial);

  bool is_wide() const { return entry_.wide; }

  // The arrays after the first `inputs` are the results. `failures` and `poll` may be null.
  void run(std::span<const Array> arrays, int inputs, std::span<const Index> batch,
           Failures* failures, Poll poll) const;

 private:
  class Run;

  // Whether a slot is a whole array that is misaligned, or an input that may overlap what is
  // written.
  bool is_unfit(std::size_t slot, std::span<const Array> arrays) const;

  // `arrays` has one for each slot, which the snippet can take as it is.
  void run_slots(std::span<const Array> arrays, std::span<const Index> batch, Failures* failures,
                 Poll poll) const;

  SnippetEntry entry_;
  int isa_;
  std::vector<SnippetSlot> slots_;
  bool numbered_, uses_lanes_ = false;
  Call call_{};
  std::vector<int> slot_of_;  // For each of the driver's operands; -1 for the cells' numbers.
  // For one cell, as last measured: nothing else tells what a user's code costs. 0 at first.
  mutable std::atomic<double> nanoseconds_{0};
};

}  // namespace cellwise
