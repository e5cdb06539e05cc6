// The library's own kernels, on cells and local matrices. A cell that fails gives NaN.
//
// The generated source includes the families that the snippet mentions before this header.
#pragma once

#include "cellwise/cell.hpp"
#include "cellwise/snippet/array.hpp"

namespace cw {
struct Inv;
struct Solve;
struct Det;
struct Cholesky;
struct Eigh;
struct Eigvalsh;
struct Svd;
struct Svdvals;
struct Polar;
}  // namespace cw

namespace cw::snippet {

// The kernels' type for a snippet's, which has the same bytes.
template <class V>
struct Inner {
  static_assert(Float<V>, "this needs a matrix of a floating type");
  using Type = V;
};
template <class R>
struct Inner<api::Complex<R>> {
  using Type = Complex<R>;
};
#if CW_WIDE
template <>
struct Inner<Wide<CW_REAL>> {
  using Type = Pack<CW_REAL>;
};
#endif

template <class V>
using RealOf = decltype(math::real(V{}));

// An operand as a kernel takes it.
template <class V, int kSize>
struct Numbers {
  typename Inner<V>::Type data[kSize > 0 ? kSize : 1];

  Numbers() = default;
  CW_FN explicit Numbers(const V* from) {
    CW_EACH(kSize) data[e] = __builtin_bit_cast(typename Inner<V>::Type, from[e]);
  }
  CW_FN void copy_to(V* to) const { CW_EACH(kSize) to[e] = __builtin_bit_cast(V, data[e]); }
};

template <class V, int... kShape>
CW_FN auto numbers(const api::Array<V, kShape...>& a) {
  return Numbers<V, (1 * ... * kShape)>(a.cw_data);
}
template <Element V>
CW_FN auto numbers(const V& x) {
  return Numbers<V, 1>(&x);
}

// Runs a kernel with these sizes. `operands` are its inputs, which are const, and then its outputs.
template <class Kernel, class V, int... kSizes>
CW_FN void call(auto&... operands) {
  const double options[] = {0};
  const auto with = [&](auto... inner) CW_LAMBDA {
    Cell cell{{inner.data...}, options, {}};
#if !CW_DEVICE
    cell.work = context().scratch;
#endif
    using Number = typename Inner<V>::Type;
    // As in the core, larger cells loop over scratch memory, which a CUDA thread does not have.
    if constexpr (CW_DEVICE || ((kSizes <= 4) && ...)) {
      run_kernel<Kernel, Number>(cell, Const<kSizes>{}...);
    } else {
      run_kernel<Kernel, Number>(cell, int(kSizes)...);
    }
    const auto take = [](const auto& from, auto& to) CW_LAMBDA {
      if constexpr (requires { from.copy_to(elements(to)); }) from.copy_to(elements(to));
    };
    (take(inner, operands), ...);
  };
  with(numbers(operands)...);
}

constexpr int smaller(int m, int n) { return m < n ? m : n; }

template <class V, int n>
struct EighResult {
  api::Vector<RealOf<V>, n> eigenvalues;
  api::Matrix<V, n, n> eigenvectors;
};

template <class V, int m, int n>
struct SvdResult {
  api::Matrix<V, m, smaller(m, n)> U;
  api::Vector<RealOf<V>, smaller(m, n)> S;
  api::Matrix<V, smaller(m, n), n> Vh;
};

template <class V, int m, int n>
struct PolarResult {
  api::Matrix<V, m, n> U;
  api::Matrix<V, n, n> P;
};

}  // namespace cw::snippet

namespace cw::api {

template <class V, int n>
CW_FN Matrix<V, n, n> inv(const Matrix<V, n, n>& a) {
  Matrix<V, n, n> x;
  snippet::call<Inv, V, n>(a, x);
  return x;
}

template <class V, int n, int... k>
  requires(sizeof...(k) <= 1)
CW_FN Array<V, n, k...> solve(const Matrix<V, n, n>& a, const Array<V, n, k...>& b) {
  Array<V, n, k...> x;
  snippet::call<Solve, V, n, (1 * ... * k)>(a, b, x);
  return x;
}

template <class V, int n>
CW_FN V det(const Matrix<V, n, n>& a) {
  V x(0);
  snippet::call<Det, V, n>(a, x);
  return x;
}

template <class V, int n>
CW_FN Matrix<V, n, n> cholesky(const Matrix<V, n, n>& a) {
  Matrix<V, n, n> lower;
  snippet::call<Cholesky, V, n>(a, lower);
  return lower;
}

template <class V, int n>
CW_FN auto eigh(const Matrix<V, n, n>& a) {
  snippet::EighResult<V, n> x;
  snippet::call<Eigh, V, n>(a, x.eigenvalues, x.eigenvectors);
  return x;
}

template <class V, int n>
CW_FN auto eigvalsh(const Matrix<V, n, n>& a) {
  Vector<snippet::RealOf<V>, n> x;
  snippet::call<Eigvalsh, V, n>(a, x);
  return x;
}

template <class V, int m, int n>
CW_FN auto svd(const Matrix<V, m, n>& a) {
  constexpr int k = snippet::smaller(m, n);
  snippet::SvdResult<V, m, n> x;
  snippet::call<Svd, V, m, n, k, k>(a, x.U, x.S, x.Vh);
  return x;
}

template <class V, int m, int n>
CW_FN auto svdvals(const Matrix<V, m, n>& a) {
  Vector<snippet::RealOf<V>, snippet::smaller(m, n)> x;
  snippet::call<Svdvals, V, m, n>(a, x);
  return x;
}

template <class V, int m, int n>
CW_FN auto polar(const Matrix<V, m, n>& a) {
  snippet::PolarResult<V, m, n> x;
  snippet::call<Polar, V, m, n>(a, x.U, x.P);
  return x;
}

}  // namespace cw::api
