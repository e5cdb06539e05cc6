// Sums of products for the interpreter. Each adds its terms in order, with one rounding for each.
#pragma once

#include "cellwise/simd/instructions.hpp"
#include "cellwise/simd/transpose.hpp"
#include "cpu/program/operations.hpp"

namespace cw::elementwise {

using cellwise::Arguments, cellwise::Stream;

template <class S>
CW_FN Index vector_count(Index count) {
  return (count * Index{sizeof(S)} + kVectorBytes - 1) / kVectorBytes;
}

// The places are the result, and then the two factors of each term. Each register is dense or
// uniform, and if only one factor is uniform it is the first.
template <class S>
CW_FN void dot_row(const int* places, int terms, const Stream* registers, Index bytes) {
  using P = Pack<S>;
  const int *const first = places + 1, *const end = first + 2 * terms;
  char* const result = registers[places[0]].data;
  Index done = 0;
  const auto together = [&]<int... k>(Sequence<k...>) CW_LAMBDA {
    for (; done + Index{sizeof...(k)} * kVectorBytes <= bytes;
         done += sizeof...(k) * kVectorBytes) {
      P sum[sizeof...(k)];
      const auto add = [&](const int* term, auto combine) CW_LAMBDA {
        const Stream a = registers[term[0]], b = registers[term[1]];
        const char *left = a.data + done, *right = b.data + done;
        asm("" : "+r"(left), "+r"(right));  // Or GCC keeps a register for each sum of offsets.
        const auto at = [](const char* x, int i) CW_LAMBDA { return get<P>(x + i * kVectorBytes); };
        if (a.step != 0) {
          (combine(at(left, k), at(right, k), sum[k]), ...);
        } else if (const P uniform = get<P>(a.data); b.step != 0) {
          (combine(uniform, at(right, k), sum[k]), ...);
        } else {
          (combine(uniform, get<P>(b.data), sum[k]), ...);
        }
      };
      add(first, [](P a, P b, P& total) CW_LAMBDA { total = a * b; });
      for (const int* term = first + 2; term != end; term += 2)
        add(term, [](P a, P b, P& total) CW_LAMBDA { total = fma(a, b, total); });
      (put(result + done + k * kVectorBytes, sum[k]), ...);
    }
  };
  together(UpTo<8>{});
  if (done == bytes) return;
  together(UpTo<4>{});
  together(UpTo<2>{});
  together(UpTo<1>{});
}

template <class S>
void dot(const Arguments& arguments, const Stream* registers, Index count) {
  const Arguments args = arguments;  // A local copy, which no store can change.
  const Index bytes = vector_count<S>(count) * kVectorBytes;
  for (int row = 0; row < args.rows; ++row)
    dot_row<S>(args.places + row * (1 + 2 * args.terms), args.terms, registers, bytes);
}

// One vector of the matrices of a product. The tables are row-major, and hold offsets in bytes.
struct ProductTables {
  const char *a, *b;
  char* c;
  const int *of_a, *of_b, *of_c;  // Of A transposed, of B, and of C.
  int rows, columns, terms;
};

template <class S, int kRows, int kColumns>
CW_OUTLINED void product_block(const ProductTables& tables, int row, int column) {
  const ProductTables t = tables;
  const int *of_a = t.of_a + row, *of_b = t.of_b + column;
  Pack<S> sum[kRows][kColumns];
  const auto term = [&](auto combine) CW_LAMBDA {
    Pack<S> b[kColumns];
    for (int j = 0; j < kColumns; ++j) b[j] = get<Pack<S>>(t.b + of_b[j]);
    for (int i = 0; i < kRows; ++i) {
      const Pack<S> a = get<Pack<S>>(t.a + of_a[i]);
      for (int j = 0; j < kColumns; ++j) sum[i][j] = combine(a, b[j], sum[i][j]);
    }
    of_a += t.rows, of_b += t.columns;
  };
  term([](Pack<S> a, Pack<S> b, const Pack<S>&) CW_LAMBDA { return a * b; });
  for (int k = 1; k < t.terms; ++k)
    term([](Pack<S> a, Pack<S> b, Pack<S> c) CW_LAMBDA { return fma(a, b, c); });
  for (int i = 0; i < kRows; ++i) {
    for (int j = 0; j < kColumns; ++j)
      put(t.c + t.of_c[(row + i) * t.columns + column + j], sum[i][j]);
  }
}

// The rows of a block that keeps every register busy, by its columns.
inline constexpr int kProductRows[] = {0, 8, 6, 4};

template <class S, int kColumns, int... k>
void product_strip(const ProductTables& t, int column, Sequence<k...>) {
  static constexpr void (*kByRows[])(const ProductTables&, int,
                                     int) = {product_block<S, k + 1, kColumns>...};
  constexpr int kMost = sizeof...(k);
  for (int row = 0, left = (t.rows + kMost - 1) / kMost; left > 0; --left) {
    const int rows = (t.rows - row + left - 1) / left;
    kByRows[rows - 1](t, row, column);
    row += rows;
  }
}

// C = A B. The places are the rows and the columns of C, the steps of A and B, and the three
// tables. Their offsets count from register 0, which spares the inner loop a look at each register.
template <class S>
void product(const Arguments& args, const Stream* registers, Index count) {
  const int *const p = args.places, rows = p[0], columns = p[1];
  const int *const of_a = p + 4, *const of_b = of_a + rows * args.terms;
  const int* const of_c = of_b + columns * args.terms;
  char* const base = registers[0].data;
  for (Index v = 0; v < vector_count<S>(count); ++v) {
    const ProductTables t{
        base + v * p[2], base + v * p[3], base + v * kVectorBytes, of_a, of_b, of_c, rows,
        columns,         args.terms};
    for (int column = 0, left = (columns + 2) / 3; left > 0; --left) {
      const int width = (columns - column + left - 1) / left;
      if (width == 1) product_strip<S, 1>(t, column, UpTo<kProductRows[1]>{});
      if (width == 2) product_strip<S, 2>(t, column, UpTo<kProductRows[2]>{});
      if (width == 3) product_strip<S, 3>(t, column, UpTo<kProductRows[3]>{});
      column += width;
    }
  }
}

}  // namespace cw::elementwise
