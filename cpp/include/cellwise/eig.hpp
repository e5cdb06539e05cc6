// eig and eigvals: the Schur form, and back substitution in its triangle. Each pair of a value and
// a vector is exact for a cell within rounding of the balanced one.
#pragma once

#include "cellwise/schur.hpp"

namespace cw {

// Sets the columns of x to eigenvectors of the triangle t, whose largest entries are at least 1.
template <class C, class N>
CW_FN void find_triangle_vectors(View<C, N, N> t, View<C, N, N> x) {
  using R = Real<C>;
  set_identity(x);
  for_each_apart(t.rows, [&](int j) CW_LAMBDA {
    // Values that are equal to rounding are moved apart, which changes the cell by no more.
    const R least = max(abs1(t(j, j)) * constant<R>(Limits<C>::eps), constant<R>(kFloor<C>));
    CW_UNROLL
    for (int i = j - 1; i >= 0; --i) {
      C gap = t(j, j) - t(i, i), sum = t(i, j) * x(j, j).re;
      gap = select(abs1(gap) < least, C(least), gap);
      CW_UNROLL
      for (int k = j - 1; k > i; --k) sum = fma(t(i, k), x(k, j), sum);
      x(i, j) = sum * (conj(gap) * (one<R>() / abs_squared(gap)));
      // In a defective cell each row can multiply the last by 1 / eps.
      const Mask<C> large = abs1(x(i, j)) > R(Limits<C>::safe_max);
      if (!any_rare(large)) continue;
      const R scale = select(large, normaliser(abs_max(x(i, j))), one<R>());
      CW_UNROLL
      for (int k = i; k <= j; ++k) x(k, j) = x(k, j) * scale;
    }
  });
}

// v ← 2^shifts·v, times whatever keeps it in range.
template <class V, class Shifts>
CW_OUTLINED void unbalance_widely(V vectors, Shifts shifts, Mask<typename V::Value> where) {
  using R = Real<typename V::Value>;
  CW_SPLIT(j, 0, vectors.columns) {
    const auto v = vectors.column(j);
    R top = -infinity<R>();
    CW_UNROLL
    for (int i = 0; i < v.rows; ++i) top = max(exponent(v(i)) + shifts(i), top);
    CW_UNROLL
    for (int i = 0; i < v.rows; ++i) v(i) = select(where, ldexp(v(i), shifts(i) - top), v(i));
  }
}

template <class V, class Shifts>
CW_FN void unbalance_vectors(V vectors, Shifts shifts) {
  using R = Real<typename V::Value>;
  const Mask<R> wide = largest_entry(shifts) > constant<R>(16);
  if (any_rare(wide)) unbalance_widely(any_size(vectors), any_size(shifts), wide);
  CW_SPLIT(i, 0, vectors.rows) {
    const R factor = power_of_two(select(wide, zero<R>(), shifts(i)));
    CW_UNROLL
    for (int j = 0; j < vectors.columns; ++j) vectors(i, j) = vectors(i, j) * factor;
  }
}

// Gives each vector length 1 and its phase. In a real cell, a real value gets a real vector, and
// the second of a pair gets the conjugate of the first's.
template <class T, class C, class N>
CW_FN void normalise_vectors(View<C, N, One> values, View<C, N, N> vectors) {
  using R = Real<C>;
  CW_SPLIT(j, 0, vectors.columns) fix_phase(vectors.column(j));
  CW_UNROLL
  for (int j = 0; j < vectors.columns; ++j) {
    const auto v = vectors.column(j);
    if constexpr (!is_complex<T>) {
      const Mask<C> is_real = values(j).im == zero<R>();
      for_each_index(v,
                     [&](int i, int) CW_LAMBDA { v(i).im = select(is_real, zero<R>(), v(i).im); });
    }
    const R inverse = one<R>() / sqrt(sum_of_squares(v));
    for_each_index(v, [&](int i, int) CW_LAMBDA {
      v(i) = v(i) * inverse;
      if (!is_complex<T> && j > 0) {
        v(i) = select(values(j).im < zero<R>(), conj(vectors(i, j - 1)), v(i));
      }
      v(i) = plain_zero(v(i));
    });
  }
}

// Descending by the real parts, and then by the imaginary ones.
template <class C, class N, class... Vectors>
CW_FN void sort_complex(View<C, N, One> values, Workspace work, Vectors... vectors) {
  using R = Real<C>;
  auto ranks = allocate<R>(work, values.rows);
  CW_ONCE for_each_step(values.rows, [&](int j) CW_LAMBDA {
    ranks(j) = constant<R>(j);
    CW_UNROLL
    for (int i = 0; i < j; ++i) {
      const C x = values(i), y = values(j);
      const R passes = select(x.re < y.re || (x.re == y.re && x.im < y.im), one<R>(), zero<R>());
      ranks(i) = ranks(i) + passes;
      ranks(j) = ranks(j) - passes;
    }
  });
  sort_columns<false>(ranks.view(), values.transposed(), vectors...);
}

// Both return the lanes whose iteration did not converge.

struct Eigvals {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    Schur<T, N, decltype(no_size(n))> schur(operand<T>(cell, 0, n, n), no_size(n), kBalanceFully,
                                            cell.work);
    const auto values = operand<ComplexOf<T>>(cell, 1, n);
    for_each_index(values, [&](int i, int) CW_LAMBDA { values(i) = schur.value(i); });
    restore_scale(values, schur.scaling);
    sort_complex(values, cell.work);
    return schur.finite && !schur.scaling.valid;
  }
};

struct Eig {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    using C = ComplexOf<T>;
    Schur<T, N> schur(operand<T>(cell, 0, n, n), n, kBalanceFully, cell.work);
    const auto values = operand<C>(cell, 1, n);
    for_each_index(values, [&](int i, int) CW_LAMBDA { values(i) = schur.value(i); });
    auto in_basis = allocate<C>(cell.work, n, n);
    find_triangle_vectors(schur.t.view(), in_basis.view());
    const auto vectors = schur.t.view();  // The triangle has served.
    set_product(vectors, schur.z.view(), in_basis.view());
    unbalance_vectors(vectors, schur.shifts.view());
    normalise_vectors<T>(values, vectors);
    restore_scale(values, schur.scaling);
    sort_complex(values, cell.work, vectors);
    copy(vectors, operand<C>(cell, 2, n, n));
    poison(operand<C>(cell, 2, n, n), !schur.scaling.valid);
    return schur.finite && !schur.scaling.valid;
  }
};

}  // namespace cw
