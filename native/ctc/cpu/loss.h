// Computes one sequence's loss on the CPU and, if a gradient is wanted, saves its posteriors.
#pragma once

#include <cmath>

#include "ctc/cpu/band.h"
#include "ctc/cpu/gradient.h"
#include "ctc/cpu/normalizers.h"

namespace ctcx::cpu::CTCX_ISA {

template <class Real>
class SequenceLoss {
 public:
  SequenceLoss(Arena& arena, const Forward& op)
      : op_(op),
        selection_(arena, op.problem.sizes, op.problem.options.blank),
        lattice_(arena, op.problem.sizes, op.saved.given(), op.problem.options.delay_penalty),
        forward_(arena, op.problem.sizes, selection_, lattice_) {}

  // Returns whether the sequence has a path. Unless `gradient` is null, it is given the
  // exponentials and the posteriors as they are found.
  bool run(const SequenceTask& task, OnePassGradient<Real>* gradient = nullptr) {
    const Sequence& sequence = task.sequence;
    const Index b = task.b;
    const Saved<Real> saved(task.normalizers, b);
    Normalizers<Real> rows(op_.problem, task, gradient);
    const auto emit = [&](Tile tile, const Tables<Wide<V>>& tables) {
      rows.find_and_gather(selection_, tile, tables.scores);
      return selection_.emissions<V>(saved, tile, tables, [](V score, V reference, Index, int) {
        return wide_exp(score, reference);
      });
    };

    LogScale scale;
    const auto emit_and_scale = [&](Tile tile, const Tables<Wide<V>>& tables) {
      const auto references = emit(tile, tables);
      const bool normalize = op_.problem.options.normalize;
      // The softmax subtracts the same top scores that the emissions did, so the two cancel.
      if (normalize && !references.lowered) return;
      for (int t = 0; t < tile.count; ++t) {
        const Real top = saved.normalizer(selection_.frame(tile, t)).top;
        scale.shift_by(references.scores[t], top, normalize);
      }
    };

    double log_total = -kInfinity<double>;
    if (sequence.feasible() && !rows.any_poisoned()) {
      selection_.start(op_.problem.targets, sequence, b, lattice_);
      log_total = forward_.run(task, emit_and_scale, emit);
    }
    rows.find_up_to(op_.problem.sizes.frames);
    if (gradient) gradient->end_rows();
    for (Index t = 0; t < sequence.end; ++t)
      if (!saved.normalizer(t).is_unused()) scale.divide_by(saved.normalizer(t));
    const bool poisoned = scale.is_poisoned() || sequence.is_poisoned(op_.problem.targets);
    const double log_likelihood = poisoned ? kNaN<double> : scale.applied_to(log_total);
    *op_.losses.template at<Real>(b) = loss_from<Real>(log_likelihood, op_.problem.options);
    *op_.label_lengths.template at<Real>(b) = Real(sequence.labels);
    const bool found = log_likelihood > -kInfinity<double>;
    if (!op_.saved.given()) return found;

    prepare_saved(saved, log_likelihood, sequence);
    if (!found) return false;
    lattice_.backward(emit, [&](Tile tile, Column<V>* posteriors) {
      normalize_posteriors<V>(posteriors, selection_.columns(), tile);
      selection_.scatter<V>(posteriors, tile, [saved](Index t) { return saved.posteriors(t); });
      if (gradient) gradient->subtract(selection_, tile, posteriors);
    });
    return true;
  }

 private:
  using V = Vector<Real>;

  // Writes all of the saved tensor except the posteriors of the frames that have some.
  void prepare_saved(const Saved<Real>& saved, double log_likelihood,
                     const Sequence& sequence) const {
    const bool poisoned = std::isnan(log_likelihood), found = log_likelihood > -kInfinity<double>;
    const Index columns = found ? selection_.columns() : 0;
    const Index labels = found ? sequence.labels : 0;
    saved.set_header(columns, poisoned, labels);
    for (Index column = 0; column < saved.capacity(); ++column)
      saved.classes()[column] = column < columns ? Real(selection_.class_of(column)) : 0;

    const Index frames = op_.problem.sizes.frames, capacity = saved.capacity();
    for (Index t = 0; t < labels; ++t) saved.label_slot(t) = Real(selection_.label(t));
    for (Index t = labels; t < frames; ++t) saved.label_slot(t) = 0;
    for (Index t = 0; !found && t < frames; ++t) saved.normalizer(t).withdraw(poisoned);
    if (columns == capacity && sequence.frames == frames) return;
    for (Index t = 0; t < frames; ++t) {
      Real* row = saved.posteriors(t);
      for (Index i = saved.normalizer(t).is_unused() ? 0 : columns; i < capacity; i += kWidth<V>)
        store_first(row + i, std::min<Index>(capacity - i, kWidth<V>), V{});
    }
  }

  const Forward& op_;
  Selection selection_;
  Lattice<Wide<V>> lattice_;
  BandedForward<Wide<V>> forward_;
};

// The loss, and then at once the gradient, while the sequence is still in the cache.
template <class Real>
class SequenceLossAndGradient {
 public:
  SequenceLossAndGradient(Arena& arena, const LossAndGradient& op)
      : op_(op.gradient), loss_(arena, op.forward), one_pass_(arena, op.gradient) {}

  void run(const SequenceTask& task) {
    const OnePass route = one_pass_.start(task.b);
    const bool found = loss_.run(task, route == OnePass::kNo ? nullptr : &one_pass_);
    const bool written = found && route == OnePass::kStreams;  // except for the unused frames
    const Index frames = op_.out.shape[1], classes = op_.out.shape[2];
    if (written && task.sequence.frames == frames) return;

    GradientRows<Real> rows(op_, route == OnePass::kKeepsExps);
    const Saved<Real> saved(op_.saved, task.b);
    in_pieces(0, frames, classes, [&](Index begin, Index end) {
      if (!written) return rows.write(task.b, begin, end);
      for (Index t = begin; t < end; ++t)
        if (saved.normalizer(t).is_unused()) rows.write(task.b, t, t + 1);
    });
  }

 private:
  const Gradient& op_;
  SequenceLoss<Real> loss_;
  OnePassGradient<Real> one_pass_;
};

}  // namespace ctcx::cpu::CTCX_ISA
