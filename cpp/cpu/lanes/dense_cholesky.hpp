// cholesky and cho_solve on a dense pack. They read one triangle, and the first works in place.
#pragma once

#include "cellwise/cholesky.hpp"
#include "cpu/lanes/dense_triangular.hpp"

namespace cw {

// Reads the lower triangle of operand 0, or the conjugate transpose of its upper one.
template <class T>
CW_FN void load_as_lower(DensePack& pack, View<T> a, bool upper) {
  load_triangle(pack, upper ? a.transposed() : a, upper);
  if (!is_complex<T> || !upper) return;
  for (int i = 0; i < a.rows; ++i) {
    for (int j = 0; j <= i; ++j) a(i, j) = conj(a(i, j));
  }
}

// With no pivots to find, a second pack would only take registers.
template <>
inline constexpr bool kStreamsPairs<Cholesky> = false;

template <>
struct OnDense<Cholesky> : ServesAnySize {
  using Ranks = Cholesky::Ranks;

  template <class T>
  static CW_FN bool run(DensePack& pack, const int* size) {
    const bool upper = pack.option[0] != 0;
    const auto a = allocate<T>(pack.work, size[0], size[0]);
    load_as_lower(pack, a, upper);
    if (any_rare(eliminate_hermitian_by_panels<T>(a, pack.ahead).trouble())) return false;
    upper ? write_cholesky(a, a, true) : write_cholesky(a, a, false);
    store_operand(pack, 1, a);
    return true;
  }
};

template <>
struct OnDense<ChoSolve> : ServesAnySize {
  using Ranks = DenseRanks<2, 2, 1, 1>;

  template <class T>
  static CW_FN bool run(DensePack& pack, const int* size) {
    Factors<T, int> factors(pack.work, size[0]);
    load_as_lower(pack, factors.square, pack.option[0] != 0);
    return solve_dense_triangle(pack, CholeskySolver{}, factors, size[1], true);
  }
};

}  // namespace cw
