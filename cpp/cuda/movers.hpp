// The ways in which an operand's cells reach the threads of threads.hpp, and leave them.
//
// If the threads of a warp each read their own cell of a dense batch, every load would touch 32
// cache lines. So the warp copies its 32 cells as one run, through shared memory: `Staged` leaves
// them there for the body, and `Exchanged` moves them on to registers. A cell of one or two vectors
// coalesces well enough as it is, and is read `InVectors`. Any other layout is read `Direct`, which
// coalesces by itself if the batch axis is last.
#pragma once

#include "cuda/vectors.hpp"

namespace cw::cuda {

enum Role { kInput, kOutput };

// The cells that a warp is working on.
struct Run {
  Index first;
  int cells, lane;
  char* memory;
};

// A run goes through load, share, a barrier, the body on `cell`, collect, a barrier, and store.
// Every load of every operand is issued before the first is waited for, in `share`.
struct Mover {
  CW_FN void share(Run) {}
  CW_FN void collect(Run) {}
};

// An operand at any strides, held in the thread's own variables.
template <int kIndex, Role kRole, class E, int... kExtents>
struct Direct : Mover {
  static constexpr int kRank = sizeof...(kExtents), kSize = (1 * ... * kExtents);
  typename E::Value values[kSize > 0 ? kSize : 1];

  template <class B>
  static CW_FN Index offset(const B& batch, int element) {
    Index bytes = 0;
    [[maybe_unused]] int axis = 0, span = kSize;
    if constexpr (kSize > 0) {
      ((span /= kExtents, bytes += element / span % kExtents * batch.cell_stride[kIndex][axis++]),
       ...);
    }
    return bytes;
  }

  template <class B>
  CW_FN void read(const Position<B>& at) {
    const char* cell = at.cell(kIndex);
    CW_UNROLL
    for (int e = 0; e < kSize; ++e) values[e] = E::load(cell + offset(at.batch, e));
  }

  template <class B>
  CW_FN void load(const Position<B>& at, Run run) {
    if constexpr (kRole == kInput) {
      if (run.lane < run.cells) read(at);
    }
  }

  CW_FN typename E::Value* cell(Run) { return values; }

  template <class B>
  CW_FN void store(const Position<B>& at, Run run) {
    if constexpr (kRole == kOutput) {
      if (run.lane >= run.cells || !at.owns(kIndex)) return;
      char* cell = at.cell(kIndex);
      CW_UNROLL
      for (int e = 0; e < kSize; ++e) E::store(cell + offset(at.batch, e), values[e]);
    }
  }
};

// The place in a row-major cell of its stored element `e`. A stored cell is row-major if kRows is
// 1, and otherwise a column-major matrix of that many rows.
template <int kSize, int kRows>
CW_FN constexpr unsigned row_major(unsigned e) {
  return e % kRows * (kSize / kRows) + e / kRows;
}

// A cell in the thread's own variables that is stored as a whole number of vectors.
template <class E, int kSize, int kRows>
struct Unpacked : Mover {
  using V = Vectors<E>;
  static constexpr int kVectors = kSize / V::kCount;
  static_assert(kSize % V::kCount == 0);
  typename E::Value values[kSize];

  CW_FN void unpack(const char* cell) {
    CW_UNROLL
    for (int e = 0; e < kSize; e += V::kCount) {
      V::unpack(V::load(cell + e * E::kBytes), [&](int i) -> auto& { return at(e + i); });
    }
  }

  CW_FN void pack(char* cell) {
    CW_UNROLL
    for (int e = 0; e < kSize; e += V::kCount) {
      V::store(cell + e * E::kBytes, V::pack([&](int i) { return at(e + i); }));
    }
  }

  CW_FN auto& at(int e) { return values[row_major<kSize, kRows>(e)]; }
};

// An operand of such cells, at any batch strides that are multiples of a vector.
template <int kIndex, Role kRole, class E, int kSize, int kRows>
struct InVectors : Unpacked<E, kSize, kRows> {
  template <class B>
  CW_FN void read(const Position<B>& at) {
    this->unpack(at.cell(kIndex));
  }

  template <class B>
  CW_FN void load(const Position<B>& at, Run run) {
    if (kRole == kInput && run.lane < run.cells) read(at);
  }

  CW_FN typename E::Value* cell(Run) { return this->values; }

  template <class B>
  CW_FN void store(const Position<B>& at, Run run) {
    if (kRole == kOutput && run.lane < run.cells && at.owns(kIndex)) this->pack(at.cell(kIndex));
  }
};

// An operand of such cells that lie end to end. They pass through kOffset in the warp's memory.
template <int kIndex, Role kRole, class E, int kSize, int kRows, int kOffset>
struct Exchanged : Unpacked<E, kSize, kRows> {
  using V = Vectors<E>;
  static constexpr int kVectors = kSize / V::kCount;
  // Shared memory serves the vectors of eight lanes at once, if they differ modulo 8. With a gap at
  // each common multiple of 8 and kVectors they do, be they neighbours or one from each cell.
  static constexpr unsigned kGapAfter = kVectors * (8 / ((kVectors | 8) & -(kVectors | 8)));
  Vector in_flight[kVectors];

  static CW_FN char* slot(Run run, unsigned vector) {
    const unsigned gaps = kVectors % 2 == 0 ? vector / kGapAfter : 0;
    return run.memory + kOffset + (vector + gaps) * kVectorBytes;
  }

  // Calls f(i, address) for this lane's vectors of the run.
  template <class B, class F>
  static CW_FN void visit(const B& batch, Run run, F f) {
    char* own = batch.data[kIndex] + (run.first * kVectors + run.lane) * kVectorBytes;
    CW_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      if (run.lane + i * kWarp < run.cells * kVectors) f(i, own + i * kWarp * kVectorBytes);
    }
  }

  template <class B>
  CW_FN void load(const Position<B>& at, Run run) {
    if constexpr (kRole == kInput) {
      visit(at.batch, run, [&](int i, char* address) { in_flight[i] = V::load(address); });
    }
  }

  CW_FN void share(Run run) {
    if constexpr (kRole == kInput) {
      CW_UNROLL
      for (int i = 0; i < kVectors; ++i) V::store(slot(run, run.lane + i * kWarp), in_flight[i]);
    }
  }

  CW_FN typename E::Value* cell(Run run) {
    if constexpr (kRole == kInput) this->unpack(slot(run, run.lane * kVectors));
    return this->values;
  }

  CW_FN void collect(Run run) {
    if constexpr (kRole == kOutput) this->pack(slot(run, run.lane * kVectors));
  }

  template <class B>
  CW_FN void store(const Position<B>& at, Run run) {
    if constexpr (kRole == kOutput) {
      visit(at.batch, run, [&](int i, char* address) {
        V::store(address, V::load(slot(run, run.lane + i * kWarp)));
      });
    }
  }
};

// An operand whose cells of any size lie end to end, held at kOffset in the warp's memory. A full
// run is a whole number of vectors, and moves as such if kWide says that the array starts at one.
// The last run goes element by element, so as to touch nothing past the end.
template <int kIndex, Role kRole, class E, int kSize, int kRows, int kOffset, bool kWide = false>
struct Staged : Mover {
  using Value = typename E::Value;
  using V = Pieces<E, kWide>;
  // Odd, so that the lanes' cells start in different banks.
  static constexpr int kPitch = kSize | 1;
  static constexpr int kInRun = kWarp * kSize / V::kCount, kEach = (kInRun + kWarp - 1) / kWarp;
  // Whether the run is in shared memory just as it is in the array.
  static constexpr bool kVerbatim =
      kWide && kPitch == kSize && kRows == 1 && is_same<Value, typename E::Stored>;
  // A longer cell has too many pieces to hold in registers, and keeps the memory busy by itself.
  static constexpr bool kHeld = kSize * E::kBytes <= 256;
  typename V::Piece in_flight[kHeld ? kEach : 1];

  static CW_FN Value* cells(Run run) { return reinterpret_cast<Value*>(run.memory + kOffset); }

  static CW_FN Value& slot(Run run, unsigned element) {
    return cells(run)[element / kSize * kPitch + row_major<kSize, kRows>(element % kSize)];
  }

  // Calls f(i, element) with the first element of each of this lane's pieces of a full run.
  template <class F>
  static CW_FN void for_each_piece(Run run, F f) {
    const auto step = [&](int i) {
      const int piece = run.lane + i * kWarp;
      if (i < kInRun / kWarp || piece < kInRun) f(i, piece * V::kCount);
    };
    if constexpr (kHeld) {
#pragma unroll
      for (int i = 0; i < kEach; ++i) step(i);
    } else {
#pragma unroll 8
      for (int i = 0; i < kEach; ++i) step(i);
    }
  }

  static CW_FN void put(Run run, int element, typename V::Piece piece) {
    if constexpr (kVerbatim) {
      V::store(reinterpret_cast<char*>(cells(run) + element), piece);
    } else {
      V::unpack(piece, [&](int i) -> Value& { return slot(run, element + i); });
    }
  }

  static CW_FN typename V::Piece take(Run run, int element) {
    if constexpr (kVerbatim) {
      return V::load(reinterpret_cast<char*>(cells(run) + element));
    } else {
      return V::pack([&](int i) { return slot(run, element + i); });
    }
  }

  template <class B>
  CW_FN void load(const Position<B>& at, Run run) {
    if constexpr (kRole == kInput) {
      const char* start = at.batch.data[kIndex] + run.first * (kSize * E::kBytes);
      if (run.cells == kWarp) {
        for_each_piece(run, [&](int i, int element) {
          in_flight[kHeld ? i : 0] = V::load(start + element * E::kBytes);
          if (!kHeld) put(run, element, in_flight[0]);
        });
      } else {
        CW_ROLLED
        for (int e = run.lane; e < run.cells * kSize; e += kWarp) {
          slot(run, e) = E::load(start + e * E::kBytes);
        }
      }
    }
  }

  CW_FN void share(Run run) {
    if constexpr (kRole == kInput && kHeld) {
      if (run.cells < kWarp) return;
      for_each_piece(run, [&](int i, int element) { put(run, element, in_flight[i]); });
    }
  }

  CW_FN Value* cell(Run run) { return cells(run) + run.lane * kPitch; }

  template <class B>
  CW_FN void store(const Position<B>& at, Run run) {
    if constexpr (kRole == kOutput) {
      char* start = at.batch.data[kIndex] + run.first * (kSize * E::kBytes);
      if (run.cells == kWarp) {
        for_each_piece(run, [&](int, int element) {
          V::store(start + element * E::kBytes, take(run, element));
        });
      } else {
        CW_ROLLED
        for (int e = run.lane; e < run.cells * kSize; e += kWarp) {
          E::store(start + e * E::kBytes, slot(run, e));
        }
      }
    }
  }
};

}  // namespace cw::cuda
