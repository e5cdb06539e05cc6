#include "cpu/copies.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "cpu/float_mode.hpp"
#include "cpu/moves.hpp"

namespace cellwise {
namespace {

// Calls `row(first, second, count, first_step, second_step)` for each run along the last axis.
template <class Row>
void for_each_row(const Array& a, const Array& b, char* first, char* second, int axis, Row row) {
  if (a.rank == 0) return row(first, second, 1, 0, 0);
  if (axis == a.rank - 1) return row(first, second, a.shape[axis], a.stride[axis], b.stride[axis]);
  for (Index i = 0; i < a.shape[axis]; ++i)
    for_each_row(a, b, first + i * a.stride[axis], second + i * b.stride[axis], axis + 1, row);
}

Convert converter(DType from, DType to, int isa) {
  const bool from_half = from == DType::float16 || from == DType::bfloat16;
  return from_half ? moves_for(to, isa).reader(from) : moves_for(from, isa).writer(to);
}

}  // namespace

void advise_huge_pages([[maybe_unused]] std::uintptr_t address,
                       [[maybe_unused]] std::size_t bytes) {
#if defined(MADV_HUGEPAGE)
  const std::uintptr_t into_page = address % static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  madvise(reinterpret_cast<void*>(address - into_page), bytes + into_page, MADV_HUGEPAGE);
#endif
}

Memory allocate(Index bytes) {
  Memory memory(static_cast<char*>(std::malloc(std::max<Index>(bytes, 1))));
  if (!memory) throw std::bad_alloc();
  if (bytes >= 4 << 20) advise_huge_pages(reinterpret_cast<std::uintptr_t>(memory.get()), bytes);
  return memory;
}

Index element_count(const Array& array) {
  Index count = 1;
  for (int a = 0; a < array.rank; ++a) count *= array.shape[a];
  return count;
}

bool is_dense(const Array& array, Index elements) {
  Index bytes = item_bytes(array.dtype);
  for (int a = array.rank - 1; a >= 0; bytes *= array.shape[a--]) {
    if (array.shape[a] != 1 && array.stride[a] != bytes) return false;
  }
  return bytes == elements * item_bytes(array.dtype);
}

Memory replace_by_zeros(Array& array, DType dtype) {
  Memory memory(static_cast<char*>(std::calloc(element_count(array) + 1, item_bytes(dtype))));
  if (!memory) throw std::bad_alloc();
  array.data = memory.get();
  array.dtype = dtype;
  Index stride = item_bytes(dtype);
  for (int a = array.rank - 1; a >= 0; stride *= array.shape[a--]) array.stride[a] = stride;
  return memory;
}

void copy_elements(const Array& from, const Array& to, int isa) {
  if (element_count(from) == 0) return;
  const DefaultFloatMode mode;  // XLA's threads would flush what rounds to a subnormal.
  const DType source = part_of(from.dtype), target = part_of(to.dtype);
  const Convert convert = source == target ? nullptr : converter(source, target, isa);
  const int parts = std::min(part_count(from.dtype), part_count(to.dtype));
  for_each_row(from, to, from.data, to.data, 0,
               [&](char* read, char* written, Index count, Index read_step, Index written_step) {
                 for (int part = 0; convert && part < parts; ++part) {
                   convert(read + part * item_bytes(source), read_step,
                           written + part * item_bytes(target), written_step, count);
                 }
                 const Index bytes = parts * item_bytes(source);
                 const Index together = read_step == bytes && written_step == bytes ? count : 1;
                 for (Index i = 0; !convert && i < count; i += together)
                   std::memcpy(written + i * written_step, read + i * read_step, together * bytes);
               });
}

void set_to_zero(const Array& array, Poll poll) {
  const Index item = item_bytes(array.dtype), count = element_count(array), bytes = item * count;
  if (count == 0) return;
  if (!is_dense(array, count)) {
    return for_each_row(array, array, array.data, array.data, 0,
                        [&](char* row, char*, Index length, Index step, Index) {
                          for (Index i = 0; i < length; ++i) std::memset(row + i * step, 0, item);
                        });
  }
  // The first touch of new pages is most of the time, and threads share that.
  constexpr Index kPiece = 1 << 20;
  run_tasks(
      (bytes + kPiece - 1) / kPiece, threads_for(0.1 * double(bytes)), poll, [&](Tasks& tasks) {
        for (Index piece; tasks.next(piece);)
          std::memset(array.data + piece * kPiece, 0, std::min(kPiece, bytes - piece * kPiece));
      });
}

}  // namespace cellwise
