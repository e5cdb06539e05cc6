// The QR iteration on a general cell: Householder reduction to Hessenberg form, then implicit steps
// with one shift for complex cells and Francis's two for real ones. Every step is a unitary
// similarity, and so backward stable.
//
// Each lane works on its own lowest block that has not converged, and is idle in the other rows. So
// it goes through the very steps that it would take alone, and waits for no other until it is done.
#pragma once

#include "cellwise/divisor.hpp"
#include "cellwise/householder.hpp"
#include "cellwise/small_product.hpp"

namespace cw {

// At the working scale, a product of two entries above this is still a normal number.
template <class T>
inline constexpr double kFloor = is_single<T> ? 0x1p-50 : 0x1p-480;

// The root with a real part that is not negative. On the negative axis it is positive imaginary.
template <class R>
CW_FN Complex<R> principal_root(Complex<R> z) {
  const R large = sqrt((abs(z) + abs(z.re)) * constant<R>(0.5));
  const R small = select(large == zero<R>(), zero<R>(), abs(z.im) / (large + large));
  const Mask<R> left = z.re < zero<R>();
  const R height = select(left, large, small);
  return {select(left, small, large), select(z.im < zero<R>(), -height, height)};
}

// The eigenvalues of [a, b; c, d]. `first` has the eigenvector (gap, c). If they are not a
// conjugate pair, `second` is the one nearer to d.
template <class T>
struct TwoValues {
  using R = Real<T>;
  Complex<R> first, second, gap;

  CW_FN TwoValues(T a, T b, T c, T d) {
    const T half = (a - d) * constant<R>(0.5), coupling = b * c;
    const T discriminant = fma(half, half, coupling);
    if constexpr (is_complex<T>) {
      const T root = principal_root(discriminant);
      gap = half + select(real(half * conj(root)) < zero<R>(), -root, root);  // Nothing cancels.
      first = d + gap;
      const Mask<T> tiny = abs1(gap) < constant<R>(kFloor<T>);  // Its reciprocal may overflow.
      second = select(tiny, d, fnma(coupling, Divisor<T>(gap).reciprocal, d));
    } else {
      const Mask<T> pair = discriminant < zero<R>();
      const R root = sqrt(abs(discriminant));
      gap = {select(pair, half, half + select(half < zero<R>(), -root, root)),
             select(pair, root, zero<R>())};
      first = {d + gap.re, gap.im};
      const R nearer = select(gap.re == zero<R>(), d, d - coupling / gap.re);
      second = {select(pair, first.re, nearer), -gap.im};
    }
  }
};

// a ← Qᴴ·a·Q, with zeros below the first subdiagonal, and z ← z·Q.
template <class A, class Z>
CW_FN void reduce_to_hessenberg(A a, Z z) {
  using T = typename A::Value;
  CW_UNROLL
  for (int k = 0; k + 2 < a.rows; ++k) {
    const auto v = a.column(k);
    const T tau = make_reflector(v, k + 1), head = v(k + 1);
    reflect(v, k + 1, conj(tau), a, k + 1);
    CW_SPLIT(i, k + 2, a.rows) v(i) = conj(v(i));
    reflect(v, k + 1, tau, a.transposed());
    if (z.rows > 0) reflect(v, k + 1, tau, z.transposed());
    CW_SPLIT(i, k + 1, a.rows) v(i) = i == k + 1 ? head : zero<T>();
  }
}

// What each lane has still to reduce: the rows [start, last]. One that is done has 0 for both.
template <class T>
struct OpenBlock {
  using R = Real<T>;
  R start, last;
  R steps;         // Since `last` changed.
  int first, top;  // The smallest start and the largest last of any lane.
  T a, b, c, d;    // The block's last 2×2 corner.
  R before;        // For real cells, the size of the subdiagonal entry before c.
};

// Whether h(k, k - 1) counts as zero. The test of Ahues and Tisseur (1997) keeps the small values
// of a graded cell accurate. A lane that is slow to pass gets weaker ones, which are still stable.
template <class H, class R>
CW_FN Mask<R> is_negligible(H h, int k, R steps) {
  const R eps = constant<R>(Limits<R>::eps), below = abs1(h(k, k - 1)), corner = abs1(h(k, k));
  R beside = abs1(h(k - 1, k - 1)) + corner, around = zero<R>();
  if (k > 1) around = abs1(h(k - 1, k - 2));
  if (k + 1 < h.rows) around = around + abs1(h(k + 1, k));
  beside = select(beside == zero<R>(), around, beside);
  const Mask<R> harmless =
      below * abs1(h(k - 1, k)) <= eps * corner * abs1(h(k - 1, k - 1) - h(k, k));
  const R floor =
      select(steps < constant<R>(40), constant<R>(kFloor<R>), constant<R>(kRoundoff<R>));
  return !(below > floor) || (below <= eps * beside && (harmless || steps > constant<R>(12)));
}

// Zeroes the negligible entries, and moves on to the lowest block that needs steps. A real 2×2
// block needs none.
template <class T, class N>
CW_FN void find_open_block(View<T, N, N> h, OpenBlock<T>& block) {
  using R = Real<T>;
  const R old_last = block.last;
  const int old_top = block.top;
  block.start = block.last = zero<R>();
  block.first = block.top = 0;
  Mask<T> found(false), open(false), coupled_below(false);
  CW_UNROLL
  for (int k = h.rows - 1; k > 0; --k) {
    if (k > old_top) continue;
    const Mask<T> own = constant<R>(k) <= old_last, negligible = is_negligible(h, k, block.steps);
    const Mask<T> coupled = own && !negligible;
    put_where(own && negligible, h(k, k - 1), zero<T>());
    const Mask<T> ends = !found && (is_complex<T> ? coupled : coupled && coupled_below);
    if (const int end = is_complex<T> ? k : k + 1; end < h.rows && any(ends)) {
      block.a = select(ends, h(end - 1, end - 1), block.a);
      block.b = select(ends, h(end - 1, end), block.b);
      block.c = select(ends, h(end, end - 1), block.c);
      block.d = select(ends, h(end, end), block.d);
      block.before = select(ends, abs1(h(k, k - 1)), block.before);
      block.last = select(ends, constant<R>(end), block.last);
      block.top = block.top > end ? block.top : end;
    }
    found = found || ends;
    open = (open && coupled) || ends;
    block.start = select(open, constant<R>(k - 1), block.start);
    block.first = any(open) ? k - 1 : block.first;
    coupled_below = coupled;
  }
  block.steps = select(block.last == old_last, block.steps + one<R>(), one<R>());
}

// The shift for the next step. A real cell takes it together with its conjugate.
template <class T>
CW_FN Complex<Real<T>> choose_shift(const OpenBlock<T>& block) {
  using R = Real<T>;
  const Complex<R> usual = TwoValues<T>(block.a, block.b, block.c, block.d).second;
  // Every tenth is arbitrary, to break a cycle such as that of a permutation.
  const R tens = round_small(block.steps * constant<R>(0.1));
  const Mask<T> stalled = tens * constant<R>(10) == block.steps;
  if (!any_rare(stalled)) return usual;
  const R size = (abs1(block.c) + block.before) * (constant<R>(0.5) + constant<R>(0.5) / tens);
  const Complex<R> aside(size * constant<R>(0.75), size * constant<R>(0.66));
  return select(stalled, Complex<R>(block.d) + aside, usual);
}

// The first column of h - shift, or of its product with the conjugate, for a block from row k on.
template <class T, class N, class V>
CW_FN void shifted_column(View<T, N, N> h, int k, Complex<Real<T>> shift, Mask<T> where, V v) {
  if constexpr (is_complex<T>) {
    v(0) = select(where, h(k, k) - shift, v(0));
    v(1) = select(where, h(k + 1, k), v(1));
  } else if constexpr (decltype(v.rows)::value == 3) {
    const T below = h(k + 1, k), gap = h(k, k) - shift.re;
    v(0) = select(where, fma(gap, gap, fma(shift.im, shift.im, below * h(k, k + 1))), v(0));
    v(1) = select(where, below * (gap + (h(k + 1, k + 1) - shift.re)), v(1));
    v(2) = select(where, below * h(k + 2, k + 1), v(2));
  }
}

// The rows of `a` from k on times I - tau·v·vᴴ, in the columns [begin, end).
template <class V, class T, class A>
CW_FN void reflect_few_rows(V v, T tau, A a, int k, int begin, int end) {
  const auto rows = a.block(k, 0, v.rows, a.columns);
  if constexpr (CW_DEVICE && !kTeamwork) {  // Only constant bounds leave the cell in registers.
    CW_UNROLL
    for (int j = 0; j < a.columns; ++j) {
      if (j >= begin && j < end) reflect_block(v, 0, tau, rows.column(j));
    }
  } else {
    CW_SPLIT(j, begin, end) reflect_block(v, 0, tau, rows.column(j));
  }
}

// Starts a bulge at row k, or moves it there. Without z, only the blocks are kept up to date.
template <class T, class N, class Z, class Width>
CW_FN void chase_bulge(View<T, N, N> h, Z z, const OpenBlock<T>& block, Complex<Real<T>> shift,
                       int k, Width width) {
  using R = Real<T>;
  const int n = h.rows;
  const Mask<T> inside = constant<R>(k) < block.last;
  const Mask<T> fresh = inside && block.start == constant<R>(k);
  const Mask<T> moving = inside && block.start < constant<R>(k);
  Local<T, Width, One> v;
  for_each_step(width, [&](int i) CW_LAMBDA {
    const T idle = i == 0 ? one<T>() : zero<T>();
    v(i) = k == 0 ? idle : select(moving, h(k + i, k - 1), idle);
  });
  if (any(fresh)) shifted_column(h, k, shift, fresh, v.view());
  const T tau = make_reflector(v.view(), 0);
  CW_ONCE for_each_step(width, [&](int i) CW_LAMBDA {
    if (k > 0) h(k + i, k - 1) = i == 0 ? select(moving, v(0), h(k, k - 1)) : zero<T>();
  });

  const bool whole = z.rows > 0;
  reflect_few_rows(v.view(), conj(tau), h, k, k, whole ? n : block.top + 1);
  conjugate(v.view());
  const int end = k + width < n ? k + width + 1 : n;
  reflect_few_rows(v.view(), tau, h.transposed(), k, whole ? 0 : block.first, end);
  reflect_few_rows(v.view(), tau, z.transposed(), k, 0, z.rows);
}

// Makes a Hessenberg matrix at the working scale triangular, or if it is real block triangular with
// blocks of one and two rows. Returns the lanes that converged, within LAPACK's count of steps.
template <class T, class N, class Z>
CW_FN Mask<T> iterate_hessenberg(View<T, N, N> h, Z z) {
  using R = Real<T>;
  const int n = h.rows;
  const R most_steps = constant<R>(30 * (n > 10 ? n : 10));
  OpenBlock<T> block{zero<R>(), constant<R>(n - 1), zero<R>(), 0,         n - 1,
                     zero<T>(), zero<T>(),          zero<T>(), zero<T>(), zero<R>()};
  Mask<T> converged(true);
  CW_ROLLED
  while (true) {
    find_open_block(h, block);
    if (block.top == 0) return converged;
    const Mask<T> hopeless = block.steps > most_steps && block.last > zero<R>();
    converged = converged && !hopeless;
    block.last = select(hopeless, zero<R>(), block.last);

    const Complex<R> shift = choose_shift(block);
    CW_UNROLL
    for (int k = 0; k + 1 < n; ++k) {
      if (k < block.first || k >= block.top) continue;
      if (!is_complex<T> && k + 2 < n) {
        chase_bulge(h, z, block, shift, k, Const<is_complex<T> ? 2 : 3>{});
      } else {
        chase_bulge(h, z, block, shift, k, Const<2>{});
      }
    }
  }
}

}  // namespace cw
