// The batch driver for cells that are too large for a thread: a team of CW_TEAM_LANES lanes runs
// the kernel at run-time sizes, in shared memory, as cellwise/teamwork.hpp describes.
//
// A block is one warp. Blocks then fill a processor's shared memory in the smallest steps, and a
// cell that needs many iterations holds up few others.
#pragma once

#include "cellwise/cell.hpp"
#include "cuda/batch.hpp"

namespace cw::cuda {

// The right-hand sides that a team has in hand. Those past `count` are zeros.
struct Columns {
  Index first, count;
};

// A dense matrix of the computing type, which the kernel reads or writes where it lies.
template <int kIndex, class Value>
struct Lent {
  static CW_FN Value* open(const auto& at, char*, Columns) {
    return reinterpret_cast<Value*>(at.cell(kIndex));
  }
  static CW_FN void close(const auto&, char*, Columns) {}
};

// Any other operand, of which the team has a dense copy at kOffset in its memory. If kHasColumns,
// its last axis counts right-hand sides.
template <int kIndex, class E, bool kIsOutput, bool kHasColumns, int kOffset, int... kExtents>
struct Copied {
  using Value = typename E::Value;
  static constexpr int kSize = (1 * ... * kExtents), kRank = sizeof...(kExtents);

  // Calls f(copy, address) for each element. The address of a column past the last is null.
  static CW_FN void visit(const auto& at, char* memory, Columns columns, auto f) {
    if constexpr (kSize > 0) {
      char* const cell = at.cell(kIndex);
      [[maybe_unused]] const Index* const stride = at.batch.cell_stride[kIndex];
      CW_SPLIT(e, 0, kSize) {
        [[maybe_unused]] unsigned axis = 0, span = kSize, coordinate = 0;
        Index offset = 0;
        ((coordinate = e / (span /= kExtents) % kExtents, offset += coordinate * stride[axis++]),
         ...);
        if constexpr (kHasColumns) offset += columns.first * stride[kRank - 1];
        const bool exists = !kHasColumns || coordinate < columns.count;
        f(reinterpret_cast<Value*>(memory + kOffset)[e], exists ? cell + offset : nullptr);
      }
    }
  }

  static CW_FN Value* open(const auto& at, char* memory, Columns columns) {
    if constexpr (!kIsOutput) {
      visit(at, memory, columns, [](Value& copy, const char* address) {
        copy = !kHasColumns || address ? E::load(address) : Value();
      });
    }
    return reinterpret_cast<Value*>(memory + kOffset);
  }

  static CW_FN void close(const auto& at, char* memory, Columns columns) {
    if constexpr (kIsOutput) {
      if (!at.owns(kIndex)) return;
      visit(at, memory, columns, [](Value copy, char* address) {
        if (!kHasColumns || address) E::store(address, copy);
      });
    }
  }
};

// A team's kBytes of shared memory, of which the kernel's scratch is the last kScratchBytes.
template <int kBytes, int kScratchBytes>
struct TeamMemory {
  char* const start = warp_memory(0) + threadIdx.x / kTeamLanes * kBytes;

  CW_FN Workspace scratch() const { return {start + (kBytes - kScratchBytes), kScratchBytes}; }
};

CW_FN Index team_in_grid() { return (Index(blockIdx.x) * kWarp + threadIdx.x) / kTeamLanes; }

// The consecutive cells that fall to this team, in a grid of any size.
struct OwnCells {
  Index begin, end;

  CW_FN explicit OwnCells(Index count) {
    const Index teams = Index(gridDim.x) * (kWarp / kTeamLanes), each = (count - 1) / teams + 1;
    begin = team_in_grid() * each;
    end = begin + each < count ? begin + each : count;
  }
};

// Calls body(index, scratch, cells...) once for each cell of the batch, on all the lanes of a team.
template <class Memory, class... Operands, class B, class Body>
CW_FN void for_each_shared(const B& batch, Body body) {
  const Memory memory;
  const OwnCells own(batch.count);
  for (Index index = own.begin; index < own.end; ++index) {
    const Position<B> at(batch, index);
    body(index, memory.scratch().next, Operands::open(at, memory.start, {})...);
    (Operands::close(at, memory.start, {}), ...);
  }
}

// A kernel of either form as one of two stages, which takes kWidth right-hand sides at a time.
template <class Kernel, class T, int kColumns, int... kSizes>
struct Stages {
  static constexpr int kWidth = kColumns;

  static CW_FN auto prepare([[maybe_unused]] Cell& cell) {
    if constexpr (TwoStage<Kernel>) {
      return Kernel::template prepare<T>(cell, kSizes...);
    } else {
      return false;
    }
  }

  static CW_FN bool apply(Cell cell, [[maybe_unused]] auto& state) {
    if constexpr (TwoStage<Kernel>) {
      return Kernel::template apply<T>(cell, state, kSizes...);
    } else {
      return Kernel::template run<T>(cell, kSizes...);
    }
  }
};

// Runs a kernel on the batch. A team prepares a matrix once for all of its consecutive cells that
// share it. `columns(at)` counts the right-hand sides of a cell, and one lane calls `finish(at,
// failed)`.
template <class Kernel, class Memory, class Matrix, class... Others>
struct Problems {
  template <class B>
  CW_FN void run(const B& batch, const double* options, auto columns, auto finish) const {
    const Memory memory;
    const OwnCells own(batch.count);
    for (Index index = own.begin; index < own.end;) {
      const Position<B> first(batch, index);
      Cell prepared{{Matrix::open(first, memory.start, {})}, options, memory.scratch()};
      auto state = Kernel::prepare(prepared);
      for (; index < own.end; ++index) {
        const Position<B> at(batch, index);
        if (at.cell(0) != first.cell(0)) break;
        bool failed = false;
        for (Columns some{0, columns(at)}; some.count > 0;
             some.first += Kernel::kWidth, some.count -= Kernel::kWidth) {
          failed = Kernel::apply(
              {{prepared.data[0], Others::open(at, memory.start, some)...}, options, prepared.work},
              state);
          (Others::close(at, memory.start, some), ...);
        }
        if (team_lane() == 0) finish(at, failed);
      }
    }
  }
};

// The form in which a generated kernel names its driver: body(problems) is to run them.
template <class... Arguments>
CW_FN void with_problems(const auto&, auto body) {
  body(Problems<Arguments...>());
}

}  // namespace cw::cuda
