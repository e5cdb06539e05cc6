// Copying a box of elements between any two strided layouts. Packing an operand, fetching an
// epilogue's input and storing a result are all this one copy.
#pragma once

#include "cpu/contraction/routines.hpp"
#include "cpu/moves.hpp"

namespace cellwise {

struct Box {
  // Only loops of two steps or more are listed, and a box fits in a cache.
  static constexpr int kMaxLoops = 32;
  int rank = 0;
  Loop loop[kMaxLoops];

  void add(Index extent, Index from, Index to) {
    if (extent != 1) loop[rank++] = {extent, from, to};
  }
  bool operator==(const Box& other) const;
};

// Appends an address in each cache line of a box's source, as far as `limit`, and returns the end.
const char** list_lines(Box box, const char* first, const char** lines, const char** limit);

class Copier {
 public:
  // `staging` has room for the largest box, at 8 bytes an element.
  Copier(int isa, char* staging) : isa_(isa), staging_(staging) {}

  // Into a buffer of a computing type.
  void load(const Box& box, const char* from, DType stored, char* to, DType computed) const;
  // Out of such a buffer. The two types are equal, or both are real.
  void store(const Box& box, const char* from, DType computed, char* to, DType stored) const;

 private:
  void copy(Box box, const char* from, char* to, int bytes) const;
  void convert(Box box, Convert routine, const char* from, char* to, bool loading, int bytes) const;

  int isa_;
  char* staging_;
};

}  // namespace cellwise
