// A product of matrices of constant size, in code that is compiled at run time. Each sum adds its
// terms in order, as the interpreter's does, and a block of sums stays in registers.
#pragma once

#include "cellwise/matrix.hpp"
#include "cellwise/simd/transpose.hpp"

namespace cw::elementwise {

template <int kColumns, int kTerms, int... e>
CW_FN void sum_block(auto a, auto b, auto* c, int pitch, int row, int column, Sequence<e...>) {
  const auto left = [&](int k, int i) CW_LAMBDA { return a(k, row + i / kColumns); };
  const auto right = [&](int k, int i) CW_LAMBDA { return b(k, column + i % kColumns); };
  decltype(a(0, 0)) sum[] = {left(0, e) * right(0, e)...};
  _Pragma("GCC unroll 1") for (int k = 1; k < kTerms; ++k) {
    ((sum[e] = fma(left(k, e), right(k, e), sum[e])), ...);
  }
  ((c[(row + e / kColumns) * pitch + column + e % kColumns] = sum[e]), ...);
}

// Cuts kCount into even pieces of at most kMost, and calls body(start, Const<size>) for each.
template <int kCount, int kMost>
CW_FN void for_even_pieces(auto body) {
  constexpr int kPieces = (kCount + kMost - 1) / kMost, kSize = kCount / kPieces;
  constexpr int kSplit = kCount % kPieces * (kSize + 1);
  if constexpr (kSplit > 0) {
    _Pragma("GCC unroll 1") for (int i = 0; i < kSplit; i += kSize + 1) body(i, Const<kSize + 1>{});
  }
  _Pragma("GCC unroll 1") for (int i = kSplit; i < kCount; i += kSize) body(i, Const<kSize>{});
}

// c(i, j) = Σ a(k, i) b(k, j), where c is row-major.
template <int kRows, int kColumns, int kTerms>
CW_FN void product(auto a, auto b, auto* c) {
  for_even_pieces<kColumns, 3>([&](int column, auto width) CW_LAMBDA {
    constexpr int kWidth = decltype(width)::value;
    for_even_pieces<kRows, kWidth == 1 ? 10 : 12 / kWidth>([&](int row, auto height) CW_LAMBDA {
      sum_block<kWidth, kTerms>(a, b, c, kColumns, row, column,
                                UpTo<decltype(height)::value * kWidth>{});
    });
  });
}

}  // namespace cw::elementwise
