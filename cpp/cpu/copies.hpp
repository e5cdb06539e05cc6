// Memory of the core's own, and zeroing and copying whole arrays at any strides.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "cpu/array.hpp"
#include "cpu/pool.hpp"

namespace cellwise {

struct Free {
  void operator()(void* memory) const { std::free(memory); }
};
using Memory = std::unique_ptr<char, Free>;

// Asks the system to back this memory with huge pages, where it can.
void advise_huge_pages(std::uintptr_t address, std::size_t bytes);

// Uninitialised, and on huge pages if it is large. Throws std::bad_alloc.
Memory allocate(Index bytes);

// Makes `array` a row-major array of zeros in new memory, with its shape and of this dtype.
Memory replace_by_zeros(Array& array, DType dtype);

// The arrays have one shape. Their dtypes are the same, or both are floating and one is not of 16
// bits. A real array gets the real parts of a complex one.
void copy_elements(const Array& from, const Array& to, int isa);

void set_to_zero(const Array& array, Poll poll);

// Whether it is row-major, and has this many elements.
bool is_dense(const Array& array, Index elements);

Index element_count(const Array& array);

}  // namespace cellwise
