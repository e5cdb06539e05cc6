// One truth value per SIMD lane. Included through pack.hpp, after the intrinsics.
#pragma once

#include "cellwise/number.hpp"

#if defined(__AVX512F__)
#define CW_X86(name) _mm512_##name
#elif defined(__AVX2__)
#define CW_X86(name) _mm256_##name
#elif defined(__SSE2__)
#define CW_X86(name) _mm_##name
#endif

namespace cw {

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

template <class S>
struct Vectors;

template <>
struct Vectors<float> {
  using Values = float __attribute__((vector_size(kVectorBytes)));
  using Bits = unsigned __attribute__((vector_size(kVectorBytes)));
};

template <>
struct Vectors<double> {
  using Values = double __attribute__((vector_size(kVectorBytes)));
  using Bits = unsigned long long __attribute__((vector_size(kVectorBytes)));
};

#if defined(__AVX512F__)

template <class S>
class Lanes {
  using Vector = typename Vectors<S>::Values;
  static constexpr bool kSingle = is_same<S, float>;

  template <int kPredicate>
  static CW_FN auto compare(Vector a, Vector b) {
    if constexpr (kSingle) {
      return _mm512_cmp_ps_mask(a, b, kPredicate);
    } else {
      return _mm512_cmp_pd_mask(a, b, kPredicate);
    }
  }

  using Register = decltype(compare<_CMP_EQ_OQ>(Vector{}, Vector{}));
  CW_FN Lanes(int bits, int) : m_(static_cast<Register>(bits)) {}
  Register m_;

 public:
  Lanes() = default;
  CW_FN explicit Lanes(bool value) : Lanes(-int(value), 0) {}

  static CW_FN Lanes less(Vector a, Vector b) { return {compare<_CMP_LT_OQ>(a, b), 0}; }
  static CW_FN Lanes at_most(Vector a, Vector b) { return {compare<_CMP_LE_OQ>(a, b), 0}; }
  static CW_FN Lanes equal(Vector a, Vector b) { return {compare<_CMP_EQ_OQ>(a, b), 0}; }

  friend CW_FN Lanes operator!(Lanes a) { return {~a.m_, 0}; }
  friend CW_FN Lanes operator&&(Lanes a, Lanes b) { return {a.m_ & b.m_, 0}; }
  friend CW_FN Lanes operator||(Lanes a, Lanes b) { return {a.m_ | b.m_, 0}; }

  CW_FN Vector choose(Vector a, Vector b) const {
    if constexpr (kSingle) {
      return _mm512_mask_blend_ps(m_, b, a);
    } else {
      return _mm512_mask_blend_pd(m_, b, a);
    }
  }

  CW_FN void swap(Vector& a, Vector& b) const {
    const Vector old_a = a;
    a = choose(b, a);
    b = choose(old_a, b);
  }

  CW_FN unsigned long long bits() const { return m_; }
};

#else

template <class S>
class Lanes {
  using Vector = typename Vectors<S>::Values;
  using Register = decltype(Vector{} < Vector{});
  CW_FN Lanes(Register m) : m_(m) {}
  Register m_;

 public:
  Lanes() = default;
  CW_FN explicit Lanes(bool value) : m_(Register{} - int(value)) {}

  static CW_FN Lanes less(Vector a, Vector b) { return a < b; }
  static CW_FN Lanes at_most(Vector a, Vector b) { return a <= b; }
  static CW_FN Lanes equal(Vector a, Vector b) { return a == b; }

  friend CW_FN Lanes operator!(Lanes a) { return ~a.m_; }
  friend CW_FN Lanes operator&&(Lanes a, Lanes b) { return a.m_ & b.m_; }
  friend CW_FN Lanes operator||(Lanes a, Lanes b) { return a.m_ | b.m_; }

  CW_FN Vector choose(Vector a, Vector b) const {
#if defined(__AVX2__)
    if constexpr (is_same<S, float>) {
      return _mm256_blendv_ps(b, a, Vector(m_));
    } else {
      return _mm256_blendv_pd(b, a, Vector(m_));
    }
#else
    return Vector((m_ & Register(a)) | (~m_ & Register(b)));
#endif
  }

  // Exchanges a and b in these lanes. A blend by a mask costs most processors two or three of these
  // operations on bits.
  CW_FN void swap(Vector& a, Vector& b) const {
#if defined(__AVX2__)  // GCC would turn the operator back into two blends.
    const Register difference =
        Register(_mm256_and_ps(__m256(Register(a) ^ Register(b)), __m256(m_)));
#else
    const Register difference = (Register(a) ^ Register(b)) & m_;
#endif
    a = Vector(Register(a) ^ difference);
    b = Vector(Register(b) ^ difference);
  }

  // Bit i is lane i.
  CW_FN unsigned long long bits() const {
#if defined(__SSE2__)
    if constexpr (is_same<S, float>) {
      return unsigned(CW_X86(movemask_ps)(Vector(m_)));
    } else {
      return unsigned(CW_X86(movemask_pd)(Vector(m_)));
    }
#else
    unsigned long long result = 0;
    for (unsigned lane = 0; lane < sizeof m_ / sizeof(S); ++lane) result |= m_[lane] & (1 << lane);
    return result;
#endif
  }
};

#endif

template <class S>
CW_FN bool any(Lanes<S> m) {
  return m.bits() != 0;
}

template <class S>
CW_FN bool all(Lanes<S> m) {
  return !any(!m);
}

}  // namespace cw
