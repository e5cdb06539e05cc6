#include "cpu/contraction/blocked.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>

#include "cpu/contraction/finisher.hpp"
#include "cpu/contraction/multiply.hpp"
#include "cpu/contraction/packer.hpp"

namespace cellwise {
namespace {

// The most cache lines to prefetch for one product. They fill half a megabyte, which is as much as
// should wait in the second-level cache.
constexpr Index kMostLines = 8192;

Index tile_count(const Blocked& blocked, bool summed) {
  Index count = 1;
  for (const TiledAxis& axis : blocked.axes)
    count *= (axis.group == kSummed) == summed ? tile_count(axis) : 1;
  return count;
}

// The arrays whose tiles are fetched during the product before: those too large for the
// second-level cache. Only a call knows which, since one schedule serves many batch sizes.
std::vector<int> arrays_to_prefetch(const Blocked& blocked) {
  std::vector<int> arrays;
  for (int array = 0; !blocked.streams && array < std::ssize(blocked.stored); ++array) {
    double bytes = item_bytes(blocked.stored[array]);
    for (const TiledAxis& axis : blocked.axes)
      bytes *= axis.stride[array] ? double(axis.extent) : 1;
    if (bytes > 1 << 20) arrays.push_back(array);
  }
  return arrays;
}

template <class T, class Add = std::plus<T>>
void add_all(char* sum, const char* term, Index bytes) {
  T* const to = reinterpret_cast<T*>(sum);
  for (Index i = 0; i < bytes / Index{sizeof(T)}; ++i)
    to[i] = Add{}(to[i], reinterpret_cast<const T*>(term)[i]);
}

// Integers are added as unsigned ones, which wrap around.
auto adder(DType type) {
  switch (part_of(type)) {
    case DType::bool_:
      return &add_all<std::uint8_t, std::bit_or<std::uint8_t>>;
    case DType::int8:
      return &add_all<std::uint8_t>;
    case DType::int16:
      return &add_all<std::uint16_t>;
    case DType::int32:
      return &add_all<std::uint32_t>;
    case DType::int64:
      return &add_all<std::uint64_t>;
    case DType::float32:
      return &add_all<float>;
    default:
      return &add_all<double>;
  }
}

// One thread's buffers, and the tile that it is working on.
class Worker {
 public:
  Worker(const Blocked& blocked, const Invocation& call, Tasks& tasks)
      : blocked_(blocked),
        isa_(call.isa),
        tasks_(tasks),
        prefetched_(arrays_to_prefetch(blocked)),
        here_(blocked, call, arena_),
        next_(blocked, call, arena_),
        lines_(arena_.take<const char*>(prefetched_.empty() ? 0 : kMostLines)),
        copier_(call.isa, arena_.take<char>(
                              2 * std::max({blocked.a.bytes, blocked.b.bytes, blocked.c.bytes}))),
        packer_(blocked, call.isa, copier_, arena_),
        sum_(arena_.take<char>(blocked.c.bytes)),
        finisher_(blocked, call, copier_, sum_, arena_.rest()) {}

  void go_to(Index tile) { here_.go_to(tile_ = tile); }

  char* sum() const {
    return blocked_.c.in_place ? here_.corner(static_cast<int>(blocked_.stored.size()) - 1) : sum_;
  }

  // Sets `c` to the sum over the tiles [first, last) of K.
  void accumulate(Index first, Index last, char* c) {
    if (blocked_.method == Method::copy) {
      return copier_.load(here_.box(0, blocked_.c.stride), here_.corner(0), blocked_.stored[0], c,
                          blocked_.type);
    }
    for (Index k = first; k < last; ++k) {
      if (k % 16 == 15 && !tasks_.wanted()) return;
      here_.go_to_depth(k);
      Lookahead prefetch = look_ahead(k, k + 1 == last && blocked_.splits == 1);
      multiply(blocked_, isa_, here_.size(), packer_.operand(0, here_), packer_.operand(1, here_),
               c, k > first, prefetch);
    }
  }

  void finish() { finisher_.finish(here_); }

 private:
  // Lists what is needed after this product, taking the next task to be this thread's. Packing and
  // the epilogue compute too little to hide the wait for memory, but the product can.
  Lookahead look_ahead(Index k, bool ends_task) {
    const char** end = lines_;
    if (prefetched_.empty()) return {lines_, end, 0};
    next_.go_to(tile_ + ends_task);
    next_.go_to_depth(ends_task ? 0 : k + 1);
    for (const int array : prefetched_) {
      const bool is_operand = array < 2 + (blocked_.weighted >= 0);
      const Cursor& tile = is_operand || blocked_.c.in_place ? next_ : here_;
      if (is_operand ? next_.corner(array) == here_.corner(array) : !ends_task) continue;
      end = list_lines(tile.footprint(array), tile.corner(array), end, lines_ + kMostLines);
    }
    return {lines_, end, 0};
  }

  const Blocked& blocked_;
  const int isa_;
  Tasks& tasks_;
  const std::vector<int> prefetched_;
  Arena arena_;
  Index tile_ = 0;
  Cursor here_, next_;
  const char** lines_;
  Copier copier_;
  Packer packer_;
  char* sum_;
  Finisher finisher_;
};

}  // namespace

// Tiles and buffers stay as they are, since no axis gets longer.
void Blocked::resize(const Scale& scale) {
  for (TiledAxis& axis : axes) {
    nanoseconds *= scale.ratio(axis.extent);
    axis.extent = scale(axis.extent);
    scale.apply(axis.stride);
  }
  const auto resize_layout = [&](Layout& layout) {
    if (layout.in_place) scale.apply(layout.stride);
  };
  for (Layout* layout : {&a, &b, &c}) resize_layout(*layout);
  std::ranges::for_each(rows, resize_layout);
  splits = std::min(splits, tile_count(*this, true));
}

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
  const auto add = adder(type);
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
