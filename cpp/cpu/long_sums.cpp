// Short runs are summed in the array's own precision, in vectors. Their sums go into float64 totals
// with Kahan's compensation, so a long sum is as accurate as a short one.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "cpu/axes.hpp"
#include "cpu/large_cells.hpp"

namespace cellwise {
namespace {

constexpr int kInput = 0, kTotal = 1;  // The tracks. The second counts totals, not bytes.
constexpr Index kRun = 1024, kRows = 64, kEntriesOfPart = 1 << 16, kMostParts = 64;

struct Total {
  double sum = 0, excess = 0;
  void add(double term) {
    const double corrected = term - excess, next = sum + corrected;
    excess = (next - sum) - corrected;
    sum = next;
  }
};

template <class T, int kOrder>
struct Summer {
  T unit;

  T term(const char* place) const {
    T x;
    std::memcpy(&x, place, sizeof x);
    if (kOrder == 0) return x != 0;
    x *= unit;
    return kOrder == 1 ? std::abs(x) : kOrder == 2 ? x * x : std::abs(x) * x * x;
  }

  // The stride is a constant where it can be, so that the compiler makes vectors of the loops.
  template <class Stride>
  T run(const char* data, Index count, Stride stride) const {
    constexpr int kLanes = 128 / sizeof(T);
    T lanes[kLanes] = {}, rest = 0;
    Index i = 0;
    for (; i + kLanes <= count; i += kLanes) {
      for (int l = 0; l < kLanes; ++l) lanes[l] += term(data + (i + l) * stride);
    }
    for (; i < count; ++i) rest += term(data + i * stride);
    for (int l = 0; l < kLanes / 2; ++l) lanes[l] += lanes[l + kLanes / 2];
    for (int l = 0; l < kLanes / 4; ++l) lanes[l] += lanes[l + kLanes / 4];
    for (int l = 0; l < kLanes / 4; ++l) rest += lanes[l];
    return rest;
  }

  // `count` entries along `inner`, in each of the `rows`.
  template <class Stride>
  void strip(const char* data, Total* totals, Index count, const Axis& inner, const Axis& rows,
             Stride stride) const {
    const Index step = inner.stride[kTotal] == 0 || rows.stride[kTotal] != 0 ? 1 : kRows;
    for (Index row = 0; row < rows.extent; row += step) {
      const char* from = data + row * rows.stride[kInput];
      Total* const to = totals + row * rows.stride[kTotal];
      if (inner.stride[kTotal] == 0) {
        to->add(run(from, count, stride));
        continue;
      }
      T sums[kRun];
      std::fill_n(sums, count, T(0));
      for (Index left = std::min(step, rows.extent - row); left > 0; --left) {
        for (Index i = 0; i < count; ++i) sums[i] += term(from + i * stride);
        from += rows.stride[kInput];
      }
      for (Index i = 0; i < count; ++i) to[i * inner.stride[kTotal]].add(sums[i]);
    }
  }

  void operator()(const char* data, Total* totals, Axes axes) const {
    const Axis inner = axes.axis[0], rows = axes.axis[1];
    axes.axis[0].extent = axes.axis[1].extent = 1;
    Odometer panel(axes, 0);
    for (Index left = axes.count(); left > 0; --left, panel.advance(1)) {
      // Strips of a few rows at a time keep the reading nearly in the order of memory.
      for (Index row = 0; row < rows.extent; row += band(inner, rows)) {
        Axis some = rows;
        some.extent = std::min(band(inner, rows), rows.extent - row);
        for (Index i = 0; i < inner.extent; i += kRun) {
          const auto at = [&](int t) {
            return panel.offset(t) + row * rows.stride[t] + i * inner.stride[t];
          };
          const auto with = [&](auto stride) {
            const Index count = std::min(kRun, inner.extent - i);
            strip(data + at(kInput), totals + at(kTotal), count, inner, some, stride);
          };
          if (inner.stride[kInput] == sizeof(T)) {
            with(std::integral_constant<Index, sizeof(T)>());
          } else {
            with(inner.stride[kInput]);
          }
        }
      }
    }
  }

  static Index band(const Axis& inner, const Axis& rows) {
    const bool rows_are_apart = std::abs(rows.stride[kInput]) > std::abs(inner.stride[kInput]);
    return rows_are_apart && inner.stride[kTotal] == 0 && inner.extent > kRun ? 1 : kRows;
  }
};

// At least two, of which the first is long if one of the two innermost in memory is.
Axes axes_of(const Array& x, const Array& sums) {
  Axes axes;
  axes.tracks = 2;
  for (int a = 0; a < x.rank; ++a) {
    const Index step = sums.shape[a] == 1 ? 0 : sums.stride[a] / Index{sizeof(double)};
    if (x.shape[a] > 1) axes.axis[axes.rank++] = {x.shape[a], {x.stride[a], step}};
  }
  axes.sort_by_stride();
  axes.merge();
  if (axes.rank == 1) axes.axis[axes.rank++] = {1, {}};
  if (axes.axis[0].extent < std::min<Index>(8, axes.axis[1].extent)) {
    std::swap(axes.axis[0], axes.axis[1]);
  }
  return axes;
}

template <class Sum>
bool sum_in_parts(const Array& x, const Array& sums, Sum sum, Poll poll) {
  const Axes axes = axes_of(x, sums);
  int cut = axes.rank - 1;
  for (int a = cut; a >= 0 && axes.axis[cut].extent < kMostParts; --a) {
    if (axes.axis[a].extent > axes.axis[cut].extent) cut = a;
  }
  // Parts that share totals have their own, so the bits do not depend on the threads.
  const Axis& axis = axes.axis[cut];
  const bool shares = axis.stride[kTotal] == 0;
  const Index most = std::min(axes.count() / kEntriesOfPart, axis.extent / (shares ? kRows : 1));
  const Index parts = std::clamp<Index>(most, 1, kMostParts);
  Index count = 1;
  for (int a = 0; a < sums.rank; ++a) count *= sums.shape[a];
  std::vector<Total> totals(count * (shares ? parts : 1));

  take_float_flags();
  run_tasks(parts, threads_for(0.25 * axes.count()), poll, [&](Tasks& tasks) {
    for (Index part; tasks.next(part);) {
      const Index first = axis.extent * part / parts;
      Axes own = axes;
      own.axis[cut].extent = axis.extent * (part + 1) / parts - first;
      Total* const to = totals.data() + (shares ? part * count : first * axis.stride[kTotal]);
      sum(x.data + first * axis.stride[kInput], to, own);
    }
  });
  bool in_range = take_float_flags() == 0;
  for (Index i = 0; i < count; ++i) {
    for (Index part = 1; shares && part < parts; ++part)
      totals[i].add(totals[part * count + i].sum);
    reinterpret_cast<double*>(sums.data)[i] = totals[i].sum;
    in_range &= std::isfinite(totals[i].sum);
  }
  return in_range;
}

template <class T>
bool sum_of_type(const Array& x, const Array& sums, int order, T unit, Poll poll) {
  if (order == 0) return sum_in_parts(x, sums, Summer<T, 0>{unit}, poll);
  if (order == 1) return sum_in_parts(x, sums, Summer<T, 1>{unit}, poll);
  if (order == 2) return sum_in_parts(x, sums, Summer<T, 2>{unit}, poll);
  return sum_in_parts(x, sums, Summer<T, 3>{unit}, poll);
}

}  // namespace

bool sum_powers(const Array& x, const Array& sums, int order, double unit, Poll poll) {
  if (x.dtype == DType::float32) return sum_of_type(x, sums, order, static_cast<float>(unit), poll);
  return sum_of_type(x, sums, order, unit, poll);
}

}  // namespace cellwise
