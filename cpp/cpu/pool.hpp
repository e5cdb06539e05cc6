// The persistent thread pool.
#pragma once

#include <chrono>

#include "cpu/dtype.hpp"

namespace cellwise {

inline constexpr int kMaxThreads = 1024;

// Without a set count, this is the number of CPUs that the calling thread may run on.
int thread_count();
void set_thread_count(int count);  // 0 unsets it.

// For the calling thread alone, makes the count 1. Returns the setting before.
bool keep_to_own_thread(bool keep);

// How many threads a job of about this many nanoseconds should use. Waking one takes microseconds.
int threads_for(double nanoseconds);

// Asked now and then on the calling thread. It throws to end the job, as for Ctrl-C.
using Poll = void (*)();
inline constexpr std::chrono::milliseconds kPollInterval{50};

class Job;

// One thread's source of task numbers. It starts on a contiguous share of its own, which keeps
// threads off each other's pages, and then helps with what the others have left.
class Tasks {
 public:
  Tasks(Job& job, int seat) : job_(job), seat_(seat), share_(seat) {}
  bool next(Index& task);
  bool wanted();  // For long tasks to ask now and then. False once the job has ended.

 private:
  Job& job_;
  int seat_, share_, finished_shares_ = 0;
};

void run_tasks(Index count, int threads, Poll poll, void (*body)(void*, Tasks&), void* context);

// Calls `body(tasks)` on up to `threads` threads, the caller's among them, until the tasks
// [0, count) are done. While another job has the pool, the caller does all of them. The first
// exception ends the job and is thrown here.
template <class Body>
void run_tasks(Index count, int threads, Poll poll, Body body) {
  run_tasks(
      count, threads, poll, [](void* p, Tasks& tasks) { (*static_cast<Body*>(p))(tasks); }, &body);
}

// Which of FE_INVALID, FE_OVERFLOW and FE_UNDERFLOW this thread's jobs have raised, on any thread,
// since it last asked.
int take_float_flags();
void add_float_flags(int flags);

// The threads that the pool has started, not counting callers.
int worker_count();

}  // namespace cellwise
