#include "cpu/contraction/interpreter.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace cellwise {
namespace {

constexpr Index kChunk = 512;
constexpr int kWordBytes = 8;

template <class T>
T* take(Workspace& work, Index count) {
  return static_cast<T*>(work.take(count * Index{sizeof(T)}));
}

template <class T, class Word>
void fill(char* vector, int bytes, const Program::Uniform& uniform,
          std::span<const char> constants) {
  Word word;
  if (uniform.word < 0) {
    word = static_cast<Word>(uniform.literal);
  } else if (uniform.word < std::ssize(constants) / kWordBytes) {
    std::memcpy(&word, constants.data() + uniform.word * kWordBytes, kWordBytes);
  } else {
    throw std::invalid_argument("an epilogue lacks a constant");
  }
  std::fill_n(reinterpret_cast<T*>(vector), bytes / sizeof(T), static_cast<T>(word));
}

}  // namespace

Interpreter::Interpreter(const Program& program, std::span<const char> constants, int isa,
                         Workspace& work)
    : program_(program),
      isa_(isa),
      vector_bytes_(operations(isa).vector_bytes),
      ports_(take<Stream>(work, program.ports())),
      registers_(take<Stream>(
          work, program.ports() + std::ssize(program.uniforms) + program.temporaries)) {
  Stream* next = registers_ + program.ports();
  for (const Program::Uniform& uniform : program.uniforms) {
    char* vector = take<char>(work, vector_bytes_);
    if (uniform.type == DType::float32)
      fill<float, double>(vector, vector_bytes_, uniform, constants);
    if (uniform.type == DType::float64)
      fill<double, double>(vector, vector_bytes_, uniform, constants);
    if (uniform.type == DType::int64) fill<Index, Index>(vector, vector_bytes_, uniform, constants);
    *next++ = {vector, 0};
  }
  // The extra lines keep registers from sharing their low address bits, which stalls loads.
  for (int i = 0; i < program.temporaries; ++i)
    *next++ = {take<char>(work, kChunk * kWordBytes + 320), vector_bytes_};
}

void Interpreter::run(Index count) {
  std::copy_n(ports_, program_.ports(), registers_);
  for (Index done = 0; done < count; done += kChunk) {
    for (const auto& [by_isa, places, values] : program_.instructions) {
      const Arguments arguments{places.data(), 1, static_cast<int>(values.size()), values.data()};
      by_isa[isa_](arguments, registers_, std::min(kChunk, count - done));
    }
    for (int i = 0; i < program_.ports(); ++i) {
      Stream& port = registers_[i];
      port.data += kChunk * item_bytes(program_.port(i).type) * (port.step / vector_bytes_);
    }
  }
}

}  // namespace cellwise
