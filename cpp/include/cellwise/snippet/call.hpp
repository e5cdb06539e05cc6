// Calling the library's own kernels from a snippet, on cells and local matrices. A cell that fails
// gives NaN. The generated source includes the files of linalg/ that the snippet mentions.
#pragma once

#include "cellwise/cell.hpp"
#include "cellwise/snippet/array.hpp"

namespace cw::snippet {

// The kernels' type for a snippet's, which has the same bytes.
template <class V>
struct Inner {
  static_assert(Float<V>, "this needs a matrix of a floating type");
  using Type = V;
};
template <class R>
struct Inner<api::Complex<R>> {
  using Type = Complex<typename Inner<R>::Type>;
};
#if CW_WIDE
template <>
struct Inner<Wide<CW_REAL>> {
  using Type = Pack<CW_REAL>;
};
#endif

template <class V>
using RealOf = decltype(math::real(V{}));

// An operand as a kernel takes it.
template <class V, int kSize>
struct Numbers {
  typename Inner<V>::Type data[kSize > 0 ? kSize : 1];

  Numbers() = default;
  CW_FN explicit Numbers(const V* from) {
    CW_EACH(kSize) data[e] = __builtin_bit_cast(typename Inner<V>::Type, from[e]);
  }
  CW_FN void copy_to(V* to) const { CW_EACH(kSize) to[e] = __builtin_bit_cast(V, data[e]); }
};

template <class V, int... kShape>
CW_FN auto numbers(const api::Array<V, kShape...>& a) {
  return Numbers<V, (1 * ... * kShape)>(a.cw_data);
}
template <Element V>
CW_FN auto numbers(const V& x) {
  return Numbers<V, 1>(&x);
}

// Notes the lanes in which a kernel has failed, of those that have come this way.
template <class Failed>
CW_FN void record([[maybe_unused]] Failed failed) {
#if CW_REPORTS && CW_WIDE
  if constexpr (is_same<Failed, bool>) {
    context().failed |= failed ? context().active : 0;
  } else {
    context().failed |= failed.bits() & context().active;
  }
#elif CW_REPORTS
  context().failed |= failed;
#endif
}

// Runs a kernel with these sizes. `operands` are its inputs, which are const, and then its outputs.
template <class Kernel, class V, int... kSizes>
CW_FN void call_with(double option, auto&... operands) {
  const double options[] = {option};
  const auto with = [&](auto... inner) CW_LAMBDA {
    Cell cell{{inner.data...}, options, {}};
#if !CW_DEVICE
    cell.work = context().scratch;
#endif
    using Number = typename Inner<V>::Type;
    // As in the core, larger cells loop over scratch memory, which a CUDA thread does not have.
    if constexpr (CW_DEVICE || ((kSizes <= 4) && ...)) {
      record(run_kernel<Kernel, Number>(cell, Const<kSizes>{}...));
    } else {
      record(run_kernel<Kernel, Number>(cell, int(kSizes)...));
    }
    const auto take = [](const auto& from, auto& to) CW_LAMBDA {
      if constexpr (requires { from.copy_to(elements(to)); }) from.copy_to(elements(to));
    };
    (take(inner, operands), ...);
  };
  with(numbers(operands)...);
}

template <class Kernel, class V, int... kSizes>
CW_FN void call(auto&... operands) {
  call_with<Kernel, V, kSizes...>(0, operands...);
}

// For a kernel from one square matrix to another.
template <class Kernel, class V, int n>
CW_FN api::Matrix<V, n, n> function_of(const api::Matrix<V, n, n>& a) {
  api::Matrix<V, n, n> x;
  call<Kernel, V, n>(a, x);
  return x;
}

constexpr int smaller(int m, int n) { return m < n ? m : n; }

}  // namespace cw::snippet

// Argument-dependent lookup does not look in here. So a snippet that has a function of its own
// keeps calling that one when the same name is added here, and new names belong here.
namespace cw::api::linalg {}
namespace cw::api {
using namespace linalg;
}
