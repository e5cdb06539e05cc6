// Stackful coroutines that the sanitizers know about.
#pragma once

#include <stdlib.h>
#include <ucontext.h>

// Weak, so each is null unless its sanitizer is in the process.
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber
#pragma weak __asan_unpoison_memory_region
#pragma weak __tsan_get_current_fiber
#pragma weak __tsan_create_fiber
#pragma weak __tsan_switch_to_fiber
#pragma weak __tsan_acquire
#pragma weak __tsan_release
#include <sanitizer/asan_interface.h>
#include <sanitizer/tsan_interface.h>

namespace emulator {

// An ordering that CUDA promises. TSan is told of these and of no others, so it sees the threads
// of a block as concurrent although they take turns.
class Ordering {
 public:
  void release() {
    if (__tsan_release) __tsan_release(this);
  }
  void acquire() {
    if (__tsan_acquire) __tsan_acquire(this);
  }

 private:
  Word address_;
};

class Fiber {
 public:
  // Makes this stand for the calling thread.
  void adopt() {
    if (__tsan_get_current_fiber) tsan_ = __tsan_get_current_fiber();
    started_ = true;
  }

  // The next switch to this fiber calls `entry` on an empty stack.
  void reset(void (*entry)()) {
    if (!stack_) stack_ = malloc(stack_bytes_ = 512 << 10);
    if (__tsan_create_fiber && !tsan_) tsan_ = __tsan_create_fiber(0);
    if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(stack_, stack_bytes_);
    getcontext(&start_);
    start_.uc_stack = {const_cast<void*>(stack_), 0, stack_bytes_};
    makecontext(&start_, entry, 0);
    started_ = false;
  }

  bool started() const { return started_; }

  // An entry function calls this first, with the fiber that started it.
  static void enter(Fiber& starter) {
    if (!__sanitizer_finish_switch_fiber) return;
    __sanitizer_finish_switch_fiber(nullptr, &starter.stack_, &starter.stack_bytes_);
  }

  // The builtins make no system call, unlike swapcontext, and no sanitizer intercepts them.
  __attribute__((noinline)) void switch_to(Fiber& next) {
    if (__builtin_setjmp(resume_) == 0) leave_for(next);
    if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(frames_, nullptr, nullptr);
  }

 private:
  __attribute__((noinline)) void leave_for(Fiber& next) {
    if (__sanitizer_start_switch_fiber) {
      __sanitizer_start_switch_fiber(&frames_, next.stack_, next.stack_bytes_);
    }
    if (__tsan_switch_to_fiber) __tsan_switch_to_fiber(next.tsan_, __tsan_switch_to_fiber_no_sync);
    if (next.started_) __builtin_longjmp(next.resume_, 1);
    next.started_ = true;
    setcontext(&next.start_);
  }

  ucontext_t start_;
  void* resume_[5];
  const void* stack_ = nullptr;
  size_t stack_bytes_ = 0;
  void *tsan_ = nullptr, *frames_ = nullptr;
  bool started_ = false;
};

}  // namespace emulator
