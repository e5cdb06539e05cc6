// How a snippet on the CPU reaches each kind of operand.
#pragma once

#include "cellwise/snippet/products.hpp"
#include "cellwise/snippet/whole.hpp"
#include "cellwise/snippet/work.hpp"
#if CW_WIDE
#include "cellwise/simd/transpose.hpp"
#endif

namespace cw::snippet {

using cellwise::SnippetOperand, cellwise::SnippetWork;

#if !CW_WIDE
inline constexpr int kLanes = cellwise::kScalarLanes;
#endif

// Where a cell is in the tile. `kDense` says that whatever the snippet reaches by itself is
// contiguous, which the compiler must know to vectorise.
template <bool kDense>
struct At {
  int pack, lane;
  CW_FN Index cell() const { return Index{pack} * kLanes + lane; }
};

// An operand has `open`, which gives what the snippet sees, and `close`, which takes it back.

#if CW_WIDE

// Cells in lanes, or borrowed ones, which are transposed in registers.
template <bool kOutput, class V, int... kShape>
struct InLanes {
  static constexpr int kSize = (1 * ... * kShape);
  static constexpr bool kBorrows = kSize > 0 && kSize <= 16;
  using Value = CellOf<V, kShape...>;
  using Lanes = Pack<CW_REAL>;
  char* data;
  bool cell_by_cell;

  CW_FN InLanes(const SnippetOperand& operand, int)
      : data(operand.data), cell_by_cell(kBorrows && kSize > 1 && operand.borrowed) {}

  CW_FN char* start(int pack) const { return data + Index{pack} * kSize * kVectorBytes; }

  CW_FN void open(auto at, Value& cell) const {
    char* const first = start(at.pack);
    for (int e = 0; e < kSize && kBorrows; ++e)
      __builtin_prefetch(first + kAhead + e * kVectorBytes);
    if constexpr (!kOutput && kSize > 0) {
      Lanes v[kSize];
      if (cell_by_cell) {
        transposed<true>(first, v);
      } else {
        for (int e = 0; e < kSize; ++e) v[e] = Lanes::load(first + e * kVectorBytes);
      }
      for (int e = 0; e < kSize; ++e) elements(cell)[e].part[0] = v[e];
    }
  }

  // Writes the lanes of `left`, or at least those that are still active.
  CW_FN void close(auto at, const Value& cell, unsigned left) const {
    if constexpr (kOutput && kSize > 0) {
      char* const first = start(at.pack);
      Lanes v[kSize];
      for (int e = 0; e < kSize; ++e) v[e] = elements(cell)[e].part[0];
      if (!cell_by_cell) {
        for (int e = 0; e < kSize; ++e) store_lanes(v[e], first + e * kVectorBytes, left);
      } else if (left == kAllLanes) {
        transposed<false>(first, v);
      } else {
        for (int e = 0; e < kSize; ++e) store_apart(v[e], first + e * sizeof(CW_REAL), kSize);
      }
    }
  }

  template <bool kIn>
  static CW_FN void transposed(char* first, Lanes (&v)[kSize > 0 ? kSize : 1]) {
    if constexpr (kBorrows && kSize > 1) {
      constexpr int G = kLongPiece<CW_REAL>;
      if (!kIn) transpose<false, G>(v);
      for (int j = 0; j < kSize; ++j) {
        const auto piece = [&](int g)
                               CW_LAMBDA { return first + (g * kSize + j) * G * sizeof(CW_REAL); };
        if constexpr (kIn) {
          v[j] = load_pieces<CW_REAL, G>(piece);
        } else {
          store_pieces<G>(v[j], piece);
        }
      }
      if (kIn) transpose<true, G>(v);
    }
  }

  static constexpr int kAhead = 1024 + kSize * kVectorBytes;  // Bytes.
};

#else

// Cells in lanes. Single real numbers lie in lanes just as they do in a dense array.
template <bool kOutput, class V, int... kShape>
struct InLanes {
  static constexpr int kSize = (1 * ... * kShape);
  static constexpr bool kDirect = false, kFlat = kSize == 1 && !is_complex<V>, kBorrows = kFlat;
  using Value = CellOf<V, kShape...>;
  using Part = decltype(math::real(V{}));
  Part* data;
  int argument;

  CW_FN InLanes(const SnippetOperand& operand, int number)
      : data(reinterpret_cast<Part*>(operand.data)), argument(number) {}
  CW_FN bool dense() const { return true; }

  CW_FN Part& slot(auto at, int number) const {
    return data[(Index{at.pack} * kSize * (is_complex<V> ? 2 : 1) + number) * kLanes + at.lane];
  }

  CW_FN void open(auto at, Value& cell) const {
    label(cell, argument);
    V* to = elements(cell);
    for (int e = 0; e < kSize && !kOutput; ++e) {
      if constexpr (is_complex<V>) {
        to[e] = {slot(at, 2 * e), slot(at, 2 * e + 1)};
      } else {
        to[e] = slot(at, e);
      }
    }
  }

  CW_FN void close(auto at, const Value& cell, unsigned) const {
    const V* from = elements(cell);
    for (int e = 0; e < kSize && kOutput; ++e) {
      if constexpr (is_complex<V>) {
        slot(at, 2 * e) = from[e].re;
        slot(at, 2 * e + 1) = from[e].im;
      } else {
        slot(at, e) = from[e];
      }
    }
  }
};

#endif

// Cells that are read or written where they are, at any alignment.
template <bool kOutput, class Stored, class V, int... kShape>
struct InMemory {
  static constexpr int kRank = sizeof...(kShape), kSize = (1 * ... * kShape);
  static constexpr bool kDirect = true, kFlat = true, kBorrows = false;
  using Value = CellOf<V, kShape...>;
  const SnippetOperand operand;
  int argument;

  CW_FN Index offset(int element) const {
    Index bytes = 0;
    if constexpr (kSize > 0) {
      [[maybe_unused]] int axis = 0, span = kSize;
      ((span /= kShape, bytes += element / span % kShape * operand.stride[axis++]), ...);
    }
    return bytes;
  }

  CW_FN bool dense() const {
    bool result = !operand.offset && operand.step == kSize * Index{sizeof(Stored)};
    for (int e = 1; e < kSize; ++e) result = result && offset(e) == e * Index{sizeof(Stored)};
    return result;
  }

  CW_FN char* address(At<true> at, int e) const {
    return operand.data + (at.cell() * kSize + e) * Index{sizeof(Stored)};
  }
  CW_FN char* address(At<false> at, int e) const {
    const Index start = operand.offset ? operand.offset[at.cell()] : at.cell() * operand.step;
    return operand.data + start + offset(e);
  }

  CW_FN void open(auto at, Value& cell) const {
    label(cell, argument);
    for (int e = 0; e < kSize && !kOutput; ++e) {
      // Any nonzero byte is true, which C++'s own bool does not promise.
      If<is_same<Stored, bool>, unsigned char, Stored> stored;
      __builtin_memcpy(&stored, address(at, e), sizeof stored);
      elements(cell)[e] = cast<V>(Stored(stored));
    }
  }

  CW_FN void close(auto at, const Value& cell, unsigned) const {
    for (int e = 0; e < kSize && kOutput; ++e) {
      const Stored stored = cast<Stored>(elements(cell)[e]);
      __builtin_memcpy(address(at, e), &stored, sizeof stored);
    }
  }
};

// One of the views of whole.hpp.
template <class View, int kRank>
struct AsWhole {
  static constexpr bool kDirect = true, kFlat = true, kBorrows = false;
  using Value = View;
  View view;

  CW_FN AsWhole(const SnippetOperand& operand, int number) {
    view.cw_data = operand.data;
    view.cw_argument = number;
    view.cw_shared = operand.shared;
    for (int axis = 0; axis < kRank; ++axis) {
      view.cw_shape[axis] = operand.shape[axis];
      view.cw_stride[axis] = operand.stride[axis];
    }
  }

  CW_FN bool dense() const {
    return view.cw_shape[kRank - 1] <= 1 || view.cw_stride[kRank - 1] == View::cw_item_bytes;
  }

  template <bool kDense>
  CW_FN void open(At<kDense>, View& opened) const {
    opened = view;
    if (kDense) opened.cw_stride[kRank - 1] = View::cw_item_bytes;
  }
  CW_FN void close(auto, const View&, unsigned) const {}
};

}  // namespace cw::snippet
