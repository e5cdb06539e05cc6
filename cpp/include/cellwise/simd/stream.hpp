// A register of an interpreter, which a compiled epilogue reads and writes too.
#pragma once

// Not in `cw`, which each instruction set renames.
namespace cellwise {

// Numbers of one type, in whole vectors. A step of 0 repeats one vector.
struct Stream {
  char* data;
  long long step;  // Bytes from one vector to the next.
};

}  // namespace cellwise
