// Reading Python's named tuples, which have the fields of the core's structs under the same names.
#pragma once

#include <string>
#include <vector>

#include "bindings/arrays.hpp"

namespace cellwise {

template <class T>
T field(pybind11::handle object, const char* name) {
  return object.attr(name).cast<T>();
}

inline DType dtype_field(pybind11::handle object, const char* name = "type") {
  return parse_dtype(field<std::string>(object, name));
}

template <class Read>
auto list_field(pybind11::handle object, const char* name, Read read) {
  std::vector<decltype(read(object))> items;
  for (const pybind11::handle item : object.attr(name)) items.push_back(read(item));
  return items;
}

template <class T>
std::vector<T> numbers_field(pybind11::handle object, const char* name) {
  return list_field(object, name, [](pybind11::handle item) { return item.cast<T>(); });
}

}  // namespace cellwise
