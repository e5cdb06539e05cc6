// The extension module, cellwise._core.
#include <pybind11/pybind11.h>

#include <cfenv>

#include "bindings/contraction.hpp"
#include "bindings/fused.hpp"
#include "bindings/gil.hpp"
#include "bindings/hooks.hpp"
#include "bindings/large_cells.hpp"
#include "bindings/launch.hpp"
#include "bindings/numpy.hpp"
#include "bindings/snippet.hpp"
#include "bindings/xla.hpp"
#include "cpu/copies.hpp"
#include "cpu/isa.hpp"
#include "cpu/pool.hpp"
#include "cpu/stack.hpp"

namespace py = pybind11;

// threadpoolctl knows the library by this symbol.
extern "C" __attribute__((visibility("default"))) int cellwise_thread_count() {
  return cellwise::thread_count();
}

namespace cellwise {
namespace {

// `unhooked`, on a new thread if this one has too little stack for LAPACK.
py::object call_with_stack(const py::function& function) {
  if (has_stack(kLapackStackBytes)) return unhooked(function);
  py::object result;
  run_without_gil([&](Poll poll) {
    run_with_stack(kLapackStackBytes, poll, [&](Poll) {
      const py::gil_scoped_acquire gil;
      result = unhooked(function);
    });
  });
  return result;
}

}  // namespace
}  // namespace cellwise

PYBIND11_MODULE(_core, module) {
  using namespace cellwise;
  current_isa();  // A core that was built for a newer processor fails here, with an ImportError.
  remember_main_thread();
  bind_launch(module);
  bind_numpy(module);
  bind_large_cells(module);
  bind_xla(module);
  bind_contraction(module);
  bind_snippet(module);
  bind_fused(module);
  bind_hooks(module);

  module.attr("compiler") = CW_COMPILER;
  module.attr("max_threads") = kMaxThreads;
  module.def("thread_count", &thread_count);
  module.def("set_thread_count", &set_thread_count);
  module.def("keep_to_own_thread", &keep_to_own_thread);
  module.def("advise_huge_pages", &advise_huge_pages);
  module.def("call_with_stack", &call_with_stack);
  module.def("worker_count", &worker_count);
  module.def("take_float_flags", &take_float_flags);
  module.attr("underflow") = FE_UNDERFLOW;

  py::dict isas;  // Those that this processor runs, with their numbers.
  for (int isa = 0; isa < isa_count(); ++isa) {
    if (isa_runs_here(isa)) isas[isa_name(isa)] = isa;
  }
  module.attr("isas") = isas;
  module.def("current_isa", [] { return isa_name(current_isa()); });
  module.def("set_current_isa", &set_current_isa);
}
