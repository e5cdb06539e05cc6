// CUDA's execution model on one host thread: a fiber for each thread of a block, and one block at a
// time. A thread runs until it has to wait, so the threads are as far out of step as CUDA allows.
// This file is compiled without sanitizers, which must see the kernel's memory accesses only.
#include "scheduler.hpp"

#include "fiber.hpp"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {
namespace {

constexpr int kMaxThreads = 1024, kWarp = 32, kMaxSharedVariables = 256;

enum class State { kFinished, kReady, kAtBarrier, kAtMeeting };

struct Thread {
  Fiber fiber;
  State state;
  int line, source_lane;
  Meeting kind;
  unsigned mask, barriers;
  Word site, given, received;
  Ordering fences[2];  // Two in turn: a fast lane may arrive before a slow one has left.
  unsigned fences_led;
};

Thread threads[kMaxThreads];
Fiber host;
int thread_count, current;
void (*kernel_body)(void**);
void** kernel_parameters;
const char* failure;
void* shared;
const volatile void* poisoned[kMaxSharedVariables];
int poisoned_count;
Ordering block_start, block_end, barriers[2];

Word wait(State state) {
  Thread& self = threads[current];
  self.state = state;
  self.fiber.switch_to(host);
  return self.received;
}

void thread_main() {
  Fiber::enter(host);
  for (;;) {
    block_start.acquire();
    kernel_body(kernel_parameters);
    block_end.release();
    wait(State::kFinished);
  }
}

// Through volatile, so that this is not compiled to memset, which TSan would see.
void fill_with_nan(const volatile void* memory, unsigned long bytes) {
  auto* byte = static_cast<volatile unsigned char*>(const_cast<volatile void*>(memory));
  for (unsigned long i = 0; i < bytes; ++i) byte[i] = 0xff;
}

// Completes the meeting that thread `t` waits at, if every lane in its mask has come.
bool complete_meeting(int t) {
  const Thread& first = threads[t];
  const int base = t - t % kWarp;
  Thread* warp = threads + base;
  Word ballot = 0;
  const auto invited = [&](int lane) {
    return first.mask >> lane & 1 && base + lane < thread_count;
  };
  for (int lane = 0; lane < kWarp; ++lane) {
    if (!invited(lane)) continue;
    const Thread& other = warp[lane];
    if (other.state != State::kAtMeeting) return false;
    if (other.mask != first.mask || other.kind != first.kind) return false;
    if (other.site != first.site) failure = "lanes wait at different shuffles or barriers";
    ballot |= Word{other.given != 0} << lane;
  }
  for (int lane = 0; lane < kWarp; ++lane) {
    if (!invited(lane)) continue;
    Thread& other = warp[lane];
    other.received = other.kind == Meeting::kBallot ? ballot : warp[other.source_lane].given;
    other.state = State::kReady;
  }
  if (first.kind == Meeting::kFence) ++warp[__builtin_ctz(first.mask)].fences_led;
  return true;
}

const char* complete_barrier() {
  Word votes = 0;
  for (int t = 0; t < thread_count; ++t) {
    if (threads[t].state != State::kAtBarrier) {
      return "some threads never reach a barrier or shuffle that others wait at";
    }
    if (threads[t].line != threads[0].line) return "threads wait at different barriers";
    votes += threads[t].given;
  }
  for (int t = 0; t < thread_count; ++t) {
    threads[t].received = votes;
    threads[t].state = State::kReady;
  }
  return nullptr;
}

const char* run_block(bool backwards) {
  for (int t = 0; t < thread_count; ++t) {
    Thread& thread = threads[t];
    // A thread that did not finish was abandoned by a faulty launch.
    if (!thread.fiber.started() || thread.state != State::kFinished)
      thread.fiber.reset(thread_main);
    thread.state = State::kReady;
    thread.barriers = 0;
  }
  for (;;) {
    for (int i = 0; i < thread_count; ++i) {
      current = backwards ? thread_count - 1 - i : i;
      if (threads[current].state != State::kReady) continue;
      const unsigned row = current / blockDim.x;
      threadIdx = {current % blockDim.x, row % blockDim.y, row / blockDim.y};
      host.switch_to(threads[current].fiber);
      if (failure) return failure;
    }
    bool met = false, finished = true;
    for (int t = 0; t < thread_count; ++t) {
      const Thread& thread = threads[t];
      finished &= thread.state == State::kFinished;
      if (thread.state != State::kAtMeeting) continue;
      if (!(thread.mask >> t % kWarp & 1)) return "a lane is missing from its own mask";
      if (!(thread.mask >> thread.source_lane & 1) ||
          t - t % kWarp + thread.source_lane >= thread_count) {
        return "a shuffle reads a lane that takes no part in it";
      }
      met |= complete_meeting(t);
    }
    if (failure) return failure;
    if (finished) return nullptr;
    if (met) continue;
    if (const char* fault = complete_barrier()) return fault;
  }
}

}  // namespace

void fail(const char* fault) {
  failure = fault;
  wait(State::kReady);  // For good.
}

int lane() { return current % kWarp; }

void* dynamic_shared() { return shared; }

bool poison(const volatile void* variable, unsigned long bytes) {
  for (int i = 0; i < poisoned_count; ++i) {
    if (poisoned[i] == variable) return false;
  }
  if (poisoned_count == kMaxSharedVariables) abort();
  poisoned[poisoned_count++] = variable;
  fill_with_nan(variable, bytes);
  return true;
}

int block_barrier(int line, bool vote) {
  Thread& self = threads[current];
  Ordering& ordering = barriers[self.barriers++ % 2];
  self.line = line;
  self.given = vote;
  ordering.release();
  const Word votes = wait(State::kAtBarrier);
  ordering.acquire();
  return static_cast<int>(votes);
}

Word meet(Meeting kind, Word site, unsigned mask, Word value, int source_lane) {
  Thread& self = threads[current];
  self.kind = kind;
  self.site = site;
  self.mask = mask;
  self.given = value;
  self.source_lane = source_lane;
  if (kind != Meeting::kFence || mask == 0) return wait(State::kAtMeeting);
  Thread& leader = threads[current - lane() + __builtin_ctz(mask)];
  Ordering& ordering = leader.fences[leader.fences_led % 2];
  ordering.release();
  wait(State::kAtMeeting);
  ordering.acquire();
  return 0;
}

const char* run(const Launch& launch, void (*body)(void**), void** parameters) {
  const dim3 grid = launch.grid, block = launch.block;
  const Word block_size = Word{block.x} * block.y * block.z;
  const Word blocks = Word{grid.x} * grid.y * grid.z;
  if (block_size == 0 || block_size > kMaxThreads || block.z > 64) return "invalid block size";
  if (blocks == 0 || grid.x >> 31 || grid.y >> 16 || grid.z >> 16) return "invalid grid size";

  gridDim = grid;
  blockDim = block;
  thread_count = static_cast<int>(block_size);
  kernel_body = body;
  kernel_parameters = parameters;
  failure = nullptr;
  host.adopt();
  shared = malloc(launch.shared_bytes);  // The exact size, so that ASan sees overruns.
  const char* fault = nullptr;
  for (Word i = 0; i < blocks && !fault; ++i) {
    const Word index = launch.backwards ? blocks - 1 - i : i, row = index / grid.x;
    blockIdx = {unsigned(index % grid.x), unsigned(row % grid.y), unsigned(row / grid.y)};
    fill_with_nan(shared, launch.shared_bytes);
    poisoned_count = 0;
    block_start.release();
    fault = run_block(launch.backwards);
    block_end.acquire();
  }
  free(shared);
  return fault;
}

}  // namespace emulator
