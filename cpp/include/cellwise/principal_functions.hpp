// sqrtm and logm, from the Schur form. They divide by sums of the values' roots and never by
// differences of the values, so a defective cell is no harder than any other.
#pragma once

#include "cellwise/elimination.hpp"
#include "cellwise/logarithm.hpp"
#include "cellwise/schur.hpp"

namespace cw {

// What rounding may have made of an eigenvalue of zero, as for sqrtmh.
template <class T, class N>
CW_FN Real<T> rounding_of_values(Schur<T, N>& schur) {
  return schur.radius() * constant<T>(8 * schur.t.view().rows * Limits<T>::eps);
}

// Whether value k is on the negative axis, as far as rounding can tell. A complex cell without
// imaginary parts says more: a value that is not real has a conjugate.
template <class T, class N>
CW_FN Mask<T> is_negative(Schur<T, N>& schur, int k, Real<T> rounding, Mask<T> real_valued) {
  using R = Real<T>;
  const ComplexOf<T> value = schur.value(k);
  const R height = abs(value.im);
  Mask<T> is_real = height <= min(rounding, abs(value.re) * constant<R>(0x1p-10));
  if (is_complex<T> && any(real_valued)) {
    CW_UNROLL
    for (int j = 0; j < schur.t.view().rows; ++j) {
      real_valued = real_valued && !(abs1(schur.value(j) - conj(value)) < height);
    }
    is_real = is_real || real_valued;
  }
  return is_real && value.re < zero<R>();
}

template <class A>
CW_FN Mask<typename A::Value> is_real_valued(A a) {
  using T = typename A::Value;
  Mask<T> real_valued(true);
  if constexpr (is_complex<T>) {
    for_each_index(a, [&](int i, int j) CW_LAMBDA {
      real_valued = real_valued && a(i, j).im == zero<Real<T>>();
    });
  }
  return team_all(real_valued);
}

// Sets the root of each value. That of a negative one is positive imaginary, on whichever side of
// the axis rounding has left it. For a real cell it is zero within `slack`, and beyond that it is
// none: returns those lanes.
template <class T, class N, class Roots>
CW_FN Mask<T> find_roots(View<T, N, N> a, Schur<T, N>& schur, Real<T> slack, Roots roots) {
  using C = ComplexOf<T>;
  const Real<T> rounding = rounding_of_values(schur);
  const Mask<T> real_valued = is_real_valued(a);
  Mask<T> only_complex(false);
  CW_SPLIT(k, 0, a.rows) {
    const Mask<T> negative = is_negative(schur, k, rounding, real_valued);
    const C root = principal_root(schur.value(k));
    if constexpr (is_complex<T>) {
      roots(k) = select(negative && root.im < constant<T>(0), -root, root);
    } else {
      roots(k) = select(negative, zero<C>(), root);
      only_complex = only_complex || (negative && schur.value(k).re < -slack);
    }
  }
  return team_any(only_complex);
}

// The triangle t becomes its square root with this diagonal, in the lanes of `where` (Björck and
// Hammarling 1983). Where there is none it gets NaN. Between two roots that are only rounding, an
// entry of at most `noise` would give a large quotient, and counts as zero.
template <class C, class N, class Roots>
CW_FN void take_triangle_root(View<C, N, N> t, Roots roots, Real<C> noise, Mask<C> where) {
  for_each_apart(t.rows, [&](int j) CW_LAMBDA { t(j, j) = select(where, roots(j), t(j, j)); });
  for_each_from_below<true>(t, [&](int i, int j) CW_LAMBDA {
    const C divisor = roots(i) + roots(j);
    C rest = t(i, j);
    CW_UNROLL
    for (int k = j - 1; k > i; --k) rest = fnma(t(i, k), t(k, j), rest);
    const Mask<C> vanishes = abs1(rest) <= noise && abs_squared(divisor) <= abs1(rest);
    const C entry = select(vanishes, zero<C>(), rest * Divisor<C>(divisor).reciprocal);
    t(i, j) = select(where, entry, t(i, j));
  });
}

// Moves the values of at most `noise` to the end. With another value between two of them, the
// recurrence would give a square root that is no function of the cell.
template <class A>
CW_OUTLINED void move_zeros_last(A t, A z, Real<typename A::Value> noise,
                                 Mask<typename A::Value> where) {
  using C = typename A::Value;
  CW_ROLLED
  for (bool again = true; again;) {
    again = false;
    CW_UNROLL
    for (int k = 0; k + 1 < t.rows; ++k) {
      const C upper = t(k, k), lower = t(k + 1, k + 1);
      const Mask<C> swaps = where && abs1(upper) <= noise && abs1(lower) > noise;
      if (!any(swaps)) continue;
      turn_block(t, z, k, t(k, k + 1), lower - upper, lower, upper, swaps);
      again = true;
    }
  }
}

template <class A, class R>
CW_FN void scale_triangle(A t, R e) {
  const PowerOfTwo<R> factor(e);
  for_each_index(t, [&](int i, int j) CW_LAMBDA { t(i, j) = factor.times(t(i, j)); });
}

// Takes 2^e · schur.t back to the cell's basis. Returns the finite cells that have no result.
template <class T, class N>
CW_FN Mask<T> finish_function(Schur<T, N>& schur, Real<T> e, Mask<T> failed, View<T, N, N> result,
                              Workspace work) {
  leave_bases(schur.z.view(), schur.t.view(), schur.z.view(), result, work);
  const auto shifts = schur.shifts.view();
  const Mask<T> balanced = largest_entry(shifts) > constant<T>(0);
  if (any_rare(balanced)) {
    for_each_index(result, [&](int i, int j) CW_LAMBDA {
      result(i, j) = select(balanced, ldexp(result(i, j), e + shifts(i) - shifts(j)), result(i, j));
    });
  }
  const PowerOfTwo<Real<T>> factor(select(balanced, constant<T>(0), e));
  for_each_index(result, [&](int i, int j)
                             CW_LAMBDA { result(i, j) = plain_zero(factor.times(result(i, j))); });
  failed = failed || !schur.scaling.valid || !all_finite(result);
  poison(result, failed);
  return failed && schur.finite;
}

struct Sqrtm {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    using R = Real<T>;
    const auto a = operand<T>(cell, 0, n, n);
    Schur<T, N> schur(a, n, kBalanceIfBadlyScaled, cell.work);
    const auto t = schur.t.view();
    const R half = round_small(schur.scaling.exponent * constant<R>(0.5));
    scale_triangle(t, schur.scaling.exponent - half - half);

    const R noise = rounding_of_values(schur);
    R zeros = zero<R>();
    CW_UNROLL
    for (int k = 0; k < n; ++k) zeros = select(abs1(t(k, k)) <= noise, zeros + one<R>(), zeros);
    if (const Mask<T> several = zeros > one<R>(); any_rare(several)) {
      move_zeros_last(any_size(t), any_size(schur.z.view()), noise, several);
    }
    auto roots = allocate<ComplexOf<T>>(cell.work, n);
    const Mask<T> only_complex = find_roots(a, schur, noise, roots.view());
    take_triangle_root(t, roots.view(), noise, Mask<T>(true));
    return finish_function(schur, half, only_complex, operand<T>(cell, 1, n, n), cell.work);
  }
};

// b ← a·b for two upper triangles.
template <class A>
CW_FN void multiply_triangles(A a, A b) {
  for_each_step(a.rows, [&](int i) CW_LAMBDA {
    CW_SPLIT(j, i, a.rows) {
      auto sum = a(i, i) * b(i, j);
      CW_UNROLL
      for (int k = i + 1; k <= j; ++k) sum = fma(a(i, k), b(k, j), sum);
      b(i, j) = sum;
    }
  });
}

// The series below is accurate to rounding for a triangle up to this 1-norm.
inline constexpr double kSeriesRadius = 0.2;

// y ← log(I + y) = 2·atanh(s), where s = (2 + y)⁻¹·y.
template <class C, class N>
CW_FN void log1p_triangle(View<C, N, N> y, Workspace work) {
  using R = Real<C>;
  auto s = allocate<C>(work, y.rows, y.rows), square = allocate<C>(work, y.rows, y.rows);
  for_each_step(y.rows, [&](int step) CW_LAMBDA {
    const int i = y.rows - 1 - step;
    const C pivot = y(i, i) + C(constant<R>(2)), inverse = conj(pivot) / abs_squared(pivot);
    CW_SPLIT(j, i, y.rows) {
      C rest = y(i, j);
      CW_UNROLL
      for (int k = i + 1; k <= j; ++k) rest = fnma(y(i, k), s(k, j), rest);
      square(i, j) = s(i, j) = rest * inverse;
    }
  });
  multiply_triangles(s.view(), square.view());
  for_each_index(y, [&](int i, int j) CW_LAMBDA { y(i, j) = zero<C>(); });
  CW_ROLLED
  for (int k = is_single<C> ? 3 : 8; k >= 0; --k) {
    const R coefficient = constant<R>(2.0 / (2 * k + 1));
    CW_SPLIT(i, 0, y.rows) y(i, i).re = y(i, i).re + coefficient;
    if (k > 0) multiply_triangles(square.view(), y);
  }
  multiply_triangles(s.view(), y);
}

// t ← log(t) / 2^count, by inverse scaling and squaring, given the roots of its diagonal. Returns
// the count. Subtracting 1 from a root would lose a bit for each, so the diagonal of t - I is kept
// apart, as √λ - 1 = (λ - 1) / (√λ + 1) (Al-Mohy 2012).
template <class C, class N>
CW_FN Real<C> log_triangle(View<C, N, N> t, View<C, N, One> roots, Mask<C> wanted, Workspace work) {
  using R = Real<C>;
  auto excess = allocate<C>(work, t.rows);
  for_each_index(roots, [&](int k, int) CW_LAMBDA { excess(k) = t(k, k) - one<C>(); });
  R count = zero<R>();
  CW_ROLLED
  for (int round = 0; round < 2 * Limits<C>::max_exponent; ++round) {
    Mask<C> far(false);
    for_each_apart(t.rows, [&](int j) CW_LAMBDA {
      R sum = abs1(excess(j));
      CW_UNROLL
      for (int i = 0; i < j; ++i) sum = sum + abs1(t(i, j));
      far = far || sum > constant<R>(kSeriesRadius);
    });
    wanted = wanted && team_any(far);
    if (!any(wanted)) break;
    CW_SPLIT(k, 0, t.rows) {
      if (round > 0) roots(k) = principal_root(t(k, k));
      const C next = excess(k) * Divisor<C>(roots(k) + one<C>()).reciprocal;
      excess(k) = select(wanted, next, excess(k));
    }
    take_triangle_root(t, roots, -one<R>(), wanted);
    count = select(wanted, count + one<R>(), count);
  }
  for_each_index(roots, [&](int k, int) CW_LAMBDA { t(k, k) = excess(k); });
  log1p_triangle(t, work);
  return count;
}

// Rounding leaves such a cell a small eigenvalue, whose logarithm would mean nothing.
template <class A>
CW_OUTLINED Mask<typename A::Value> is_singular(A a, Workspace work) {
  return factor_lu(a, work).status.failed;
}

struct Logm {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    using R = Real<T>;
    const auto a = operand<T>(cell, 0, n, n);
    Mask<T> failed = is_singular(any_size(a), cell.work);
    Schur<T, N> schur(a, n, kBalanceIfBadlyScaled, cell.work);
    const auto t = schur.t.view();

    // A power of two centres the values on 1, and stays 1 for those that are near it already.
    R least = infinity<R>(), most = -infinity<R>();
    CW_UNROLL
    for (int k = 0; k < n; ++k) {
      const R e = exponent(abs(t(k, k)) * constant<R>(1.4142135623730951));
      least = min(e, least);
      most = max(e, most);
    }
    failed = failed || least < constant<R>(kExponentOfZero / 2);
    const R middle = round_small(fma(least + most, constant<R>(0.5), schur.scaling.exponent));
    scale_triangle(t, select(failed, zero<R>(), schur.scaling.exponent - middle));

    auto roots = allocate<ComplexOf<T>>(cell.work, n);
    failed = find_roots(a, schur, zero<R>(), roots.view()) || failed;
    scale_triangle(t, log_triangle(t, roots.view(), !failed, cell.work));
    const R shift = fma(middle, constant<R>(kLog2High), middle * constant<R>(kLog2Low));
    CW_SPLIT(k, 0, n) t(k, k).re = t(k, k).re + shift;
    return finish_function(schur, zero<R>(), failed, operand<T>(cell, 1, n, n), cell.work);
  }
};

}  // namespace cw
