// The inner loop of householder.cpp, which is compiled for each instruction set.
#pragma once

#include "cpu/dtype.hpp"
#include "cpu/isa.hpp"

namespace cellwise {

// Maps x to x - scale·(v·x)·v.
struct Reflector {
  const double* v;
  double scale;
};

struct Reflections {
  static constexpr int kMostColumns = 4;
  static constexpr Index kLine = 4;  // Every vector and column is whole, aligned lines of doubles.

  // apply[r - 1][c - 1] takes r reflectors in turn to c columns, which follow each other at `x`.
  // The vectors are zero before the entry `start`, which begins a line.
  void (*apply[2][kMostColumns])(const Reflector* reflectors, double* x, Index start, Index length);
};

}  // namespace cellwise

CW_PER_ISA(cellwise::Reflections, reflections)
