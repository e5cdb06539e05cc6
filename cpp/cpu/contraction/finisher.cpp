#include "cpu/contraction/finisher.hpp"

#include <cstring>

namespace cellwise {
namespace {

constexpr Index kMostLanes = 16;  // In numbers.

}  // namespace

Finisher::Finisher(const Blocked& blocked, const Invocation& call, const Copier& copier, char* sum,
                   Workspace work)
    : blocked_(blocked),
      copier_(copier),
      sum_(sum),
      buffers_(static_cast<char**>(work.take(2 * blocked.epilogue.ports() * Index{sizeof(char*)}))),
      interpreter_(blocked.epilogue, call.constants, call.isa, work) {
  // The interpreter also passes over padding, where leftovers could be slow subnormals.
  if (!blocked.epilogue.empty()) std::memset(sum, 0, blocked.c.bytes);
  for (int i = 0; i < blocked.epilogue.ports(); ++i) {
    const Program::Port& port = blocked.epilogue.port(i);
    const Index bytes =
        (blocked.c.bytes / item_bytes(blocked.type) + kMostLanes) * item_bytes(port.type);
    const bool is_sum = port.array == Program::kSum && port.type == blocked.type;
    buffers_[i] = is_sum ? sum : static_cast<char*>(std::memset(work.take(bytes), 0, bytes));
  }
}

void Finisher::finish(const Cursor& tile) {
  const Program& epilogue = blocked_.epilogue;
  if (epilogue.empty()) {
    const int result = static_cast<int>(blocked_.stored.size()) - 1;
    if (!blocked_.c.in_place)
      store(tile, {result, 0, blocked_.type}, sum_, blocked_.stored[result]);
    return;
  }
  const Sizes& size = tile.size();
  Index count = 1;
  for (const Group group : {kBatch, kRows, kColumns})
    count += (size[group] - 1) * blocked_.c.stride[group] / item_bytes(blocked_.type);

  // Rows of whole vectors are read and written where they lie, if Python has found their strides.
  const auto in_place = [&](int i) {
    const int array = epilogue.port(i).array;
    return array != Program::kSum && blocked_.rows[array].in_place &&
           size[kColumns] % kMostLanes == 0;
  };
  const int inputs = static_cast<int>(epilogue.inputs.size());
  bool by_rows = false;
  char** first = buffers_ + epilogue.ports();
  for (int i = 0; i < epilogue.ports(); ++i) {
    by_rows |= in_place(i);
    first[i] = in_place(i) ? tile.corner(epilogue.port(i).array) : buffers_[i];
    if (i < inputs && !in_place(i)) load(tile, i, count);
  }
  for (Index g = 0; g < (by_rows ? size[kBatch] : 1); ++g) {
    for (Index m = 0; m < (by_rows ? size[kRows] : 1); ++m) {
      for (int i = 0; i < epilogue.ports(); ++i) {
        const Sizes stride = in_place(i) ? blocked_.rows[epilogue.port(i).array].stride
                                         : buffer_strides(epilogue.port(i).type);
        interpreter_.connect(i, first[i] + g * stride[kBatch] + m * stride[kRows]);
      }
      interpreter_.run(by_rows ? size[kColumns] : count);
    }
  }
  for (int i = inputs; i < epilogue.ports(); ++i) {
    if (!in_place(i))
      store(tile, epilogue.port(i), buffers_[i], part_of(blocked_.stored[epilogue.port(i).array]));
  }
}

// Every buffer has the layout of C, in its own type.
Sizes Finisher::buffer_strides(DType type) const {
  Sizes strides = blocked_.c.stride;
  if (type == blocked_.type) return strides;
  for (Index& stride : strides) stride = stride / item_bytes(blocked_.type) * item_bytes(type);
  return strides;
}

void Finisher::load(const Cursor& tile, int i, Index count) const {
  const Program::Port& port = blocked_.epilogue.port(i);
  if (port.array != Program::kSum) {
    const DType stored = part_of(blocked_.stored[port.array]);
    const char* source = tile.corner(port.array) + port.part * item_bytes(stored);
    copier_.load(tile.box(port.array, buffer_strides(port.type)), source, stored, buffers_[i],
                 port.type);
  } else if (buffers_[i] != sum_) {
    Box parts;
    parts.add(count, item_bytes(blocked_.type), item_bytes(port.type));
    copier_.load(parts, sum_ + port.part * item_bytes(port.type), port.type, buffers_[i],
                 port.type);
  }
}

void Finisher::store(const Cursor& tile, const Program::Port& port, const char* buffer,
                     DType stored) const {
  Box loops = tile.box(port.array, buffer_strides(port.type));
  for (int i = 0; i < loops.rank; ++i) std::swap(loops.loop[i].from, loops.loop[i].to);
  copier_.store(loops, buffer, port.type, tile.corner(port.array) + port.part * item_bytes(stored),
                stored);
}

}  // namespace cellwise
