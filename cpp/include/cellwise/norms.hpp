// Norms of small cells. They overflow or underflow only if the norm itself does. NaN gives NaN, and
// inf counts as a very large number.
#pragma once

#include "cellwise/cell.hpp"
#include "cellwise/powers.hpp"
#include "cellwise/scaling.hpp"

namespace cw {

// The larger or the smaller, and NaN if either is.
template <class R>
CW_FN R extreme(R a, R b, bool largest) {
  return select(a == a, largest ? max(a, b) : min(a, b), a);
}

template <class A>
CW_FN Real<typename A::Value> extreme_modulus(A a, bool largest) {
  using R = Real<typename A::Value>;
  R best = largest ? zero<R>() : infinity<R>();
  for_each_index(a, [&](int i, int j) CW_LAMBDA { best = extreme(best, abs(a(i, j)), largest); });
  return team_join(best, [&](R x, R y) CW_LAMBDA { return extreme(x, y, largest); });
}

template <class A>
CW_FN Real<typename A::Value> sum_of_moduli(A a) {
  auto sum = constant<typename A::Value>(0);
  for_each_index(a, [&](int i, int j) CW_LAMBDA { sum = sum + abs(a(i, j)); });
  return team_sum(sum);
}

// The plain sum of squares, taken again at a safe scale in the lanes where it left the range.
template <class A>
CW_FN Real<typename A::Value> euclidean_norm(A a) {
  using R = Real<typename A::Value>;
  R squares = zero<R>();
  for_each_index(a, [&](int i, int j) CW_LAMBDA { squares = add_square(a(i, j), squares); });
  squares = team_sum(squares);
  const Mask<R> unsafe = squares < constant<R>(kTinySquares<R>) || squares == infinity<R>();
  if (!any(unsafe)) return sqrt(squares);
  const R factor = select(unsafe, normaliser(largest_entry(a)), one<R>());
  squares = zero<R>();
  for_each_index(a,
                 [&](int i, int j) CW_LAMBDA { squares = add_square(a(i, j) * factor, squares); });
  return sqrt(team_sum(squares)) / factor;
}

// Whether a size has a finite logarithm.
template <class R>
CW_FN Mask<R> is_regular(R size) {
  return size > zero<R>() && size < infinity<R>();
}

// For an order from 1 to 5. With the largest entry near 1, no power that matters leaves the range,
// so a term is a few products, and a root or an exponential for any fraction of the order.
template <class A>
CW_FN Real<typename A::Value> low_power_norm(A a, double order) {
  using R = Real<typename A::Value>;
  const int whole = static_cast<int>(order);
  const double fraction = order - whole;
  const R factor = normaliser(largest_entry(a));
  R sum = zero<R>();
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    const R size = abs(a(i, j) * factor);
    R term = size;
    for (int k = 1; k < whole; ++k) term = term * size;
    if (fraction == 0.5) {
      term = term * sqrt(size);
    } else if (fraction != 0) {
      const R regular = select(is_regular(size), size, one<R>());
      term = term * split_exp(constant<R>(fraction) * log_scaled(regular, zero<R>())).value();
    }
    sum = sum + term;
  });
  sum = team_sum(sum);
  const R root = split_power(sum, zero<R>(), constant<R>(1 / order)).value();
  return select(is_regular(sum), root / factor, sum);
}

// Relative to the entry with the largest term, every term is at most 1 and their sum at least 1.
template <class A>
CW_OUTLINED Real<typename A::Value> power_norm(A a, double order) {
  using R = Real<typename A::Value>;
  if (order >= 1 && order <= 5) return low_power_norm(a, order);
  const R top = extreme_modulus(a, order > 0);
  const R top_exponent = exponent(top), top_mantissa = ldexp(top, -top_exponent);
  R sum = zero<R>();
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    const R size = abs(a(i, j)), e = exponent(size);
    const R ratio = ldexp(size, -e) / top_mantissa;
    const R term = split_power(ratio, e - top_exponent, constant<R>(order)).value();
    sum = select(is_regular(size), sum + term, sum);
  });
  const Split<R> root = split_power(team_sum(sum), zero<R>(), constant<R>(1 / order));
  const R norm = ldexp(root.mantissa * top_mantissa, root.exponent + top_exponent);
  return select(is_regular(top), norm, top);
}

// The vector norm of all the entries. Order 0 counts those that are not zero.
template <class A>
CW_FN Real<typename A::Value> entrywise_norm(A a, double order) {
  using R = Real<typename A::Value>;
  if (order == 2) return euclidean_norm(a);
  if (order == 1) return sum_of_moduli(a);
  if (!is_finite(order)) return extreme_modulus(a, order > 0);
  if (order != 0) return power_norm(any_size(a), order);
  R count = zero<R>();
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    count = select(abs1(a(i, j)) == zero<R>(), count, count + one<R>());
  });
  return team_sum(count);
}

template <class A>
CW_FN Real<typename A::Value> extreme_column_sum(A a, bool largest) {
  using R = Real<typename A::Value>;
  R best = largest ? zero<R>() : infinity<R>();
  CW_UNROLL
  for (int j = 0; j < a.columns; ++j) best = extreme(best, sum_of_moduli(a.column(j)), largest);
  return best;
}

// Option 0: the order.
struct EntrywiseNorm {
  template <class T, class M, class N>
  static CW_FN Mask<T> run(Cell& cell, M m, N n) {
    put(operand<Real<T>>(cell, 1)(0), entrywise_norm(operand<T>(cell, 0, m, n), cell.option[0]));
    return Mask<T>(false);
  }
};

// Option 0: the order, ±1 for columns or ±inf for rows.
struct SumNorm {
  template <class T, class M, class N>
  static CW_FN Mask<T> run(Cell& cell, M m, N n) {
    const auto a = operand<T>(cell, 0, m, n);
    const double order = cell.option[0];
    put(operand<Real<T>>(cell, 1)(0), is_finite(order)
                                          ? extreme_column_sum(a, order > 0)
                                          : extreme_column_sum(a.transposed(), order > 0));
    return Mask<T>(false);
  }
};

}  // namespace cw
