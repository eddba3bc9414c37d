// Checkpointing, which bounds the memory that the backward pass needs.
//
// The shares of a whole lattice would take memory in proportion to T * L, so only those of one
// segment are held. The forward pass pushes copies of alpha, the checkpoints, onto a stack. When
// the backward pass leaves a segment, the one before is computed again from a checkpoint.
//
// There are three plans, for lattices of rising size, and all give the same bits:
//   - One segment covers the lattice, and there are no checkpoints.
//   - Flat: each segment has a checkpoint.
//   - Nested: a segment is one tile, and checkpoints are far apart. When the backward pass reaches
//     a gap between two, it splits the gap with further checkpoints, as many times as it takes.
#pragma once

#include <algorithm>

#include "base/arena.h"
#include "ctc/cpu/shape.h"

namespace ctcx::cpu::CTCX_ISA {

// `Cells` is the alpha of one strip, and `Shares` is what one strip records on one tile.
template <class Cells, class Shares>
class Checkpoints {
 public:
  Checkpoints() = default;

  // Takes room for any lattice up to this size, even if none of it is pruned. The mass may be as
  // wide as the labels, as when a transcript is spoken twice, and untouched pages cost nothing.
  Checkpoints(Arena& arena, Index tiles, Index strips)
      : shares_(static_cast<Shares*>(arena.take_bytes(room(tiles, strips)))),
        entries_(arena.take<Entry>(tiles)) {}

  // Chooses the plan for one lattice.
  void start(Index tiles, Index strips) {
    const bool flat = flat_room(tiles, strips) <= kMostFlatBytes;
    segment_tiles_ = flat ? Flat::length(tiles, strips) : 1;
    spacing_ = flat ? segment_tiles_ : ceil_div(tiles, outer_room(strips) / (strips * kCellBytes));
    segment_begin_ = tiles;
    stack_end_ = reinterpret_cast<Cells*>(shares_ + segment_tiles_ * strips);
    depth_ = 0;
  }

  // The shares of the current segment.

  Index segment_tiles() const { return segment_tiles_; }

  // Begins a segment at `tile`, with room for this many strips on each of its tiles. Asking for no
  // more strips than are needed keeps a narrow band from touching much memory.
  void start_segment(Index tile, Index strips) { segment_begin_ = tile, segment_strips_ = strips; }
  bool precedes_segment(Index tile) const { return tile < segment_begin_; }
  Shares* shares_at(Index tile) const {
    return shares_ + (tile - segment_begin_) * segment_strips_;
  }

  // The stack of checkpoints.

  // Whether the forward pass takes a checkpoint before this tile.
  bool is_due(Index tile) const { return tile % spacing_ == 0; }

  void push(Index tile, const Cells* alpha, Strips strips) {
    reserve(tile, strips);
    copy_into(entries_[depth_ - 1], alpha, strips);
  }

  // `push` in two steps, for several threads. Once every checkpoint that is due has been reserved,
  // each thread fills in its own part when it comes to the tile.
  void reserve(Index tile, Strips strips) {
    entries_[depth_++] = {tile, strips, stack_end_};
    stack_end_ += strips.count();
  }
  void fill(Index tile, const Cells* alpha, Strips part) const {
    copy_into(entries_[tile / spacing_], alpha, part);
  }

  // Sets `alpha` back to the start of the segment that ends with `last_tile`, and returns the
  // segment's first tile. `needed_at(tile)` gives the strips that matter before a tile, and
  // `advance(tile)` takes `alpha` across one.
  template <class NeededAt, class Advance>
  Index rewind(Index last_tile, Cells* alpha, const Cells& zeros, NeededAt needed_at,
               Advance advance) {
    Index tile = entries_[depth_ - 1].tile;
    restore_last(alpha, needed_at(tile), zeros);
    while (last_tile - tile >= segment_tiles_) {  // only under the nested plan
      const Index spacing = ceil_div(last_tile - tile + 1, kSplits);
      while (tile + spacing <= last_tile) {
        for (const Index end = tile + spacing; tile < end; ++tile) advance(tile);
        push(tile, alpha, needed_at(tile));
      }
    }
    stack_end_ -= entries_[--depth_].strips.count();
    return tile;
  }

 private:
  static constexpr Index kCellBytes = sizeof(Cells), kShareBytes = sizeof(Shares);
  static constexpr Index kMostOneSegmentBytes = 2 << 20, kMostFlatBytes = 1 << 30;
  using Flat = Segments<kMostOneSegmentBytes, kShareBytes, kCellBytes>;

  // Under the nested plan, the forward pass takes at least this many checkpoints, the outer ones.
  // With so many, computing the gaps again adds only a few percent to an unpruned lattice's time.
  static constexpr Index kFewestOuter = 96;
  static constexpr Index kSplits = 16;  // the number of parts into which a gap is split

  // One checkpoint. Their cells lie end to end, so that a narrow band touches little memory.
  struct Entry {
    Index tile;
    Strips strips;
    Cells* cells;
  };

  static void copy_into(const Entry& entry, const Cells* alpha, Strips part) {
    part = part.within(entry.strips);
    if (part.count() > 0)
      std::copy_n(alpha + part.low, part.count(), entry.cells + (part.low - entry.strips.low));
  }

  void restore_last(Cells* alpha, Strips wanted, const Cells& zeros) const {
    const Entry& entry = entries_[depth_ - 1];
    for (Index strip = wanted.low; strip <= wanted.high; ++strip)
      alpha[strip] = entry.strips.holds(strip) ? entry.cells[strip - entry.strips.low] : zeros;
  }

  // The bytes that the flat plan takes, that the outer checkpoints take, and that are enough for
  // whichever plan is chosen.
  static Index flat_room(Index tiles, Index strips) {
    return Flat::share_room(tiles, strips) * kShareBytes +
           Flat::checkpoint_room(tiles, strips) * kCellBytes;
  }
  static Index outer_room(Index strips) {
    return std::max(kFewestOuter * strips * kCellBytes, kMostFlatBytes / 2);
  }
  static Index room(Index tiles, Index strips) {
    if (flat_room(tiles, strips) <= kMostFlatBytes) return flat_room(tiles, strips);
    Index bytes = strips * kShareBytes + outer_room(strips);
    for (Index gap = ceil_div(tiles, kFewestOuter); gap > 1; gap = ceil_div(gap, kSplits))
      bytes += (kSplits - 1) * strips * kCellBytes;
    return std::max(bytes, kMostFlatBytes);
  }

  Shares* shares_ = nullptr;  // the stack's cells follow these
  Entry* entries_ = nullptr;
  Cells* stack_end_ = nullptr;
  Index depth_ = 0;
  Index spacing_ = 0;  // the tiles between the forward pass's checkpoints
  Index segment_tiles_ = 0, segment_begin_ = 0, segment_strips_ = 0;
};

}  // namespace ctcx::cpu::CTCX_ISA
