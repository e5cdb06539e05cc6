// cholesky and cho_solve for a team. The factor comes from A = L·D·Lᴴ, which needs no pivoting to
// be backward stable on a positive definite matrix. The upper form is the lower one of the
// transpose.
#pragma once

#include "cellwise/cholesky.hpp"
#include "cuda/triangular.hpp"

namespace cw::cuda {

// Leaves this lane's row of L in f.row, and its entry of D in f.diagonal.
template <class T, int n>
CW_FN void eliminate_hermitian(const Team<T, n>& team, RowFactors<T, n>& f) {
  f.diagonal = one<T>();
  CW_UNROLL
  for (int k = 0; k < n; ++k) {
    const T entry = f.row[k];
    if (team.lane == k) f.diagonal = T(real(entry));
    f.row[k] = Divisor<Real<T>>(team.from(k, real(entry))).divide(entry);
    CW_UNROLL
    for (int j = k + 1; j < n; ++j) f.row[j] = fnma(f.row[k], conj(team.from(j, entry)), f.row[j]);
  }
}

template <>
struct Cooperative<Cholesky> {
  template <class T, int n, class A, class L>
  static CW_FN bool run(const Team<T, n>& team, const double* option, Index, A a, L result) {
    using R = Real<T>;
    const bool upper = option[0] != 0;
    (upper ? a.transposed() : a).load(team);
    update_tile(team, [](T v, int i, int j) {
      return j < i ? v : j == i ? T(real(v)) : zero<T>();
    });

    RowFactors<T, n> f;
#pragma unroll 1
    for (bool rescaled = false;; rescaled = true) {
      f.read_row(team);
      eliminate_hermitian(team, f);
      const bool trouble = team.any(!is_safe(real(f.diagonal)));
      if (rescaled || !warp_any(trouble)) break;
      f.status = triage(team, trouble);
      if (!warp_any(f.status.scaled)) break;
      // S⁻¹·A·S⁻¹, where the powers of two S bring the diagonal near 1.
      const R given = real(team.tile(team.row, team.row));
      if (f.status.scaled && given > 0) f.row_exponent = round_small(exponent(given) * R(0.5));
      rescale(team, f.row_exponent, f.row_exponent);
    }

    const bool definite = team.all(real(f.diagonal) > 0);
    const R root = sqrt(real(f.diagonal));
    // Half the exponent of any number is the exponent of a normal one.
    const R scale = definite && f.status.finite ? power_of_two(f.row_exponent) : nan<R>();
    __syncwarp();
    CW_UNROLL
    for (int j = 0; j < n; ++j) {
      const T below = f.row[j] * team.from(j, root);
      const T entry = j < team.row ? below : j == team.row ? T(root) : zero<T>();
      if (team.member) team.tile(team.row, j) = entry * scale;
    }
    (upper ? result.transposed() : result).store(team);
    return f.status.finite && !definite;
  }
};

template <>
struct Cooperative<ChoSolve> : TwoStageSolver<Cooperative<ChoSolve>> {
  template <class T, int n, class A>
  static CW_FN RowFactors<T, n> prepare(const Team<T, n>& team, const double* option, A a) {
    const bool upper = option[0] != 0;
    (upper ? a.transposed() : a).load(team);
    update_tile(team, [&](T v, int i, int j) { return j > i ? zero<T>() : upper ? conj(v) : v; });
    auto f = prepare_triangle(team, false);
    // The rows of L are the columns of Lᴴ.
    f.column_exponent = f.row_exponent;
    CW_UNROLL
    for (int j = 0; j < n; ++j) {
      if (j > team.row) f.row[j] = conj(team.tile(j, team.row));
    }
    return f;
  }

  template <class T, int n>
  static CW_FN auto solver(const Team<T, n>& team, const double*, const RowFactors<T, n>& f) {
    return
        [&](T y) { return f.backward(team, f.forward(team, y, f.reciprocal), conj(f.reciprocal)); };
  }
};

}  // namespace cw::cuda
