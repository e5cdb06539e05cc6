// Which CPUs the pool's threads run on.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <span>
#include <thread>

namespace cellwise {

#if defined(__linux__)

// How many CPUs the calling thread may run on.
inline int usable_cpus() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
  return static_cast<int>(std::thread::hardware_concurrency());
}

// Keeps the workers on the caller's CPUs, but off the one it is using. Left alone, Linux often
// wakes a worker on the waker's CPU, and a job of a millisecond is over before it is moved.
class Placement {
 public:
  void follow_caller(std::span<const pthread_t> workers, int seats) {
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) return;
    const int own = sched_getcpu();
    if (own >= 0 && own < CPU_SETSIZE && seats <= CPU_COUNT(&cpus)) CPU_CLR(own, &cpus);
    if (workers.size() == placed_ && CPU_EQUAL(&cpus, &cpus_)) return;
    for (const pthread_t worker : workers) pthread_setaffinity_np(worker, sizeof cpus, &cpus);
    placed_ = workers.size();
    cpus_ = cpus;
  }

 private:
  std::size_t placed_ = 0;
  cpu_set_t cpus_{};
};

#else

inline int usable_cpus() { return static_cast<int>(std::thread::hardware_concurrency()); }

struct Placement {
  void follow_caller(std::span<const pthread_t>, int) {}
};

#endif

}  // namespace cellwise
