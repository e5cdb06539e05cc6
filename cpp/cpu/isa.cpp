#include "cpu/isa.hpp"

#include <atomic>
#include <iterator>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cellwise {
namespace {

#define CW_NAME(isa, ...) #isa,
constexpr const char* kNames[] = {CW_FOR_EACH_ISA(CW_NAME, , )};

int newest_isa() {
  for (int isa = isa_count() - 1; isa >= 0; --isa) {
    if (isa_runs_here(isa)) return isa;
  }
  throw std::runtime_error(std::string("it was built for processors with ") + kNames[0] +
                           ", which this one lacks");
}

std::atomic<int>& current() {
  static std::atomic<int> isa{newest_isa()};
  return isa;
}

}  // namespace

int isa_count() { return static_cast<int>(std::size(kNames)); }

const char* isa_name(int isa) { return kNames[isa]; }

bool isa_runs_here(int isa) {
  const std::string_view name = kNames[isa];
#if defined(__x86_64__)
  // These also ask whether the operating system saves the wider registers.
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (name == "avx2") return avx2;
  if (name == "avx512") {
    return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
  }
#endif
  return name == "baseline";
}

int current_isa() { return current().load(std::memory_order_relaxed); }

void set_current_isa(int isa) {
  if (isa < 0 || isa >= isa_count() || !isa_runs_here(isa)) {
    throw std::invalid_argument("this processor cannot run that instruction set");
  }
  current().store(isa, std::memory_order_relaxed);
}

}  // namespace cellwise
