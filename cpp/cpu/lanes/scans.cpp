#include "cpu/scans.hpp"

namespace cw {
namespace {

using cellwise::Index, cellwise::kLargest, cellwise::kSurveyGroup;

#ifdef __AVX2__
constexpr int kVectorBytes = 32;  // Wider ones would only wait for memory.
#else
constexpr int kVectorBytes = 16;
#endif

template <class T>
T load(const char* place) {
  T x;
  __builtin_memcpy(&x, place, sizeof x);
  return x;
}

// The processor's own prefetching stops at the end of each page.
void fetch_ahead(const char* place) { __builtin_prefetch(place + 4096, 0, 2); }

// A stride that is a constant lets the compiler load whole vectors.
template <class T>
struct Dense {
  constexpr operator Index() const { return sizeof(T); }
};

float magnitude(float x) { return __builtin_fabsf(x); }
double magnitude(double x) { return __builtin_fabs(x); }
template <class Vector>
Vector magnitude(Vector x) {
  using Bits = decltype(x < x);
  return Vector(Bits(x) & ~Bits(-Vector{}));
}

template <class T, int kOrder>
struct Reducer {
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;
  static constexpr int kWidth = kVectorBytes / sizeof(T), kVectors = 128 / kVectorBytes;

  static Vector gather(const char* place, Dense<T>) { return load<Vector>(place); }
  static Vector gather(const char* place, Index stride) {
    Vector x = {};
    for (int l = 0; l < kWidth; ++l) x[l] = load<T>(place + l * stride);
    return x;
  }

  template <class V>
  static V term(V x, T unit) {
    if (kOrder == 0) return x != 0 ? V{} + 1 : V{};
    x *= unit;
    return kOrder == 2 ? x * x : kOrder == 3 ? magnitude(x) * x * x : magnitude(x);
  }

  template <class V>
  static V combine(V a, V b) {
    if (kOrder != kLargest) return a + b;
    const V larger = b > a ? b : a;
    return b == b ? larger : b;
  }

  static T run(const char* data, Index count, auto stride, T unit) {
    Vector lanes[kVectors] = {};
    T rest = 0;
    Index i = 0;
    while (i + kVectors * kWidth <= count) {
      for (int v = 0; v < kVectors; ++v, i += kWidth) {
        if (v * kVectorBytes % 64 == 0) fetch_ahead(data + i * stride);
        lanes[v] = combine(lanes[v], term(gather(data + i * stride, stride), unit));
      }
    }
    for (; i < count; ++i) rest = combine(rest, term(load<T>(data + i * stride), unit));
    for (int half = kVectors / 2; half >= kVectors / 4; half /= 2) {
      for (int v = 0; v < half; ++v) lanes[v] = combine(lanes[v], lanes[v + half]);
    }
    for (int v = 0; v < kVectors / 4; ++v) {
      for (int l = 0; l < kWidth; ++l) rest = combine<T>(rest, lanes[v][l]);
    }
    return rest;
  }

  static T of_run(const char* data, Index count, Index stride, T unit) {
    return stride == sizeof(T) ? run(data, count, Dense<T>(), unit)
                               : run(data, count, stride, unit);
  }

  static void into(const char* data, Index count, Index stride, T unit, T* __restrict totals) {
    const auto loop = [&](auto step) {
      for (Index i = 0; i < count; ++i) {
        totals[i] = combine(totals[i], term(load<T>(data + i * step), unit));
      }
    };
    stride == sizeof(T) ? loop(Dense<T>()) : loop(stride);
  }
};

template <class T>
bool is_within(const char* data, Index count, Index stride, cellwise::Bounds bounds) {
  const auto loop = [&](auto step) {
    Index inside = 0;
    constexpr Index kRun = 1024 / sizeof(T);
    for (Index i = 0; i < count;) {
      for (int at = 0; count > 8 * kRun && at < 1024; at += 64) fetch_ahead(data + i * step + at);
      for (const Index end = i + kRun < count ? i + kRun : count; i < end; ++i) {
        const double x = load<T>(data + i * step);
        inside += ((x >= bounds.low) & (x <= bounds.high)) | (bounds.or_zero & (x == 0));
      }
    }
    return inside == count;
  };
  return stride == sizeof(T) ? loop(Dense<T>()) : loop(stride);
}

template <class T>
cellwise::RowSums survey_row(const char* row, Index length, double unit, const double* weights,
                             double* columns) {
  using Group = double __attribute__((vector_size(kSurveyGroup * sizeof(double)), aligned(8)));
  constexpr int kChains = 2;  // Of additions, which run side by side.
  Group squares[kChains] = {}, products[kChains] = {};
  const auto read = [&](Index j, int chain, Index left) {
    const auto at = [&](int l) { return l < left ? load<T>(row + (j + l) * sizeof(T)) : T(0); };
    const Group x = Group{at(0), at(1), at(2), at(3)} * unit, square = x * x;
    *reinterpret_cast<Group*>(columns + j) += square;
    squares[chain] += square;
    products[chain] += x * *reinterpret_cast<const Group*>(weights + j);
  };
  Index j = 0;
  for (; j + kChains * kSurveyGroup <= length; j += kChains * kSurveyGroup) {
    fetch_ahead(row + j * sizeof(T));
    for (int c = 0; c < kChains; ++c) read(j + c * kSurveyGroup, c, kSurveyGroup);
  }
  for (; j < length; j += kSurveyGroup) read(j, 0, length - j);
  const Group s = squares[0] + squares[1], p = products[0] + products[1];
  return {(s[0] + s[2]) + (s[1] + s[3]), (p[0] + p[2]) + (p[1] + p[3])};
}

template <class T, int... kOrders>
constexpr cellwise::ScansOf<T> kScans = {
    {{Reducer<T, kOrders>::of_run, Reducer<T, kOrders>::into}...}, is_within<T>, survey_row<T>};

}  // namespace

constinit const cellwise::Scans scans = {kScans<float, 0, 1, 2, 3, kLargest>,
                                         kScans<double, 0, 1, 2, 3, kLargest>};

}  // namespace cw
