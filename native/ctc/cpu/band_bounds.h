// The bounds that make pruning to the band safe. docs/method.md has the idea.
//
// The paths through a cell are worth alpha * beta. Given an upper bound on beta and a lower bound
// on the total, a cell may be dropped if
//
//   alpha * (bound on beta) < (bound on the total) * kNegligible / (number of cells)
//
// Each lost path has a first dropped cell, and the paths that share one are worth at most its alpha
// times the bound on beta. So all lost paths together carry less than kNegligible of the total.
// None of this needs normalised scores. In the Viterbi semiring, a path through a dropped cell is
// strictly worse than the beam's, so every best path survives, and ties are broken as in the whole
// lattice.
//
// Nothing in this file is a heuristic. Every value is a natural logarithm.
#pragma once

#include <cmath>

#include "ctc/cpu/selection.h"
#include "math/viterbi.h"

namespace ctcx::cpu::CTCX_ISA {

inline constexpr double kLogOfZero = -kInfinity<double>;

// For each lane, an upper bound on the log of a renormalised cell, whose mantissa is below 2.
template <class V>
V log_upper_bound(Wide<V> cells) {
  return (cells.e + 1) * RealOf<V>(kLn2);
}

template <class V>
V log_upper_bound(Viterbi<V> cells) {
  return cells.score;
}

// An upper bound on the log of every cell in these strips.
template <class Cell, class V = typename Cell::Lane>
double largest_alpha(const Alpha<Cell>& alpha, Strips strips) {
  V largest = splat<V>(-kInfinity<RealOf<V>>);
  for (Index strip = strips.low; strip <= strips.high; ++strip) {
    const Pair<Cell>& cells = alpha.cells()[strip];
    largest = larger(largest, larger(log_upper_bound(cells.blank), log_upper_bound(cells.label)));
  }
  return max_of_lanes(largest);
}

// Drops the strips at either end whose cells are all below the threshold. One strip always stays.
template <class Cell>
Strips pruned(const Alpha<Cell>& alpha, Strips strips, double threshold) {
  const auto is_below = [&](Index i) { return largest_alpha(alpha, {i, i}) < threshold; };
  while (strips.low < strips.high && is_below(strips.high)) --strips.high;
  while (strips.low < strips.high && is_below(strips.low)) ++strips.low;
  return strips;
}

// An upper bound on what any run of frames can multiply a cell by, and so on beta.
//
// Two paths that leave one cell differ in the class of some frame. So all of them together are
// worth at most the total over every string of the sequence's own classes, which is the product
// over the frames of those classes' summed emissions. This leaves out the gains of a delay penalty.
template <class Cell, class V = typename Cell::Lane>
class BetaBound {
 public:
  BetaBound(Arena& arena, const Sizes& sizes, const Selection& selection)
      : selection_(selection), sums_(arena.take<double>(ceil_div(sizes.frames, kTileFrames) + 1)) {}

  // Tiles must be added in order, starting from the first.
  void add_tile(Tile tile, const Column<V, Cell>* emissions) {
    constexpr int W = kWidth<V>;
    double log = 0;
    for (int i = 0; i * W < tile.count; ++i) {
      Cell all = Cell::zero();
      V share;
      for (Index column = 0; column < selection_.columns(); ++column)
        if (selection_.is_own(column)) all = add(all, emissions[column][i], share);
      for (int t = 0; t < std::min(W, tile.count - i * W); ++t)
        log += log_of_first_lane(from_lane<V>(all, t));
    }
    const Index number = tile.begin / kTileFrames;
    if (number == 0) sums_[0] = 0;
    sums_[number + 1] = sums_[number] + log;
  }

  // The bound for the tiles from `begin` up to, but not including, `end`.
  double over_tiles(Index begin, Index end) const { return sums_[end] - sums_[begin]; }

 private:
  const Selection& selection_;
  double* const sums_;  // for each tile, the bound over all the tiles before it
};

// The right side of the inequality above, lowered by the most that rounding could add to it.
// `lower_bound` is the total of any subset of the paths. The result is kLogOfZero if nothing may be
// dropped.
template <class V>
double pruning_threshold(double lower_bound, const Sequence& sequence, Index own_classes) {
  // Past this many nats, a float no longer holds a cell's exponent exactly.
  constexpr double kMostNats = 1e7;
  if (!(std::abs(lower_bound) < kMostNats)) return kLogOfZero;

  // Cells are looked at once a tile, and the labels are padded to whole strips.
  const double tiles = double(ceil_div(sequence.frames, kTileFrames));
  const double cells = 2 * (double(sequence.labels) + kWidth<V>)*tiles;

  // Each frame rounds in the bound's sum over the classes, and in the recursion's own sums and
  // products. The logarithms that are compared with the threshold round in proportion to their
  // size.
  constexpr double kRoundingsPerClass = 3, kRoundingsPerFrame = 8, kRoundingsPerNat = 2;
  const double roundings =
      double(sequence.frames) * (kRoundingsPerClass * double(own_classes) + kRoundingsPerFrame) +
      kRoundingsPerNat * std::abs(lower_bound);
  const double rounding = roundings * std::numeric_limits<float>::epsilon();
  return lower_bound + std::log(WideLimits<RealOf<V>>::kNegligible / cells) - rounding;
}

}  // namespace ctcx::cpu::CTCX_ISA
