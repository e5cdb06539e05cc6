// Code that was compiled at run time.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace cellwise {

// The library stays loaded for good. Throws std::runtime_error with the system's message.
inline const void* find_symbol(const std::string& library, const std::string& name) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* symbol = handle ? dlsym(handle, name.c_str()) : nullptr;
  if (!symbol) throw std::runtime_error(dlerror());
  return symbol;
}

template <class Function>
Function find_function(const std::string& library, const std::string& name) {
  return reinterpret_cast<Function>(const_cast<void*>(find_symbol(library, name)));
}

}  // namespace cellwise
