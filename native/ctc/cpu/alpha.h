// The forward recursion on the CPU: takes alpha across one tile of frames, in any semiring.
//
// ctc/pairs.h has the step of one frame. Here a strip takes that step on all the frames of a tile
// before the next strip starts, so its cells stay in registers.
#pragma once

#include "base/interrupt.h"
#include "ctc/cpu/shape.h"
#include "math/viterbi.h"

namespace ctcx::cpu::CTCX_ISA {

template <class V>
double log_of_first_lane(Wide<V> cells) {
  return log_of(Wide<RealOf<V>>{cells.m[0], cells.e[0]});
}

template <class V>
double log_of_first_lane(Viterbi<V> cells) {
  return cells.score[0];
}

// All that a strip needs from the strip below it: the cells of that strip's labels, as they were
// before each frame of a tile. Only their last lane is read.
template <class Cell>
struct Halo {
  // Below the lowest strip, every cell is zero.
  CTCX_SHARED Halo() {
    for (Cell& cell : labels) cell = Cell::zero();
  }

  Cell labels[kTileFrames];
};

// The forward variables of one sequence, after the frames that they have crossed so far. Several
// threads may advance strips that do not overlap.
template <class Cell>
class Alpha {
 public:
  using V = typename Cell::Lane;
  using Mass = typename Cell::Mass;
  using Shares = TileShares<Mass>;

  Alpha(Arena& arena, const Sizes& sizes, const LatticeShape<V>& shape, double delay_penalty)
      : shape_(shape),
        delay_penalty_(delay_penalty),
        cells_(arena.take<Pair<Cell>>(shape.strips_for(sizes.labels))) {}

  static Pair<Cell> zeros() { return {Cell::zero(), Cell::zero()}; }

  bool has_delay_penalty() const { return delay_penalty_ != 0; }
  Pair<Cell>* cells() const { return cells_; }  // indexed by strip

  // Before the first frame, every path is in the first blank. This sets only the first strip.
  void start() const {
    cells_[0] = {select<V>(is_lane<V>(0), Cell::one(), Cell::zero()), Cell::zero()};
  }

  void clear(Strips strips) const {
    for (Index strip = strips.low; strip <= strips.high; ++strip) cells_[strip] = zeros();
  }

  // Takes `strips` across a tile. `halo` comes in as that of the strip below them, and is left
  // as that of their highest. Unless `shares` is null, it gets an entry for each of the strips.
  void advance_tile(Tile tile, Strips strips, const Column<V, Cell>* emissions, Halo<Cell>& halo,
                    Shares* shares) const {
    poll_interrupt(tile.count * ((strips.high - strips.low) * W + shape_.columns));
    const auto with_gains = [&](const auto& gains) {
      shares ? advance_all<true>(tile.count, strips, emissions, gains, halo.labels, shares)
             : advance_all<false>(tile.count, strips, emissions, gains, halo.labels, shares);
    };
    if constexpr (TakesGains<Cell>) {
      if (has_delay_penalty()) return with_gains(gains_of(tile));
    }
    with_gains(std::array<NoGain, kTileFrames>{});
  }

  // After the last frame, gives the total over all paths in every lane. A path ends in the final
  // blank or in the last label, and `share_of_label` gets the label's share. Cells outside `live`
  // count as zero.
  Cell total(Strips live, Mass& share_of_label) const {
    const auto pair_at = [&](Index u) {
      return u >= 0 && live.holds(u / W) ? from_lane<V>(cells_[u / W], u % W) : zeros();
    };
    return add(pair_at(shape_.labels).blank, pair_at(shape_.labels - 1).label, share_of_label);
  }

 private:
  static constexpr int W = kWidth<V>;
  static constexpr bool kHasRoomForThree = std::is_same_v<Cell, Wide<V>> && W == 16;

  std::array<Wide<V>, kTileFrames> gains_of(Tile tile) const {
    std::array<Wide<V>, kTileFrames> gains;
    for (int t = 0; t < kTileFrames; ++t) {
      const auto [m, e] = entry_gain<RealOf<V>>(delay_penalty_, tile.begin + t, shape_.frames);
      gains[t] = {splat<V>(m), splat<V>(e)};
    }
    return gains;
  }

  // Within a strip, each frame must wait for the result of the frame before. So strips go two at a
  // time, and the processor works on one while the other waits. Where the registers have room, an
  // odd one at the end joins the last two.
  template <bool kKeepShares, class Gains>
  void advance_all(int frames, Strips strips, const Column<V, Cell>* emissions, const Gains& gains,
                   Cell* __restrict halo, Shares* all_shares) const {
    const auto [first, last] = strips;
    Cell blanks[kTileFrames];
    for (int t = 0; t < frames; ++t) spread<V>(emissions[shape_.blank_column], t, blanks[t]);
    const LabelEmissions<Cell> labels(emissions, shape_.columns, frames, last - first + 1);
    for (Index strip = first; strip <= last; strip += 2) {
      Shares* shares = kKeepShares ? all_shares + (strip - first) : nullptr;
      if constexpr (kHasRoomForThree) {
        if (strip + 2 == last)
          return advance_strips<3, kKeepShares>(strip, frames, blanks, labels, gains, halo, shares);
      }
      strip < last
          ? advance_strips<2, kKeepShares>(strip, frames, blanks, labels, gains, halo, shares)
          : advance_strips<1, kKeepShares>(strip, frames, blanks, labels, gains, halo, shares);
    }
  }

  template <int kStrips, bool kKeepShares, class Gains>
  CTCX_SHARED void advance_strips(Index first, int frames, const Cell* blanks,
                                  const LabelEmissions<Cell>& emissions, const Gains& gains,
                                  Cell* halo, Shares* shares) const {
    Cell labels[kStrips][kTileFrames];
    Pair<Cell> pairs[kStrips];
    const MaskOf<V>* differs = shape_.differs + first;
#pragma GCC unroll 3
    for (int k = 0; k < kStrips; ++k) {
      emissions.of_strip(shape_.label_columns + (first + k) * W, labels[k]);
      pairs[k] = cells_[first + k];
    }
    for (int t = 0; t < frames; ++t) {
      Cell lefts[kStrips];
#pragma GCC unroll 3
      for (int k = 0; k < kStrips; ++k)
        lefts[k] = from_left<V>(k == 0 ? halo[t] : pairs[k - 1].label, pairs[k].label);
      halo[t] = pairs[kStrips - 1].label;
#pragma GCC unroll 3
      for (int k = 0; k < kStrips; ++k) {
        const auto [blank, label] =
            advance(pairs[k], lefts[k], differs[k], {blanks[t], labels[k][t]}, gains[t]);
        // The members are stored one by one, since GCC would copy a whole pair through the stack.
        if constexpr (kKeepShares) shares[k][t].blank = blank, shares[k][t].label = label;
      }
    }
#pragma GCC unroll 3
    for (int k = 0; k < kStrips; ++k)
      cells_[first + k] = {renormalize(pairs[k].blank), renormalize(pairs[k].label)};
  }

  const LatticeShape<V>& shape_;
  const double delay_penalty_;
  Pair<Cell>* const cells_;
};

}  // namespace ctcx::cpu::CTCX_ISA
