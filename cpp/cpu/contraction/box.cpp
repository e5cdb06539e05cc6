#include "cpu/contraction/box.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace cellwise {
namespace {

constexpr Index kShortRun = 8;

// Sorts the loops by one side's strides, innermost first, and fuses those that both sides allow.
// At least two are left.
void simplify(Box& box, Index Loop::* side) {
  const auto key = [&](const Loop& loop) {
    return static_cast<std::size_t>(std::abs(loop.*side) - 1);
  };
  for (int a = 1; a < box.rank; ++a) {
    for (int b = a; b > 0 && key(box.loop[b]) < key(box.loop[b - 1]); --b)
      std::swap(box.loop[b], box.loop[b - 1]);
  }
  int rank = 0;
  for (int a = 0; a < box.rank; ++a) {
    const Loop next = box.loop[a];
    Loop& last = box.loop[std::max(rank - 1, 0)];
    if (rank > 0 && next.from == last.from * last.extent && next.to == last.to * last.extent) {
      last.extent *= next.extent;
    } else {
      box.loop[rank++] = next;
    }
  }
  while (rank < 2) box.loop[rank++] = {1, 0, 0};
  box.rank = rank;
}

// Moves a loop inwards, to `place`.
void bring(Box& box, int loop, int place) {
  std::rotate(box.loop + place, box.loop + loop, box.loop + loop + 1);
}

void prefer_long_inner_loop(Box& box) {
  if (box.loop[0].extent >= kShortRun) return;
  const auto shorter = [](const Loop& a, const Loop& b) { return a.extent < b.extent; };
  bring(box, static_cast<int>(std::max_element(box.loop, box.loop + box.rank, shorter) - box.loop),
        0);
}

// Calls `body(from, to)` at each position of the loops from `inner` outwards.
template <class Body>
void walk(const Box& box, int inner, const char* from, char* to, Body body) {
  Index index[Box::kMaxLoops];
  std::fill_n(index, box.rank, 0);
  for (int a;;) {
    body(from, to);
    for (a = inner; a < box.rank && ++index[a] == box.loop[a].extent; ++a) {
      from -= (index[a] - 1) * box.loop[a].from;
      to -= (index[a] - 1) * box.loop[a].to;
      index[a] = 0;
    }
    if (a == box.rank) return;
    from += box.loop[a].from;
    to += box.loop[a].to;
  }
}

template <int kBytes>
void copy_singly(const char* from, char* to, const Loop& outer_loop, const Loop& inner_loop) {
  const Loop outer = outer_loop, inner = inner_loop;
  for (Index i = 0; i < outer.extent; ++i, from += outer.from, to += outer.to) {
    for (Index j = 0; j < inner.extent; ++j)
      std::memcpy(to + j * inner.to, from + j * inner.from, kBytes);
  }
}

// For elements that are too narrow for the vector routines.
template <int kBytes>
void copy_narrow(const char* from, char* to, const Loop& outer, const Loop& inner) {
  if (inner.from != kBytes || inner.to != kBytes)
    return copy_singly<kBytes>(from, to, outer, inner);
  for (Index i = 0; i < outer.extent; ++i)
    std::memcpy(to + i * outer.to, from + i * outer.from, inner.extent * kBytes);
}

// Arranges the two innermost loops for a vector routine, and returns it, if one applies.
PlaneCopy vector_copy(Box& box, const Copies& copies, int bytes) {
  Loop& inner = box.loop[0];
  if (inner.to != bytes || bytes < 4) return nullptr;
  if (inner.from == bytes && bytes == 16) inner = {2 * inner.extent, 8, 8};
  if (inner.from == inner.to) return copies.rows;
  if (bytes == 16 || inner.extent < 3) return nullptr;
  if (inner.from == 0) return copies.fill;
  for (int a = 1; a < box.rank; ++a) {
    if (box.loop[a].from != bytes || box.loop[a].extent * bytes < 16) continue;
    bring(box, a, 1);
    return copies.transpose;
  }
  return nullptr;
}

bool same_bits(DType stored, DType computed) {
  return stored == computed || (stored == DType::uint64 && computed == DType::int64);
}

}  // namespace

bool Box::operator==(const Box& other) const {
  return rank == other.rank && std::memcmp(loop, other.loop, rank * sizeof(Loop)) == 0;
}

const char** list_lines(Box box, const char* first, const char** lines, const char** limit) {
  constexpr Index kLine = 64;
  simplify(box, &Loop::from);
  const Loop run = box.loop[0];
  if (std::abs(run.from) > kLine) return lines;
  const Index reach = (run.extent - 1) * run.from, span = std::abs(reach);
  const char* low = first + std::min<Index>(reach, 0);
  walk(box, 1, low, const_cast<char*>(low), [&](const char* start, char*) {
    const Index count = std::min<Index>(span / kLine + 1, limit - lines - 1);
    for (Index i = 0; i < count; ++i) *lines++ = start + i * kLine;
    if (count > 0) *lines++ = start + span;
  });
  return lines;
}

void Copier::load(const Box& box, const char* from, DType stored, char* to, DType computed) const {
  if (same_bits(stored, computed)) return copy(box, from, to, item_bytes(computed));
  if (part_count(computed) == 2) {
    const DType part = part_of(computed), stored_part = part_of(stored);
    load(box, from, stored_part, to, part);
    to += item_bytes(part);
    if (part_count(stored) == 2)
      return load(box, from + item_bytes(stored_part), stored_part, to, part);
    static constexpr char kZero[8] = {};
    Box zeros = box;
    for (int a = 0; a < box.rank; ++a) zeros.loop[a].from = 0;
    return copy(zeros, kZero, to, item_bytes(part));
  }
  convert(box, moves_for(computed, isa_).reader(stored), from, to, true, item_bytes(computed));
}

void Copier::store(const Box& box, const char* from, DType computed, char* to, DType stored) const {
  if (same_bits(stored, computed)) return copy(box, from, to, item_bytes(computed));
  convert(box, moves_for(computed, isa_).writer(stored), from, to, false, item_bytes(computed));
}

void Copier::copy(Box box, const char* from, char* to, int bytes) const {
  simplify(box, &Loop::to);
  PlaneCopy plane =
      vector_copy(box, bytes == 4 ? four_byte_copies(isa_) : eight_byte_copies(isa_), bytes);
  if (!plane) {
    prefer_long_inner_loop(box);
    static constexpr PlaneCopy kBySize[] = {copy_narrow<1>, copy_narrow<2>, copy_singly<4>,
                                            copy_singly<8>, copy_singly<16>};
    plane = kBySize[std::countr_zero(static_cast<unsigned>(bytes))];
  }
  walk(box, 2, from, to,
       [&](const char* source, char* target) { plane(source, target, box.loop[1], box.loop[0]); });
}

// Conversions vectorise only along a loop that is contiguous on both sides. Where the buffer has
// another order than the array, the box passes through a dense copy in the array's order.
void Copier::convert(Box box, Convert routine, const char* from, char* to, bool loading,
                     int bytes) const {
  Index Loop::* const array = loading ? &Loop::from : &Loop::to;
  Index Loop::* const buffer = loading ? &Loop::to : &Loop::from;
  const auto along_rows = [&](Box& rows, const char* source, char* target) {
    simplify(rows, array);
    prefer_long_inner_loop(rows);
    const Loop row = rows.loop[0];
    walk(rows, 1, source, target,
         [&](const char* in, char* out) { routine(in, row.from, out, row.to, row.extent); });
  };

  simplify(box, array);
  const bool broadcast = std::any_of(box.loop, box.loop + box.rank, [&](const Loop& loop) {
    return loop.*array == 0 && loop.extent > 1;
  });
  if (!broadcast && box.loop[0].*buffer == bytes && box.loop[0].extent >= 4 * kShortRun) {
    return along_rows(box, from, to);
  }
  Box converted, moved = box;
  Index dense = bytes;
  for (int a = 0; a < box.rank; ++a) {
    moved.loop[a].*array = box.loop[a].*array == 0 ? 0 : dense;
    if (box.loop[a].*array == 0) continue;
    (converted.loop[converted.rank++] = box.loop[a]).*buffer = dense;
    dense *= box.loop[a].extent;
  }
  if (loading) {
    along_rows(converted, from, staging_);
    copy(moved, staging_, to, bytes);
  } else {
    copy(moved, from, staging_, bytes);
    along_rows(converted, staging_, to);
  }
}

}  // namespace cellwise
