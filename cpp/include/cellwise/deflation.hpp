// What the QR iterations on tridiagonal and bidiagonal matrices share.
//
// All lanes work on the same last row, and move up once each has split it off. A lane takes part
// in a sweep only within its own unreduced block, and not at all once it has converged, so it goes
// through the very steps that it would take alone.
#pragma once

#include "cellwise/rotation.hpp"

namespace cw {

// A diagonal d and the entries e beside it, at the working scale.
template <class R>
struct Band {
  View<R, int, One> d, e;
};

// Zeroing an entry of this size changes the matrix by far less than rounding did. Entries above it
// also keep a bulge, which is a product of a few, from underflowing.
template <class R>
inline constexpr double kNegligible = kRoundoff<R> / 256;

// The limit for each value. Two or three are the rule, as convergence is cubic.
inline constexpr int kMostIterations = 60;

// The rows [start, last] that a lane has still to reduce.
template <class R>
struct Unreduced {
  R start;
  int first;  // The smallest start of any lane.
  int last;

  CW_FN Mask<R> holds(int k) const { return start <= constant<R>(k); }
};

// Zeroes the negligible entry that bounds each lane's block.
template <class R>
CW_FN Unreduced<R> find_unreduced(Band<R> band, int last, int iteration) {
  // Rounding can hold an entry just above the strict threshold, so a slow lane gets a wider one.
  const bool slow = iteration >= 10;
  const R relative = constant<R>(Limits<R>::eps * (slow ? 2 : 0.5));
  const R absolute = constant<R>(slow ? kRoundoff<R> : kNegligible<R>);
  Unreduced<R> block{constant<R>(last), last, last};
  Mask<R> open(true);
  for (int k = last - 1; k >= 0; --k) {
    const R threshold = fma(abs(band.d(k)) + abs(band.d(k + 1)), relative, absolute);
    const Mask<R> coupled = abs(band.e(k)) > threshold;
    put_where(open && !coupled, band.e(k), zero<R>());
    open = open && coupled;
    if (!any(open)) break;
    block.start = select(open, constant<R>(k), block.start);
    block.first = k;
  }
  return block;
}

#if defined(CW_TEAM_LANES)
// The vectors that a sweep rotates. One lane of a team chases the bulge and only notes the
// rotations. Then each lane takes a row through all of them, with no barrier in between.
template <class R>
struct Swept {
  View<R> vectors;
  Rotation<R>* turns;

  CW_FN Swept(View<R> of, Workspace& work)
      : vectors(of), turns(allocate<Rotation<R>>(work, of.rows).data) {}

  CW_FN void rotate(int k, Rotation<R> turn) const {
    if (vectors.rows > 0) turns[k] = turn;
  }

  CW_FN void finish(Unreduced<R> block) const {
    if (vectors.rows == 0) return;
    CW_SPLIT(i, 0, vectors.rows) {
      R left = vectors(i, block.first);
      for (int k = block.first; k < block.last; ++k) {
        R right = vectors(i, k + 1);
        turns[k].apply(left, right);
        vectors(i, k) = left;
        left = right;
      }
      vectors(i, block.last) = left;
    }
  }
};
#else
template <class R>
struct Swept {
  View<R> vectors;

  CW_FN Swept(View<R> of, Workspace&) : vectors(of) {}
  CW_FN void rotate(int k, Rotation<R> turn) const { rotate_columns(vectors, k, k + 1, turn); }
  CW_FN void finish(Unreduced<R>) const {}
};
#endif

// Calls sweep(block), which rotates the columns of `swept`, until the band is diagonal. Returns the
// lanes that converged.
template <class R, class Sweep>
CW_FN Mask<R> deflate(Band<R> band, Sweep sweep, auto... swept) {
  Mask<R> converged(true);
  for (int last = band.d.rows - 1; last > 0; --last) {
    for (int iteration = 0;; ++iteration) {
      const Unreduced<R> block = find_unreduced(band, last, iteration);
      if (block.first == last) break;
      if (iteration == kMostIterations) {
        converged = converged && !block.holds(last - 1);
        break;
      }
      CW_ONCE sweep(block);
      (swept.finish(block), ...);
    }
  }
  return converged;
}

}  // namespace cw
