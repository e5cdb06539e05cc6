// Transposing between cells that lie side by side in memory and vectors of one cell per lane.
//
// A vector is split into pieces of G lanes, each of which serves G cells of E numbers. Number e of
// cell c must go from position c·E + e to e·G + c, which is multiplying by G modulo G·E - 1. A
// perfect shuffle multiplies by 2, so log2(G) of them transpose cells of any size.
#pragma once

#include "cellwise/simd/pack.hpp"

namespace cw {

template <class S>
inline constexpr int kLanes = Traits<Pack<S>>::lanes;

// Shuffles within 16 bytes are cheap everywhere, but across a whole vector only with AVX-512.
template <class S>
inline constexpr int kShortPiece = 16 / sizeof(S);
template <class S>
inline constexpr int kLongPiece = kVectorBytes == 64 ? kLanes<S> : kShortPiece<S>;

// Alternates between one half of each piece of a and one half of each piece of b.
template <int W, int G, int kHalfOfA, int kHalfOfB>
struct Interleave {
  static constexpr int source(int lane) {
    const int base = lane / G * G + lane % G / 2;
    return lane % 2 == 0 ? base + kHalfOfA * G / 2 : W + base + kHalfOfB * G / 2;
  }
};

// Every other lane of each piece of a, then of b.
template <int W, int G, int kParityOfA, int kParityOfB>
struct Deinterleave {
  static constexpr int source(int lane) {
    const int base = lane / G * G + 2 * lane % G;
    return lane % G < G / 2 ? base + kParityOfA : W + base + kParityOfB;
  }
};

template <int G, int E, class S, int... k>
CW_FN void perfect_shuffle(Pack<S> (&v)[E], Sequence<k...>) {
  constexpr int W = kLanes<S>;
  const Pack<S> next[] = {
      shuffle<Interleave<W, G, k % 2, (k + E) % 2>>(v[k / 2], v[(k + E) / 2], UpTo<W>{})...};
  ((v[k] = next[k]), ...);
}

template <int G, int E, class S, int... k>
CW_FN void perfect_unshuffle(Pack<S> (&v)[E], Sequence<k...>) {
  constexpr int W = kLanes<S>;
  const Pack<S> next[] = {shuffle<Deinterleave<W, G, 2 * k / E, (2 * k + 1) / E>>(
      v[2 * k % E], v[(2 * k + 1) % E], UpTo<W>{})...};
  ((v[k] = next[k]), ...);
}

template <bool kToLanes, int G, int E, class S>
CW_FN void transpose(Pack<S> (&v)[E]) {
  // Dividing by E is the same as multiplying by G, and shorter if E is a small power of two.
  constexpr bool kDivide = E < G && (E & (E - 1)) == 0;
  for (int factor = 1; factor < (kDivide ? E : G); factor *= 2) {
    if constexpr (kToLanes != kDivide) {
      perfect_shuffle<G>(v, UpTo<E>{});
    } else {
      perfect_unshuffle<G>(v, UpTo<E>{});
    }
  }
}

// A vector whose piece g comes from `address(g)`.
template <class S, int G, class Address>
CW_FN Pack<S> load_pieces(Address address) {
  if constexpr (G == kLanes<S>) {
    return Pack<S>::load(address(0));
  } else {
#if defined(__AVX2__)
    const auto piece = [&](int g) CW_LAMBDA { return _mm_loadu_ps((const float*)address(g)); };
#endif
#if defined(__AVX512F__)
    __m512 v = _mm512_broadcast_f32x4(piece(0));
    for (int g = 1; g < 4; ++g)
      v = _mm512_mask_broadcast_f32x4(v, __mmask16(15 << 4 * g), piece(g));
    return typename Pack<S>::Vector(v);
#elif defined(__AVX2__)
    return typename Pack<S>::Vector(_mm256_set_m128(piece(1), piece(0)));
#endif
  }
}

template <int G, class S, class Address>
CW_FN void store_pieces(Pack<S> v, Address address) {
  if constexpr (G == kLanes<S>) {
    v.store(address(0));
  } else {
#if defined(__AVX512F__)
    _mm_storeu_ps((float*)address(0), _mm512_castps512_ps128(__m512(v.v)));
    _mm_storeu_ps((float*)address(1), _mm512_extractf32x4_ps(__m512(v.v), 1));
    _mm_storeu_ps((float*)address(2), _mm512_extractf32x4_ps(__m512(v.v), 2));
    _mm_storeu_ps((float*)address(3), _mm512_extractf32x4_ps(__m512(v.v), 3));
#elif defined(__AVX2__)
    _mm256_storeu2_m128((float*)address(1), (float*)address(0), __m256(v.v));
#endif
  }
}

}  // namespace cw
