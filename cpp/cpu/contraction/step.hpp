// What the two regimes of a contraction share. Python schedules a step; the core only carries it
// out.
#pragma once

#include <span>
#include <vector>

#include "cpu/contraction/interpreter.hpp"
#include "cpu/pool.hpp"

namespace cellwise {

// One run of a step.
struct Invocation {
  std::span<char* const> data;  // The first element of each array.
  std::span<const char> constants;
  int isa;
  Poll poll;
};

// Turns the numbers of a step that was scheduled for stand-in sizes into those of a call. Each
// stand-in is a prime, so it divides just the numbers that grow with its axis: see
// contraction/_schedules.py.
struct Scale {
  std::vector<Index> stand_in, size;

  Index operator()(Index number) const {
    Index factor = 1;
    for (std::size_t i = 0; i < size.size(); ++i) {
      for (; number != 0 && number % stand_in[i] == 0; number /= stand_in[i]) factor *= size[i];
    }
    return number * factor;
  }
  void apply(std::span<Index> numbers) const {
    for (Index& number : numbers) number = (*this)(number);
  }
  double ratio(Index extent) const { return double((*this)(extent)) / double(extent); }
};

struct Step {
  DType type;                 // Of the sum: bool, a signed integer, float32, float64 or complex.
  std::vector<DType> stored;  // For each array: the operands, the epilogue's inputs, the results.
  int results;
  Program epilogue;    // Without one, the sum goes to the last array, which has its type.
  double nanoseconds;  // Roughly, for all of it on one thread.
};

// Cuts `count` into as few pieces of at most `most` as possible, as even as possible, and calls
// `body(start, size, repeats)` for each run of equal pieces.
template <class Body>
void cut_evenly(Index count, Index most, Body body) {
  if (count <= most) return body(0, count, 1);
  const Index pieces = (count + most - 1) / most, size = count / pieces, longer = count % pieces;
  if (longer > 0) body(0, size + 1, longer);
  body(longer * (size + 1), size, pieces - longer);
}

// The same, with a call of `body(start, size)` for each piece.
template <class Body>
void for_each_piece(Index count, Index most, Body body) {
  cut_evenly(count, most, [&](Index start, Index size, Index repeats) {
    for (Index r = 0; r < repeats; ++r) body(start + r * size, size);
  });
}

}  // namespace cellwise
