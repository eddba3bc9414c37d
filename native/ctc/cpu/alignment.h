// Forced alignment on the CPU: the Viterbi path of one sequence. The lattice's backward pass serves
// as the backtrace, since in this semiring all the mass follows that one path.
#pragma once

#include "ctc/cpu/band.h"
#include "ctc/cpu/normalizers.h"
#include "ctc/paths.h"
#include "math/viterbi.h"

namespace ctcx::cpu::CTCX_ISA {

template <class Real>
class SequenceAlignment {
 public:
  SequenceAlignment(Arena& arena, const Align& op)
      : op_(op),
        selection_(arena, op.problem.sizes, op.problem.options.blank),
        lattice_(arena, op.problem.sizes, true),
        forward_(arena, op.problem.sizes, selection_, lattice_) {}

  void run(const SequenceTask& task) {
    const Sequence& sequence = task.sequence;
    const Index b = task.b;
    const Saved<Real> saved(task.normalizers, b);
    Normalizers<Real> rows(op_.problem, task);
    rows.find_up_to(op_.problem.sizes.frames);
    const auto emit = [&](Tile tile, const Tables<Viterbi<V>>& tables) {
      selection_.gather<V>(op_.problem.logits, tile, tables.scores);
      selection_.emissions<V>(saved, tile, tables, [](V score, V reference, Index, int) {
        return viterbi_emission(score, reference);
      });
    };

    const bool poisoned = sequence.is_poisoned(op_.problem.targets) || rows.any_poisoned();
    double best = poisoned ? kNaN<double> : -kInfinity<double>;
    if (sequence.feasible() && !poisoned) {
      selection_.start(op_.problem.targets, sequence, b, lattice_);
      best = forward_.run(task, emit, emit);
    }

    clear(saved, b, Real(best));
    if (!(best > -kInfinity<double>)) return;
    lattice_.backward(emit, [&](Tile tile, Column<V>* table) { read_path(saved, b, tile, table); });
    summarize(b, sequence.end);
  }

 private:
  using V = Vector<double>;
  static constexpr int W = kWidth<V>;

  // Writes the results of a sequence with no path.
  void clear(const Saved<Real>& saved, Index b, Real score) const {
    *op_.score.template at<Real>(b) = score;
    for (Index t = 0; t < op_.problem.sizes.frames; ++t) {
      path(b, t) = kNoClass;
      frame_score(b, t) = saved.normalizer(t).is_unused() ? 0 : score;
    }
    for (Index u = 0; u < op_.starts.shape[1]; ++u)
      *op_.starts.template at<std::int32_t>(b, u) = *op_.ends.template at<std::int32_t>(b, u) = -1;
  }

  // Writes the path on a tile's frames. On each of them, one column of the table holds all the
  // mass.
  void read_path(const Saved<Real>& saved, Index b, Tile tile, const Column<V>* table) const {
    for (int i = 0; i < tile.count; ++i) {
      Index column = 0;
      while (column + 1 < selection_.columns() && table[column][i / W][i % W] == 0) ++column;
      const Index t = selection_.frame(tile, i), emitted = selection_.class_of(column);
      path(b, t) = std::int32_t(emitted);
      frame_score(b, t) = saved.normalizer(t).log_probability(
          op_.problem.logits.number(b, t, emitted), op_.problem.options.normalize);
    }
  }

  // Finds each label's first and last frame, and the path's score.
  void summarize(Index b, Index end) const {
    const Index blank = op_.problem.options.blank;
    double sum = 0;
    for (Index t = 0, u = -1, before = kNoClass; t < end; ++t) {
      const Index here = path(b, t);
      if (here == kNoClass) continue;  // a skipped frame does not end a label
      sum += frame_score(b, t);
      if (bounds_label(here, before, blank))
        *op_.starts.template at<std::int32_t>(b, ++u) = std::int32_t(t);
      if (here != blank) *op_.ends.template at<std::int32_t>(b, u) = std::int32_t(t + 1);
      before = here;
    }
    // Scores as low as -1e30 can sum to -inf in Real, but -inf is reserved for "no path".
    *op_.score.template at<Real>(b) = clamped_to<Real>(sum);
  }

  std::int32_t& path(Index b, Index t) const { return *op_.path.template at<std::int32_t>(b, t); }
  Real& frame_score(Index b, Index t) const { return *op_.frame_scores.template at<Real>(b, t); }

  const Align& op_;
  Selection selection_;
  Lattice<Viterbi<V>> lattice_;
  BandedForward<Viterbi<V>> forward_;
};

}  // namespace ctcx::cpu::CTCX_ISA
