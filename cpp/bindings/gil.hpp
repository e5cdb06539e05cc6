// Running without the GIL, while still answering Ctrl-C.
#pragma once

#include "cpu/pool.hpp"

namespace cellwise {

void run_without_gil(void (*body)(void*, Poll), void* context);

// Calls `body(poll)`, which hands `poll` to the pool.
template <class Body>
void run_without_gil(Body body) {
  run_without_gil([](void* p, Poll poll) { (*static_cast<Body*>(p))(poll); }, &body);
}

// To be called with the GIL, at import.
void remember_main_thread();

}  // namespace cellwise
