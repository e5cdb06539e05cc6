// Making sure that the core has enough stack. A caller's thread may have as little as 32 KiB.
#pragma once

#include <pthread.h>

#include <cstddef>

#include "cpu/pool.hpp"

namespace cellwise {

// The driver's frames take up to 190 KiB, and the largest of a built-in kernel 19 KiB.
inline constexpr std::size_t kKernelStackBytes = 320 << 10;
// Each function of a snippet may take 1 MiB: FRAME_LIMIT in _runtime/_compiler.py.
inline constexpr std::size_t kSnippetStackBytes = 1536 << 10;
// For NumPy's LAPACK. Threaded builds of OpenBLAS keep their tables of jobs on the stack.
inline constexpr std::size_t kLapackStackBytes = 1536 << 10;

// Starts a joinable thread with a stack of 8 MiB or more, whatever the system's default is. It
// leaves asynchronous signals to the interpreter's threads. Throws std::system_error.
pthread_t start_thread(void* (*body)(void*), void* context);

// Whether the calling thread has this much stack left. True if the system does not tell.
bool has_stack(std::size_t bytes);

// Calls `body` on a new thread, and waits. Signals are handled only on the calling thread, so that
// one asks `poll`, and the poll that `body` gets ends the job once `poll` has thrown.
void run_on_new_thread(Poll poll, void (*body)(void*, Poll), void* context);

// Calls `body(poll)` with this much stack: on the calling thread if that has it. `body` must keep
// its large variables in a function that is not inlined here. `poll` may be null.
template <class Body>
void run_with_stack(std::size_t bytes, Poll poll, Body body) {
  if (has_stack(bytes)) return body(poll);
  run_on_new_thread(poll, [](void* p, Poll own) { (*static_cast<Body*>(p))(own); }, &body);
}

}  // namespace cellwise
