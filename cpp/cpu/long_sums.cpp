// Short runs are summed in the array's own precision, in vectors. Their sums go into float64 totals
// with Kahan's compensation, so a long sum is as accurate as a short one.
#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "cpu/copies.hpp"
#include "cpu/large_cells.hpp"

namespace cellwise {
namespace {

// A run is at most kRun entries along a row, or kRows down a column.
constexpr Index kRun = 1024, kRows = 64;
// A part is one task, and its size does not depend on the number of threads.
constexpr Index kEntriesOfPart = 1 << 16, kMostParts = 64;

constexpr int kInput = 0, kTotal = 1;
struct Axis {
  Index extent;
  Index stride[2];  // In the input's bytes, and in totals.
};
// Innermost first. The `Axes` of axes.hpp would overflow a small thread's stack.
using Axes = std::vector<Axis>;

struct Total {
  double sum = 0, excess = 0;
  void add(double term, int order) {
    if (order == kLargest) {
      if (term > sum || std::isnan(term)) sum = term;
      return;
    }
    const double corrected = term - excess, next = sum + corrected;
    excess = (next - sum) - corrected;
    sum = next;
  }
};

template <class T>
struct Summer {
  int order;
  T unit;
  Reduction<T> loops = static_cast<const ScansOf<T>&>(scans(current_isa())).reductions[order];

  // `count` entries along `inner`, in each of the `rows`.
  void strip(const char* data, Total* totals, Index count, Axis inner, Axis rows) const {
    const Index stride = inner.stride[kInput];
    const Index step = inner.stride[kTotal] == 0 || rows.stride[kTotal] != 0 ? 1 : kRows;
    for (Index row = 0; row < rows.extent; row += step) {
      const char* from = data + row * rows.stride[kInput];
      Total* const to = totals + row * rows.stride[kTotal];
      if (inner.stride[kTotal] == 0) {
        to->add(loops.of_run(from, count, stride, unit), order);
        continue;
      }
      T sums[kRun];
      std::fill_n(sums, count, T(0));
      for (Index left = std::min(step, rows.extent - row); left > 0; --left) {
        loops.into(from, count, stride, unit, sums);
        from += rows.stride[kInput];
      }
      for (Index i = 0; i < count; ++i) to[i * inner.stride[kTotal]].add(sums[i], order);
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
        strip(data + at(kInput), totals + at(kTotal), std::min(kRun, inner.extent - i), inner,
              some);
      }
    }
  }

  static Index band(const Axis& inner, const Axis& rows) {
    const bool rows_are_apart = std::abs(rows.stride[kInput]) > std::abs(inner.stride[kInput]);
    return rows_are_apart && inner.stride[kTotal] == 0 && inner.extent > kRun ? 1 : kRows;
  }
};

// The axes of `x` in the order of memory, merged where possible, and at least two. A very short
// innermost axis changes places with the next. With no `sums`, all axes are reduced.
Axes axes_of(const Array& x, const Array* sums) {
  Axes given, axes;
  for (int a = 0; a < x.rank; ++a) {
    const Index step = !sums || sums->shape[a] == 1 ? 0 : sums->stride[a] / Index{sizeof(double)};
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
  const Axes axes = axes_of(x, &sums);
  Index entries = 1, cut = std::ssize(axes) - 1;
  for (Index a = cut; a >= 0; entries *= axes[a--].extent) {
    if (axes[cut].extent < std::min(kMostParts, axes[a].extent)) cut = a;
  }
  // Parts that share totals have their own, so the bits do not depend on the threads.
  const Axis& axis = axes[cut];
  const bool shares = axis.stride[kTotal] == 0;
  const Index most = std::min(entries / kEntriesOfPart, axis.extent / (shares ? kRows : 1));
  const Index parts = std::clamp<Index>(most, 1, kMostParts);
  const Index count = element_count(sums);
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
      totals[i].add(totals[part * count + i].sum, sum.order);
    reinterpret_cast<double*>(sums.data)[i] = totals[i].sum;
    in_range &= std::isfinite(totals[i].sum);
  }
  return in_range;
}

template <class T>
bool all_within(const char* data, std::span<const Axis> axes, Bounds bounds) {
  const Axis& outer = axes.back();
  if (axes.size() == 1) {
    const ScansOf<T>& loops = scans(current_isa());
    return loops.is_within(data, outer.extent, outer.stride[kInput], bounds);
  }
  for (Index i = 0; i < outer.extent; ++i, data += outer.stride[kInput]) {
    if (!all_within<T>(data, axes.first(axes.size() - 1), bounds)) return false;
  }
  return true;
}

}  // namespace

bool sum_powers(const Array& x, const Array& sums, int order, double unit, Poll poll) {
  if (x.dtype == DType::float64) return sum_in_parts(x, sums, Summer<double>{order, unit}, poll);
  return sum_in_parts(x, sums, Summer<float>{order, static_cast<float>(unit)}, poll);
}

bool is_within(const Array& x, Bounds bounds) {
  const auto test = x.dtype == DType::float64 ? all_within<double> : all_within<float>;
  if (x.rank == 1) return test(x.data, std::array{Axis{x.shape[0], {x.stride[0]}}}, bounds);
  return test(x.data, axes_of(x, nullptr), bounds);
}

}  // namespace cellwise
