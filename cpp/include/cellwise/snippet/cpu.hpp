// The loops that run a snippet on a tile: cell by cell, which the compiler may vectorise, or with
// a wide `T`.
#pragma once

#include "cellwise/snippet/operands.hpp"

// CW_PURE says that a cell writes nothing but its own results.
#if !CW_PURE || CW_CHECKED || CW_REPORTS
#define CW_INDEPENDENT
#elif defined(__clang__)
#define CW_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define CW_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace cw::snippet {

template <class... Operands>
CW_FN void run_cell(auto body, Index tid, auto at, unsigned lanes, const Operands&... operands) {
  const auto with = [&](auto&&... value) CW_LAMBDA {
    (operands.open(at, value), ...);
    body(tid, value...);
    (operands.close(at, value, lanes), ...);
  };
  with(typename Operands::Value{}...);
}

#if CW_WIDE

template <bool kNumbered, class... Operands>
CW_FN void run_cells(const SnippetWork& work, auto body, const Operands... operands) {
  for (int pack = 0, cells = work.cells; pack * kLanes < cells; ++pack) {
    if (CW_REPORTS) context().failed = 0;
    // A lane that drops out is written again in a later round.
    for (unsigned left = kAllLanes; left != 0; left &= ~context().active) {
      context().active = left;
      run_cell(body, 0, At<false>{pack, 0}, left, operands...);
    }
    if (CW_REPORTS) work.failed[pack] = context().failed;
  }
}

#else

template <bool kDense, class... Operands>
CW_FN void run_packs(const SnippetWork& work, auto body, const Operands&... operands) {
  const Index first = work.first_tid, step = work.tid_step, *offset = work.tid_offset;
  // Packs of single numbers follow each other, and so form one long pack.
  const int cells = work.cells, width = (Operands::kFlat && ...) ? cells : kLanes;
  for (int pack = 0; pack * width < cells; ++pack) {
    const int lanes = cells - pack * width < width ? cells - pack * width : width;
    CW_INDEPENDENT
    for (int lane = 0; lane < lanes; ++lane) {
      const At<kDense> at{pack, lane};
      const Index i = at.cell(), tid = first + (kDense ? i : offset ? offset[i] : i * step);
      if (CW_CHECKED) context().tid = tid;
      if (CW_REPORTS) context().failed = 0;
      run_cell(body, tid, at, 1, operands...);
      if (CW_REPORTS && context().failed)
        work.failed[i / work.cells_per_word] |= 1ull << i % work.cells_per_word;
    }
  }
}

template <bool kNumbered, class... Operands>
CW_FN void run_cells(const SnippetWork& work, auto body, const Operands... operands) {
  if constexpr (!CW_CHECKED) {
    const bool consecutive = !kNumbered || (!work.tid_offset && work.tid_step == 1);
    if (consecutive && (operands.dense() && ...)) return run_packs<true>(work, body, operands...);
  }
  if constexpr (CW_CHECKED || kNumbered || (Operands::kDirect || ...)) {
    run_packs<false>(work, body, operands...);
  }
}

#endif

// Calls body(tid, operands...) for each cell of the tile. In checked mode a Fault follows them.
template <bool kNumbered, class... Operands>
CW_FN void run_tile(const SnippetWork& work, auto body, Operands... operands) {
  if (CW_CHECKED) {
    context().fault = reinterpret_cast<Fault*>(work.operand[sizeof...(Operands)].data);
    context().stop = work.stop;
  }
  if (CW_USES_LINALG) context().scratch = work.scratch;
  run_cells<kNumbered>(work, body, operands...);
}

}  // namespace cw::snippet
