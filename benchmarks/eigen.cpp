// Eigen's fixed-size code, looped over a batch of doubles. Eigen stores by columns, so it sees each
// cell transposed; eigen.py turns the results back by taking views.

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/SVD>
#include <cstdint>
#include <cstdlib>

namespace Eigen::internal {

// Eigen reflects by blocks only from 48 rows on. This overload saves compiling that for each size.
template <class Matrix, int rows, int columns, bool inner, class Vectors, class Coefficients>
void apply_block_householder_on_the_left(Block<Matrix, rows, columns, inner>&, const Vectors&,
                                         const Coefficients&, bool) {
  std::abort();
}

}  // namespace Eigen::internal

namespace {

// Numbered as OPERATIONS in eigen.py.
enum class Operation { inv, cholesky, eigh, svd };

template <int n>
void run(Operation operation, std::int64_t cells, const double* input, double* const* results) {
  using Matrix = Eigen::Matrix<double, n, n>;
  using Vector = Eigen::Matrix<double, n, 1>;
  const auto a = [=](std::int64_t c) { return Matrix(input + c * n * n); };
  const auto matrix = [=](int r, std::int64_t c) {
    return Eigen::Map<Matrix>(results[r] + c * n * n);
  };
  const auto vector = [=](int r, std::int64_t c) { return Eigen::Map<Vector>(results[r] + c * n); };

  switch (operation) {
    case Operation::inv:
      for (std::int64_t c = 0; c < cells; ++c) matrix(0, c) = Matrix(a(c).inverse());
      break;
    case Operation::cholesky:
      for (std::int64_t c = 0; c < cells; ++c) matrix(0, c) = Eigen::LLT<Matrix>(a(c)).matrixL();
      break;
    case Operation::eigh:
      for (std::int64_t c = 0; c < cells; ++c) {
        const Eigen::SelfAdjointEigenSolver<Matrix> solver(a(c));
        vector(0, c) = solver.eigenvalues();
        matrix(1, c) = solver.eigenvectors();
      }
      break;
    case Operation::svd:
      for (std::int64_t c = 0; c < cells; ++c) {
        const Eigen::JacobiSVD<Matrix, Eigen::NoQRPreconditioner> solver(
            a(c), Eigen::ComputeFullU | Eigen::ComputeFullV);
        matrix(0, c) = solver.matrixV();
        vector(1, c) = solver.singularValues();
        matrix(2, c) = solver.matrixU();
      }
      break;
  }
}

}  // namespace

extern "C" void eigen_batch(int operation, int n, std::int64_t cells, const double* input,
                            double* const* results) {
  constexpr decltype(&run<2>) sizes[] = {run<2>, run<3>, run<4>, run<5>, run<6>, run<7>, run<8>};
  sizes[n - 2](Operation(operation), cells, input, results);
}
