// Telling from its pivots whether a cell may be factored as it is.
#pragma once

#include "cellwise/complex.hpp"

namespace cw {

// Above this size, what underflows is lost far below the rounding error. Below its reciprocal,
// sums have as much room to grow.
template <class T>
inline constexpr double kFarFromUnderflow = is_same<Scalar<T>, float> ? 0x1p-80 : 0x1p-800;

// The sizes of the pivots so far. Only the last may show a NaN, as it does in any elimination.
template <class R>
struct PivotRange {
  R least = infinity<R>(), most = zero<R>();

  // Knowing the `first` spares a tiny cell two operations.
  CW_FN void add(R size, bool first = false) {
    least = first ? size : min(least, size);
    most = first ? size : max(most, size);
  }

  CW_FN Mask<R> all_safe() const {
    return least >= R(Limits<R>::safe_min) && most <= R(Limits<R>::safe_max);
  }

  // Pivots that are tiny or huge alike only tell the cell's unit, and scaling would gain nothing.
  // A solver that divides by each of them `twice` has only half the range.
  CW_FN Mask<R> trouble(bool twice = false) const {
    const Mask<R> safe = all_safe();
    if (!any_rare(!safe)) return Mask<R>(false);
    const Mask<R> alike = most <= least * R(Limits<R>::safe_max);
    const R low = twice ? least * least : least, high = twice ? most * most : most;
    return !(safe || (alike && low >= constant<R>(kFarFromUnderflow<R>) &&
                      high <= constant<R>(1 / kFarFromUnderflow<R>)));
  }
};

}  // namespace cw
