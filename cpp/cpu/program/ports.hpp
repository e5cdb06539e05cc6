// Carrying whole cells between the arrays of a fused function and its frame.
#pragma once

#include "cpu/program/frame.hpp"
#include "cpu/transfer.hpp"

namespace cellwise {

// The most lanes whose failures are one word.
inline constexpr int kWord = 64;

// Made once per call, and then shared by the threads. It lists the ports that are not uniform.
class Ports {
 public:
  // Reads the uniform ports into `shared`.
  Ports(const Fused& fused, std::span<const Array> arrays, Index cells, Frame& shared,
        Arena& arena);

  int inputs() const { return inputs_; }
  int size() const { return size_; }
  const Port& operator[](int i) const { return *port_[i]; }

  // `cells` has the block's place for each port. Reading also plans to prefetch the next block.
  void read(Frame& frame, const Cells* cells) const;
  void write(Frame& frame, const Cells* cells) const;

  // Returns a bit for each failed cell among up to kWord lanes, and blanks its results.
  unsigned long long blank_failed(Frame& frame, int first, int count) const;

 private:
  const Fused& fused_;
  int inputs_ = 0, size_ = 0;
  const Port* port_[kMaxOperands];
  Transfer transfer_[kMaxOperands];
  Index staging_bytes_ = 0;
};

}  // namespace cellwise
