// The two innermost loops of a strided copy.
#include "cellwise/simd/transpose.hpp"
#include "cpu/contraction/lanes/registers.hpp"
#include "cpu/contraction/routines.hpp"

namespace cw {
namespace {

using cellwise::Loop;

template <class S, bool kFill>
void copy_rows(const char* from, char* to, const Loop& outer, const Loop& inner) {
  const Index whole = (inner.extent - 1) / kLanes<S> * kVectorBytes;
  const Prefix<sizeof(S)> last(inner.extent - whole / Index{sizeof(S)});
  const Loop rows = outer;
  for (Index i = 0; i < rows.extent; ++i, from += rows.from, to += rows.to) {
    if constexpr (kFill) {
      // As bits, since these may be integers or complex numbers.
      typename Format<S>::Bits bits;
      __builtin_memcpy(&bits, from, sizeof bits);
      const Pack<S> same = typename Pack<S>::Vector(bits | typename Pack<S>::Bits{});
      for (Index at = 0; at < whole; at += kVectorBytes) same.store(to + at);
      last.store(to + whole, same.v);
    } else {
      for (Index at = 0; at < whole; at += kVectorBytes) Pack<S>::load(from + at).store(to + at);
      last.store(to + whole, last.template load<typename Pack<S>::Vector>(from + whole));
    }
  }
}

// Takes windows of G numbers from one source row per lane. The last window moves back to end with
// the rows, and spare lanes repeat the last row, so nothing outside the plane is read.
template <class S, int G>
void transpose_windows(const char* from, char* to, const Loop outer, const Loop inner) {
  constexpr int W = kLanes<S>;
  for (Index first = 0; first < inner.extent; first += W) {
    const Index lanes = inner.extent - first < W ? inner.extent - first : W;
    const Prefix<sizeof(S)> wanted(lanes);
    const char* row[W];
    for (int lane = 0; lane < W; ++lane)
      row[lane] = from + (first + (lane < lanes ? lane : lanes - 1)) * inner.from;
    for (Index next = 0; next < outer.extent; next += G) {
      const Index start = next + G <= outer.extent ? next : outer.extent - G;
      Pack<S> v[G];
      CW_IN_REGISTERS
      for (int j = 0; j < G; ++j) {
        v[j] =
            load_pieces<S, G>([&](int g) CW_LAMBDA { return row[g * G + j] + start * sizeof(S); });
      }
      transpose<true, G>(v);
      char* corner = to + start * outer.to + first * sizeof(S);
      CW_IN_REGISTERS
      for (int j = 0; j < G; ++j) wanted.store(corner + j * outer.to, v[j].v);
    }
  }
}

template <class S>
void transpose_plane(const char* from, char* to, const Loop& outer, const Loop& inner) {
  if (outer.extent >= kLongPiece<S>)
    return transpose_windows<S, kLongPiece<S>>(from, to, outer, inner);
  transpose_windows<S, kShortPiece<S>>(from, to, outer, inner);
}

template <class S>
constexpr cellwise::Copies kCopies = {copy_rows<S, false>, copy_rows<S, true>, transpose_plane<S>};

}  // namespace

constinit const cellwise::Copies four_byte_copies = kCopies<float>;
constinit const cellwise::Copies eight_byte_copies = kCopies<double>;

}  // namespace cw
