// A stand-in for libcuda.so.1: each entry point forwards to a callback that Python sets.
#define FORWARD(name, parameters, arguments) \
  int(*callback_##name) parameters;          \
  int name parameters { return callback_##name arguments; }

extern "C" {

FORWARD(cuCtxGetCurrent, (void** context), (context))
FORWARD(cuCtxSetCurrent, (void* context), (context))
FORWARD(cuModuleLoadData, (void** module, const void* image), (module, image))
FORWARD(cuModuleGetFunction, (void** function, void* module, const char* name),
        (function, module, name))
FORWARD(cuFuncSetAttribute, (void* function, int attribute, int value),
        (function, attribute, value))
FORWARD(cuLaunchKernel,
        (void* function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
         unsigned bz, unsigned shared_bytes, void* stream, void** parameters, void**),
        (function, gx, gy, gz, bx, by, bz, shared_bytes, stream, parameters, nullptr))

// Modules are unloaded while the interpreter exits, too late for a callback.
int cuModuleUnload(void*) { return 0; }

char last_error[8192];

int cuGetErrorName(int, const char** name) {
  *name = "CUDA_ERROR_IN_EMULATION";
  return 0;
}

int cuGetErrorString(int, const char** text) {
  *text = last_error;
  return 0;
}
}
