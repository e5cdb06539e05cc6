// Small matrices. A size is `Const<n>` or `int`: the same loops then unroll into registers, or run
// over scratch memory.
#pragma once

#include "cellwise/teamwork.hpp"
#include "cellwise/workspace.hpp"

namespace cw {

template <int kValue>
struct Const {
  static constexpr int value = kValue;
  CW_FN constexpr operator int() const { return kValue; }
};

using One = Const<1>;

template <class N>
inline constexpr bool is_const = !is_same<N, int>;

// min(m, n), as a constant if both are.
template <class M, class N>
CW_FN auto smaller(M m, N n) {
  if constexpr (is_const<M> && is_const<N>) {
    return Const<(M::value < N::value ? M::value : N::value)>{};
  } else {
    return int(m) < int(n) ? int(m) : int(n);
  }
}

// A size of 0, which is a constant if N is.
template <class N>
CW_FN auto no_size(N) {
  if constexpr (is_const<N>) {
    return Const<0>{};
  } else {
    return 0;
  }
}

inline constexpr int kLargestInRegisters = 4;  // On the CPU.

template <class N>
inline constexpr bool fits_registers = false;
template <int n>
inline constexpr bool fits_registers<Const<n>> = CW_DEVICE || n <= kLargestInRegisters;

// A window on elements that live elsewhere.
template <class T, class Rows = int, class Columns = int>
struct View {
  using Value = T;
  T* data;
  Rows rows;
  Columns columns;
  Index row_step, column_step;

  CW_FN T& operator()(int i, int j = 0) const {
    CW_CHECK_INDEX(0 <= i && i < rows && 0 <= j && j < columns);
    return data[i * row_step + j * column_step];
  }

  template <class R, class C>
  CW_FN View<T, R, C> block(int i, int j, R height, C width) const {
    return {data + (i * row_step + j * column_step), height, width, row_step, column_step};
  }
  CW_FN View<T, Rows, One> column(int j) const { return block(0, j, rows, One{}); }
  CW_FN View<T, Columns, Rows> transposed() const {
    return {data, columns, rows, column_step, row_step};
  }
  CW_FN View upside_down() const {
    return {data + (rows - 1) * row_step, rows, columns, -row_step, column_step};
  }
  // Both axes backwards, which makes an upper triangle a lower one.
  CW_FN View reversed() const { return upside_down().transposed().upside_down().transposed(); }
  CW_FN View view() const { return *this; }
};

// A matrix of constant size that holds its elements.
template <class T, class Rows, class Columns>
struct Local {
  using Value = T;
  static constexpr int kSize = Rows::value * Columns::value;
  T data[kSize > 0 ? kSize : 1];

  CW_FN Local() {}  // Leaves the elements unset, even when written Local().

  CW_FN T& operator()(int i, int j = 0) { return data[i * Columns::value + j]; }
  CW_FN View<T, Rows, Columns> view() { return {data, {}, {}, Columns::value, 1}; }
};

using cellwise::Workspace;

// An uninitialised matrix: a Local if both sizes are constants, or else a View on `work`.
template <class T, class Rows, class Columns = One>
CW_FN auto allocate(Workspace& work, Rows rows, Columns columns = {}) {
  if constexpr (is_const<Rows> && is_const<Columns>) {
    return Local<T, Rows, Columns>();
  } else {
    const Index pitch = columns | 1;  // An odd pitch spreads a column over the cache's sets.
    void* data = work.take(rows * pitch * Index(sizeof(T)));
    return View<T, Rows, Columns>{static_cast<T*>(data), rows, columns, pitch, 1};
  }
}

template <class T, class Rows, class Columns = One>
using Storage = decltype(allocate<T>(*static_cast<Workspace*>(nullptr), Rows{}, Columns{}));

// For arguments of CW_OUTLINED functions. It forgets constant sizes, so that a rare path is
// compiled once for all of them, unless a CUDA thread needs them to keep its cell in registers.
template <class T, class Rows, class Columns>
CW_FN auto any_size(View<T, Rows, Columns> a) {
  if constexpr (CW_DEVICE && !kTeamwork) {
    return a;
  } else {
    return a.block(0, 0, int(a.rows), int(a.columns));
  }
}

// For arguments of CW_OUTLINED functions too: a matrix whose rows are contiguous. Knowing that, the
// function needs no register for the address of each column.
template <class T>
struct ByRows {
  T* data;
  int rows, columns;
  Index pitch;

  template <class Rows, class Columns>
  CW_FN ByRows(View<T, Rows, Columns> a)
      : data(a.data), rows(a.rows), columns(a.columns), pitch(a.row_step) {
#if !CW_DEVICE
    if (a.column_step != 1 && a.columns > 1) __builtin_trap();
#endif
  }
  CW_FN View<T> view() const { return {data, rows, columns, pitch, 1}; }
};

// Calls f(k) for each k below n. This is for a loop whose inner loops begin or end at k: GCC only
// unrolls from the inside out, and so would leave the whole nest rolled.
template <class N, class F>
CW_FN void for_each_step(N n, F f) {
  if constexpr (!is_const<N>) {
    for (int k = 0; k < n; ++k) f(k);
  } else if constexpr (N::value > 0) {
    for_each_step(Const<N::value - 1>{}, f);
    f(N::value - 1);
  }
}

// The same for steps that do not depend on each other, which a team deals out.
template <class N, class F>
CW_FN void for_each_apart(N n, F f) {
  if constexpr (kTeamwork) {
    CW_SPLIT(k, 0, n) f(k);
  } else {
    for_each_step(n, f);
  }
}

// Calls f(i, j) on each entry of `a` after those to its left and below it, or only on those above
// the diagonal. A team takes a diagonal at a time.
template <bool kOnlyAbove, class A, class F>
CW_FN void for_each_from_below(A a, F f) {
  if constexpr (kTeamwork) {
    for (int d = kOnlyAbove ? 1 : 1 - a.rows; d < a.columns; ++d) {
      CW_SPLIT(i, d < 0 ? -d : 0, smaller(a.rows, a.columns - d)) f(i, i + d);
    }
  } else {
    for_each_step(a.columns, [&](int j) CW_LAMBDA {
      CW_UNROLL
      for (int i = (kOnlyAbove ? j : a.rows) - 1; i >= 0; --i) f(i, j);
    });
  }
}

// A team deals out the entries, and must join whatever `f` gathers. GCC chooses which arrays become
// registers before it unrolls loops, so small ones are spelt out.
template <class A, class F>
CW_FN void for_each_index(A a, F f) {
  if constexpr (kTeamwork && !(is_const<decltype(a.rows)> && is_const<decltype(a.columns)>)) {
    CW_SPLIT(e, 0, a.rows * a.columns) f(unsigned(e) / a.columns, unsigned(e) % a.columns);
  } else if constexpr (!CW_DEVICE && fits_registers<decltype(a.rows)> &&
                       fits_registers<decltype(a.columns)>) {
    for_each_step(a.rows, [&](int i) CW_LAMBDA {
      for_each_step(a.columns, [&](int j) CW_LAMBDA { f(i, j); });
    });
  } else {
    CW_UNROLL
    for (int i = 0; i < a.rows; ++i) {
      CW_UNROLL
      for (int j = 0; j < a.columns; ++j) f(i, j);
    }
  }
}

template <class From, class To>
CW_FN void copy(From from, To to) {
  for_each_index(to, [&](int i, int j) CW_LAMBDA { to(i, j) = from(i, j); });
}

// Ones on the diagonal and zeros elsewhere, for any shape.
template <class A>
CW_FN void set_identity(A a) {
  using T = typename A::Value;
  for_each_index(a, [&](int i, int j) CW_LAMBDA { a(i, j) = i == j ? one<T>() : zero<T>(); });
}

template <class A>
CW_FN Mask<typename A::Value> all_finite(A a) {
  Mask<typename A::Value> finite(true);
  for_each_index(a, [&](int i, int j) CW_LAMBDA { finite = finite && is_finite(a(i, j)); });
  return team_all(finite);
}

template <class A>
CW_OUTLINED void fill_with_nan(A a, Mask<typename A::Value> where) {
  using T = typename A::Value;
  for_each_index(a, [&](int i, int j) CW_LAMBDA { a(i, j) = select(where, nan<T>(), a(i, j)); });
}

// Makes the whole result NaN in the lanes of `where`.
template <class A>
CW_FN void poison(A a, Mask<typename A::Value> where) {
  if (any_rare(where)) fill_with_nan(any_size(a), where);
}

}  // namespace cw
