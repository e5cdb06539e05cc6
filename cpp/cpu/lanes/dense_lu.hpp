// inv, solve, det and slogdet on a dense pack.
#pragma once

#include "cellwise/lu.hpp"
#include "cpu/lanes/dense_pack.hpp"

namespace cw {

// The factors of operand 0, as it is.
template <class T>
struct DenseLu : Factors<T, int> {
  PivotRange<Real<T>> range;

  CW_FN DenseLu(DensePack& pack, int n, bool keeps_lower) : Factors<T, int>(pack.work, n) {
    const auto f = this->view();
    load_operand(pack, 0, f.square);
    range = eliminate_by_panels<T>(f.square, f.reciprocal.data, f.pivot_row.data, keeps_lower,
                                   pack.ahead);
  }

  CW_FN Determinant<T> determinant() {
    return multiply_pivots(this->view(), this->status, all(range.all_safe()));
  }
};

// Writes x P. Number by number, that costs less than swapping the columns and then transposing.
template <class T>
CW_OUTLINED void store_permuted(char* memory, const ByRows<T>& matrix, const Real<T>* pivot_row,
                                Workspace work, Lookahead& lookahead) {
  using S = Scalar<T>;
  constexpr int kParts = sizeof(T) / sizeof(Pack<S>), kWidth = 4 / kParts, kRows = 16;
  const View<T> x = matrix.view();
  const int n = x.rows;
  Lookahead ahead = lookahead;
  // The column of x that each lane has in each column of the result.
  const auto source = static_cast<int (*)[kLanes<S>]>(work.take(sizeof(int[kLanes<S>]) * n));
  for (int k = n - 1; k >= 0; --k) {
    int other[kLanes<S>];
    store_whole_numbers(pivot_row[k], other);
    for (int lane = 0; lane < kLanes<S>; ++lane) source[k][lane] = k;
    for (int lane = 0; lane < kLanes<S>; ++lane) {
      source[k][lane] = source[other[lane]][lane];
      source[other[lane]][lane] = k;
    }
  }
  for (int top = 0; top < n; top += kRows) {  // So many rows stay in the cache for all the lanes.
    const int rows = smaller(kRows, n - top);
    for (int lane = 0; lane < kLanes<S>; ++lane) {
      for (int next = 0; next < n; next += kWidth) {
        const int first = smaller(next, n - kWidth);
        const char* from[kWidth];
        for (int j = 0; j < kWidth; ++j) {
          const T* column = &x(top, source[first + j][lane]);
          from[j] = reinterpret_cast<const char*>(column) + lane * sizeof(S);
        }
        char* to = memory + kItemBytes<T> * ((Index(lane) * n + top) * n + first);
        const Index pitch = x.row_step * sizeof(T);
        for (Index at = 0; at != rows * pitch; at += pitch, to += kItemBytes<T> * n) {
          for (int e = 0; e < 4; ++e) {
            __builtin_memcpy(to + e * sizeof(S), from[e / kParts] + at + e % kParts * kVectorBytes,
                             sizeof(S));
          }
        }
        ahead.tick();
      }
    }
  }
  lookahead.input = ahead.input;
}

template <>
struct OnDense<Inv> {
  using Ranks = Inv::Ranks;

  template <class T>
  static CW_FN bool serves(const int* size) {
    return !starts_permuted<T>(size[0]);
  }

  template <class T>
  static CW_FN bool run(DensePack& pack, const int* size) {
    DenseLu<T> lu(pack, size[0], true);
    if (any_rare(lu.range.trouble())) return false;
    const auto x = allocate<T>(pack.work, size[0], size[0]);
    const auto f = lu.view();
    invert_lower(f, x);
    substitute_backward(f.square, x, f.reciprocal);
    store_permuted<T>(pack.data[1], x, f.pivot_row.data, pack.work, pack.ahead);
    return true;
  }
};

template <>
struct OnDense<Solve> : ServesAnySize {
  using Ranks = Solve::Ranks;

  // The right-hand sides go along as further columns, so L is not needed.
  template <class T>
  static CW_FN bool run(DensePack& pack, const int* size) {
    const int n = size[0], k = size[1];
    const auto both = allocate<T>(pack.work, n, n + k);
    const auto a = both.block(0, 0, n, n), x = both.block(0, n, n, k);
    const View<T> b = allocate_dense<T>(pack.work, n, k);
    const auto reciprocal = allocate<T>(pack.work, n);
    const auto pivot_row = allocate<Real<T>>(pack.work, n);
    load_operand(pack, 0, a);
    load_operand(pack, 1, b);
    copy(b, x);
    const Mask<T> trouble =
        eliminate_by_panels<T>(both, reciprocal.data, pivot_row.data, false, pack.ahead).trouble();
    substitute_backward(a, x, reciprocal);
    if (any_rare(trouble || may_need_rescue(LuSolver{}, b, x))) return false;
    copy(x, b);
    store_operand(pack, 2, b);
    return true;
  }
};

template <>
struct OnDense<Det> : ServesAnySize {
  using Ranks = Det::Ranks;

  template <class T>
  static CW_FN bool run(DensePack& pack, const int* size) {
    DenseLu<T> lu(pack, size[0], false);
    if (any_rare(lu.range.trouble())) return false;
    store_number(pack, 1, lu.determinant().value());
    return true;
  }
};

template <>
struct OnDense<Slogdet> {
  using Ranks = DenseRanks<1, 2, 0, 0>;

  // The operands of a stream are all of one type.
  template <class T>
  static CW_FN bool serves(const int*) {
    return !is_complex<T>;
  }

  template <class T>
  static CW_FN bool run(DensePack& pack, const int* size) {
    if constexpr (!is_complex<T>) {
      DenseLu<T> lu(pack, size[0], false);
      if (any_rare(lu.range.trouble())) return false;
      T sign, logarithm;
      Slogdet::split(lu.determinant(), sign, logarithm);
      store_number(pack, 1, sign);
      store_number(pack, 2, logarithm);
    }
    return !is_complex<T>;
  }
};

}  // namespace cw
