// Short runs are summed in the array's own precision, in vectors. Their sums go into float64 totals
// with Kahan's compensation, so a long sum is as accurate as a short one.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <vector>

#include "cpu/large_cells.hpp"

namespace cellwise {
namespace {

constexpr Index kRun = 1024, kRows = 64, kEntriesOfPart = 1 << 16, kMostParts = 64;

constexpr int kInput = 0, kTotal = 1;
struct Axis {
  Index extent;
  Index stride[2];  // In the input's bytes, and in totals.
};
// Innermost first. The batch driver's own would overflow a small thread's stack.
using Axes = std::vector<Axis>;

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

  void operator()(const char* data, Total* totals, std::span<const Axis> axes) const {
    if (axes.size() == 2) return panel(data, totals, axes[0], axes[1]);
    const Axis& outer = axes.back();
    for (Index i = 0; i < outer.extent; ++i) {
      (*this)(data + i * outer.stride[kInput], totals + i * outer.stride[kTotal],
              axes.first(axes.size() - 1));
    }
  }

  // Strips of a few rows at a time keep the reading nearly in the order of memory.
  [[gnu::noinline]] void panel(const char* data, Total* totals, Axis inner, Axis rows) const {
    for (Index row = 0; row < rows.extent; row += band(inner, rows)) {
      Axis some = rows;
      some.extent = std::min(band(inner, rows), rows.extent - row);
      for (Index i = 0; i < inner.extent; i += kRun) {
        const auto at = [&](int t) { return row * rows.stride[t] + i * inner.stride[t]; };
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

  static Index band(const Axis& inner, const Axis& rows) {
    const bool rows_are_apart = std::abs(rows.stride[kInput]) > std::abs(inner.stride[kInput]);
    return rows_are_apart && inner.stride[kTotal] == 0 && inner.extent > kRun ? 1 : kRows;
  }
};

// At least two, of which the first is long if one of the two innermost in memory is.
Axes axes_of(const Array& x, const Array& sums) {
  Axes given, axes;
  for (int a = 0; a < x.rank; ++a) {
    const Index step = sums.shape[a] == 1 ? 0 : sums.stride[a] / Index{sizeof(double)};
    if (x.shape[a] > 1) given.push_back({x.shape[a], {x.stride[a], step}});
  }
  std::ranges::stable_sort(given, {}, [](const Axis& a) { return std::abs(a.stride[kInput]); });
  for (const Axis& axis : given) {
    const auto continues = [&](int t) {
      return axis.stride[t] == axes.back().stride[t] * axes.back().extent;
    };
    if (!axes.empty() && continues(kInput) && continues(kTotal)) {
      axes.back().extent *= axis.extent;
    } else {
      axes.push_back(axis);
    }
  }
  while (axes.size() < 2) axes.push_back({1, {}});
  if (axes[0].extent < std::min<Index>(8, axes[1].extent)) std::swap(axes[0], axes[1]);
  return axes;
}

template <class Sum>
bool sum_in_parts(const Array& x, const Array& sums, Sum sum, Poll poll) {
  const Axes axes = axes_of(x, sums);
  Index entries = 1, cut = std::ssize(axes) - 1;
  for (Index a = cut; a >= 0; entries *= axes[a--].extent) {
    if (axes[cut].extent < std::min(kMostParts, axes[a].extent)) cut = a;
  }
  // Parts that share totals have their own, so the bits do not depend on the threads.
  const Axis& axis = axes[cut];
  const bool shares = axis.stride[kTotal] == 0;
  const Index most = std::min(entries / kEntriesOfPart, axis.extent / (shares ? kRows : 1));
  const Index parts = std::clamp<Index>(most, 1, kMostParts);
  Index count = 1;
  for (int a = 0; a < sums.rank; ++a) count *= sums.shape[a];
  std::vector<Total> totals(count * (shares ? parts : 1));

  take_float_flags();
  run_tasks(parts, threads_for(0.25 * entries), poll, [&](Tasks& tasks) {
    for (Index part; tasks.next(part);) {
      const Index first = axis.extent * part / parts;
      Axes own = axes;
      own[cut].extent = axis.extent * (part + 1) / parts - first;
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
