// The shape of one sequence's lattice: its sizes in tiles and strips, and what each label emits.
// ctc/tiling.h defines those words.
#pragma once

#include <algorithm>

#include "base/arena.h"
#include "ctc/cpu/tables.h"
#include "ctc/pairs.h"
#include "ctc/targets.h"
#include "ctc/tiling.h"

namespace ctcx::cpu::CTCX_ISA {

// The strips from `low` to `high`, both included.
struct Strips {
  Index low, high;

  static Strips none() { return {0, -1}; }

  Index count() const { return std::max<Index>(high - low + 1, 0); }
  bool holds(Index strip) const { return low <= strip && strip <= high; }
  Strips within(Strips other) const {
    return {std::max(low, other.low), std::min(high, other.high)};
  }
};

// The shares that one strip records on each frame of one tile.
template <class Mass>
using TileShares = std::array<Pair<Mass>, kTileFrames>;

template <class V>
struct LatticeShape {
  static constexpr int W = kWidth<V>;

  // L labels make L + 1 pairs, the last of which holds only the final blank.
  static Index strips_for(Index labels) { return labels / W + 1; }
  static Index tiles_for(Index frames) { return ceil_div(frames, kTileFrames); }

  LatticeShape(Arena& arena, const Sizes& sizes)
      : label_columns(arena.take<std::int32_t>(strips_for(sizes.labels) * W)),
        differs(arena.take<MaskOf<V>>(strips_for(sizes.labels))) {}

  // Describes a sequence whose tables have `column_count` columns. Label u has `column_of(u)`.
  template <class ColumnOf>
  void set(Index frame_count, Index label_count, Index column_count, Index column_of_blank,
           ColumnOf column_of) {
    frames = frame_count, labels = label_count;
    columns = column_count, blank_column = column_of_blank;
    strips = strips_for(labels), tiles = tiles_for(frames);
    std::int32_t* const to = label_columns;
    for (Index u = 0; u < label_count; ++u) to[u] = std::int32_t(column_of(u));
    std::fill(to + label_count, to + strips * W, std::int32_t(column_of_blank));
    auto* const lanes =
        reinterpret_cast<std::remove_reference_t<decltype((*differs)[0])>*>(differs);
    lanes[0] = 0;
    for (Index u = 1, end = strips * W; u < end; ++u) lanes[u] = to[u] != to[u - 1] ? -1 : 0;
  }

  Tile tile_at(Index tile) const {
    const Index begin = tile * kTileFrames;
    return {begin, int(std::min<Index>(kTileFrames, frames - begin))};
  }

  Index frames = 0, labels = 0, tiles = 0, strips = 0;
  Index columns = 0, blank_column = 0;  // in the tables of emissions and posteriors
  std::int32_t* const label_columns;    // each label's column, padded to whole strips
  MaskOf<V>* const differs;             // for each strip, which labels differ from the one before
};

}  // namespace ctcx::cpu::CTCX_ISA
