#include "cpu/reflections.hpp"

namespace cw {
namespace {

using cellwise::Index, cellwise::Reflector;

#ifdef __AVX2__
constexpr int kWidth = 4;  // Wider vectors are no faster here.
#else
constexpr int kWidth = 2;
#endif
using Vector [[gnu::vector_size(kWidth * sizeof(double))]] = double;

// The header of the intrinsics would take three times as long to compile as this file.
Vector multiply_add(Vector a, Vector b, Vector c) {
#ifdef __FMA__
  asm("vfmadd231pd %2, %1, %0" : "+x"(c) : "x"(a), "x"(b));
  return c;
#else
  return a * b + c;
#endif
}

double sum_of_lanes(Vector x) {
#ifdef __AVX2__
  using Half [[gnu::vector_size(16)]] = double;
  const Half sum = Half{x[0], x[1]} + Half{x[2], x[3]};
  return sum[0] + sum[1];
#else
  return x[0] + x[1];
#endif
}

// The second reflector, w, meets x + f·v, and w·(x + f·v) = w·x + f·(w·v). So one pass over the
// columns finds the products for both, and another subtracts both.
template <int kReflectors, int kColumns>
void apply(const Reflector* reflectors, double* columns, Index start, Index length) {
  constexpr Index kRun = 32;  // Runs are summed apart, so that a long sum loses little.
  constexpr int kSums = kReflectors * (kColumns + 1) - 1;  // With two, the last is w·v.
  const Vector* const v = reinterpret_cast<const Vector*>(reflectors[0].v);
  const Vector* const w = reinterpret_cast<const Vector*>(reflectors[kReflectors - 1].v);
  Vector* const x = reinterpret_cast<Vector*>(columns);
  const Index first = start / kWidth, end = length / kWidth;

  Vector totals[kSums];
  for (Vector& total : totals) total = Vector{};  // With `= {}` GCC clears them in memory.
  for (Index i = first; i < end;) {
    Vector sums[kSums];
    for (Vector& sum : sums) sum = Vector{};
    for (const Index stop = i + kRun < end ? i + kRun : end; i < stop; ++i) {
      for (int s = 0; s < kSums; ++s) {
        const Vector other = s == 2 * kColumns ? v[i] : x[s % kColumns * end + i];
        sums[s] = multiply_add(s < kColumns ? v[i] : w[i], other, sums[s]);
      }
    }
    for (int s = 0; s < kSums; ++s) totals[s] += sums[s];
  }

  Vector of_v[kColumns], of_w[kColumns];
  for (int c = 0; c < kColumns; ++c) {
    of_v[c] = -reflectors[0].scale * sum_of_lanes(totals[c]) - Vector{};
    if constexpr (kReflectors == 2) {
      const Vector products = multiply_add(of_v[c], totals[kSums - 1], totals[kColumns + c]);
      of_w[c] = -reflectors[1].scale * sum_of_lanes(products) - Vector{};
    }
  }
  for (Index i = first; i < end; ++i) {
    const Vector along_v = v[i], along_w = w[i];
    for (int c = 0; c < kColumns; ++c) {
      const Vector once = multiply_add(along_v, of_v[c], x[c * end + i]);
      x[c * end + i] = kReflectors == 2 ? multiply_add(along_w, of_w[c], once) : once;
    }
  }
}

}  // namespace

constinit const cellwise::Reflections reflections = {
    {{apply<1, 1>, apply<1, 2>, apply<1, 3>, apply<1, 4>},
     {apply<2, 1>, apply<2, 2>, apply<2, 3>, apply<2, 4>}}};

}  // namespace cw
