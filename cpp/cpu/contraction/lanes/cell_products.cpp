// Products of tiny cells, one cell per lane, in blocks that stay in registers.
#include "cellwise/complex.hpp"
#include "cellwise/simd/transpose.hpp"
#include "cpu/contraction/lanes/registers.hpp"
#include "cpu/contraction/routines.hpp"

namespace cw {
namespace {

using cellwise::CellProduct, cellwise::CellProducts, cellwise::Position;

template <class T>
CW_FN const T& slot(const char* cell, Index vector) {
  return *reinterpret_cast<const T*>(cell + vector * kVectorBytes);
}

template <class T, bool kConjugate, int kRows, int kColumns>
CW_FN void multiply_block(const CellProduct& p, const char* a, const char* b, char* c, auto fetch) {
  T sum[kRows][kColumns];
  const auto add_term = [&](const Position& k, auto combine) CW_LAMBDA {
    CW_IN_REGISTERS
    for (int i = 0; i < kRows; ++i) {
      fetch();
      const T stored = slot<T>(a + Index{k.a} * kVectorBytes, p.rows[i].a);
      const T left = kConjugate ? conj(stored) : stored;
      CW_IN_REGISTERS
      for (int j = 0; j < kColumns; ++j) {
        combine(left, slot<T>(b + Index{k.b} * kVectorBytes, p.columns[j].b), sum[i][j]);
      }
    }
  };
  add_term(p.summed[0], [](T x, T y, T& total) CW_LAMBDA { total = x * y; });
  for (int k = 1; k < p.depth; ++k) {
    add_term(p.summed[k], [](T x, T y, T& total) CW_LAMBDA { total = fma(x, y, total); });
  }
  CW_IN_REGISTERS
  for (int i = 0; i < kRows; ++i) {
    CW_IN_REGISTERS
    for (int j = 0; j < kColumns; ++j) {
      *reinterpret_cast<T*>(c + Index{p.rows[i].c + p.columns[j].c} * kVectorBytes) = sum[i][j];
    }
  }
}

template <class T, bool kConjugate, int kRows, int kColumns>
void block(const CellProduct& product) {
  const CellProduct p = product;  // A local copy, which no store can change.
  for (int g = 0; g < p.batch_count; ++g) {
    const Position at = p.batch[g];
    with_prefetch(*p.prefetch, p.packs, [&](Index pack, auto fetch) CW_LAMBDA {
      multiply_block<T, kConjugate, kRows, kColumns>(
          p, p.a + pack * p.a_pack + Index{at.a} * kVectorBytes,
          p.b + pack * p.b_pack + Index{at.b} * kVectorBytes,
          p.c + pack * p.c_pack + Index{at.c} * kVectorBytes, fetch);
    });
  }
}

template <class T, bool kConjugate, int kSide, int... k>
constexpr CellProducts make_blocks(Sequence<k...>) {
  CellProducts table{kSide, {}};
  ((table.block[k / kSide][k % kSide] = block<T, kConjugate, k / kSide + 1, k % kSide + 1>), ...);
  return table;
}

constexpr int kRealSide = kRegisters == 32 ? 4 : 3;

template <class S>
constexpr cellwise::CellProductsByType kByType = {
    make_blocks<Pack<S>, false, kRealSide>(UpTo<kRealSide * kRealSide>{}),
    make_blocks<Complex<Pack<S>>, false, 2>(UpTo<4>{}),
    make_blocks<Complex<Pack<S>>, true, 1>(UpTo<1>{})};

}  // namespace

constinit const cellwise::CellProductsByType float_cell_products = kByType<float>;
constinit const cellwise::CellProductsByType double_cell_products = kByType<double>;

}  // namespace cw
