// Products of the matrices within one cell.
#pragma once

#include "cellwise/blocked.hpp"

namespace cw {

template <class T, class Rows, class Columns, class A, class B>
CW_FN void add_block_product(View<T, Rows, Columns> c, A a, B b) {
  Local<T, Rows, Columns> sum;
  copy(c, sum.view());
  CW_UNROLL
  for (int m = 0; m < a.columns; ++m) {
    for_each_index(c,
                   [&](int i, int j) CW_LAMBDA { sum(i, j) = fma(a(i, m), b(m, j), sum(i, j)); });
  }
  copy(sum.view(), c);
}

template <class T>
CW_OUTLINED void add_product_any_size(View<T> c, View<T> a, View<T> b) {
  const auto add = [&](int i, auto height, int j, auto width) CW_LAMBDA {
    add_block_product(c.block(i, j, height, width), a.block(i, 0, height, a.columns),
                      b.block(0, j, b.rows, width));
  };
  if constexpr (kTeamwork) {
    if (c.rows > c.columns) {  // The longer side keeps more lanes busy.
      CW_SPLIT(i, 0, c.rows) {
        for_each_block<kBlockColumns<T>>(0, c.columns,
                                         [&](int j, auto width) { add(i, One{}, j, width); });
      }
      return;
    }
  }
  for_each_block_apart<kBlockColumns<T>>(0, c.columns, [&](int j, auto width) CW_LAMBDA {
    for_each_block<kBlockRows<T>>(0, c.rows,
                                  [&](int i, auto height) CW_LAMBDA { add(i, height, j, width); });
  });
}

// c += a · b, with the terms of each sum in ascending order.
template <class T, class Rows, class Columns, class A, class B>
CW_FN void add_product(View<T, Rows, Columns> c, A a, B b) {
  if constexpr (is_const<Rows> && is_const<Columns>) {
    add_block_product(c, a, b);
  } else {
    add_product_any_size(any_size(c), any_size(a), any_size(b));
  }
}

// c = a · b
template <class C, class A, class B>
CW_FN void set_product(C c, A a, B b) {
  for_each_index(c, [&](int i, int j) CW_LAMBDA { c(i, j) = zero<typename C::Value>(); });
  add_product(c, a, b);
}

template <class A>
CW_FN void conjugate(A a) {
  if constexpr (is_complex<typename A::Value>) {
    for_each_index(a, [&](int i, int j) CW_LAMBDA { a(i, j) = conj(a(i, j)); });
  }
}

// result = vhᴴ · diag(weights) · vh, exactly Hermitian.
template <class T, class K, class N, class Weights>
CW_FN void compose_hermitian(View<T, K, N> vh, Weights weights, View<T, N, N> result,
                             Workspace work) {
  auto left = allocate<T>(work, vh.columns, vh.rows);
  auto whole = allocate<T>(work, vh.columns, vh.columns);
  for_each_index(vh, [&](int k, int i) CW_LAMBDA { left(i, k) = conj(vh(k, i)) * weights(k); });
  set_product(whole.view(), left.view(), vh);
  for_each_index(result, [&](int i, int j) CW_LAMBDA {
    result(i, j) = i == j ? T(real(whole(i, i))) : i > j ? whole(i, j) : conj(whole(j, i));
  });
}

}  // namespace cw
