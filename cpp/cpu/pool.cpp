#include "cpu/pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <utility>
#include <vector>

#include "cpu/float_mode.hpp"
#include "cpu/placement.hpp"
#include "cpu/stack.hpp"

namespace cellwise {

using Clock = std::chrono::steady_clock;

class Job {
 public:
  Job(Index count, int seats, Poll poll, void (*body)(void*, Tasks&), void* context)
      : seats(seats), poll_(poll), body_(body), context_(context), others_(seats - 1) {
    for (int seat = 0; seat < seats; ++seat) {
      const auto boundary = [&](Index s) { return count / seats * s + std::min(s, count % seats); };
      share(seat).next.store(boundary(seat), std::memory_order_relaxed);
      share(seat).end = boundary(seat + 1);
    }
  }

  void work(int seat) noexcept {
    const DefaultFloatMode mode;
    Tasks tasks(*this, seat);
    attempt([&] { body_(context_, tasks); });
    if (const int raised = mode.flags()) float_flags |= raised;
  }

  // For the caller, once it has no more tasks. Another thread's may be very long.
  void poll_while_waiting() noexcept {
    if (poll_ && !stopped) attempt(poll_);
  }

  bool take(int seat, Index& task) {
    task = share(seat).next.fetch_add(1, std::memory_order_relaxed);
    return task < share(seat).end;
  }

  void poll_if_due() {
    if (!poll_) return;
    const auto now = Clock::now();
    if (now < poll_due_) return;
    if (poll_due_ != Clock::time_point{}) poll_();
    poll_due_ = now + kPollInterval;
  }

  const int seats;
  std::atomic<bool> stopped{false};
  std::atomic<int> float_flags{0};
  std::exception_ptr error;

 private:
  struct alignas(64) Share {
    std::atomic<Index> next;
    Index end;
  };

  void attempt(auto action) noexcept {
    try {
      action();
    } catch (...) {
      if (!stopped.exchange(true)) error = std::current_exception();
    }
  }

  Share& share(int seat) { return seat == 0 ? first_ : others_[seat - 1]; }

  Poll poll_;
  void (*body_)(void*, Tasks&);
  void* context_;
  Clock::time_point poll_due_{};
  Share first_;  // Apart from the rest, so that a job for one thread allocates nothing.
  std::vector<Share> others_;
};

bool Tasks::wanted() {
  if (seat_ == 0) job_.poll_if_due();
  return !job_.stopped.load(std::memory_order_relaxed);
}

bool Tasks::next(Index& task) {
  if (seat_ == 0) job_.poll_if_due();
  while (finished_shares_ < job_.seats && !job_.stopped.load(std::memory_order_relaxed)) {
    if (job_.take(share_, task)) return true;
    share_ = (share_ + 1) % job_.seats;
    ++finished_shares_;
  }
  return false;
}

namespace {

// Waits briefly without sleeping, since calls often follow each other closely. It does not yield:
// that would hand a whole time slice to another library's spinning thread, such as torch's.
template <class Ready>
void spin_until(Ready ready) {
  const auto deadline = Clock::now() + std::chrono::microseconds(50);
  while (!ready() && Clock::now() < deadline) continue;
}

class Pool {
 public:
  // False if another job has the pool.
  bool run(Job& job) {
    {
      const std::lock_guard lock(mutex_);
      if (taken_) return false;
      grow(job.seats - 1);
      placement_.follow_caller(workers_, job.seats);
      taken_ = true;
      job_ = &job;
      next_seat_ = 1;
      ++generation_;
    }
    for (int seat = 1; seat < job.seats; ++seat) wake_.notify_one();
    job.work(0);

    std::unique_lock lock(mutex_);
    job_ = nullptr;  // A worker that is still waking up is not waited for.
    lock.unlock();
    spin_until([&] { return active_ == 0; });
    lock.lock();
    while (!idle_.wait_for(lock, kPollInterval, [&] { return active_ == 0; })) {
      lock.unlock();
      job.poll_while_waiting();
      lock.lock();
    }
    taken_ = false;
    return true;
  }

  int size() {
    const std::lock_guard lock(mutex_);
    return static_cast<int>(workers_.size());
  }

 private:
  void grow(int wanted) {
    if (std::ssize(workers_) >= wanted) return;
    const auto serve = [](void* pool) -> void* { static_cast<Pool*>(pool)->serve(); };
    try {
      workers_.reserve(wanted);
      while (std::ssize(workers_) < wanted) {
        workers_.push_back(start_thread(serve, this));
        pthread_detach(workers_.back());
      }
    } catch (const std::exception&) {
      // No more threads are to be had. Those that exist take over the empty seats' shares.
    }
  }

  [[noreturn]] void serve() {
    for (unsigned long long seen = 0;;) {
      spin_until([&] { return generation_ != seen; });
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [&] { return generation_ != seen; });
      seen = generation_;
      if (!job_ || next_seat_ >= job_->seats) continue;
      Job& job = *job_;
      const int seat = next_seat_++;
      ++active_;
      lock.unlock();
      job.work(seat);
      lock.lock();
      if (--active_ == 0) idle_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_, idle_;
  Job* job_ = nullptr;
  bool taken_ = false;
  int next_seat_ = 0;
  std::vector<pthread_t> workers_;
  Placement placement_;
  std::atomic<int> active_{0};
  std::atomic<unsigned long long> generation_{0};
};

// Never destroyed, so that exit waits for no worker. A forked child has none of the threads and
// may hold a locked mutex: it starts again with a new pool.
Pool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
  return new Pool;
}();

std::atomic<int> requested_threads{0};
thread_local bool kept_to_own_thread = false;
thread_local int raised_float_flags = 0;

}  // namespace

bool keep_to_own_thread(bool keep) { return std::exchange(kept_to_own_thread, keep); }

int thread_count() {
  if (kept_to_own_thread) return 1;
  const int requested = requested_threads.load(std::memory_order_relaxed);
  return std::clamp(requested > 0 ? requested : usable_cpus(), 1, kMaxThreads);
}

void set_thread_count(int count) { requested_threads.store(count, std::memory_order_relaxed); }

int threads_for(double nanoseconds) {
  const double worthwhile = nanoseconds / 25e3;
  return worthwhile < 2 ? 1 : static_cast<int>(std::min<double>(worthwhile, thread_count()));
}

int take_float_flags() { return std::exchange(raised_float_flags, 0); }
void add_float_flags(int flags) { raised_float_flags |= flags; }

int worker_count() { return pool->size(); }

void run_tasks(Index count, int threads, Poll poll, void (*body)(void*, Tasks&), void* context) {
  if (count <= 0) return;
  const int seats = static_cast<int>(std::clamp<Index>(threads, 1, count));
  Job job(count, seats, poll, body, context);
  if (seats == 1 || !pool->run(job)) job.work(0);
  add_float_flags(job.float_flags);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace cellwise
