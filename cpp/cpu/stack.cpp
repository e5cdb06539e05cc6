#include "cpu/stack.hpp"

#include <signal.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <system_error>

#if defined(__linux__)
#include <sys/auxv.h>
#include <sys/resource.h>
#endif

namespace cellwise {
namespace {

constexpr std::size_t kThreadStackBytes = 8 << 20;

// The lowest address of the calling thread's stack, or 0. `here` is an address on that stack.
std::uintptr_t stack_floor([[maybe_unused]] std::uintptr_t here) {
#if defined(__linux__)
  // The first thread's stack grows on demand, down from the program's name. Of that one musl
  // reports only what is mapped so far, and glibc needs /proc.
  if (rlimit limit; getrlimit(RLIMIT_STACK, &limit) == 0) {
    const std::uintptr_t top = getauxval(AT_EXECFN);
    const std::uintptr_t size = std::min<rlim_t>(limit.rlim_cur, 128 << 20);
    if (top - here < size) return top - size;
  }
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return 0;
  void* floor = nullptr;
  std::size_t size;
  pthread_attr_getstack(&attributes, &floor, &size);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<std::uintptr_t>(floor);
#elif defined(__APPLE__)
  return reinterpret_cast<std::uintptr_t>(pthread_get_stackaddr_np(pthread_self())) -
         pthread_get_stacksize_np(pthread_self());
#else
  return 0;
#endif
}

// A call that a new thread makes in place of the caller.
class Errand {
 public:
  Errand(void (*body)(void*, Poll), void* context) : body_(body), context_(context) {}

  void run(Poll poll) {
    const pthread_t thread = start_thread(&Errand::serve, this);
    std::exception_ptr interruption;
    try {
      while (poll && !done_within(kPollInterval)) poll();
    } catch (...) {
      interruption = std::current_exception();
      cancelled_ = true;
    }
    pthread_join(thread, nullptr);
    add_float_flags(float_flags_);
    if (interruption || error_) std::rethrow_exception(interruption ? interruption : error_);
  }

 private:
  struct Cancelled {};

  static void* serve(void* errand) {
    Errand& self = *(current_ = static_cast<Errand*>(errand));
    keep_to_own_thread(self.kept_to_own_thread_);
    try {
      self.body_(self.context_, [] {
        if (current_->cancelled_) throw Cancelled{};
      });
    } catch (...) {
      self.error_ = std::current_exception();
    }
    self.float_flags_ = take_float_flags();
    const std::lock_guard lock(self.mutex_);
    self.done_ = true;
    self.finished_.notify_one();
    return nullptr;
  }

  bool done_within(std::chrono::milliseconds time) {
    std::unique_lock lock(mutex_);
    return finished_.wait_for(lock, time, [&] { return done_; });
  }

  static inline thread_local Errand* current_ = nullptr;

  void (*const body_)(void*, Poll);
  void* const context_;
  const bool kept_to_own_thread_ = thread_count() == 1;
  std::atomic<bool> cancelled_{false};
  std::exception_ptr error_;
  int float_flags_ = 0;
  std::mutex mutex_;
  std::condition_variable finished_;
  bool done_ = false;
};

}  // namespace

pthread_t start_thread(void* (*body)(void*), void* context) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  std::size_t usual = 0;
  pthread_attr_getstacksize(&attributes, &usual);
  pthread_attr_setstacksize(&attributes, std::max(usual, kThreadStackBytes));

  // A thread inherits the mask of the one that starts it.
  sigset_t blocked, saved;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &saved);
  pthread_t thread;
  const int error = pthread_create(&thread, &attributes, body, context);
  pthread_sigmask(SIG_SETMASK, &saved, nullptr);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(),
                            "cellwise cannot start a thread with the stack that this call needs");
  }
  return thread;
}

bool has_stack(std::size_t bytes) {
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  thread_local const std::uintptr_t floor = stack_floor(here);
  return here - floor >= bytes;
}

void run_on_new_thread(Poll poll, void (*body)(void*, Poll), void* context) {
  Errand(body, context).run(poll);
}

}  // namespace cellwise
