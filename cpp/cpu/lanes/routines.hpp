// The outlined routines of run-time size that many families call. A family only declares them, and
// routines.cpp compiles each once.
#pragma once

#include "cellwise/householder.hpp"
#include "cellwise/panels.hpp"
#include "cellwise/small_product.hpp"
#include "cpu/lanes/dense_pack.hpp"

#define CW_ROUTINES_OF(linkage, T)                                                               \
  linkage template void substitute_blocked(const View<T>&, const ByRows<T>&,                     \
                                           const View<T, int, One>&, int);                       \
  linkage template void reflect_any_size(const View<T>&, int, const T&, const View<T>&, int);    \
  linkage template void add_product_any_size(View<T>, View<T>, View<T>);                         \
  linkage template void move_pack<true>(char*, const View<T>&, Part, Lookahead&);                \
  linkage template void move_pack<false>(char*, const View<T>&, Part, Lookahead&);               \
  linkage template void swap_rows_outlined(const View<T>&, int, Real<T>);                        \
  linkage template void swap_and_subtract(const ByRows<T>&, int, Real<T>,                        \
                                          const View<T, int, One>&);                             \
  linkage template void eliminate_few_rows(const ByRows<T>&, int, T*, Real<T>*,                  \
                                           PivotRange<Real<T>>&, Lookahead&);                    \
  linkage template PivotRange<Real<T>> eliminate_by_panels(const ByRows<T>&, T*, Real<T>*, bool, \
                                                           Lookahead&);                          \
  linkage template PivotRange<Real<T>> eliminate_hermitian_by_panels(const ByRows<T>&, Lookahead&);

#define CW_ROUTINES(linkage)                    \
  CW_ROUTINES_OF(linkage, Pack<float>)          \
  CW_ROUTINES_OF(linkage, Pack<double>)         \
  CW_ROUTINES_OF(linkage, Complex<Pack<float>>) \
  CW_ROUTINES_OF(linkage, Complex<Pack<double>>)

namespace cw {

CW_ROUTINES(extern)

}  // namespace cw
