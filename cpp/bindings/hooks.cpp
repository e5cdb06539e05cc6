// Python calls a ufunc or a built-in function through a pointer that the object itself holds
// (PEP 590). A hook swaps that pointer, so the object keeps its identity, and `@` is reached too.
// This is C++ because a product of two small matrices takes a microsecond, and leaving it must cost
// a small part of that.
#include "bindings/hooks.hpp"

#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "bindings/call_reader.hpp"
#include "bindings/gil.hpp"

namespace py = pybind11;

namespace cellwise {
namespace {

// As in acceleration/_verdicts.py. Those before kFirstPassing hold for every call of one form.
enum Verdict : long {
  kTaken,
  kNoKernel,
  kFewCells,
  kNotPlain,
  kFirstPassing = 8,
  kWatched = 8,
  kVerdicts = 16
};

struct Hook {
  py::object target, handler;
  py::object is_watched;  // None, or a function that tells whether to leave the arguments unread.
  CallReader reader;
  double least;
  int attachments = 0;
  vectorcallfunc original = nullptr;
  std::array<long long, kVerdicts> counts{};
  long long nanoseconds = 0, recent_calls = 0;
  std::uint64_t generation = 0;  // The one in which `recent_calls` were made.
  // Hashes of forms, with their verdicts. Asking the handler again would take microseconds.
  std::array<std::pair<std::uint64_t, long>, 61> left_before{};
};

// The outermost hooked call of a thread is the one that is counted. Those within it set its
// verdict.
struct Context {
  bool within = false, unhooked = false;
  long verdict = kNoKernel;
};

// Hooks are never freed: another thread may be inside one as it is detached. The GIL guards these.
auto& hooks = *new std::unordered_map<PyObject*, Hook*>;
Hook* last = nullptr;     // The one that was looked up last.
bool everywhere = false;  // If not, a hook acts only within a call that was made through `call`.
double min_batch = 0;     // 0 leaves it to each hook.
std::uint64_t generation = 1;  // It changes with the settings, and so do all hashes.
thread_local Context context;

vectorcallfunc& pointer_of(PyObject* callable) {
  const auto offset = Py_TYPE(callable)->tp_vectorcall_offset;
  return *reinterpret_cast<vectorcallfunc*>(reinterpret_cast<char*>(callable) + offset);
}

// From here to `bind_hooks` nothing has a destructor. At exit Python may unwind a daemon thread
// from within any call, and without the GIL.
struct Arguments {
  PyObject* const* values;
  size_t flagged_count;
  PyObject* names;

  Py_ssize_t positional() const { return PyVectorcall_NARGS(flagged_count); }
  Py_ssize_t named() const { return names ? PyTuple_GET_SIZE(names) : 0; }
  std::span<PyObject* const> all() const { return {values, size_t(positional() + named())}; }
};

// For a function that has no pointer of its own, as torch's have not.
[[gnu::noinline]] PyObject* call_with_tuple(PyObject* target, const Arguments& given) {
  const Py_ssize_t count = given.positional();
  PyObject* const tuple = PyTuple_New(count);
  PyObject* const dict = tuple && given.named() ? PyDict_New() : nullptr;
  bool ready = tuple && (dict || !given.named());
  for (Py_ssize_t i = 0; ready && i < count; ++i) {
    PyTuple_SET_ITEM(tuple, i, Py_NewRef(given.values[i]));
  }
  for (Py_ssize_t i = 0; ready && i < given.named(); ++i) {
    ready = PyDict_SetItem(dict, PyTuple_GET_ITEM(given.names, i), given.values[count + i]) == 0;
  }
  PyObject* const result = ready ? Py_TYPE(target)->tp_call(target, tuple, dict) : nullptr;
  Py_XDECREF(tuple);
  Py_XDECREF(dict);
  return result;
}

PyObject* call_original(const Hook& hook, const Arguments& given) {
  PyObject* const target = hook.target.ptr();
  const vectorcallfunc own = hook.attachments ? hook.original : pointer_of(target);
  return own ? own(target, given.values, given.flagged_count, given.names)
             : call_with_tuple(target, given);
}

// kTaken if the handler is to be asked.
Verdict screen(const Hook& hook, const Arguments& given) {
  if (hook.handler.is_none()) return kNoKernel;
  if (!hook.is_watched.is_none()) {
    PyObject* const answer = PyObject_CallNoArgs(hook.is_watched.ptr());
    const bool is_free = answer == Py_False;
    answer ? Py_DECREF(answer) : PyErr_Clear();
    if (!is_free) return kWatched;
  }
  if (min_batch != 1 && hook.reader.are_single(given.all())) return kFewCells;
  const double cells = hook.reader.count_cells(given.all());
  if (cells < 0) return kNotPlain;
  if (cells < (min_batch ? min_batch : hook.least)) return kFewCells;
  // torch.compile would set about compiling the handler, and at exit its modules may be gone.
  const auto evaluator = _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get());
  return evaluator == _PyEval_EvalFrameDefault && Py_IsInitialized() ? kTaken : kWatched;
}

// A handler returns the result, or a verdict. With a verdict, this returns null and sets no error.
[[gnu::noinline]] PyObject* ask(Hook& hook, const Arguments& given, Context& own, long& verdict) {
  const std::uint64_t seed = generation ^ (given.names ? PyObject_Hash(given.names) : 0);
  const std::uint64_t form = hook.reader.hash_forms(given.all(), seed);
  auto& [known_form, known_verdict] = hook.left_before[form % hook.left_before.size()];
  if (form && form == known_form) {
    verdict = known_verdict;
    return nullptr;
  }
  const long so_far = std::exchange(own.verdict, kTaken);
  own.unhooked = true;
  PyObject* const result =
      PyObject_Vectorcall(hook.handler.ptr(), given.values, given.flagged_count, given.names);
  own.unhooked = false;
  if (!result || !PyLong_Check(result)) return result;
  own.verdict = so_far;
  verdict = std::clamp<long>(PyLong_AsLong(result), kNoKernel, kVerdicts - 1);
  Py_DECREF(result);
  if (verdict < kFirstPassing) known_form = form, known_verdict = verdict;
  return nullptr;
}

// The original is called from here, so that its warnings and tracebacks show no frame of ours.
PyObject* take_or_leave(Hook& hook, const Arguments& given, Context& own) {
  long verdict = screen(hook, given);
  if (verdict == kTaken) {
    PyObject* const result = ask(hook, given, own, verdict);
    if (verdict == kTaken) return result;
  }
  if (own.verdict == kNoKernel) own.verdict = verdict;
  return call_original(hook, given);
}

// The precise clock would slow a loop over single matrices by a twentieth. After so many calls the
// quick one serves: it ticks every few milliseconds, which is right on average.
constexpr long long kPreciselyTimed = 1000;
#ifdef CLOCK_MONOTONIC_COARSE
constexpr clockid_t kQuickClock = CLOCK_MONOTONIC_COARSE;
#else
constexpr clockid_t kQuickClock = CLOCK_MONOTONIC;
#endif

long long nanoseconds(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000LL + now.tv_nsec;
}

// Inlined, the compiler would look the address up again at each use.
[[gnu::noinline]] Context& own_context() { return context; }

PyObject* enter(Hook& hook, const Arguments& given, bool may_start) {
  Context& own = own_context();
  if (own.unhooked || !(own.within || may_start)) return call_original(hook, given);
  if (own.within) return take_or_leave(hook, given, own);
  own = {.within = true};
  if (std::exchange(hook.generation, generation) != generation) hook.recent_calls = 0;
  const clockid_t clock = ++hook.recent_calls <= kPreciselyTimed ? CLOCK_MONOTONIC : kQuickClock;
  const long long start = nanoseconds(clock);
  PyObject* const result = take_or_leave(hook, given, own);
  hook.nanoseconds += nanoseconds(clock) - start;
  ++hook.counts[own.verdict];
  own.within = false;
  return result;
}

[[gnu::flatten]] PyObject* intercept(PyObject* target, PyObject* const* values, size_t count,
                                     PyObject* names) {
  if (!last || last->target.ptr() != target) last = hooks.find(target)->second;
  return enter(*last, {values, count, names}, everywhere);
}

PyObject* call_through(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* names) {
  return enter(*static_cast<Hook*>(PyCapsule_GetPointer(self, nullptr)),
               {values, size_t(count), names}, true);
}

PyMethodDef call_method = {"call",
                           reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(call_through)),
                           METH_FASTCALL | METH_KEYWORDS, nullptr};

Hook* make_hook(py::object target, py::object handler, std::vector<int> ranks, double least,
                py::tuple tensor_types, py::object is_watched) {
  const PyTypeObject* const type = Py_TYPE(target.ptr());
  if (!(type->tp_flags & Py_TPFLAGS_HAVE_VECTORCALL)) {
    throw py::type_error(std::string("a ") + type->tp_name + " cannot be hooked");
  }
  return new Hook{std::move(target), std::move(handler), std::move(is_watched),
                  CallReader(std::move(ranks), std::move(tensor_types)), least};
}

// Attachments are counted, and the last to go puts the pointer back.
void attach(const std::vector<Hook*>& several) {
  for (Hook* hook : several) {
    if (hook->attachments++) continue;
    hooks[hook->target.ptr()] = hook;
    last = nullptr;
    hook->original = std::exchange(pointer_of(hook->target.ptr()), intercept);
  }
}

void detach(const std::vector<Hook*>& several) {
  for (Hook* hook : several) {
    if (hook->attachments > 0 && --hook->attachments == 0) {
      pointer_of(hook->target.ptr()) = hook->original;
    }
  }
}

}  // namespace

py::object unhooked(const py::function& function) {
  const bool before = std::exchange(context.unhooked, true);
  PyObject* const result = call_python(function.ptr(), {});
  context.unhooked = before;
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

void bind_hooks(py::module_& module) {
  using namespace py::literals;
  py::class_<Hook, std::unique_ptr<Hook, py::nodelete>>(module, "Hook")
      .def(py::init(&make_hook), "target"_a, "handler"_a, "ranks"_a, "least"_a,
           "tensor_types"_a = py::tuple(), "is_watched"_a = py::none())
      .def_readonly("counts", &Hook::counts)
      .def_readonly("nanoseconds", &Hook::nanoseconds)
      .def_property_readonly("call", [](Hook* hook) {
        PyObject* const function = PyCFunction_New(&call_method, py::capsule(hook).ptr());
        if (!function) throw py::error_already_set();
        return py::reinterpret_steal<py::object>(function);
      });
  module.def("attach", &attach);
  module.def("detach", &detach);
  module.def("hook_everywhere",
             [](bool on, double least) { everywhere = on, min_batch = least, ++generation; });
  module.def("unhooked", &unhooked);
  // For a handler that returns a result which the library has computed after all.
  module.def("set_verdict",
             [](long verdict) { context.verdict = std::clamp<long>(verdict, 0, kVerdicts - 1); });
}

}  // namespace cellwise
