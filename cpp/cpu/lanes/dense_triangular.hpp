// Solving with a triangle on a dense pack. There is so little arithmetic that it pays to read only
// the triangle, and that once: an entry that is not finite shows in the solution.
#pragma once

#include "cellwise/triangular.hpp"
#include "cpu/lanes/dense_pack.hpp"

namespace cw {

// Reads the lower or upper triangle of operand 0 to the same place in `a`.
template <class T>
CW_FN void load_triangle(DensePack& pack, View<T> a, bool upper) {
  move_pack<true>(pack.data[0], pack.transposed ? a.transposed() : a,
                  upper != pack.transposed ? Part::upper : Part::lower, pack.ahead);
}

// Operand 2 ← `solver` on operand 1, where `factors` holds nothing yet but the triangle.
template <class Solver, class T>
CW_FN bool solve_dense_triangle(DensePack& pack, Solver solver, Factors<T, int>& factors, int k,
                                bool twice = false) {
  const auto f = factors.view();
  const int n = f.square.rows;
  const View<T> b = allocate_dense<T>(pack.work, n, k), x = allocate_dense<T>(pack.work, n, k);
  const Mask<T> trouble = range_of_diagonal(f.square).trouble(twice);
  invert_diagonal(f);
  load_operand(pack, 1, b);
  copy(b, x);
  solver(f, x);
  if (any_rare(trouble || may_need_rescue(solver, b, x))) return false;
  store_operand(pack, 2, x);
  return true;
}

template <>
struct OnDense<SolveTriangular> : ServesAnySize {
  using Ranks = DenseRanks<2, 2, 1, 1>;

  template <class T>
  static CW_FN bool run(DensePack& pack, const int* size) {
    const bool upper = pack.option[0] != 0;
    Factors<T, int> factors(pack.work, size[0]);
    load_triangle(pack, factors.square, upper);
    return solve_dense_triangle(pack, TriangularSolver{upper}, factors, size[1]);
  }
};

}  // namespace cw
