// Turning a kernel of one cell into the functions that the driver calls on tiles.
#pragma once

#include <new>
#include <type_traits>
#include <utility>

#include "cellwise/cell.hpp"
#include "cellwise/simd/paired.hpp"
#include "cpu/lanes/dense_pack.hpp"
#include "cpu/lanes/routines.hpp"
#include "cpu/tile.hpp"

namespace cw {

static_assert(kMaxCellOperands <= cellwise::kMaxOperands);

// Constant sizes multiply the build time, and x86 processors without AVX2 are too rare to earn it.
#if defined(__x86_64__) && !defined(__AVX2__)
inline constexpr bool kConstantSizes = false;
#else
inline constexpr bool kConstantSizes = true;
#endif

// One compiled form of a kernel: a constant for each size, or kAny.
inline constexpr int kAny = -1;
template <int... kSize>
struct Sizes {};

// A form that is compiled for the real types only.
template <int... kSize>
struct RealSizes : Sizes<kSize...> {};

// Likewise, but on two interleaved packs: for kernels that wait on square roots and divisions.
template <int... kSize>
struct PairedSizes : Sizes<kSize...> {};

// Real too, and only for the tile: dense cells are quicker in the stream of run-time size.
template <int... kSize>
struct TileSizes : Sizes<kSize...> {};

template <int... kSize>
struct ComplexSizes : Sizes<kSize...> {};

template <int kSize>
CW_FN auto size_value(int value) {
  if constexpr (kSize == kAny) {
    return value;
  } else {
    return Const<kSize>{};
  }
}

// Calls f with each size as a Const or an int.
template <class F>
CW_FN auto with_sizes(Sizes<>, const int*, F f) {
  return f();
}
template <int kFirst, int... kRest, class F>
CW_FN auto with_sizes(Sizes<kFirst, kRest...>, const int* size, F f) {
  return with_sizes(Sizes<kRest...>{}, size + 1,
                    [&](auto... rest) CW_LAMBDA { return f(size_value<kFirst>(*size), rest...); });
}

// The compiler drops the pointers that the kernel does not read.
CW_FN Cell cell_of(const cellwise::Tile& tile, int pack, const Workspace& work) {
  Cell cell;
  for (int i = 0; i < kMaxCellOperands; ++i)
    cell.data[i] = tile.data[i] + pack * tile.pack_bytes[i];
  cell.option = tile.option;
  cell.work = work;
  return cell;
}

CW_FN void prefetch(const cellwise::Tile& tile, int pack) {
  for (int i = 0; i < tile.prefetches; ++i) {
    const Index bytes = tile.prefetch[i].pack_bytes;
    const char* first = tile.prefetch[i].next + pack * bytes;
    for (Index at = 0; at < bytes; at += 64) __builtin_prefetch(first + at);
  }
}

template <class Kernel, class T, class Form>
CW_FN auto prepare(Cell& cell, const int* size) {
  return with_sizes(Form{}, size,
                    [&](auto... n) CW_LAMBDA { return Kernel::template prepare<T>(cell, n...); });
}

template <class Kernel, class T, class Form>
using StateOf = decltype(prepare<Kernel, T, Form>(*static_cast<Cell*>(nullptr), nullptr));

template <class Kernel, class T, class Form>
CW_OUTLINED void run_tile(cellwise::Tile& tile) {
  if constexpr (TwoStage<Kernel>) {
    using State = StateOf<Kernel, T, Form>;
    State* states = reinterpret_cast<State*>(tile.state);
    if (tile.fresh) {
      Workspace work = tile.work;
      for (int pack = 0; pack < tile.packs; ++pack) {
        prefetch(tile, pack);
        Cell cell = cell_of(tile, pack, work);
        new (states + pack) State(prepare<Kernel, T, Form>(cell, tile.size));
        work = cell.work;
      }
      tile.work_after_state = work;
    }
    for (int pack = 0; pack < tile.packs; ++pack) {
      if (!tile.fresh) prefetch(tile, pack);
      Cell cell = cell_of(tile, pack, tile.work_after_state);
      tile.failed[pack] = with_sizes(Form{}, tile.size, [&](auto... n) CW_LAMBDA {
        return Kernel::template apply<T>(cell, states[pack], n...).bits();
      });
    }
  } else {
    for (int pack = 0; pack < tile.packs; ++pack) {
      prefetch(tile, pack);
      Cell cell = cell_of(tile, pack, tile.work);
      tile.failed[pack] = with_sizes(Form{}, tile.size, [&](auto... n) CW_LAMBDA {
        return Kernel::template run<T>(cell, n...).bits();
      });
    }
  }
}

template <class Kernel, class Packed, template <int...> class Form, int... kSize>
bool try_form(Form<kSize...>, const int* size, cellwise::TileKernel& found) {
  constexpr bool kPaired = is_same<Form<>, PairedSizes<>>;
  constexpr bool kTileOnly = is_same<Form<>, TileSizes<>>;
  using T = std::conditional_t<kPaired, Paired<Scalar<Packed>>, Packed>;
  constexpr bool kGeneral = ((kSize == kAny) && ...);
  constexpr bool kWrongType = is_complex<Packed>
                                  ? kPaired || kTileOnly || is_same<Form<>, RealSizes<>>
                                  : is_same<Form<>, ComplexSizes<>>;
  if constexpr (!kWrongType && (kGeneral || kConstantSizes)) {
    int i = 0;
    if (((size[i++] == kSize || kSize == kAny) && ...)) {
      found = {run_tile<Kernel, T, Sizes<kSize...>>, Traits<T>::lanes, 0};
      if constexpr (TwoStage<Kernel>)
        found.state_bytes = sizeof(StateOf<Kernel, T, Sizes<kSize...>>);
      if constexpr (kGeneral || kTileOnly) {
        found.stream = find_dense_stream<Kernel, Packed>(size);
      } else {
        found.stream = find_stream<Kernel, Packed, kSize...>(size);
      }
      return true;
    }
  }
  return false;
}

// The first form that fits. `run` is null if none does.
template <class Kernel, class... Forms>
cellwise::TileKernel select_form(cellwise::DType dtype, const int* size) {
  using cellwise::DType;
  cellwise::TileKernel found{};
  const auto search = [&]<class T>(T*) {
    (void)(try_form<Kernel, T>(Forms{}, size, found) || ...);
  };
  if (dtype == DType::float32) search(static_cast<Pack<float>*>(nullptr));
  if (dtype == DType::float64) search(static_cast<Pack<double>*>(nullptr));
  if (dtype == DType::complex64) search(static_cast<Complex<Pack<float>>*>(nullptr));
  if (dtype == DType::complex128) search(static_cast<Complex<Pack<double>>*>(nullptr));
  return found;
}

template <int... kSize>
constexpr int count_sizes(Sizes<kSize...>) {
  return sizeof...(kSize);
}

template <class Kernel, class First, class... Rest>
constexpr cellwise::KernelEntry entry(const char* name) {
  return {name, count_sizes(First{}), select_form<Kernel, First, Rest...>};
}

// The usual forms of a kernel on square matrices, with any further sizes left free.
template <class Kernel, int... kOthers>
constexpr cellwise::KernelEntry square_entry(const char* name) {
  return entry<Kernel, Sizes<2, kOthers...>, Sizes<3, kOthers...>, RealSizes<4, kOthers...>,
               Sizes<kAny, kOthers...>>(name);
}

template <int kValue, int>
inline constexpr int kRepeated = kValue;

template <template <int...> class Form, int kSize, int... kPlace>
Form<kRepeated<kSize, kPlace>...> repeat_size(std::integer_sequence<int, kPlace...>);

// The form whose kCount sizes all equal kSize.
template <template <int...> class Form, int kSize, int kCount>
using Square = decltype(repeat_size<Form, kSize>(std::make_integer_sequence<int, kCount>{}));

// The usual forms of a kernel that iterates, and has kCount sizes.
template <class Kernel, int kCount = 1>
constexpr cellwise::KernelEntry iterative_entry(const char* name) {
  return entry<Kernel, Square<PairedSizes, 2, kCount>, Square<PairedSizes, 3, kCount>,
               Square<PairedSizes, 4, kCount>, Square<ComplexSizes, 2, kCount>,
               Square<Sizes, kAny, kCount>>(name);
}

// The same, for the operations that are worth more build time.
template <class Kernel, int... kOthers>
constexpr cellwise::KernelEntry tuned_square_entry(const char* name) {
  return entry<Kernel, Sizes<2, kOthers...>, Sizes<3, kOthers...>, Sizes<4, kOthers...>,
               RealSizes<5, kOthers...>, RealSizes<6, kOthers...>, RealSizes<7, kOthers...>,
               RealSizes<8, kOthers...>, RealSizes<9, kOthers...>, Sizes<kAny, kOthers...>>(name);
}

}  // namespace cw

// Ends kernels/<family>.cpp, inside namespace cw.
#define CW_KERNEL_FAMILY(family, ...)                                \
  constexpr cellwise::KernelEntry kEntries[] = {__VA_ARGS__};        \
  extern constinit const cellwise::KernelFamily family##_kernels = { \
      kEntries, sizeof kEntries / sizeof kEntries[0]}
