// The micro-kernels. Each sums one stretch of K from zero and only then adds it to C, so the
// rounding error grows with the length of a stretch plus their number, and not with all of K.
#include "cpu/contraction/lanes/arithmetic.hpp"
#include "cpu/contraction/routines.hpp"

namespace cw {
namespace {

using cellwise::Product, cellwise::Products;

// An "or" can stop once it is true, so a block of booleans looks now and then whether all are.
constexpr int kTermsBetweenLooks = 8;
constexpr int kRowLookahead = 256;  // In bytes.

// kVectors consecutive vectors, of which the last may be short unless kWhole.
template <class N, int kVectors, bool kWhole = false>
struct Row {
  using V = typename N::Vector;
  Prefix<N::kBytes> last;

  CW_FN V get(const char* row, int j) const {
    row += j * kVectorBytes;
    return kWhole || j + 1 < kVectors ? load<V>(row) : last.template load<V>(row);
  }

  CW_FN void put(char* row, int j, V sum, bool add) const {
    const V total = add ? N::add(get(row, j), sum) : sum;
    row += j * kVectorBytes;
    kWhole || j + 1 < kVectors ? store(row, total) : last.store(row, total);
  }
};

template <class F>
CW_FN void repeat(const Product& p, F block) {
  with_prefetch(*p.prefetch, p.repeats, [&](Index r, auto fetch) CW_LAMBDA {
    block(p.a + r * p.a_step, p.b + r * p.b_step, p.c + r * p.c_step, fetch);
  });
}

// A sum of outer products. A is read one number at a time, so it may have any strides.
template <class N, int kRows, int kVectors, bool kWhole = false>
void outer(const Product& product) {
  // Without mask registers, a short vector costs a tenth of the speed even when it is whole.
  if constexpr (!kWhole && N::kFloating && kVectorBytes == 32) {
    if (product.last_lanes * N::kBytes == kVectorBytes)
      return outer<N, kRows, kVectors, true>(product);
  }
  using V = typename N::Vector;
  using Sums = V[kRows][kVectors][N::kParts];
  constexpr int kSums = kRows * kVectors * N::kParts, kTurns = 4;
  const Product p = product;  // A local copy, which no store to C can change.
  const N numbers(p.conjugate_a, p.conjugate_b);
  const Row<N, kVectors, kWhole> row{Prefix<N::kBytes>(p.last_lanes)};
  repeat(p, [&](const char* a, const char* b, char* c, auto fetch) CW_LAMBDA {
    const auto add_term = [&](Sums& sum) CW_LAMBDA {
      if constexpr (kRows == 1 && kVectors == cellwise::kMostVectors) {
        // A vector times a matrix visits many rows in turn, which the processor does not foresee.
        for (int at = 0; at < kVectors * kVectorBytes; at += 64)
          __builtin_prefetch(b + kRowLookahead + at);
      }
      V right[kVectors];
      unrolled<kVectors>([&](int j) CW_LAMBDA { right[j] = row.get(b, j); });
      unrolled<kRows, N::kParts, kVectors>([&](int i, int part, int j) CW_LAMBDA {
        const V left = N::broadcast(a + i * p.a_row, part);
        sum[i][j][part] = N::multiply_add(left, right[j], sum[i][j][part]);
      });
      a += p.a_depth, b += p.b_depth;
    };
    Sums sum = {};
    Index k = p.depth;
    if constexpr (N::kFloating && kSums <= 2) {
      // So few sums would wait for each multiply-add to end, so several take turns.
      if (k >= 4 * kTurns) {
        Sums turn[kTurns] = {};
        for (; k >= kTurns; k -= kTurns) {
          fetch();
          unrolled<kTurns>([&](int t) CW_LAMBDA { add_term(turn[t]); });
        }
        unrolled<kTurns, kRows, kVectors, N::kParts>([&](int t, int i, int j, int part) CW_LAMBDA {
          sum[i][j][part] += turn[t][i][j][part];
        });
      }
    }
    if constexpr (std::is_same_v<N, Truths>) {
      const V ones = V{} + 1,
              wanted = row.last.template load<V>(reinterpret_cast<const char*>(&ones));
      for (; k >= kTermsBetweenLooks; k -= kTermsBetweenLooks) {
        for (int t = 0; t < kTermsBetweenLooks; ++t) fetch(), add_term(sum);
        V open{};
        unrolled<kRows, kVectors>([&](int i, int j) CW_LAMBDA {
          open |= V(sum[i][j][0] == 0) & (j + 1 < kVectors ? ones : wanted);
        });
        if (!N::any(open)) k = 0;
      }
    }
    for (; k > 0 && fetch(); --k) add_term(sum);
    for (; k > 0; --k) add_term(sum);
    unrolled<kRows, kVectors>([&](int i, int j) CW_LAMBDA {
      row.put(c + i * p.c_row, j, numbers.total(sum[i][j]), p.add);
    });
  });
}

// Inner products of rows of A and columns of B, both contiguous. B is the left factor, since it has
// the fewer vectors to take apart.
template <class N, int kRows, int kColumns>
void dot(const Product& product) {
  using V = typename N::Vector;
  const Product p = product;
  const N numbers(p.conjugate_b, p.conjugate_a);
  const Index whole = (p.depth - p.last_lanes) * N::kBytes;
  const Prefix<N::kBytes> last(p.last_lanes);
  repeat(p, [&](const char* a, const char* b, char* c, auto fetch) CW_LAMBDA {
    V sum[kRows][kColumns][N::kParts] = {};
    const auto add_term = [&](Index at, auto get) CW_LAMBDA {
      fetch();
      unrolled<kRows, kColumns, N::kParts>([&](int i, int j, int part) CW_LAMBDA {
        const V left = N::spread(get(b + j * p.b_column + at), part);
        sum[i][j][part] = N::multiply_add(left, get(a + i * p.a_row + at), sum[i][j][part]);
      });
    };
    for (Index at = 0; at < whole; at += kVectorBytes) {
      add_term(at, [](const char* x) CW_LAMBDA { return load<V>(x); });
      if constexpr (std::is_same_v<N, Truths>) {
        if (at / kVectorBytes % kTermsBetweenLooks != 0) continue;
        bool settled = true;
        unrolled<kRows, kColumns>([&](int i, int j) CW_LAMBDA { settled &= N::any(sum[i][j][0]); });
        if (settled) break;
      }
    }
    add_term(whole, [&](const char* x) CW_LAMBDA { return last.template load<V>(x); });
    if constexpr (N::kFloating && N::kParts == 1 && kRows == 4 && kColumns == 1) {
      if (p.c_row == N::kBytes)
        return put_sums_of_lanes<N>(c, sum[0][0][0], sum[1][0][0], sum[2][0][0], sum[3][0][0],
                                    p.add);
    }
    unrolled<kRows, kColumns>([&](int i, int j) CW_LAMBDA {
      put_sum_of_lanes<N>(c + i * p.c_row + j * N::kBytes, numbers.total(sum[i][j]), p.add);
    });
  });
}

// One inner product in each lane.
template <class N, int kVectors>
void across(const Product& product) {
  using V = typename N::Vector;
  const Product p = product;
  const N numbers(p.conjugate_a, p.conjugate_b);
  const Row<N, kVectors> row{Prefix<N::kBytes>(p.last_lanes)};
  repeat(p, [&](const char* a, const char* b, char* c, auto fetch) CW_LAMBDA {
    V sum[kVectors][N::kParts] = {};
    for (Index k = p.depth; k > 0; --k, a += p.a_depth, b += p.b_depth) {
      fetch();
      unrolled<kVectors, N::kParts>([&](int j, int part) CW_LAMBDA {
        sum[j][part] = N::multiply_add(N::spread(row.get(a, j), part), row.get(b, j), sum[j][part]);
      });
    }
    unrolled<kVectors>([&](int j) CW_LAMBDA { row.put(c, j, numbers.total(sum[j]), p.add); });
  });
}

// A block of real inner products in each lane, which share their loads. It takes only whole
// vectors.
template <class N, int kRows, int kColumns>
void across_block(const Product& product) {
  using V = typename N::Vector;
  const Product p = product;
  repeat(p, [&](const char* a, const char* b, char* c, auto fetch) CW_LAMBDA {
    V sum[kRows][kColumns] = {};
    for (Index k = p.depth; k > 0; --k, a += p.a_depth, b += p.b_depth) {
      fetch();
      unrolled<kRows, kColumns>([&](int i, int j) CW_LAMBDA {
        sum[i][j] =
            N::multiply_add(load<V>(a + i * p.a_row), load<V>(b + j * p.b_column), sum[i][j]);
      });
    }
    unrolled<kRows, kColumns>([&](int i, int j) CW_LAMBDA {
      char* to = c + i * p.c_row + j * p.c_column;
      store(to, p.add ? load<V>(to) + sum[i][j] : sum[i][j]);
    });
  });
}

// Real floating-point sums take three quarters of the vector registers, and so do complex ones in
// half as many rows. Integers wait for their multiplications, so more blocks would only cost build
// time.
template <class N>
constexpr Products make_products() {
  using cellwise::kMostVectors;
  constexpr bool kIsReal = N::kFloating && N::kParts == 1;
  constexpr int kRows = N::kFloating ? kRegisters / 4 / N::kParts : 2;
  constexpr int kDotRows = N::kFloating ? cellwise::kMostDotRows : 2;
  constexpr int kDotColumns = kIsReal ? cellwise::kMostDotColumns : 1;
  constexpr int kSide = kIsReal ? cellwise::kMostAcrossSide : 0;
  // With two vectors, six rows still fit, and fewer sums would wait for each other.
  constexpr int kNarrowRows = kIsReal && kRows < 6 ? 6 : kRows;
  Products table{
      kVectorBytes / N::kBytes, kRows, kNarrowRows, kDotRows, kDotColumns, kSide, {}, {}, {}, {}};
  for_each_block<kNarrowRows, kMostVectors - 1>(
      [&]<int m, int n>() { table.outer[m - 1][n - 1] = outer<N, m, n>; });
  for_each_block<kRows, kMostVectors>(
      [&]<int m, int n>() { table.outer[m - 1][n - 1] = outer<N, m, n>; });
  for_each_block<kDotRows, kDotColumns>(
      [&]<int m, int n>() { table.dot[m - 1][n - 1] = dot<N, m, n>; });
  for_each_block<1, kMostVectors>([&]<int, int n>() { table.across[n - 1] = across<N, n>; });
  if constexpr (kSide > 0) {
    for_each_block<kSide, kSide>(
        [&]<int m, int n>() { table.across_block[m - 1][n - 1] = across_block<N, m, n>; });
  }
  return table;
}

constexpr cellwise::ByType<Products> make_all() {
  using cellwise::DType;
  cellwise::ByType<Products> all{};
  all[DType::bool_] = make_products<Truths>();
  all[DType::int8] = make_products<Reals<unsigned char>>();
  all[DType::int16] = make_products<Reals<unsigned short>>();
  all[DType::int32] = make_products<Reals<unsigned>>();
  all[DType::int64] = make_products<Reals<unsigned long long>>();
  all[DType::float32] = make_products<Reals<float>>();
  all[DType::float64] = make_products<Reals<double>>();
  all[DType::complex64] = make_products<Complexes<float>>();
  all[DType::complex128] = make_products<Complexes<double>>();
  return all;
}

}  // namespace

constinit const cellwise::ByType<Products> products = make_all();

}  // namespace cw
