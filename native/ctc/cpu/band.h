// The forward pass over a long lattice, pruned to the band of cells that can affect the result.
//
// A first pass prunes with an ordinary beam. It may lose paths that matter, so its total serves
// only as a lower bound. The second pass gives the result, and drops only cells that this bound
// proves negligible. band_bounds.h has the proof, and band_cost.h guesses whether the two passes
// will be faster than one pass with no pruning. Every choice depends on the sequence alone, so its
// bits do not depend on its padding or its batch.
#pragma once

#include "ctc/cpu/band_bounds.h"
#include "ctc/cpu/band_cost.h"

namespace ctcx::cpu::CTCX_ISA {

template <class Cell>
class BandedForward {
 public:
  BandedForward(Arena& arena, const Sizes& sizes, const Selection& selection,
                Lattice<Cell>& lattice)
      : selection_(selection), lattice_(lattice), beta_bound_(arena, sizes, selection) {}

  // Takes the place of the lattice's `forward`, and returns the log of the total. `emit` is called
  // exactly once for each tile, in order. `emit_again` gives the same emissions any number of
  // times.
  template <class Emit, class EmitAgain>
  double run(const SequenceTask& task, Emit emit, EmitAgain emit_again) {
    const Index tiles = ceil_div(task.sequence.frames, kTileFrames);
    const double threshold = find_threshold(task.sequence, tiles, emit_again);
    const auto prune = [&](Index tile, Strips computed) {
      return pruned(lattice_.alpha(), computed,
                    threshold - beta_bound_.over_tiles(tile + 1, tiles));
    };
    return log_of_first_lane(threshold == kLogOfZero
                                 ? lattice_.forward(task.threads, emit, emit_again)
                                 : lattice_.forward(emit, prune));
  }

 private:
  using V = typename Cell::Lane;
  static constexpr int W = kWidth<V>;

  // The log of the least alpha * beta that matters, or kLogOfZero for a pass with no pruning.
  template <class Emit>
  double find_threshold(const Sequence& sequence, Index tiles, Emit emit) {
    if (lattice_.alpha().has_delay_penalty()) return kLogOfZero;  // the bound on beta would fail
    const Index own_classes = selection_.own_classes();
    BandCost cost(sequence, own_classes);
    if (!cost.is_worth_trying()) return kLogOfZero;

    double lower_bound = kLogOfZero;
    for (const double beam : {kNarrowBeam, kWideBeam}) {
      lower_bound = std::max(lower_bound, beam_pass(beam, cost, emit));
      if (lower_bound == kLogOfZero) continue;
      if (cost.is_narrow_enough(beta_bound_.over_tiles(0, tiles) - lower_bound)) break;
    }
    return pruning_threshold<V>(lower_bound, sequence, own_classes);
  }

  // Returns the log of the total over the paths that stay in the beam, or kLogOfZero if the cost
  // model gives up. A pass that reaches the end has also completed the bound on beta.
  template <class Emit>
  double beam_pass(double beam, BandCost& cost, Emit emit) {
    cost.start_beam_pass(beam);
    const auto emit_and_bound = [&](Tile tile, const Tables<Cell>& tables) {
      emit(tile, tables);
      beta_bound_.add_tile(tile, tables.emissions);
    };
    const auto prune = [&](Index tile, Strips computed) {
      const double best = largest_alpha(lattice_.alpha(), computed);
      const Strips kept = pruned(lattice_.alpha(), computed, best - beam);
      const double gap = beta_bound_.over_tiles(0, tile + 1) - best;
      return cost.record_tile(computed.count() * W, kept.count() * W, gap) ? kept : Strips::none();
    };
    return log_of_first_lane(lattice_.forward_only(emit_and_bound, prune));
  }

  const Selection& selection_;
  Lattice<Cell>& lattice_;
  BetaBound<Cell> beta_bound_;
};

}  // namespace ctcx::cpu::CTCX_ISA
