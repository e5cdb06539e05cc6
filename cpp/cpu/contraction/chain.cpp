#include "cpu/contraction/chain.hpp"

#include <algorithm>
#include <stdexcept>

#include "cpu/contraction/direct.hpp"

namespace cellwise {
namespace {

// The driver counts cells in packs, even where the kernel has none.
constexpr int kDirectLanes = 8;

struct Context {
  const Chain& chain;
  const Invocation& invocation;
};

// An operand or an intermediate, in the tile.
struct Packs {
  char* data;
  Index pack_bytes;
};

void multiply(const Link& link, const Packs* packs, int count, const CellProducts& kernels,
              Lookahead& prefetch) {
  const Packs &a = packs[link.a], &b = packs[link.b], &c = packs[link.c];
  CellProduct p{a.data,
                b.data,
                c.data,
                a.pack_bytes,
                b.pack_bytes,
                c.pack_bytes,
                count,
                static_cast<int>(link.batch.size()),
                static_cast<int>(link.summed.size()),
                link.batch.data(),
                nullptr,
                nullptr,
                link.summed.data(),
                &prefetch};
  for_each_piece(std::ssize(link.rows), kernels.side, [&](Index m, Index rows) {
    for_each_piece(std::ssize(link.columns), kernels.side, [&](Index n, Index columns) {
      p.rows = &link.rows[m], p.columns = &link.columns[n];
      kernels.block[rows - 1][columns - 1](p);
    });
  });
}

void run_epilogue(const Context& context, const Packs* packs, int count, Workspace& work) {
  const Chain& chain = context.chain;
  const int isa = context.invocation.isa, vector_bytes = operations(isa).vector_bytes;
  const Packs& sum = packs[chain.stored.size() + chain.intermediates.size() - 1];
  Interpreter interpreter(chain.epilogue, context.invocation.constants, isa, work);
  for (int i = 0; i < chain.epilogue.ports(); ++i) {
    const Program::Port& port = chain.epilogue.port(i);
    const bool is_sum = port.array == Program::kSum;
    interpreter.connect(i, (is_sum ? sum : packs[port.array]).data + port.part * vector_bytes,
                        part_count(is_sum ? chain.type : chain.stored[port.array]));
  }
  interpreter.run(count * sum.pack_bytes / item_bytes(chain.type));
}

// Lists the lines that the driver will soon need.
Lookahead look_ahead(const Tile& tile, Index blocks, Workspace& work) {
  const std::span ranges(tile.prefetch, tile.prefetches);
  const auto lines_in = [&](const Prefetch& range) {
    return (range.pack_bytes * tile.packs + 63) / 64;
  };
  Index count = 0;
  for (const Prefetch& range : ranges) count += lines_in(range);
  const char** const lines = static_cast<const char**>(work.take(count * Index{sizeof(char*)}));
  const char** end = lines;
  for (const Prefetch& range : ranges) {
    for (Index i = 0, last = lines_in(range); i < last; ++i) *end++ = range.next + 64 * i;
  }
  return {lines, end, (count + blocks - 1) / blocks};
}

void run_tile(Tile& tile) {
  const auto& context = *static_cast<const Context*>(tile.context);
  const Chain& chain = context.chain;
  const int isa = context.invocation.isa;
  if (chain.direct_cells > 0) return run_direct(chain, isa, tile);
  Workspace work = tile.work;
  Packs packs[2 * Chain::kMostArrays];
  Packs* next = packs;
  for (int i = 0; i < tile.operands; ++i) *next++ = {tile.data[i], tile.pack_bytes[i]};
  for (const int vectors : chain.intermediates) {
    const Index bytes = Index{vectors} * operations(isa).vector_bytes;
    *next++ = {static_cast<char*>(work.take(bytes * tile.packs)), bytes};
  }
  const auto& kernels =
      part_of(chain.type) == DType::float32 ? float_cell_products(isa) : double_cell_products(isa);
  const auto kernels_for = [&](const Link& link) -> const CellProducts& {
    if (part_count(chain.type) == 1) return kernels.real;
    return link.conjugate_a ? kernels.conjugating : kernels.complex;
  };
  Index blocks = 0;
  for (const Link& link : chain.links) {
    const int side = kernels_for(link).side;
    const auto pieces = [&](const auto& all) {
      return (static_cast<int>(all.size()) + side - 1) / side;
    };
    blocks += std::ssize(link.batch) * pieces(link.rows) * pieces(link.columns) * tile.packs;
  }
  Lookahead prefetch = look_ahead(tile, blocks, work);
  for (const Link& link : chain.links)
    multiply(link, packs, tile.packs, kernels_for(link), prefetch);
  if (!chain.epilogue.empty()) run_epilogue(context, packs, tile.packs, work);
}

TileKernel select_kernel(DType, const int* size) { return {run_tile, size[0], 0}; }

}  // namespace

void Chain::resize(const Scale& scale) {
  for (const Index extent : views.back().shape) nanoseconds *= scale.ratio(extent);
  for (View& view : views) {
    scale.apply(view.shape);
    scale.apply(view.stride);
  }
}

void Chain::run(const Invocation& invocation) const {
  const int count = static_cast<int>(stored.size());
  if (count > kMostArrays || std::ssize(intermediates) > kMostArrays) {
    throw std::invalid_argument("a chain has too many arrays");
  }
  Context context{*this, invocation};
  const bool direct = direct_cells > 0;
  const int lanes =
      direct ? kDirectLanes : operations(invocation.isa).vector_bytes / item_bytes(part_of(type));
  Call call{type, {lanes}, {}, {}, count - results, -1, nanoseconds, &context};
  call.operands.reserve(count);
  Array arrays[kMostArrays];
  for (int i = 0; i < count; ++i) {
    const View& view = views[i];
    const bool complex = part_count(i < factors ? type : stored[i]) == 2;
    call.operands.push_back(
        {stored[i], complex, {view.shape.end() - view.cell_rank, view.shape.end()}, false, direct});
    arrays[i].data = invocation.data[i];
    arrays[i].dtype = stored[i];
    arrays[i].rank = static_cast<int>(view.shape.size());
    std::ranges::copy(view.shape, arrays[i].shape);
    std::ranges::copy(view.stride, arrays[i].stride);
  }
  const Array& result = arrays[count - 1];
  for (int a = 0; a < result.rank - views.back().cell_rank; ++a)
    call.nanoseconds /= static_cast<double>(result.shape[a]);
  run_batch(call, select_kernel, invocation.isa, {arrays, views.size()}, nullptr, invocation.poll);
}

}  // namespace cellwise
