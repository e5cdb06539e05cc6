#include "cpu/transfer.hpp"

#include <algorithm>
#include <stdexcept>

namespace cellwise {
namespace {

struct CellAxis {
  int extent;
  Index stride;
  int slot_step;
};

// Lists a cell's numbers by ascending address, where its axes nest.
CellMap map_cell(const Operand& operand, const Array& array, Arena& arena) {
  const int cell_rank = static_cast<int>(operand.cell_shape.size());
  const Index part_bytes = item_bytes(part_of(array.dtype));
  const Index* stride = array.stride + array.rank - cell_rank;
  CellAxis axes[kMaxCellRank + 1] = {{part_count(array.dtype), part_bytes, 1}};
  int count = axes[0].extent, slot_step = operand.complex ? 2 : 1, first_slot = 0;
  Index first_offset = 0;
  for (int a = cell_rank - 1, rank = 1; a >= 0; --a, ++rank) {
    CellAxis axis{operand.cell_shape[a], stride[a], slot_step};
    slot_step *= axis.extent;
    count *= axis.extent;
    if (axis.stride < 0) {
      first_offset += (axis.extent - 1) * axis.stride;
      first_slot += (axis.extent - 1) * axis.slot_step;
      axis = {axis.extent, -axis.stride, -axis.slot_step};
    }
    int place = rank;
    for (; place > 0 && axes[place - 1].stride > axis.stride; --place)
      axes[place] = axes[place - 1];
    axes[place] = axis;
  }

  Index* offset = arena.take<Index>(count + 1);
  int* slot = arena.take<int>(count + 1);
  offset[0] = first_offset;
  slot[0] = first_slot;
  int run = 1;
  for (int a = 0, listed = 1; a <= cell_rank && count > 0; listed *= axes[a++].extent) {
    const CellAxis& axis = axes[a];
    if (run == listed && axis.stride == run * part_bytes) run *= axis.extent;
    for (int e = listed; e < listed * axis.extent; ++e) {
      offset[e] = offset[e - listed] + axis.stride;
      slot[e] = slot[e - listed] + axis.slot_step;
    }
  }
  return {count, offset, slot, run, 0, 0, nullptr, nullptr};
}

// Reading may span the gaps between a cell's numbers, but never passes its first or last.
void add_windows(CellMap& map, Index bytes, bool input, const Moves& moves, Arena& arena) {
  const int wide = moves.wide_window;
  const int width = map.run % wide == 0 || map.run > wide * 3 / 2 ? wide : moves.narrow_window;
  const bool within_runs = map.run >= width;
  if (!within_runs) {
    if (!input || map.count < 2 || map.offset[map.count - 1] - map.offset[0] < (width - 1) * bytes)
      return;
    for (int e = 1; e < map.count; ++e) {
      const Index gap = map.offset[e] - map.offset[e - 1];
      if (gap <= 0 || gap % bytes != 0) return;
    }
  }

  const Index most = within_runs ? map.count / map.run * (map.run / width + 1) : map.count;
  Index* offset = arena.take<Index>(most);
  int* slot = arena.take<int>(most * width);
  int windows = 0;
  for (int e = 0; e < map.count; ++windows) {
    // The last window of a stretch moves back to end with it, and so repeats some numbers.
    const int begin = within_runs ? e - e % map.run : 0;
    const int end = within_runs ? begin + map.run : map.count;
    const Index start = offset[windows] =
        std::min(map.offset[e], map.offset[end - 1] - (width - 1) * bytes);
    while (e > begin && map.offset[e - 1] >= start) --e;
    int* slots = slot + windows * width;
    std::fill_n(slots, width, -1);
    for (; e < end && map.offset[e] < start + width * bytes; ++e) {
      slots[(map.offset[e] - start) >> (bytes == 4 ? 2 : 3)] = map.slot[e];
    }
  }
  if (windows == map.count) return;
  map.windows = windows;
  map.width = width;
  map.window_offset = offset;
  map.window_slot = slot;
}

}  // namespace

Transfer::Transfer(const Operand& operand, const Array& array, bool input, DType tile_type,
                   const Moves& moves, Index cells, Arena& arena)
    : moves_(&moves),
      gather_(moves.gather),
      scatter_(moves.scatter),
      stored_bytes_(item_bytes(part_of(array.dtype))),
      tile_bytes_(item_bytes(tile_type)),
      map_(map_cell(operand, array, arena)),
      convert_(nullptr),
      staged_map_(map_) {
  const DType part = part_of(array.dtype);
  const int parts = part_count(array.dtype), tile_parts = operand.complex ? 2 : 1;
  if (part != tile_type) convert_ = input ? moves.reader(part) : moves.writer(part);
  if ((part != tile_type && !convert_) || parts > tile_parts || (!input && parts < tile_parts)) {
    throw std::invalid_argument("an operand's dtype does not suit the kernel");
  }
  if (convert_) {
    Index* offset = arena.take<Index>(map_.count);
    for (int e = 0; e < map_.count; ++e) offset[e] = Index{e} * tile_bytes_;
    staged_map_.offset = offset;
    staged_map_.run = std::max(map_.count, 1);
  }
  if (cells > 1) add_windows(convert_ ? staged_map_ : map_, tile_bytes_, input, moves, arena);
}

void Transfer::use_frame(const int* slots, Arena& arena) {
  const auto renumbered = [&](const int* old, int count) {
    int* const fresh = arena.take<int>(count);
    for (int i = 0; i < count; ++i) fresh[i] = old[i] < 0 ? -1 : slots[old[i]];
    return fresh;
  };
  CellMap& map = convert_ ? staged_map_ : map_;
  map.slot = renumbered(map.slot, map.count);
  map.window_slot = renumbered(map.window_slot, map.windows * map.width);
  gather_ = moves_->gather_box, scatter_ = moves_->scatter_box;
}

void Transfer::gather(const Cells& cells, const Slots& slots, char* staging) const {
  if (!convert_) return gather_(map_, cells, slots);
  convert(cells, staging, true);
  gather_(staged_map_, staged(cells, staging), slots);
}

void Transfer::scatter(const Cells& cells, const Slots& slots, char* staging) const {
  if (!convert_) return scatter_(map_, cells, slots);
  scatter_(staged_map_, staged(cells, staging), slots);
  convert(cells, staging, false);
}

Cells Transfer::staged(const Cells& cells, char* staging) const {
  return {staging, staging_bytes(), nullptr, cells.count};
}

// Converts along whichever direction is longest: the whole tile, across the cells, or along runs.
void Transfer::convert(const Cells& cells, char* staging, bool input) const {
  const auto stretch = [&](char* memory, Index step, Index at, Index staged_step, Index count) {
    char* staged = staging + at * tile_bytes_;
    if (input) {
      convert_(memory, step, staged, staged_step * tile_bytes_, count);
    } else {
      convert_(staged, staged_step * tile_bytes_, memory, step, count);
    }
  };
  const Index count = map_.count, run = map_.run;
  if (!cells.offset && run == count && cells.step == count * stored_bytes_) {
    stretch(cells.first + map_.offset[0], stored_bytes_, 0, 1, count * cells.count);
  } else if (!cells.offset && run < cells.count) {
    for (Index e = 0; e < count; ++e)
      stretch(cells.first + map_.offset[e], cells.step, e, count, cells.count);
  } else {
    for (Index c = 0; c < cells.count; ++c) {
      char* cell = cells.first + (cells.offset ? cells.offset[c] : c * cells.step);
      for (Index e = 0; e < count; e += run)
        stretch(cell + map_.offset[e], stored_bytes_, c * count + e, 1, run);
    }
  }
}

}  // namespace cellwise
