// Scratch memory for one thread's part of a job.
#pragma once

#include "cellwise/workspace.hpp"
#include "cpu/dtype.hpp"

namespace cellwise {

// A chain of 64-byte-aligned blocks that grows on demand. Each thread keeps a few MB of them
// between jobs, so that a small call allocates nothing.
class Arena {
 public:
  Arena();
  ~Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  // Uninitialised, and valid until the arena ends.
  template <class T>
  T* take(Index count) {
    return static_cast<T*>(position_.take(count * static_cast<Index>(sizeof(T))));
  }

  // The rest of the arena. Taking from the arena afterwards would hand out the same memory.
  Workspace rest() const { return position_; }

 private:
  void* first_;
  Workspace position_;
};

}  // namespace cellwise
