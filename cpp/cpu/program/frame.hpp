// One thread's registers for a fused function, and running its instructions on them.
#pragma once

#include "cpu/program/fused.hpp"

namespace cellwise {

// Memory that the next block needs. It is asked for a little at a time, so that it arrives while
// this block is computed.
class Prefetcher {
 public:
  void restart() {
    share_ = calls_ > 0 ? lines_ / calls_ + 1 : 0;
    count_ = next_ = 0, lines_ = calls_ = 0;
  }
  void add(const char* first, Index bytes) {
    if (count_ == kMaxOperands) return;
    ranges_[count_++] = {first, bytes};
    lines_ += bytes / 64 + 1;
  }
  void fetch_some() {
    ++calls_;
    for (Index left = share_; left > 0 && next_ < count_;) {
      Range& range = ranges_[next_];
      for (; left > 0 && range.bytes > 0; --left, range.first += 64, range.bytes -= 64)
        __builtin_prefetch(range.first);
      next_ += range.bytes <= 0;
    }
  }

 private:
  struct Range {
    const char* first;
    Index bytes;
  };
  Range ranges_[kMaxOperands];
  int count_ = 0, next_ = 0;
  Index lines_ = 0, calls_ = 0, share_ = 0;  // The last block tells the share of each call.
};

class Frame {
 public:
  // It takes its memory from `work`, and goes on using the rest.
  Frame(const Fused& fused, Workspace work);

  char* data() const { return data_; }
  Stream operator[](int place) const { return registers_[place]; }
  const Stream* registers() const { return registers_; }
  Workspace scratch() const { return work_; }

  // On the first `count` lanes.
  void interpret(std::span<const Instruction> instructions, Index count);
  void run(const Stage& stage, Index count);

  Prefetcher prefetcher;
  const char* ahead[kMaxOperands];

 private:
  // The operand 0 and the state of a kernel of two stages.
  struct Kept {
    char *operand, *state;
  };

  void call(const KernelCall& call, Index count);

  const Fused& fused_;
  const Operations& routines_;
  Workspace work_;
  char* data_;
  Stream* registers_;
  Kept* kept_;
  Tile tile_;
};

}  // namespace cellwise
