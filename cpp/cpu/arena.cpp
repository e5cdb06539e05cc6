#include "cpu/arena.hpp"

#include <algorithm>
#include <new>
#include <utility>

namespace cellwise {
namespace {

constexpr Index kSmallestBlock = 256 << 10, kMostKept = 4 << 20;

struct alignas(64) Block {
  Block* next;
  Index bytes;
  char* begin() { return reinterpret_cast<char*>(this + 1); }
};

Block* new_block(Index bytes, Block* next) {
  bytes = std::max(bytes, kSmallestBlock);
  void* memory = ::operator new(sizeof(Block) + bytes, std::align_val_t{alignof(Block)});
  return new (memory) Block{next, bytes};
}

void delete_blocks(Block* block) {
  while (block)
    ::operator delete(std::exchange(block, block->next), std::align_val_t{alignof(Block)});
}

void refill(Workspace& work, Index bytes) {
  Block* block = static_cast<Block*>(work.block);
  if (!block->next || block->next->bytes < bytes) block->next = new_block(bytes, block->next);
  block = block->next;
  work = {block->begin(), block->begin() + block->bytes, refill, block};
}

constexpr int kMostArenas = 4;  // That a call holds at once.

// An arena takes its chain out while it lives, since a signal handler may start a call inside
// another.
struct Kept {
  Block* chain[kMostArenas] = {};
  int count = 0;
  ~Kept() {
    while (count > 0) delete_blocks(chain[--count]);
  }
};
thread_local Kept kept;

}  // namespace

Arena::Arena() {
  Block* first = kept.count > 0 ? kept.chain[--kept.count] : new_block(0, nullptr);
  first_ = first;
  position_ = {first->begin(), first->begin() + first->bytes, refill, first};
}

Arena::~Arena() {
  Block* last = static_cast<Block*>(first_);
  for (Index bytes = last->bytes; last->next && (bytes += last->next->bytes) <= kMostKept;) {
    last = last->next;
  }
  delete_blocks(std::exchange(last->next, nullptr));
  if (kept.count < kMostArenas) {
    kept.chain[kept.count++] = static_cast<Block*>(first_);
  } else {
    delete_blocks(static_cast<Block*>(first_));
  }
}

}  // namespace cellwise
