#include "bindings/xla.hpp"

#include <pthread.h>
#include <pybind11/numpy.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "bindings/launch.hpp"
#include "bindings/xla_abi.hpp"
#include "cpu/float_mode.hpp"

namespace py = pybind11;

namespace cellwise {
namespace {

// A compiled program names its kernel, since an address would not survive JAX's disk cache. It may
// run at any time, so nothing is ever removed.
struct XlaKernel {
  py::object function;
  const Launch* launch;  // If the function is one, it runs without the GIL.
  bool on_device;        // Its buffers are a GPU's, so it gets their addresses in place of views.
  py::list dtypes;
};

std::mutex xla_mutex;
auto& xla_kernels = *new std::map<std::string, XlaKernel, std::less<>>;

const XlaKernel& find_xla_kernel(const xla::Attributes& attributes) {
  if (attributes.count != 1 || attributes.types[0] != xla::kTextAttribute) {
    throw std::invalid_argument("the call does not name a kernel");
  }
  const auto* name = static_cast<const xla::Text*>(attributes.items[0]);
  const std::lock_guard lock(xla_mutex);
  const auto found = xla_kernels.find(std::string_view(name->data, name->size));
  if (found == xla_kernels.end()) {
    throw std::invalid_argument("this process has not traced the cellwise call that it runs");
  }
  return found->second;
}

void run_launch_for_xla(const Launch& launch, const xla::CallFrame& frame) {
  const auto& dtypes = launch.dtypes().each;
  if (frame.inputs.count + frame.results.count != std::ssize(dtypes)) {
    throw std::invalid_argument("wrong number of arrays");
  }
  const ArrayList arrays(dtypes.size());
  Array* array = &arrays[0];
  for (const xla::Buffers* side : {&frame.inputs, &frame.results}) {
    for (int i = 0; i < side->count; ++i, ++array) {
      const xla::Buffer& buffer = *side->items[i];
      if (buffer.rank > kMaxRank) throw std::invalid_argument("an array has too many axes");
      array->data = static_cast<char*>(buffer.data);
      array->dtype = dtypes[array - &arrays[0]];
      array->rank = static_cast<int>(buffer.rank);
      Index stride = item_bytes(array->dtype);
      for (int a = array->rank - 1; a >= 0; stride *= buffer.shape[a--]) {
        array->shape[a] = buffer.shape[a];
        array->stride[a] = stride;
      }
    }
  }
  launch.run(arrays, nullptr, nullptr);
}

// A thread of XLA that asked for the GIL while Python ends would never return, and XLA waits for
// its threads at exit. So exit lets the calls in flight finish, and refuses later ones.
std::atomic<bool> python_is_ending{false};
std::atomic<int> calls_in_python{0};

struct InPython {
  InPython() { ++calls_in_python; }
  ~InPython() { --calls_in_python; }
};

void end_calls_in_python() {
  python_is_ending = true;
  const py::gil_scoped_release unlocked;
  while (calls_in_python > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void call_with_views(const XlaKernel& kernel, const xla::CallFrame& frame) {
  std::size_t number = 0;
  const auto views = [&](const xla::Buffers& side) {
    py::list list;
    for (int i = 0; i < side.count; ++i) {
      const xla::Buffer& buffer = *side.items[i];
      const std::vector<py::ssize_t> shape(buffer.shape, buffer.shape + buffer.rank);
      list.append(
          py::array(kernel.dtypes[number++].cast<py::dtype>(), shape, buffer.data, py::none()));
    }
    return list;
  };
  const py::list inputs = views(frame.inputs);
  const DefaultFloatMode mode;  // XLA's threads flush subnormals, and NumPy's routines must not.
  kernel.function(inputs, views(frame.results));
}

// Where XLA runs a call. It is valid until the handler returns.
struct XlaContext {
  const xla::CallFrame* frame;

  void check(xla::Error* error, const std::string& wanted) const {
    if (error == nullptr) return;
    xla::DestroyArguments arguments{{sizeof arguments, nullptr}, error};
    frame->api->destroy_error(&arguments);
    throw std::runtime_error("XLA has no " + wanted + " for this call");
  }

  std::uintptr_t stream() const {
    xla::StreamArguments arguments{{sizeof arguments, nullptr}, frame->context, nullptr};
    check(frame->api->get_stream(&arguments), "CUDA stream");
    return reinterpret_cast<std::uintptr_t>(arguments.stream);
  }

  int device() const {
    if (frame->api->header.struct_size < sizeof(xla::Api)) {
      throw std::runtime_error("this XLA is too old to tell the device of a call");
    }
    xla::DeviceArguments arguments{{sizeof arguments, nullptr}, frame->context, 0};
    check(frame->api->get_device(&arguments), "device");
    return arguments.ordinal;
  }
};

void call_with_addresses(const XlaKernel& kernel, const xla::CallFrame& frame) {
  py::list addresses;
  for (const xla::Buffers* side : {&frame.inputs, &frame.results}) {
    for (int i = 0; i < side->count; ++i) {
      addresses.append(reinterpret_cast<std::uintptr_t>(side->items[i]->data));
    }
  }
  const XlaContext context{&frame};
  kernel.function(context, context.device(), addresses);
}

void run_python_for_xla(const XlaKernel& kernel, const xla::CallFrame& frame) {
  const InPython inside;
  if (python_is_ending) throw std::runtime_error("Python is shutting down");
  const py::gil_scoped_acquire gil;
  try {
    kernel.on_device ? call_with_addresses(kernel, frame) : call_with_views(kernel, frame);
  } catch (const py::error_already_set& error) {
    throw std::runtime_error(error.what());
  }
}

// XLA refuses a version newer than its own, and some releases refuse an older one too. A version
// that the structs were never compared with is not claimed, so that XLA can still say no.
xla::Version version_to_announce(const xla::Api* api) {
  const int running = api ? api->version.minor_number : 1;  // Only 0.1 asks without its API.
  return {{sizeof(xla::Version), nullptr},
          xla::kMajorVersion,
          std::min(running, xla::kNewestMinorVersion)};
}

xla::Error* xla_handler(xla::CallFrame* frame) {
  if (xla::Extension* extension = frame->header.extension;
      extension && extension->type == xla::kMetadataExtension) {
    xla::Metadata& metadata = *reinterpret_cast<xla::MetadataExtension*>(extension)->metadata;
    metadata.version = version_to_announce(frame->api);
    metadata.traits = 0;
    return nullptr;
  }
  try {
    const XlaKernel& kernel = find_xla_kernel(frame->attributes);
    kernel.launch ? run_launch_for_xla(*kernel.launch, *frame) : run_python_for_xla(kernel, *frame);
    return nullptr;
  } catch (const std::exception& error) {
    xla::ErrorArguments arguments{{sizeof arguments, nullptr}, error.what(), xla::kInternalError};
    return frame->api->create_error(&arguments);
  }
}

}  // namespace

void bind_xla(py::module_& module) {
  py::module_::import("atexit").attr("register")(py::cpp_function(&end_calls_in_python));
  pthread_atfork(nullptr, nullptr, [] { calls_in_python = 0; });
  module.def("xla_handler", [] { return py::capsule(reinterpret_cast<void*>(&xla_handler)); });
  module.def("add_xla_kernel", [](const std::string& name, py::object function, py::list dtypes) {
    const Launch* launch =
        py::isinstance<Launch>(function) ? function.cast<const Launch*>() : nullptr;
    const std::lock_guard lock(xla_mutex);
    xla_kernels.try_emplace(name, XlaKernel{function, launch, false, dtypes});
  });
  module.def("add_xla_device_kernel", [](const std::string& name, py::object function) {
    const XlaKernel kernel{function, nullptr, true, py::list()};
    const std::lock_guard lock(xla_mutex);
    xla_kernels.try_emplace(name, kernel);
  });
  py::class_<XlaContext>(module, "XlaContext").def_property_readonly("stream", &XlaContext::stream);
}

}  // namespace cellwise
