// The complex Schur form, on which eig, sqrtm, logm and solve_sylvester rest. A real cell is
// iterated in real arithmetic, so that its values are exactly real or exactly conjugate.
#pragma once

#include "cellwise/cell.hpp"
#include "cellwise/hessenberg.hpp"
#include "cellwise/similarity.hpp"

namespace cw {

template <class T>
using ComplexOf = Complex<Real<T>>;

// t ← Gᴴ·t·G and z ← z·G in the lanes of `where`, for the unitary G that acts on the indices k and
// k + 1 and has its first column along (x, y). That must be an eigenvector of the 2×2 block there,
// with the value `first`.
template <class C, class N, class Z>
CW_FN void turn_block(View<C, N, N> t, Z z, int k, C x, C y, C first, C second, Mask<C> where) {
  using R = Real<C>;
  const R scale = normaliser(max(abs_max(x), abs_max(y)));
  x = x * scale;
  y = y * scale;
  const R inverse = one<R>() / sqrt(add_square(x, abs_squared(y)));
  x = select(where, x * inverse, one<C>());
  y = select(where, y * inverse, zero<C>());
  const auto turn = [](C& p, C& q, C x, C y) CW_LAMBDA {
    const C turned = fma(q, y, p * x);
    q = fnma(p, conj(y), q * conj(x));
    p = turned;
  };
  CW_SPLIT(j, k, t.rows) turn(t(k, j), t(k + 1, j), conj(x), conj(y));
  CW_SPLIT(i, 0, k + 2) turn(t(i, k), t(i, k + 1), x, y);
  CW_SPLIT(i, 0, z.rows) turn(z(i, k), z(i, k + 1), x, y);
  CW_ONCE {
    t(k, k) = select(where, first, t(k, k));
    t(k + 1, k + 1) = select(where, second, t(k + 1, k + 1));
    t(k + 1, k) = zero<C>();
  }
}

// Makes the real, block triangular h = zᵀ·a·z complex and triangular.
template <class R, class N, class Z, class C, class Rows>
CW_FN void split_blocks(View<R, N, N> h, Z real_z, View<C, N, N> t, View<C, Rows, N> z) {
  for_each_index(h, [&](int i, int j) CW_LAMBDA { t(i, j) = C(h(i, j)); });
  for_each_index(z, [&](int i, int j) CW_LAMBDA { z(i, j) = C(real_z(i, j)); });
  CW_UNROLL
  for (int k = 0; k + 1 < h.rows; ++k) {
    const Mask<R> coupled = abs(h(k + 1, k)) > zero<R>();
    if (!any(coupled)) continue;
    const TwoValues<R> two(h(k, k), h(k, k + 1), h(k + 1, k), h(k + 1, k + 1));
    if (z.rows > 0) {
      turn_block(t, z, k, two.gap, C(h(k + 1, k)), two.first, two.second, coupled);
    } else {
      put_where(coupled, t(k, k), two.first);
      put_where(coupled, t(k + 1, k + 1), two.second);
    }
  }
}

// How far to balance, as the `gain` of even_out. Undoing a balance magnifies rounding errors, so a
// function of the matrix wants one only if it shrinks the cell by much.
inline constexpr double kBalanceFully = 0.95, kBalanceIfBadlyScaled = 0.25, kOnlyPermute = 0;

// a = 2^exponent · D·z·t·zᴴ·D⁻¹, with t upper triangular, z unitary and D = 2^shifts. If z has no
// rows, only the diagonal of t is set.
template <class T, class N, class Rows = N>
struct Schur {
  using R = Real<T>;
  using C = ComplexOf<T>;
  Storage<C, N, N> t;
  Storage<C, Rows, N> z;
  Storage<R, N> shifts;
  Scaling<R> scaling;
  Mask<T> finite;

  CW_FN Schur(View<T, N, N> a, Rows rows, double gain, Workspace& work)
      : t(allocate<C>(work, a.rows, a.rows)),
        z(allocate<C>(work, rows, a.rows)),
        shifts(allocate<R>(work, a.rows)) {
    decompose(a, gain, work);
  }

  CW_FN C value(int k) { return t(k, k); }

  // About the largest modulus of a value.
  CW_FN R radius() {
    R largest = zero<R>();
    CW_UNROLL
    for (int k = 0; k < t.view().rows; ++k) largest = max(abs1(value(k)), largest);
    return largest;
  }

 private:
  CW_OUTLINED void decompose(View<T, N, N> a, double gain, Workspace work) {
    if constexpr (is_complex<T>) {
      iterate(a, t.view(), z.view(), gain, work);
    } else {
      auto h = allocate<T>(work, a.rows, a.rows);
      auto real_z = allocate<T>(work, z.view().rows, a.rows);
      iterate(a, h.view(), real_z.view(), gain, work);
      split_blocks(h.view(), real_z.view(), t.view(), z.view());
    }
  }

  CW_FN void iterate(View<T, N, N> a, View<T, N, N> h, View<T, Rows, N> q, double gain,
                     Workspace work) {
    copy(a, h);
    scaling = balance_cell(h, q, shifts.view(), gain, work);
    finite = scaling.valid;
    reduce_to_hessenberg(h, q);
    const Mask<T> converged = iterate_hessenberg(h, q);
    scaling.valid = converged && all_finite(h);
  }
};

// Sets a real or complex `result` to left·middle·rightᴴ. It overwrites `middle` and `right`.
template <class Left, class C, class M, class N, class Right, class T>
CW_FN void leave_bases(Left left, View<C, M, N> middle, Right right, View<T, M, N> result,
                       Workspace work) {
  auto half = allocate<C>(work, middle.rows, middle.columns);
  set_product(half.view(), left, middle);
  conjugate(right);
  set_product(middle, half.view(), right.transposed());
  for_each_index(result, [&](int i, int j) CW_LAMBDA {
    if constexpr (is_complex<T>) {
      result(i, j) = middle(i, j);
    } else {
      result(i, j) = middle(i, j).re;
    }
  });
}

}  // namespace cw
