// Cells and local matrices: values of constant shape, with their arithmetic.
#pragma once

#include "cellwise/snippet/complex.hpp"
#if CW_WIDE
#include "cellwise/snippet/wide_math.hpp"
#endif

namespace cw::api {
template <class V, int... kShape>
struct Array;
}

namespace cw::snippet {

template <class X>
inline constexpr bool is_array = false;
template <class V, int... kShape>
inline constexpr bool is_array<api::Array<V, kShape...>> = true;

template <class X>
concept Element = !is_array<X>;

template <class A, class B>
using Product = decltype(A{} * B{});

template <class V, int... kShape>
using CellOf = If<sizeof...(kShape) == 0, V, api::Array<V, kShape...>>;

// The elements of a cell in row-major order. A scalar cell is a plain number.
template <class X>
CW_FN auto* elements(X& cell) {
  if constexpr (requires { cell.cw_size; }) {
    return cell.cw_data;
  } else {
    return &cell;
  }
}

// Lets checked mode name the argument that an index was out of range for.
template <class X>
CW_FN void label([[maybe_unused]] X& cell, [[maybe_unused]] int argument) {
  if constexpr (CW_CHECKED && is_array<X>) cell.cw_argument = argument;
}

}  // namespace cw::snippet

namespace cw::api {

#define CW_EACH(count) \
  CW_UNROLL            \
  for (int e = 0; e < (count); ++e)

template <class V, int... kShape>
struct Array {
  static constexpr int cw_size = (1 * ... * kShape);
  V cw_data[cw_size > 0 ? cw_size : 1];
#if CW_CHECKED
  int cw_argument = snippet::kLocal;
#endif

  CW_FN Array() { CW_EACH(cw_size) cw_data[e] = V(0); }

  template <snippet::Element... X>
    requires(sizeof...(X) == cw_size && cw_size > 0)
  CW_FN Array(X... values) : cw_data{V(values)...} {}

  template <class U>
  CW_FN Array(const Array<U, kShape...>& other) {
    CW_EACH(cw_size) cw_data[e] = V(other.cw_data[e]);
  }

#if CW_CHECKED
  // A copy is no longer the argument.
  CW_FN Array(const Array& other) { *this = other; }
  CW_FN Array& operator=(const Array& other) {
    CW_EACH(cw_size) cw_data[e] = other.cw_data[e];
    return *this;
  }
#endif

  template <class... I>
  CW_FN const V& operator()(I... index) const {
    static_assert(sizeof...(I) == sizeof...(kShape), "this needs one index for each axis");
    static_assert((snippet::Integer<I> && ...), "an index must be an integer");
    Index place = 0;
    if constexpr (sizeof...(I) == sizeof...(kShape)) {
#if CW_CHECKED
      int axis = 0;
      if (!(snippet::in_range(cw_argument, axis++, index, kShape) && ...)) return cw_data[0];
#endif
      ((place = place * kShape + index), ...);
    }
    return cw_data[place];
  }
  template <class... I>
  CW_FN V& operator()(I... index) {
    return const_cast<V&>(static_cast<const Array&>(*this)(index...));
  }
  CW_FN const V& operator[](auto index) const { return (*this)(index); }
  CW_FN V& operator[](auto index) { return (*this)(index); }

  CW_FN Array& operator+=(const Array& other) {
    CW_EACH(cw_size) cw_data[e] += other.cw_data[e];
    return *this;
  }
  CW_FN Array& operator-=(const Array& other) {
    CW_EACH(cw_size) cw_data[e] -= other.cw_data[e];
    return *this;
  }
  template <snippet::Element X>
  CW_FN Array& operator*=(X factor) {
    static_assert(snippet::Integer<X> || !snippet::Integer<V>, "integers would be truncated");
    CW_EACH(cw_size) cw_data[e] *= V(factor);
    return *this;
  }
  template <snippet::Element X>
  CW_FN Array& operator/=(X divisor) {
    static_assert(snippet::Integer<X> || !snippet::Integer<V>, "integers would be truncated");
    CW_EACH(cw_size) cw_data[e] /= V(divisor);
    return *this;
  }

  friend CW_FN Array operator-(Array a) {
    CW_EACH(cw_size) a.cw_data[e] = -a.cw_data[e];
    return a;
  }
  template <snippet::Element X>
  friend CW_FN Array operator*(Array a, X factor) {
    return a *= factor;
  }
  template <snippet::Element X>
  friend CW_FN Array operator*(X factor, Array a) {
    return a *= factor;
  }
  template <snippet::Element X>
  friend CW_FN Array operator/(Array a, X divisor) {
    return a /= divisor;
  }
};

template <class V, int kRows, int kColumns>
using Matrix = Array<V, kRows, kColumns>;
template <class V, int kSize>
using Vector = Array<V, kSize>;

template <class A, class B, int... kShape>
CW_FN auto operator+(const Array<A, kShape...>& a, const Array<B, kShape...>& b) {
  Array<snippet::Product<A, B>, kShape...> sum = a;
  return sum += b;
}

template <class A, class B, int... kShape>
CW_FN auto operator-(const Array<A, kShape...>& a, const Array<B, kShape...>& b) {
  Array<snippet::Product<A, B>, kShape...> difference = a;
  return difference -= b;
}

}  // namespace cw::api
