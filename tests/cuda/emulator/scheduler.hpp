// What kernels compiled for the host need from the scheduler.
#pragma once

#pragma GCC visibility push(default)

struct dim3 {
  unsigned x = 1, y = 1, z = 1;
};
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

using Word = unsigned long long;

struct Launch {
  dim3 grid, block;
  unsigned shared_bytes;
  unsigned backwards;  // Run blocks and threads in descending order.
};

// Runs body(parameters) once for each thread. Returns null, or the rule that the kernel broke.
const char* run(const Launch& launch, void (*body)(void**), void** parameters);

// Waits for the whole block, and returns how many threads passed a true vote.
int block_barrier(int line, bool vote);

// Waits for the lanes in `mask`. Only a fence orders memory, as on a device. They must all come
// from one `site` of the code: CUDA asks less, but in our kernels anything else is a mistake.
enum class Meeting { kShuffle, kBallot, kFence };
Word meet(Meeting kind, Word site, unsigned mask, Word value, int source_lane);

// Ends the launch with this fault.
void fail(const char* fault);

int lane();
void* dynamic_shared();

// Fills a __shared__ variable with NaN when the first thread of a block reaches it.
bool poison(const volatile void* variable, unsigned long bytes);

}  // namespace emulator

#pragma GCC visibility pop
