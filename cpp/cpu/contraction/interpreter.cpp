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

Operation of_type(const NamedOperation& entry, DType type) {
  if (type == DType::int64) return entry.of_int64;
  return type == DType::float32 ? entry.of_float32 : entry.of_float64;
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

int find_operation(const std::string& name, DType type) {
  const Operations& table = operations(0);
  for (int i = 0; i < table.count; ++i) {
    if (name == table.entries[i].name && of_type(table.entries[i], type)) return i;
  }
  throw std::invalid_argument("the interpreter has no operation " + name + " for this type");
}

Interpreter::Interpreter(const Program& program, std::span<const char> constants, int isa,
                         Workspace& work)
    : program_(program),
      vector_bytes_(operations(isa).vector_bytes),
      ports_(take<Stream>(work, program.ports())),
      registers_(
          take<Stream>(work, program.ports() + std::ssize(program.uniforms) + program.temporaries)),
      operations_(take<Operation>(work, std::ssize(program.instructions))) {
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
  for (int i = 0; i < std::ssize(program.instructions); ++i) {
    const Program::Instruction& instruction = program.instructions[i];
    operations_[i] = of_type(operations(isa).entries[instruction.operation], instruction.type);
  }
}

void Interpreter::run(Index count) {
  std::copy_n(ports_, program_.ports(), registers_);
  for (Index done = 0; done < count; done += kChunk) {
    Arguments args;
    args.count = std::min(kChunk, count - done);
    const Operation* operation = operations_;
    for (const Program::Instruction& instruction : program_.instructions) {
      args.result = registers_[instruction.result];
      for (int i = 0; i < std::ssize(instruction.args); ++i)
        args.input[i] = registers_[instruction.args[i]];
      args.coefficients = instruction.coefficients.data();
      args.terms = static_cast<int>(instruction.coefficients.size());
      (*operation++)(args);
    }
    for (int i = 0; i < program_.ports(); ++i) {
      Stream& port = registers_[i];
      port.data += kChunk * item_bytes(program_.port(i).type) * (port.step / vector_bytes_);
    }
  }
}

}  // namespace cellwise
