// What kernels that keep a block in registers need beyond a pack.
#pragma once

#include "cellwise/simd/pack.hpp"
#include "cpu/contraction/routines.hpp"

namespace cw {

// Calls `block(i, fetch)` for `count` blocks. Each has a share of the lines to prefetch, which it
// may spread through its work by calling `fetch` for one at a time.
template <class F>
CW_FN void with_prefetch(cellwise::Lookahead& lookahead, Index count, F block) {
  const cellwise::Lookahead lines = lookahead;
  const char* const* next = lines.next;
  for (Index i = 0; i < count; ++i) {
    const char* const* stop = lines.end - next < lines.each ? lines.end : next + lines.each;
    const auto fetch = [&]() CW_LAMBDA {
      if (next != stop) __builtin_prefetch(*next++, 0, 2);
    };
    block(i, fetch);
    while (next != stop) fetch();
  }
  lookahead.next = next;
}

// At any alignment.
template <class T>
CW_FN T load(const char* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
CW_FN void store(char* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

// Loads and stores only the first lanes of a vector, without touching the memory of the others.
// V is any vector type, whose lanes have kBytes each. Lanes that are not loaded are zero.
template <int kBytes>
class Prefix {
 public:
#if defined(__AVX512F__)
  CW_FN explicit Prefix(Index lanes) : mask_(__mmask16((1u << lanes * (kBytes / 4)) - 1)) {}

  template <class V>
  CW_FN V load(const char* from) const {
    return __builtin_bit_cast(V, _mm512_maskz_loadu_ps(mask_, from));
  }
  template <class V>
  CW_FN void store(char* to, V v) const {
    _mm512_mask_storeu_ps(to, mask_, __builtin_bit_cast(__m512, v));
  }

 private:
  __mmask16 mask_;
#else
  CW_FN explicit Prefix(Index lanes) : bytes_(int(lanes) * kBytes) {}

  template <class V>
  CW_FN V load(const char* from) const {
#if defined(__AVX2__)
    const __m256i offsets = _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28);
    const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(bytes_), offsets);
    return __builtin_bit_cast(V, _mm256_maskload_ps(reinterpret_cast<const float*>(from), mask));
#else
    V v{};
    copy(&v, from);
    return v;
#endif
  }
  // AVX2 has a masked store, but it is very slow on many AMD processors.
  template <class V>
  CW_FN void store(char* to, V v) const {
    copy(to, &v);
  }

 private:
  // Two pieces, which may overlap, cover any length.
  template <int kPiece = kVectorBytes>
  CW_FN void copy(void* to, const void* from) const {
    if (bytes_ >= kPiece) {
      const int last = bytes_ - kPiece;
      __builtin_memcpy(to, from, kPiece);
      if constexpr (kPiece > kBytes && kPiece < kVectorBytes) {
        __builtin_memcpy(static_cast<char*>(to) + last, static_cast<const char*>(from) + last,
                         kPiece);
      }
    } else if constexpr (kPiece > kBytes) {
      copy<kPiece / 2>(to, from);
    }
  }

  int bytes_;
#endif
};

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kVectorRegisters = 32;
#else
inline constexpr int kVectorRegisters = 16;
#endif

// For loops of constant length over arrays that must stay in registers.
#define CW_IN_REGISTERS _Pragma("GCC unroll 16")

}  // namespace cw
