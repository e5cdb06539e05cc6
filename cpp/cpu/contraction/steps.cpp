#include "cpu/contraction/steps.hpp"

#include "cpu/copies.hpp"

namespace cellwise {
namespace {

char* scalar(bool one, DType type) {
  static float floats[] = {1, 0, 0};
  static double doubles[] = {1, 0, 0};
  static long long integers[] = {1, 0};  // Their first bytes are the narrower ones.
  if (part_of(type) == DType::float32) return reinterpret_cast<char*>(floats + !one);
  if (part_of(type) == DType::float64) return reinterpret_cast<char*>(doubles + !one);
  return reinterpret_cast<char*>(integers + !one);
}

}  // namespace

void Steps::resize(const Scale& scale) {
  for (Entry& entry : entries) std::visit([&](auto& step) { step.resize(scale); }, entry.step);
  scale.apply(temporary_bytes);
}

void Steps::run(std::span<const Array> arrays, std::span<const char> constants, int isa,
                Poll poll) const {
  const int given = static_cast<int>(arrays.size());
  std::vector<Memory> temporaries(temporary_bytes.size());
  for (std::size_t position = 0; position < entries.size(); ++position) {
    if (position < temporaries.size()) temporaries[position] = allocate(temporary_bytes[position]);
    const std::vector<int>& places = entries[position].arrays;
    const auto run_step = [&](const auto& step) {
      std::vector<char*> data(places.size());
      for (std::size_t i = 0; i < places.size(); ++i) {
        const int at = places[i];
        data[i] = at < 0       ? scalar(at == kOne, step.stored[i])
                  : at < given ? arrays[at].data
                               : temporaries.at(at - given).get();
      }
      step.run({data, constants, isa, poll});
    };
    std::visit(run_step, entries[position].step);
    for (std::size_t i = 0; i + 1 < places.size(); ++i) {
      if (places[i] >= given) temporaries[places[i] - given].reset();
    }
  }
}

}  // namespace cellwise
