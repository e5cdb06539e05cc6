// Products of tiny cells, one cell after another and where they lie. A row of the result fills only
// a short vector, but nothing is transposed, and that is most of the cost of one cell per lane.
#include "cpu/contraction/lanes/arithmetic.hpp"
#include "cpu/contraction/routines.hpp"

namespace cw {
namespace {

using cellwise::DirectProduct, cellwise::DirectProducts, cellwise::Position;

constexpr int kPrefetchBytes = 2048;
constexpr int kWidest = kVectorBytes < 32 ? kVectorBytes : 32;

// The first kCount numbers of a vector. No memory outside them is touched.
template <class N, int kCount>
struct ShortRow {
  using V = typename N::Vector;
  // A complex64 moves as one double.
  using Unit = std::conditional_t<N::kBytes == 4, float, double>;
  typedef Unit Units __attribute__((vector_size(sizeof(V))));
  static constexpr int kUnitsEach = N::kBytes / sizeof(Unit), kUnits = kCount * kUnitsEach;

  // Spare lanes repeat the last number, so they raise no floating-point flag of their own.
  template <int... kLane>
  static CW_FN V gather(const char* from, Index step, Sequence<kLane...>) {
    const auto unit = [&](int i) CW_LAMBDA {
      return load<Unit>(from + i / kUnitsEach * step + i % kUnitsEach * sizeof(Unit));
    };
    return V(Units{unit(kLane < kUnits ? kLane : kUnits - 1)...});
  }

  template <bool kContiguous>
  static CW_FN V get(const char* from, Index step) {
    if constexpr (kContiguous && kCount * N::kBytes == sizeof(V)) return load<V>(from);
#if defined(__AVX2__)
    if constexpr (kContiguous && kCount == 3 && sizeof(V) == 16)
      return V(
          _mm_maskload_ps(reinterpret_cast<const float*>(from), _mm_setr_epi32(-1, -1, -1, 0)));
    if constexpr (kContiguous && kCount == 3 && sizeof(V) == 32) {
      const __m256i mask = _mm256_setr_epi64x(-1, -1, -1, 0);
      return V(_mm256_maskload_pd(reinterpret_cast<const double*>(from), mask));
    }
#endif
    return gather(from, step, UpTo<sizeof(V) / sizeof(Unit)>{});
  }

  static CW_FN void put(char* to, V v) {
    const Units units = Units(v);
    typedef Unit Pair __attribute__((vector_size(2 * sizeof(Unit))));
    if constexpr (kUnits * sizeof(Unit) == sizeof(V)) {
      store(to, v);
    } else {
      if constexpr (kUnits >= 2) store(to, Pair{units[0], units[1]});
      if constexpr (kUnits % 2 == 1)
        store<Unit>(to + (kUnits - 1) * sizeof(Unit), units[kUnits - 1]);
    }
  }
};

template <class N, int kRows, int kColumns, bool kContiguous, bool kSquare>
void block(const DirectProduct& product) {
  using V = typename N::Vector;
  using Row = ShortRow<N, kColumns>;
  const DirectProduct p = product;  // A local copy, which no store can change.
  const N numbers(p.conjugate_a, p.conjugate_b);
  const char *a = p.a, *b = p.b;
  char* c = p.c;
  for (Index left = p.cells; left > 0; --left, a += p.a_cell, b += p.b_cell, c += p.c_cell) {
    // An address past the end of an array is harmless to prefetch.
    for (Index at = kPrefetchBytes; at < kPrefetchBytes + p.prefetched; at += 64)
      __builtin_prefetch(a + at), __builtin_prefetch(b + at), __builtin_prefetch(c + at);
    V sum[kRows][N::kParts] = {};
    const auto add_term = [&](const char* column, const char* row, Index step) CW_LAMBDA {
      const V right = Row::template get<kContiguous>(row, kContiguous ? N::kBytes : step);
      unrolled<kRows, N::kParts>([&](int i, int part) CW_LAMBDA {
        sum[i][part] =
            N::multiply_add(N::broadcast(column + i * p.a_row, part), right, sum[i][part]);
      });
    };
    if constexpr (kSquare) {
      constexpr Index kSide = kColumns * N::kBytes;
      unrolled<kColumns>([&](int k) CW_LAMBDA {
        add_term(a + k * N::kBytes, b + k * (kContiguous ? kSide : N::kBytes), kSide);
      });
    } else {
      const Position* k = p.summed;
      do add_term(a + k->a, b + k->b, p.b_column);
      while (++k != p.summed_end);
    }
    unrolled<kRows>([&](int i) CW_LAMBDA { Row::put(c + i * p.c_row, numbers.total(sum[i])); });
  }
}

// The same numbers, in vectors of 16 bytes and of `kWidest`.
template <class Narrow, class Wide>
constexpr DirectProducts make_products() {
  constexpr int kSide = cellwise::kMostCellSide, kBytes = Wide::kBytes;
  constexpr int kColumns = kWidest / kBytes < kSide ? kWidest / kBytes : kSide;
  DirectProducts table{kColumns, {}};
  for_each_block<kSide, kColumns>([&]<int m, int n>() {
    using N = std::conditional_t<n * Wide::kBytes <= 16, Narrow, Wide>;
    auto& forms = table.block[m - 1][n - 1];
    forms[0][0] = block<N, m, n, n == 1, false>, forms[1][0] = block<N, m, n, true, false>;
    forms[0][1] = block<N, m, n, n == 1, true>, forms[1][1] = block<N, m, n, true, true>;
  });
  return table;
}

constexpr cellwise::ByType<DirectProducts> make_all() {
  using cellwise::DType;
  cellwise::ByType<DirectProducts> all{};
  all[DType::float32] = make_products<Reals<float, 16>, Reals<float, kWidest>>();
  all[DType::float64] = make_products<Reals<double, 16>, Reals<double, kWidest>>();
  all[DType::complex64] = make_products<Complexes<float, 16>, Complexes<float, kWidest>>();
  all[DType::complex128] = make_products<Complexes<double, 16>, Complexes<double, kWidest>>();
  return all;
}

}  // namespace

constinit const cellwise::ByType<DirectProducts> direct_products = make_all();

}  // namespace cw
