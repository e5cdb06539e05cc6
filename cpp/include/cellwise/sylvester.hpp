// solve_sylvester, as Bartels and Stewart (1972) do: in the Schur bases of both matrices the
// equation is triangular. The bases are unitary, so the residual is small beside (‖a‖ + ‖b‖)·‖x‖.
#pragma once

#include "cellwise/schur.hpp"

namespace cw {

// The exponent of the largest entry of the original triangle.
template <class T, class N>
CW_FN Real<T> top_exponent(Schur<T, N>& schur) {
  return schur.scaling.exponent + exponent(largest_entry(schur.t.view()));
}

template <class T, class N>
CW_FN void rescale(Schur<T, N>& schur, Real<T> e) {
  // Only a triangle of zeros could need more than the limit.
  const Real<T> factor = ldexp(constant<T>(1), min(schur.scaling.exponent - e, constant<T>(16)));
  const auto t = schur.t.view();
  for_each_index(t, [&](int i, int j) CW_LAMBDA { t(i, j) = t(i, j) * factor; });
}

// Solves a·x + x·b = q for two upper triangles, in place. Returns the lanes in which the sum of two
// values is at most `floor`, or is only the rounding of its terms.
template <class A, class B, class C, class M, class N>
CW_FN Mask<C> solve_between_triangles(A a, B b, View<C, M, N> x, Real<C> floor) {
  using R = Real<C>;
  // In single precision any margin would fail some solvable cell in most large batches.
  const R margin = constant<R>(is_single<C> ? 0 : 4 * (x.rows + x.columns) * Limits<C>::eps);
  Mask<C> singular(false);
  for_each_from_below<false>(x, [&](int i, int j) CW_LAMBDA {
    const C divisor = a(i, i) + b(j, j);
    singular = singular || abs1(divisor) <= fma(abs1(a(i, i)), margin, floor);
    C rest = x(i, j);
    CW_UNROLL
    for (int k = 0; k < j; ++k) rest = fnma(x(i, k), b(k, j), rest);
    CW_UNROLL
    for (int k = x.rows - 1; k > i; --k) rest = fnma(a(i, k), x(k, j), rest);
    x(i, j) = rest * Divisor<C>(divisor).reciprocal;
  });
  return team_any(singular);
}

struct SolveSylvester {
  template <class T, class M, class N>
  static CW_FN Mask<T> run(Cell& cell, M m, N n) {
    using R = Real<T>;
    using C = ComplexOf<T>;
    Schur<T, M> a(operand<T>(cell, 0, m, m), m, kOnlyPermute, cell.work);
    Schur<T, N> b(operand<T>(cell, 1, n, n), n, kOnlyPermute, cell.work);
    const R e = max(top_exponent(a), top_exponent(b)) - constant<R>(kWorkingExponent<T>);
    rescale(a, e);
    rescale(b, e);

    const auto q = operand<T>(cell, 2, m, n), result = operand<T>(cell, 3, m, n);
    auto x = allocate<C>(cell.work, m, n), half = allocate<C>(cell.work, m, n);
    for_each_index(q, [&](int i, int j) CW_LAMBDA { x(i, j) = C(q(i, j)); });
    const Scaling<R> of_q = to_working_scale(x.view());
    conjugate(a.z.view());
    set_product(half.view(), a.z.view().transposed(), x.view());
    conjugate(a.z.view());
    set_product(x.view(), half.view(), b.z.view());

    const R floor = max(a.radius(), b.radius()) * constant<R>(Limits<T>::eps);
    Mask<T> failed = solve_between_triangles(a.t.view(), b.t.view(), x.view(), floor);
    failed =
        failed || !a.scaling.valid || !b.scaling.valid || (of_q.valid && !all_finite(x.view()));
    leave_bases(a.z.view(), x.view(), b.z.view(), result, cell.work);
    for_each_index(result, [&](int i, int j) CW_LAMBDA {
      result(i, j) = plain_zero(ldexp(result(i, j), of_q.exponent - e));
    });
    poison(result, failed || !of_q.valid);
    return failed && a.finite && b.finite;
  }
};

}  // namespace cw
