// qr, by Householder reflectors. Each column of an extreme length is scaled by a power of two of
// its own, so the backward error is small column by column.
#pragma once

#include "cellwise/cell.hpp"
#include "cellwise/householder.hpp"

namespace cw {

// Leaves R on and above the diagonal of `a`, with a real diagonal of either sign, and the
// reflectors below it. `tau` has min(m, n) rows.
template <class A, class Tau>
CW_FN void triangularise(A a, Tau tau) {
  CW_UNROLL
  for (int k = 0; k < tau.rows; ++k) {
    put(tau(k), make_reflector(a.column(k), k));
    reflect(a.column(k), k, conj(tau(k)), a, k + 1);
  }
}

// The first columns of Q, with the signs that go with a diagonal of R that is not negative.
template <class A, class Tau, class Q>
CW_FN void form_q(A a, Tau tau, Q q) {
  using T = typename A::Value;
  set_identity(q);
  CW_UNROLL
  for (int k = tau.rows - 1; k >= 0; --k) {
    reflect(a.column(k), k, tau(k), q, k + 1);
    // Column k is still an axis, so its image needs no sum.
    const T sign = select(real(a(k, k)) < constant<T>(0), -one<T>(), one<T>());
    const T weight = tau(k) * real(sign);
    put(q(k, k), sign - weight);
    CW_SPLIT(i, k + 1, q.rows) q(i, k) = -weight * a(i, k);
  }
}

// Whether a column needs no scaling. False if it is not finite.
template <class X>
CW_FN Mask<typename X::Value> has_safe_length(X x) {
  using R = Real<typename X::Value>;
  const R squares = sum_of_squares(x);
  return squares >= R(Limits<R>::safe_min * Limits<R>::safe_min) &&
         squares <= R(Limits<R>::safe_max * Limits<R>::safe_max);
}

// The QR factors of the matrix whose column j is unit(j) times that of `factors`, which is lost.
template <class T, class M, class N, class K, class Unit>
CW_FN void qr_of_scaled(View<T, M, N> factors, Unit unit, View<T, M, K> q, View<T, K, N> r,
                        Workspace work) {
  using R = Real<T>;
  auto basis = allocate<T>(work, q.rows, q.columns);
  auto tau = allocate<T>(work, smaller(factors.rows, factors.columns));
  triangularise(factors, tau.view());
  form_q(factors, tau.view(), basis.view());

  for_each_index(q, [&](int i, int j) CW_LAMBDA { q(i, j) = plain_zero(basis(i, j)); });
  for_each_index(r, [&](int i, int j) CW_LAMBDA {
    if (j < i) {
      r(i, j) = zero<T>();
    } else {
      const R factor = select(real(factors(i, i)) < zero<R>(), -unit(j), unit(j));
      r(i, j) = plain_zero(factors(i, j) * factor);
    }
  });
}

// a = q·r. The columns of q, and the rows of r, number min(m, n) or m.
template <class T, class M, class N, class K>
CW_FN void qr(View<T, M, N> a, View<T, M, K> q, View<T, K, N> r, Workspace work) {
  using R = Real<T>;
  auto factors = allocate<T>(work, a.rows, a.columns);
  auto unit = allocate<R>(work, a.columns);
  Mask<T> finite(true);
  CW_UNROLL
  for (int j = 0; j < a.columns; ++j) {
    const Mask<T> safe = has_safe_length(a.column(j));
    R e = zero<R>();
    if (any_rare(!safe)) {
      constexpr int kStep = Limits<T>::max_exponent - 1;
      const R top = leading_power(a.column(j));
      finite = finite && top < infinity<R>();
      e = select(safe, e, clamp(stored_exponent(top), -kStep, kStep));
    }
    const R factor = power_of_two(-e);
    put(unit(j), power_of_two(e));
    CW_SPLIT(i, 0, a.rows) factors(i, j) = a(i, j) * factor;
  }
  qr_of_scaled(factors.view(), unit.view(), q, r, work);
  poison(q, !finite);
  poison(r, !finite);
}

struct Qr {
  using Ranks = DenseRanks<1, 2, 2, 2>;
  template <RealNumber R, class N>
  static CW_FN Mask<R> attempt(Cell& cell, N n) {
    Local<R, N, N> factors;
    copy(operand<R>(cell, 0, n, n), factors.view());
    Mask<R> safe(true);
    for_each_step(
        n, [&](int j) CW_LAMBDA { safe = safe && has_safe_length(factors.view().column(j)); });
    qr_of_scaled(
        factors.view(), [](int) CW_LAMBDA { return one<R>(); }, operand<R>(cell, 1, n, n),
        operand<R>(cell, 2, n, n), cell.work);
    return !safe;
  }

  template <class T, class M, class N, class K>
  static CW_FN Mask<T> run(Cell& cell, M m, N n, K k) {
    qr(operand<T>(cell, 0, m, n), operand<T>(cell, 1, m, k), operand<T>(cell, 2, k, n), cell.work);
    return Mask<T>(false);
  }
};

}  // namespace cw
