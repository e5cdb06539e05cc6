// solve_triangular for a team, by substitution, which is backward stable entry by entry.
#pragma once

#include "cellwise/triangular.hpp"
#include "cuda/factors.hpp"

namespace cw::cuda {

// Replaces each entry of the tile with f(entry, i, j).
template <class T, int n, class F>
CW_FN void update_tile(const Team<T, n>& team, F f) {
  if (team.member) {
#pragma unroll 4
    for (int j = 0; j < n; ++j) team.tile(team.row, j) = f(team.tile(team.row, j), team.row, j);
  }
  __syncwarp();
}

// Makes the triangular matrix in the tile ready for substitution.
template <class T, int n>
CW_FN RowFactors<T, n> prepare_triangle(const Team<T, n>& team, bool scale_columns) {
  RowFactors<T, n> f;
  f.origin = team.row;
  f.status = triage(team, team.any(!is_safe(abs1(team.tile(team.row, team.row)))));
  if (warp_any(f.status.scaled)) equilibrate(team, f, scale_columns);
  f.read_row(team);
  f.diagonal = team.tile(team.row, team.row);
  f.reciprocal = Divisor<T>(f.diagonal).reciprocal;
  f.check_diagonal(team);
  return f;
}

template <>
struct Cooperative<SolveTriangular> : TwoStageSolver<Cooperative<SolveTriangular>> {
  template <class T, int n, class A>
  static CW_FN RowFactors<T, n> prepare(const Team<T, n>& team, const double* option, A a) {
    const bool upper = option[0] != 0;
    a.load(team);
    update_tile(team, [&](T v, int i, int j) { return (upper ? j >= i : j <= i) ? v : zero<T>(); });
    return prepare_triangle(team, true);
  }

  template <class T, int n>
  static CW_FN auto solver(const Team<T, n>& team, const double* option,
                           const RowFactors<T, n>& f) {
    return [&, upper = option[0] != 0](T y) {
      return upper ? f.backward(team, y, f.reciprocal) : f.forward(team, y, f.reciprocal);
    };
  }
};

}  // namespace cw::cuda
