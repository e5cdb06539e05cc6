// Small products of cells and local matrices.
#pragma once

#include "cellwise/snippet/array.hpp"

namespace cw::snippet {

template <class V>
CW_FN V multiply_add(V a, V b, V c) {
  if constexpr (CW_HAS_FMA && !Integer<V> && !is_complex<V>) {
    return math::fma(a, b, c);
  } else {
    return a * b + c;
  }
}

// c = a·b, where each is row-major.
template <int m, int k, int n, class A, class B, class C>
CW_FN void multiply(const A* a, const B* b, C* c) {
  CW_UNROLL
  for (int i = 0; i < (k > 0 ? m : 0); ++i) {
    CW_EACH(n) c[i * n + e] = C(a[i * k]) * C(b[e]);
    CW_UNROLL
    for (int p = 1; p < k; ++p) {
      CW_EACH(n) c[i * n + e] = multiply_add(C(a[i * k + p]), C(b[p * n + e]), c[i * n + e]);
    }
  }
}

}  // namespace cw::snippet

namespace cw::api {

template <class V, int n>
CW_FN Matrix<V, n, n> eye() {
  Matrix<V, n, n> identity;
  CW_EACH(n) identity(e, e) = V(1);
  return identity;
}

template <class V, int m, int n>
CW_FN Matrix<V, n, m> transpose(const Matrix<V, m, n>& a) {
  Matrix<V, n, m> result;
  CW_UNROLL
  for (int i = 0; i < m; ++i) CW_EACH(n) result(e, i) = a(i, e);
  return result;
}

template <class V, int n>
CW_FN V trace(const Matrix<V, n, n>& a) {
  V sum(0);
  CW_EACH(n) sum += a(e, e);
  return sum;
}

template <class A, class B, int m, int k, int n>
CW_FN auto matmul(const Matrix<A, m, k>& a, const Matrix<B, k, n>& b) {
  Matrix<snippet::Product<A, B>, m, n> c;
  snippet::multiply<m, k, n>(a.cw_data, b.cw_data, c.cw_data);
  return c;
}

template <class A, class B, int m, int k>
CW_FN auto matmul(const Matrix<A, m, k>& a, const Vector<B, k>& v) {
  Vector<snippet::Product<A, B>, m> c;
  snippet::multiply<m, k, 1>(a.cw_data, v.cw_data, c.cw_data);
  return c;
}

template <class A, class B, int m, int n>
CW_FN auto outer(const Vector<A, m>& u, const Vector<B, n>& v) {
  Matrix<snippet::Product<A, B>, m, n> c;
  snippet::multiply<m, 1, n>(u.cw_data, v.cw_data, c.cw_data);
  return c;
}

// Conjugates u, as the Array API's does.
template <class A, class B, int n>
CW_FN auto vecdot(const Vector<A, n>& u, const Vector<B, n>& v) {
  Vector<A, n> conjugate;
  CW_EACH(n) conjugate(e) = math::conj(u(e));
  snippet::Product<A, B> sum(0);
  snippet::multiply<1, n, 1>(conjugate.cw_data, v.cw_data, &sum);
  return sum;
}

template <class A, class B>
CW_FN Vector<snippet::Product<A, B>, 3> cross(const Vector<A, 3>& u, const Vector<B, 3>& v) {
  return {u(1) * v(2) - u(2) * v(1), u(2) * v(0) - u(0) * v(2), u(0) * v(1) - u(1) * v(0)};
}

}  // namespace cw::api
