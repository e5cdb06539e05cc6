// All the steps of a contraction, and the temporaries between them.
#pragma once

#include <variant>

#include "cpu/contraction/blocked.hpp"
#include "cpu/contraction/chain.hpp"

namespace cellwise {

struct Steps {
  // The places of two scalars of a step's type. The others are a call's arrays, then the
  // temporaries.
  static constexpr int kZero = -2, kOne = -1;

  struct Entry {
    std::variant<Blocked, Chain> step;
    std::vector<int> arrays;
  };

  std::vector<Entry> entries;
  // Each step but the last makes the next temporary, which only one other step reads.
  std::vector<Index> temporary_bytes;

  // Whether it is expected to end within a microsecond, so that releasing the GIL would not pay.
  bool is_brief() const {
    const auto time = [](const Step& step) { return step.nanoseconds; };
    return entries.size() == 1 && std::visit(time, entries[0].step) < 1000;
  }

  void resize(const Scale& scale);

  // The arrays must have the shapes and strides for which the steps were scheduled and resized.
  void run(std::span<const Array> arrays, std::span<const char> constants, int isa,
           Poll poll) const;
};

}  // namespace cellwise
