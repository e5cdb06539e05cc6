// How the micro-kernels multiply and add each type of number.
//
// A product's left factor has kParts parts. Each multiplies the whole right factor and has a sum of
// its own, and `total` joins those at the end. So complex numbers need no shuffle in the inner
// loop, and are read as they are stored.
#pragma once

#include <type_traits>

#include "cpu/contraction/lanes/registers.hpp"

namespace cw {

// a·b + c on vectors of floating-point numbers, which may be shorter than a pack.
template <class S, class V>
CW_FN V fused(V a, V b, V c) {
  if constexpr (sizeof(V) == kVectorBytes) return fma(Pack<S>(a), Pack<S>(b), Pack<S>(c)).v;
#if defined(__AVX2__)
  else if constexpr (sizeof(V) == 16 && sizeof(S) == 4)
    return _mm_fmadd_ps(a, b, c);
  else if constexpr (sizeof(V) == 16)
    return _mm_fmadd_pd(a, b, c);
  else if constexpr (sizeof(S) == 4)
    return _mm256_fmadd_ps(a, b, c);
  else
    return _mm256_fmadd_pd(a, b, c);
#endif
}

// Floating-point numbers, or integers that are unsigned so that sums wrap around.
template <class S, int kWidth = kVectorBytes>
struct Reals {
  using Part = S;
  typedef S Vector __attribute__((vector_size(kWidth)));
  static constexpr int kParts = 1, kBytes = sizeof(S);
  static constexpr bool kFloating = std::is_floating_point_v<S>;

  CW_FN Reals(bool, bool) {}

  // A part of one number, in all lanes.
  static CW_FN Vector broadcast(const char* number, int part) {
    return load<S>(number + part * sizeof(S)) - Vector{};
  }
  // A part of each number, in all the lanes of that number.
  static CW_FN Vector spread(Vector numbers, int) { return numbers; }

  static CW_FN Vector multiply_add(Vector a, Vector b, Vector c) {
    if constexpr (kFloating) {
      return fused<S>(a, b, c);
    } else {
      return a * b + c;
    }
  }
  template <class V>
  static CW_FN V add(V a, V b) {
    return a + b;
  }
  CW_FN Vector total(const Vector (&sum)[1]) const { return sum[0]; }
};

// An "or" of "and"s, on bytes of which any but 0 is true.
struct Truths : Reals<unsigned char> {
  using Reals::Reals;

  static CW_FN Vector multiply_add(Vector a, Vector b, Vector c) { return (a < b ? a : b) | c; }
  template <class V>
  static CW_FN V add(V a, V b) {
    return a | b;
  }
  CW_FN Vector total(const Vector (&sum)[1]) const { return Vector(sum[0] != 0) & 1; }

  static CW_FN bool any(Vector v) {
    unsigned long long words[kVectorBytes / 8], all = 0;
    __builtin_memcpy(words, &v, sizeof v);
    for (const unsigned long long word : words) all |= word;
    return all != 0;
  }
};

// With x = Σ re(a)·b and y = Σ im(a)·b, the sum of a·b is x + i·y.
template <class S, int kWidth = kVectorBytes>
class Complexes : public Reals<S, kWidth> {
 public:
  using Vector = typename Reals<S, kWidth>::Vector;
  static constexpr int kParts = 2, kBytes = 2 * sizeof(S);

  CW_FN Complexes(bool conjugate_left, bool conjugate_right) : Reals<S, kWidth>(false, false) {
    const S left = conjugate_left ? -1 : 1, right = conjugate_right ? -1 : 1;
    x_signs_ = alternating(1, right, Lanes{});
    y_signs_ = alternating(-left * right, left, Lanes{});
  }

  static CW_FN Vector spread(Vector numbers, int part) {
    return part == 0 ? pick<0, 0>(numbers, Lanes{}) : pick<1, 1>(numbers, Lanes{});
  }

  CW_FN Vector total(const Vector (&sum)[2]) const {
    return this->multiply_add(pick<1, 0>(sum[1], Lanes{}), y_signs_, sum[0] * x_signs_);
  }

 private:
  using Lanes = UpTo<kWidth / sizeof(S)>;

  // These two parts of each number.
  template <int kFirst, int kSecond, int... kLane>
  static CW_FN Vector pick(Vector v, Sequence<kLane...>) {
    return Vector{v[kLane / 2 * 2 + (kLane % 2 == 0 ? kFirst : kSecond)]...};
  }

  template <int... kLane>
  static CW_FN Vector alternating(S even, S odd, Sequence<kLane...>) {
    return Vector{(kLane % 2 == 0 ? even : odd)...};
  }

  Vector x_signs_, y_signs_;
};

// Stores the sum of all the numbers in a vector, or adds it to what is there.
template <class Numbers, int kBytes = kVectorBytes, class V>
CW_FN void put_sum_of_lanes(char* to, V v, bool add) {
  using Part = typename Numbers::Part;
  if constexpr (kBytes == Numbers::kBytes) {
    store(to, add ? Numbers::add(load<V>(to), v) : v);
  } else if constexpr (kBytes == 2 * sizeof(Part)) {
    put_sum_of_lanes<Numbers, sizeof(Part)>(to, Numbers::template add<Part>(v[0], v[1]), add);
  } else {
    typedef Part Half __attribute__((vector_size(kBytes / 2)));
    const char* bytes = reinterpret_cast<const char*>(&v);
    const Half sum = Numbers::add(load<Half>(bytes), load<Half>(bytes + sizeof(Half)));
    put_sum_of_lanes<Numbers, kBytes / 2>(to, sum, add);
  }
}

// `put_sum_of_lanes` for four vectors of real numbers, whose sums lie side by side. The last steps
// share their shuffles, and add in the same order.
template <class Numbers, class V>
CW_FN void put_sums_of_lanes(char* to, V a, V b, V c, V d, bool add) {
  using Part = typename Numbers::Part;
  if constexpr (sizeof(V) > 16) {
    typedef Part Half __attribute__((vector_size(sizeof(V) / 2)));
    const auto fold = [](V v) CW_LAMBDA {
      const char* bytes = reinterpret_cast<const char*>(&v);
      return load<Half>(bytes) + load<Half>(bytes + sizeof(Half));
    };
    put_sums_of_lanes<Numbers>(to, fold(a), fold(b), fold(c), fold(d), add);
  } else {
    const auto put = [&](char* at, V v) CW_LAMBDA { store(at, add ? load<V>(at) + v : v); };
    if constexpr (sizeof(Part) == 8) {
      put(to, V{a[0], b[0]} + V{a[1], b[1]});
      put(to + sizeof(V), V{c[0], d[0]} + V{c[1], d[1]});
    } else {
      const V x = V{a[0], a[1], b[0], b[1]} + V{a[2], a[3], b[2], b[3]};
      const V y = V{c[0], c[1], d[0], d[1]} + V{c[2], c[3], d[2], d[3]};
      put(to, V{x[0], x[2], y[0], y[2]} + V{x[1], x[3], y[1], y[3]});
    }
  }
}

}  // namespace cw
