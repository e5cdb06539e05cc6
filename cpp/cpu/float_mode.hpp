// Sets the default floating-point mode for a scope. A caller may have left its thread flushing
// subnormals, as XLA and torch.set_flush_denormal do, and a cell's bits must not depend on which
// thread computes it.
#pragma once

#include <cfenv>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace cellwise {

class DefaultFloatMode {
 public:
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

  static constexpr int kFlags = FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW;

#if defined(__x86_64__)
  DefaultFloatMode() : saved_(_mm_getcsr()) { _mm_setcsr(0x1f80); }
  ~DefaultFloatMode() { _mm_setcsr(saved_); }
  // Those of kFlags that have been raised within the scope.
  int flags() const { return static_cast<int>(_mm_getcsr()) & kFlags; }

 private:
  unsigned saved_;
#else
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }
  int flags() const { return std::fetestexcept(kFlags); }

 private:
  std::fenv_t saved_;
#endif
};

}  // namespace cellwise
