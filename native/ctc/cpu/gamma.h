// The backward pass on the CPU: takes gamma, the posterior of each state, back across one tile.
//
// There is no beta recursion. A mass of 1 starts in the final states and flows back along the
// shares that the forward pass recorded. The mass in a state is its posterior, alpha * beta /
// total. Most states hold none, so only the range of strips that holds some is visited.
#pragma once

#include "base/interrupt.h"
#include "ctc/cpu/shape.h"

namespace ctcx::cpu::CTCX_ISA {

template <class V, class Mass>
class Gamma {
 public:
  using Shares = TileShares<Mass>;

  // Takes no memory unless the backward pass is `needed`.
  Gamma(Arena& arena, const Sizes& sizes, const LatticeShape<V>& shape, bool needed)
      : shape_(shape),
        masses_(arena.take<Pair<Mass>>(needed ? shape.strips_for(sizes.labels) : 0)),
        posteriors_(arena.take<Column<V, Mass>>(needed ? sizes.columns() : 0)) {}

  // Divides the mass between the last label, which gets `share_of_label`, and the final blank.
  void start(Mass share_of_label) {
    const Goal end = Goal::end_of(shape_.labels, shape_.frames);
    std::fill_n(masses_, shape_.strips, Pair<Mass>{});
    masses_[end.high / W].blank = select<V>(is_lane<V>(end.high % W), 1 - share_of_label, Mass{});
    masses_[end.low / W].label = select<V>(is_lane<V>(end.low % W), share_of_label, Mass{});
    low_ = end.low / W, high_ = end.high / W;
  }

  // Drops the strips at either end whose mass is negligible, and returns the others. The forward
  // pass must have reached both end strips, since they hold mass, and so every strip between them.
  Strips trim() {
    const auto drop = [this](Index strip) {
      if (low_ == high_ || matters(masses_[strip].blank + masses_[strip].label)) return false;
      masses_[strip] = Pair<Mass>{};
      return true;
    };
    while (drop(high_)) --high_;
    while (drop(low_)) ++low_;
    return {low_, high_};
  }

  // Takes the mass back across a tile, and returns the table of each class's posteriors on its
  // frames. `all_shares` has an entry for each strip from `first` up.
  Column<V, Mass>* retreat_tile(Tile tile, const Shares* all_shares, Index first) {
    const int frames = tile.count;
    poll_interrupt(frames * ((high_ - low_) * W + shape_.columns));
    std::fill_n(posteriors_, shape_.columns, Column<V, Mass>{});

    Mass blanks[kTileFrames] = {};
    Mass halo[kTileFrames] = {};  // what flowed down from the strip above, on each frame
    // As in the forward recursion, strips go two at a time, so that one works while the other
    // waits.
    for (Index strip = high_; strip >= low_;) {
      const Shares* const shares = all_shares + (strip - first);
      const bool two = strip > low_;
      const Mass sent = two ? retreat_strips<2>(strip, frames, shares, blanks, halo)
                            : retreat_strips<1>(strip, frames, shares, blanks, halo);
      strip -= two ? 2 : 1;
      // Mass that leaves the lowest strip extends the range, and with it this loop.
      if (strip < low_ && low_ > first && matters(from_lane<V>(sent, 0))) --low_;
    }
    for (int t = 0; t < padded_frames<V>(frames); t += W) {
      Mass& sum = posteriors_[shape_.blank_column][t / W];
      sum = sum + sums_of_square<V>(blanks + t);
    }
    return posteriors_;
  }

 private:
  static constexpr int W = kWidth<V>;

  static bool matters(const Mass& mass) {
    return any_lane<V>(std::bit_cast<Parts<V, Mass>>(mass)[0] > WideLimits<RealOf<V>>::kNegligible);
  }

  // Takes `highest` and the strips just below it back across a tile. `shares` are those of
  // `highest`. Returns all that the lowest of them sent down.
  template <int kStrips>
  CTCX_SHARED Mass retreat_strips(Index highest, int frames, const Shares* shares, Mass* blanks,
                                  Mass* halo) {
    Mass labels[kStrips][kTileFrames], sent{};
    Pair<Mass> masses[kStrips];
    MaskOf<V> differs[kStrips];
#pragma GCC unroll 2
    for (int k = 0; k < kStrips; ++k) {
      masses[k] = masses_[highest - k], differs[k] = shape_.differs[highest - k];
      for (int t = frames; t < padded_frames<V>(frames); ++t) labels[k][t] = Mass{};
    }
    for (int t = frames - 1; t >= 0; --t) {
      Mass from_above = halo[t], in_blanks = blanks[t];
#pragma GCC unroll 2
      for (int k = 0; k < kStrips; ++k) {
        labels[k][t] = masses[k].label;
        in_blanks = in_blanks + masses[k].blank;
        const Mass to_left = retreat<V>(masses[k], shares[-k][t], differs[k]);
        masses[k].label = masses[k].label + from_right<V>(to_left, from_above);
        from_above = to_left;
      }
      halo[t] = from_above, blanks[t] = in_blanks;
      sent = sent + from_above;
    }
#pragma GCC unroll 2
    for (int k = 0; k < kStrips; ++k) masses_[highest - k] = masses[k];
    for (int k = 0; k < kStrips; ++k)
      add_to_posteriors(labels[k], frames, shape_.label_columns + (highest - k) * W);
    return sent;
  }

  // `by_frame[t]` has a lane for each label of a strip, but the table's lanes are frames.
  CTCX_SHARED void add_to_posteriors(const Mass* by_frame, int frames,
                                     const std::int32_t* label_columns) {
    Column<V, Mass>* const table = posteriors_;
    for (int t = 0; t < padded_frames<V>(frames); t += W) {
      Mass by_label[W];
      transpose_parts<V>([&](int i) { return &by_frame[t + i]; },
                         [&](int i) { return &by_label[i]; });
#pragma GCC unroll 16
      for (int i = 0; i < W; ++i) {
        Mass& sum = table[label_columns[i]][t / W];
        sum = sum + by_label[i];
      }
    }
  }

  const LatticeShape<V>& shape_;
  Pair<Mass>* const masses_;  // indexed by strip
  Column<V, Mass>* const posteriors_;
  Index low_ = 0, high_ = 0;  // the strips that hold mass
};

}  // namespace ctcx::cpu::CTCX_ISA
