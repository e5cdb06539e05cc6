// Launch geometry in unsigned 32-bit arithmetic: the C++ twin of `cellwise.launch`.
#pragma once

namespace cw::launch {

static_assert(sizeof(unsigned) == 4);

struct Dim3 {
  unsigned x = 1, y = 1, z = 1;
};

constexpr bool operator==(Dim3 a, Dim3 b) { return a.x == b.x && a.y == b.y && a.z == b.z; }
constexpr bool operator!=(Dim3 a, Dim3 b) { return !(a == b); }

// The usual (numerator + denom - 1) / denom would overflow. A zero denom gives 0.
constexpr unsigned ceil_div(unsigned numerator, unsigned denom) {
  return denom == 0 ? 0 : numerator / denom + (numerator % denom != 0);
}

constexpr unsigned group_count_1d(unsigned items, unsigned local_size) {
  return ceil_div(items, local_size);
}

constexpr Dim3 group_count_3d(Dim3 items, Dim3 local_size) {
  return {ceil_div(items.x, local_size.x), ceil_div(items.y, local_size.y),
          ceil_div(items.z, local_size.z)};
}

// Clamping drops work unless the kernel strides over its grid.
constexpr unsigned clamp_group_count(unsigned want, unsigned device_max) {
  return want < device_max ? want : device_max;
}

constexpr Dim3 clamp_group_count(Dim3 want, Dim3 device_max) {
  return {clamp_group_count(want.x, device_max.x), clamp_group_count(want.y, device_max.y),
          clamp_group_count(want.z, device_max.z)};
}

}  // namespace cw::launch
