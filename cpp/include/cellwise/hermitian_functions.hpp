// sqrtmh, logmh, expmh and powmh, as V·f(Λ)·Vᴴ. V is unitary, so the result is, to rounding, that
// of a matrix within rounding of the input.
#pragma once

#include "cellwise/eigh.hpp"
#include "cellwise/powers.hpp"
#include "cellwise/small_product.hpp"

namespace cw {

// An eigenvalue of value · 2^exponent, as a function sees it.
template <class R>
struct Eigenvalue {
  R value, exponent;
  Mask<R> negative;  // By more than rounding explains.
};

// `f(eigenvalue, failed)` returns a Split, and adds the lanes outside its domain to `failed`.
template <class T, class N, class F>
CW_FN Mask<T> hermitian_function(View<T, N, N> a, View<T, N, N> result, Workspace work, F f) {
  using R = Real<T>;
  constexpr int kMost = Limits<T>::max_exponent;
  const int n = a.rows;
  auto values = allocate<R>(work, a.rows), exponents = allocate<R>(work, a.rows);
  auto vectors = allocate<T>(work, a.rows, a.rows);
  const auto scaling = scaled_eigh(a, values.view(), vectors.view(), work);

  const R slack = largest_entry(values.view()) * constant<R>(8 * n * Limits<T>::eps);
  Mask<T> failed(false);
  R excess = zero<R>();  // An entry may be in range although the largest f(λ) is not.
  CW_SPLIT(k, 0, n) {
    const Split<R> image =
        f(Eigenvalue<R>{values(k), scaling.exponent, values(k) < -slack}, failed);
    values(k) = image.mantissa;
    exponents(k) = min(image.exponent, constant<R>(kMost + kMost / 2));
    excess = max(exponents(k) - constant<R>(kMost - 4), excess);
  }
  failed = team_any(failed);
  excess = team_max(excess);
  CW_SPLIT(k, 0, n) values(k) = ldexp(values(k), exponents(k) - excess);

  conjugate(vectors.view());
  compose_hermitian(vectors.view().transposed(), values.view(), result, work);
  restore_scale(result, Scaling<R>{excess, scaling.valid && !failed});
  return failed && scaling.valid;
}

// Each returns the lanes outside its domain, whose result is NaN.

template <class T, class N>
CW_FN Mask<T> sqrtmh(View<T, N, N> a, View<T, N, N> result, Workspace work) {
  using R = Real<T>;
  return hermitian_function(a, result, work, [](Eigenvalue<R> x, Mask<T>& failed) CW_LAMBDA {
    failed = failed || x.negative;
    const R half = round_small(x.exponent * constant<R>(0.5));
    return Split<R>{sqrt(max(x.value, zero<R>()) * power_of_two(x.exponent - half - half)), half};
  });
}

template <class T, class N>
CW_FN Mask<T> logmh(View<T, N, N> a, View<T, N, N> result, Workspace work) {
  using R = Real<T>;
  return hermitian_function(a, result, work, [](Eigenvalue<R> x, Mask<T>& failed) CW_LAMBDA {
    failed = failed || x.value <= zero<R>();
    return Split<R>{log_scaled(x.value, x.exponent), zero<R>()};
  });
}

template <class T, class N>
CW_FN Mask<T> expmh(View<T, N, N> a, View<T, N, N> result, Workspace work) {
  using R = Real<T>;
  return hermitian_function(a, result, work, [](Eigenvalue<R> x, Mask<T>&) CW_LAMBDA {
    return split_exp(PowerOfTwo<R>(x.exponent).times(x.value));
  });
}

// Only a whole p allows negative eigenvalues, and only p ≥ 0 allows zero.
template <class T, class N>
CW_FN Mask<T> powmh(View<T, N, N> a, Real<T> p, View<T, N, N> result, Workspace work) {
  using R = Real<T>;
  const Mask<T> whole = is_whole(p), odd = whole && !is_whole(p * constant<R>(0.5));
  const auto power = [&](Eigenvalue<R> x, Mask<T>& failed) CW_LAMBDA {
    const Mask<T> vanishes = x.value == zero<R>() || (!whole && x.value < zero<R>());
    failed = failed || (!whole && x.negative) || (vanishes && p < zero<R>());
    const Split<R> size = split_power(select(vanishes, one<R>(), abs(x.value)),
                                      select(vanishes, zero<R>(), x.exponent), p);
    const R mantissa = select(odd && x.value < zero<R>(), -size.mantissa, size.mantissa);
    return Split<R>{select(vanishes && p > zero<R>(), zero<R>(), mantissa), size.exponent};
  };
  const Mask<T> failed = hermitian_function(a, result, work, power);
  poison(result, !is_finite(p));
  return failed && is_finite(p);
}

struct Sqrtmh {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    return sqrtmh(operand<T>(cell, 0, n, n), operand<T>(cell, 1, n, n), cell.work);
  }
};

struct Logmh {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    return logmh(operand<T>(cell, 0, n, n), operand<T>(cell, 1, n, n), cell.work);
  }
};

struct Expmh {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    return expmh(operand<T>(cell, 0, n, n), operand<T>(cell, 1, n, n), cell.work);
  }
};

struct Powmh {
  template <class T, class N>
  static CW_FN Mask<T> run(Cell& cell, N n) {
    return powmh(operand<T>(cell, 0, n, n), operand<Real<T>>(cell, 1)(0), operand<T>(cell, 2, n, n),
                 cell.work);
  }
};

}  // namespace cw
