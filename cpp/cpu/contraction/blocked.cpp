#include "cpu/contraction/blocked.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/arena.hpp"
#include "cpu/contraction/box.hpp"
#include "cpu/contraction/multiply.hpp"

namespace cellwise {
namespace {

Index tile_count(const TiledAxis& axis) { return (axis.extent + axis.tile - 1) / axis.tile; }

Index tile_count(const Blocked& plan, bool summed) {
  Index count = 1;
  for (const TiledAxis& axis : plan.axes)
    count *= (axis.group == kSummed) == summed ? tile_count(axis) : 1;
  return count;
}

template <class T>
void add_all(char* sum, const char* term, Index bytes) {
  for (Index i = 0; i < bytes / Index{sizeof(T)}; ++i)
    reinterpret_cast<T*>(sum)[i] += reinterpret_cast<const T*>(term)[i];
}

// One thread's buffers, and the tile that it is working on.
class Worker {
 public:
  Worker(const Blocked& plan, const Invocation& call, Tasks& tasks)
      : plan_(plan),
        call_(call),
        tasks_(tasks),
        item_(item_bytes(plan.type)),
        start_(arena_.take<Index>(std::ssize(plan.axes))),
        length_(arena_.take<Index>(std::ssize(plan.axes))),
        copier_(call.isa,
                arena_.take<char>(2 * std::max({plan.a.bytes, plan.b.bytes, plan.c.bytes}))),
        packed_{{arena_.take<char>(plan.a.bytes)}, {arena_.take<char>(plan.b.bytes)}},
        sum_(arena_.take<char>(plan.c.bytes)),
        ports_(arena_.take<char*>(plan.epilogue.ports())),
        work_(arena_.rest()),
        interpreter_(plan.epilogue, call.constants, call.isa, work_) {
    std::fill_n(start_, plan.axes.size(), 0);
    // The interpreter also passes over padding, where leftovers could be slow subnormals.
    if (!plan.epilogue.empty()) std::memset(sum_, 0, plan.c.bytes);
    for (int i = 0; i < plan.epilogue.ports(); ++i) {
      const Program::Port& port = plan.epilogue.port(i);
      const Index bytes = (plan.c.bytes / item_ + 16) * item_bytes(port.type);
      const bool is_sum = port.array == Program::kSum && port.type == plan.type;
      ports_[i] = is_sum ? sum_ : static_cast<char*>(std::memset(work_.take(bytes), 0, bytes));
      interpreter_.connect(i, ports_[i]);
    }
  }

  // Rows change fastest from one tile to the next, so that B stays packed.
  void go_to(Index tile) {
    for (const Group group : {kRows, kColumns, kBatch}) place(group, tile);
  }

  char* sum() const { return plan_.c.in_place ? corner(last_array()) : sum_; }

  // Sets `c` to the sum over the tiles [first, last) of K.
  void accumulate(Index first, Index last, char* c) {
    if (plan_.method == Method::copy) {
      return copier_.load(box(0, plan_.c, item_), corner(0), plan_.stored[0], c, plan_.type);
    }
    for (Index k = first; k < last; ++k) {
      if (k % 16 == 15 && !tasks_.wanted()) return;
      Index tile = k;
      place(kSummed, tile);
      multiply(plan_, call_.isa, size_, operand(0, plan_.a), operand(1, plan_.b), c, k > first);
    }
  }

  // Takes the whole sum through the epilogue to the results.
  void finish() {
    const Program& epilogue = plan_.epilogue;
    if (epilogue.empty()) {
      if (!plan_.c.in_place) store({last_array(), 0, plan_.type}, sum_, plan_.stored.back());
      return;
    }
    Index count = 1;
    for (const Group group : {kBatch, kRows, kColumns})
      count += (size_[group] - 1) * plan_.c.stride[group] / item_;
    for (int i = 0; i < std::ssize(epilogue.inputs); ++i)
      load(epilogue.inputs[i], ports_[i], count);
    interpreter_.run(count);
    for (int i = static_cast<int>(epilogue.inputs.size()); i < epilogue.ports(); ++i) {
      store(epilogue.port(i), ports_[i], part_of(plan_.stored[epilogue.port(i).array]));
    }
  }

 private:
  // A buffer, and the tile that it holds.
  struct Packed {
    char* buffer;
    const char* source = nullptr;
    Box box = {};
  };

  int last_array() const { return static_cast<int>(plan_.stored.size()) - 1; }

  // Takes this group's position from the low digits of `tile`.
  void place(Group group, Index& tile) {
    size_[group] = 1;
    for (Index i = std::ssize(plan_.axes) - 1; i >= 0; --i) {
      const TiledAxis& axis = plan_.axes[i];
      if (axis.group != group) continue;
      if (axis.tile < axis.extent) {
        const Index count = tile_count(axis);
        start_[i] = tile % count * axis.tile;
        tile /= count;
      }
      size_[group] *= length_[i] = std::min(axis.tile, axis.extent - start_[i]);
    }
  }

  char* corner(int array) const {
    char* data = call_.data[array];
    for (Index i = 0; i < std::ssize(plan_.axes); ++i)
      data += start_[i] * plan_.axes[i].stride[array];
    return data;
  }

  // The loops from an array to a buffer whose elements have `bytes` each.
  Box box(int array, const Layout& layout, Index bytes) const {
    Box result;
    Sizes step = layout.stride;
    for (Index& stride : step) stride = bytes == item_ ? stride : stride / item_ * bytes;
    for (Index i = std::ssize(plan_.axes) - 1; i >= 0; --i) {
      const TiledAxis& axis = plan_.axes[i];
      if (step[axis.group] == 0) continue;
      result.add(length_[i], axis.stride[array], step[axis.group]);
      step[axis.group] *= length_[i];
    }
    return result;
  }

  // Tells whether the buffer must be filled, which it need not be if it holds this tile already.
  static bool replace(Packed& packed, const char* source, const Box& loops) {
    if (packed.source == source && packed.box == loops) return false;
    packed.source = source;
    packed.box = loops;
    return true;
  }

  const char* operand(int array, const Layout& layout) {
    if (layout.in_place) return corner(array);
    Packed& packed = packed_[array];
    if (replace(packed, corner(array), box(array, layout, item_))) {
      copier_.load(packed.box, packed.source, plan_.stored[array], packed.buffer, plan_.type);
      if (array == 1 && part_count(plan_.type) == 2) embed_complex(plan_, size_, packed.buffer);
    }
    return packed.buffer;
  }

  void load(const Program::Port& port, char* buffer, Index count) const {
    const Index bytes = item_bytes(port.type);
    if (port.array != Program::kSum) {
      const DType stored = part_of(plan_.stored[port.array]);
      const char* source = corner(port.array) + port.part * item_bytes(stored);
      copier_.load(box(port.array, plan_.c, bytes), source, stored, buffer, port.type);
    } else if (buffer != sum_) {
      Box parts;
      parts.add(count, item_, bytes);
      copier_.load(parts, sum_ + port.part * bytes, port.type, buffer, port.type);
    }
  }

  void store(const Program::Port& port, const char* buffer, DType stored) const {
    Box loops = box(port.array, plan_.c, item_bytes(port.type));
    for (int i = 0; i < loops.rank; ++i) std::swap(loops.loop[i].from, loops.loop[i].to);
    copier_.store(loops, buffer, port.type, corner(port.array) + port.part * item_bytes(stored),
                  stored);
  }

  const Blocked& plan_;
  const Invocation& call_;
  Tasks& tasks_;
  const Index item_;
  Arena arena_;
  Index *start_, *length_;  // Of the tile, on each axis.
  Sizes size_{};            // Of the tile, in each group.
  Copier copier_;
  Packed packed_[2];
  char* sum_;
  char** ports_;
  Workspace work_;
  Interpreter interpreter_;
};

}  // namespace

void Blocked::run(const Invocation& call) const {
  const Index tiles = tile_count(*this, false), depth = tile_count(*this, true);
  const auto for_each = [&](Index count, double time, auto body) {
    run_tasks(count, threads_for(time), call.poll, [&](Tasks& tasks) {
      Worker worker(*this, call, tasks);
      for (Index task; tasks.next(task);) body(worker, task);
    });
  };
  if (splits == 1) {
    return for_each(tiles, nanoseconds, [&](Worker& worker, Index tile) {
      worker.go_to(tile);
      worker.accumulate(0, depth, worker.sum());
      worker.finish();
    });
  }

  Arena arena;
  char* const partial = arena.take<char>(tiles * splits * c.bytes);
  for_each(tiles * splits, nanoseconds, [&](Worker& worker, Index task) {
    const Index split = task % splits;
    char* sum = static_cast<char*>(std::memset(partial + task * c.bytes, 0, c.bytes));
    worker.go_to(task / splits);
    worker.accumulate(split * depth / splits, (split + 1) * depth / splits, sum);
  });
  const DType part = part_of(type);
  const auto add = part == DType::int64     ? add_all<unsigned long long>
                   : part == DType::float32 ? add_all<float>
                                            : add_all<double>;
  for_each(tiles, 0.05 * static_cast<double>(tiles * splits * c.bytes),
           [&](Worker& worker, Index tile) {
             worker.go_to(tile);
             const char* first = partial + tile * splits * c.bytes;
             std::memcpy(worker.sum(), first, c.bytes);
             for (Index split = 1; split < splits; ++split)
               add(worker.sum(), first + split * c.bytes, c.bytes);
             worker.finish();
           });
}

}  // namespace cellwise
