// What all of a snippet's headers share, and what its thread knows while it runs a cell.
//
// `cw::api` is all that a snippet sees, under the name `cw`. It and `cw::math`, whose functions
// need no prefix, are public and documented in docs/native.md. `cw::snippet` is private.
//
// The generated source first defines CW_CHECKED, CW_REPORTS, and CW_REAL: the real type under `T`.
#pragma once

#include "cellwise/storage.hpp"
#include "cellwise/workspace.hpp"

#ifndef CW_WIDE
#define CW_WIDE 0  // Whether `T` stands for a pack of cells: see wide.hpp.
#endif

#define CW_SHARED CW_FN

namespace cw::snippet {

template <class X, class... Others>
inline constexpr bool is_one_of = (is_same<X, Others> || ...);

template <class X>
concept Integer = is_one_of<X, bool, char, signed char, unsigned char, short, unsigned short, int,
                            unsigned, long, unsigned long, long long, unsigned long long> ||
                  __is_enum(X);

template <class X>
concept Number = Integer<X> || Float<X>;

template <bool kCondition, class Then, class Otherwise>
struct Choice {
  using Type = Then;
};
template <class Then, class Otherwise>
struct Choice<false, Then, Otherwise> {
  using Type = Otherwise;
};
template <bool kCondition, class Then, class Otherwise>
using If = typename Choice<kCondition, Then, Otherwise>::Type;

// The first index that was out of range. Python reads it as eight 64-bit words.
struct Fault {
  unsigned long long happened;
  Index argument, axis, index, extent, tid;
  Index spare[2];  // What a CUDA thread, which cannot be stopped, accesses instead.
};

inline constexpr int kLocal = -1;  // In place of an argument's number.

struct Context {
  Fault* fault;
  Index tid;
#if CW_REPORTS || !CW_DEVICE
  unsigned failed;  // A bit for each lane in which a kernel of cw.linalg has failed.
#endif
#if !CW_DEVICE
  void (*stop)();
  cellwise::Workspace scratch;
  unsigned active;  // The lanes that have taken every branch so far.
#endif
};

#if CW_DEVICE
CW_FN Context& context() {
  __shared__ Context contexts[1024];
  return contexts[threadIdx.x];
}
#else
static thread_local Context thread_context;
CW_FN Context& context() { return thread_context; }
#endif

// Records the index if it is out of range, and on the CPU ends the call.
inline bool in_range(int argument, int axis, Index index, Index extent) {
  if (index >= 0 && index < extent) return true;
  Fault& fault = *context().fault;
#if CW_DEVICE
  const bool first = atomicExch(&fault.happened, 1ull) == 0;
#else
  const bool first = __atomic_exchange_n(&fault.happened, 1ull, __ATOMIC_RELAXED) == 0;
#endif
  if (first) {
    fault.argument = argument;
    fault.axis = axis;
    fault.index = index;
    fault.extent = extent;
    fault.tid = context().tid;
  }
#if !CW_DEVICE
  context().stop();
#endif
  return false;
}

}  // namespace cw::snippet
