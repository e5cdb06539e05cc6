#include "cpu/contraction/packer.hpp"

#include <cstring>

#include "cpu/contraction/multiply.hpp"

namespace cellwise {
namespace {

constexpr int kWeights = 2;  // Their place among the step's arrays.

}  // namespace

Packer::Packer(const Blocked& blocked, int isa, const Copier& copier, Arena& arena)
    : blocked_(blocked), isa_(isa), copier_(copier) {
  for (const int array : {0, 1}) packed_[array].buffer = arena.take<char>(layout(array).bytes);
  if (blocked.weighted < 0) return;
  const Index bytes = layout(kWeights).bytes;
  packed_[kWeights].buffer = arena.take<char>(bytes);
  weighted_ = arena.take<char>(bytes);
  // The weighting also passes over padding, where leftovers could be slow subnormals.
  for (const int array : {blocked.weighted, kWeights}) std::memset(packed_[array].buffer, 0, bytes);
}

const char* Packer::operand(int array, const Cursor& tile) {
  if (layout(array).in_place) return tile.corner(array);
  const bool is_new = aim(array, tile);
  if (array != blocked_.weighted) {
    if (is_new) load(array);
    return packed_[array].buffer;
  }
  if (aim(kWeights, tile) || is_new) apply_weights();
  return weighted_;
}

// The weights are packed in the layout of the operand that they multiply.
const Layout& Packer::layout(int array) const {
  return (array == kWeights ? blocked_.weighted : array) == 0 ? blocked_.a : blocked_.b;
}

bool Packer::aim(int array, const Cursor& tile) {
  Packed& packed = packed_[array];
  const char* source = tile.corner(array);
  const Box loops = tile.box(array, layout(array).stride);
  if (packed.source == source && packed.box == loops) return false;
  packed.source = source;
  packed.box = loops;
  return true;
}

void Packer::load(int array) const {
  const Packed& packed = packed_[array];
  copier_.load(packed.box, packed.source, blocked_.stored[array], packed.buffer, blocked_.type);
}

void Packer::apply_weights() const {
  const int array = blocked_.weighted;
  const Packed &x = packed_[array], &weights = packed_[kWeights];
  const DType type = blocked_.type;
  const bool as_stored = blocked_.stored[array] == type && blocked_.stored[kWeights] == type;
  if (as_stored &&
      multiply_rows(type, isa_, x.box, x.source, weights.box, weights.source, weighted_))
    return;
  load(array);
  load(kWeights);
  multiply_elements(type, isa_, x.buffer, weights.buffer, weighted_, layout(array).bytes);
}

}  // namespace cellwise
