// The micro-kernels. Each sums one stretch of K from zero and only then adds it to C, so the
// rounding error grows with the length of a stretch plus their number, and not with all of K.
#include "cellwise/simd/transpose.hpp"
#include "cpu/contraction/lanes/registers.hpp"
#include "cpu/contraction/routines.hpp"

namespace cw {
namespace {

using cellwise::Product, cellwise::Products;

// Unsigned, so that sums wrap around.
using Integer = unsigned long long;
using Integers = Vectors<double>::Bits;

template <class S>
struct Arithmetic {
  using Vector = typename Pack<S>::Vector;
  static CW_FN Vector multiply_add(Vector a, Vector b, Vector c) {
    return fma(Pack<S>(a), Pack<S>(b), Pack<S>(c)).v;
  }
};

template <>
struct Arithmetic<Integer> {
  using Vector = Integers;
  static CW_FN Vector multiply_add(Vector a, Vector b, Vector c) { return a * b + c; }
};

// kVectors consecutive vectors, of which the last may be short.
template <class S, int kVectors>
struct Row {
  using V = typename Arithmetic<S>::Vector;
  Prefix<sizeof(S)> last;

  CW_FN V get(const char* row, int j) const {
    row += j * kVectorBytes;
    return j + 1 < kVectors ? load<V>(row) : last.template load<V>(row);
  }

  CW_FN void put(char* row, const V (&sum)[kVectors], bool add) const {
    CW_IN_REGISTERS
    for (int j = 0; j < kVectors; ++j) {
      const V total = add ? get(row, j) + sum[j] : sum[j];
      if (j + 1 < kVectors) {
        store(row + j * kVectorBytes, total);
      } else {
        last.store(row + j * kVectorBytes, total);
      }
    }
  }
};

template <class F>
CW_FN void repeat(const Product& p, F block) {
  with_prefetch(*p.prefetch, p.repeats, [&](Index r, auto fetch) CW_LAMBDA {
    block(p.a + r * p.a_step, p.b + r * p.b_step, p.c + r * p.c_step, fetch);
  });
}

// A sum of outer products. A is read one number at a time, so it may have any strides.
template <class S, int kRows, int kVectors>
void outer(const Product& product) {
  using V = typename Arithmetic<S>::Vector;
  const Product p = product;  // A local copy, which no store to C can change.
  const Row<S, kVectors> row{Prefix<sizeof(S)>(p.last_lanes)};
  repeat(p, [&](const char* a, const char* b, char* c, auto fetch) CW_LAMBDA {
    V sum[kRows][kVectors] = {};
    for (Index k = p.depth; k > 0; --k, a += p.a_depth, b += p.b_depth) {
      fetch();
      V right[kVectors];
      CW_IN_REGISTERS
      for (int j = 0; j < kVectors; ++j) right[j] = row.get(b, j);
      CW_IN_REGISTERS
      for (int i = 0; i < kRows; ++i) {
        const V left = load<S>(a + i * p.a_row) - V{};
        CW_IN_REGISTERS
        for (int j = 0; j < kVectors; ++j)
          sum[i][j] = Arithmetic<S>::multiply_add(left, right[j], sum[i][j]);
      }
    }
    CW_IN_REGISTERS
    for (int i = 0; i < kRows; ++i) row.put(c + i * p.c_row, sum[i], p.add);
  });
}

template <class S, int kBytes = kVectorBytes, class V>
CW_FN S sum_of_lanes(V v) {
  if constexpr (kBytes == 2 * sizeof(S)) {
    return v[0] + v[1];
  } else {
    typedef S Half __attribute__((vector_size(kBytes / 2)));
    const char* bytes = reinterpret_cast<const char*>(&v);
    Half low, high;
    __builtin_memcpy(&low, bytes, sizeof low);
    __builtin_memcpy(&high, bytes + sizeof low, sizeof high);
    return sum_of_lanes<S, kBytes / 2>(low + high);
  }
}

// Inner products of rows of A and columns of B, both contiguous.
template <class S, int kRows, int kColumns>
void dot(const Product& product) {
  using V = typename Arithmetic<S>::Vector;
  const Product p = product;
  const Index whole = (p.depth - p.last_lanes) * Index{sizeof(S)};
  const Prefix<sizeof(S)> last(p.last_lanes);
  repeat(p, [&](const char* a, const char* b, char* c, auto fetch) CW_LAMBDA {
    V sum[kRows][kColumns] = {};
    const auto step = [&](Index at, auto get) CW_LAMBDA {
      fetch();
      CW_IN_REGISTERS
      for (int i = 0; i < kRows; ++i) {
        CW_IN_REGISTERS
        for (int j = 0; j < kColumns; ++j) {
          sum[i][j] = Arithmetic<S>::multiply_add(get(a + i * p.a_row + at),
                                                  get(b + j * p.b_column + at), sum[i][j]);
        }
      }
    };
    for (Index at = 0; at < whole; at += kVectorBytes)
      step(at, [](const char* x) CW_LAMBDA { return load<V>(x); });
    step(whole, [&](const char* x) CW_LAMBDA { return last.template load<V>(x); });
    CW_IN_REGISTERS
    for (int i = 0; i < kRows; ++i) {
      CW_IN_REGISTERS
      for (int j = 0; j < kColumns; ++j) {
        char* to = c + i * p.c_row + j * sizeof(S);
        const S total = sum_of_lanes<S>(sum[i][j]);
        store<S>(to, p.add ? load<S>(to) + total : total);
      }
    }
  });
}

// One inner product in each lane.
template <class S, int kVectors>
void across(const Product& product) {
  using V = typename Arithmetic<S>::Vector;
  const Product p = product;
  const Row<S, kVectors> row{Prefix<sizeof(S)>(p.last_lanes)};
  repeat(p, [&](const char* a, const char* b, char* c, auto fetch) CW_LAMBDA {
    V sum[kVectors] = {};
    for (Index k = p.depth; k > 0; --k, a += p.a_depth, b += p.b_depth) {
      fetch();
      CW_IN_REGISTERS
      for (int j = 0; j < kVectors; ++j)
        sum[j] = Arithmetic<S>::multiply_add(row.get(a, j), row.get(b, j), sum[j]);
    }
    row.put(c, sum, p.add);
  });
}

// A block of inner products in each lane, which share their loads. It takes only whole vectors.
template <class S, int kRows, int kColumns>
void across_block(const Product& product) {
  using V = typename Arithmetic<S>::Vector;
  const Product p = product;
  repeat(p, [&](const char* a, const char* b, char* c, auto fetch) CW_LAMBDA {
    V sum[kRows][kColumns] = {};
    for (Index k = p.depth; k > 0; --k, a += p.a_depth, b += p.b_depth) {
      fetch();
      CW_IN_REGISTERS
      for (int i = 0; i < kRows; ++i) {
        CW_IN_REGISTERS
        for (int j = 0; j < kColumns; ++j) {
          sum[i][j] = Arithmetic<S>::multiply_add(load<V>(a + i * p.a_row),
                                                  load<V>(b + j * p.b_column), sum[i][j]);
        }
      }
    }
    CW_IN_REGISTERS
    for (int i = 0; i < kRows; ++i) {
      CW_IN_REGISTERS
      for (int j = 0; j < kColumns; ++j) {
        char* to = c + i * p.c_row + j * p.c_column;
        store(to, p.add ? load<V>(to) + sum[i][j] : sum[i][j]);
      }
    }
  });
}

template <class S, int... kRow>
constexpr Products make_products(Sequence<kRow...>) {
  return {kVectorBytes / sizeof(S),
          sizeof...(kRow),
          {{outer<S, kRow + 1, 1>, outer<S, kRow + 1, 2>, outer<S, kRow + 1, 3>}...},
          {{dot<S, 1, 1>, dot<S, 1, 2>},
           {dot<S, 2, 1>, dot<S, 2, 2>},
           {dot<S, 3, 1>, dot<S, 3, 2>},
           {dot<S, 4, 1>, dot<S, 4, 2>}},
          {across<S, 1>, across<S, 2>, across<S, 3>},
          {{across_block<S, 1, 1>, across_block<S, 1, 2>, across_block<S, 1, 3>},
           {across_block<S, 2, 1>, across_block<S, 2, 2>, across_block<S, 2, 3>},
           {across_block<S, 3, 1>, across_block<S, 3, 2>, across_block<S, 3, 3>}}};
}

// The sums take three quarters of the vector registers.
constexpr int kRows = kVectorRegisters / 4;

}  // namespace

constinit const Products float_products = make_products<float>(UpTo<kRows>{});
constinit const Products double_products = make_products<double>(UpTo<kRows>{});
constinit const Products integer_products = make_products<Integer>(UpTo<kRows / 2>{});

}  // namespace cw
