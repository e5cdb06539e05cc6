// What kernels that keep a block in registers need beyond a pack.
#pragma once

#include <type_traits>

#include "cellwise/simd/transpose.hpp"
#include "cpu/contraction/routines.hpp"

namespace cw {

// Calls `block(i, fetch)` for `count` blocks. Each has a share of the lines to prefetch, which it
// may spread through its work by calling `fetch` for one at a time, until it returns false.
template <class F>
CW_FN void with_prefetch(cellwise::Lookahead& lookahead, Index count, F block) {
  const cellwise::Lookahead lines = lookahead;
  const char* const* next = lines.next;
  for (Index i = 0; i < count; ++i) {
    const char* const* stop = lines.end - next < lines.each ? lines.end : next + lines.each;
    const auto fetch = [&]() CW_LAMBDA {
      if (next == stop) return false;
      __builtin_prefetch(*next++, 0, 2);
      return true;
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
  CW_FN explicit Prefix(Index lanes) : mask_(~0ull >> (64 - lanes * kBytes / kUnit)) {}

  template <class V>
  CW_FN V load(const char* from) const {
    if constexpr (kUnit == 1) return __builtin_bit_cast(V, _mm512_maskz_loadu_epi8(mask_, from));
    return __builtin_bit_cast(V, _mm512_maskz_loadu_ps(mask_, from));
  }
  template <class V>
  CW_FN void store(char* to, V v) const {
    if constexpr (kUnit == 1)
      return _mm512_mask_storeu_epi8(to, mask_, __builtin_bit_cast(__m512i, v));
    _mm512_mask_storeu_ps(to, mask_, __builtin_bit_cast(__m512, v));
  }

 private:
  static constexpr int kUnit = kBytes < 4 ? 1 : 4;  // The bytes for each bit of the mask.
  std::conditional_t<kUnit == 1, __mmask64, __mmask16> mask_;
#else
  CW_FN explicit Prefix(Index lanes) : bytes_(int(lanes) * kBytes) {}

  template <class V>
  CW_FN V load(const char* from) const {
#if defined(__AVX2__)
    if constexpr (kBytes >= 4) {
      const __m256i offsets = _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28);
      const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(bytes_), offsets);
      return __builtin_bit_cast(V, _mm256_maskload_ps(reinterpret_cast<const float*>(from), mask));
    }
#endif
    if (bytes_ == kVectorBytes) return cw::load<V>(from);
    V v{};
    copy(&v, from);
    return v;
  }
  // AVX2 has a masked store, but it is very slow on many AMD processors.
  template <class V>
  CW_FN void store(char* to, V v) const {
    if (bytes_ == kVectorBytes) return cw::store(to, v);
    copy(to, &v);
  }

 private:
  // Two pieces, which may overlap, cover any length short of a whole vector.
  template <int kPiece = kVectorBytes / 2>
  CW_FN void copy(void* to, const void* from) const {
    if (bytes_ >= kPiece) {
      const int last = bytes_ - kPiece;
      __builtin_memcpy(to, from, kPiece);
      if constexpr (kPiece > kBytes) {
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

// For loops of constant length over arrays that must stay in registers.
#define CW_IN_REGISTERS _Pragma("GCC unroll 16")

// Calls `body(i, j, ...)` for every combination of indices below these counts.
template <int kCount, int... kOthers, class Body, class... Indices>
CW_FN void unrolled(Body body, Indices... indices) {
  CW_IN_REGISTERS
  for (int i = 0; i < kCount; ++i) {
    if constexpr (sizeof...(kOthers) == 0) {
      body(indices..., i);
    } else {
      unrolled<kOthers...>(body, indices..., i);
    }
  }
}

// Calls `body.template operator()<i + 1, j + 1>()` for each block up to these sizes.
template <int kRows, int kColumns>
constexpr void for_each_block(auto body) {
  [&]<int... k>(Sequence<k...>) {
    (body.template operator()<k / kColumns + 1, k % kColumns + 1>(), ...);
  }(UpTo<kRows * kColumns>{});
}

}  // namespace cw
