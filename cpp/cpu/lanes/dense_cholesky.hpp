// cholesky on a dense pack. It reads one triangle, and works in place.
#pragma once

#include "cellwise/cholesky.hpp"
#include "cpu/lanes/dense_pack.hpp"

namespace cw {

// With no pivots to find, a second pack would only take registers.
template <>
inline constexpr bool kStreamsPairs<Cholesky> = false;

template <>
struct OnDense<Cholesky> : ServesAnySize {
  using Ranks = Cholesky::Ranks;

  template <class T>
  static CW_FN bool run(DensePack& pack, const int* size) {
    const bool upper = pack.option[0] != 0, by_columns = upper != pack.transposed;
    const auto a = allocate<T>(pack.work, size[0], size[0]);
    move_pack<true>(pack.data[0], by_columns ? a.transposed() : a,
                    by_columns ? Part::upper : Part::lower, pack.ahead);
    if (is_complex<T> && upper) {
      for_each_from_below<true>(a, [&](int i, int j) CW_LAMBDA { a(j, i) = conj(a(j, i)); });
    }
    if (any_rare(eliminate_hermitian_by_panels<T>(a, pack.ahead).trouble())) return false;
    upper ? write_cholesky(a, a, true) : write_cholesky(a, a, false);
    store_operand(pack, 1, a);
    return true;
  }
};

}  // namespace cw
