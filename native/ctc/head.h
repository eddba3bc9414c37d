// The output layer fused with the loss: the parts that both back ends use. docs/method.md has the
// method.
//
// A sequence's own classes are the blank and its labels. Only their scores go through the lattice,
// as the logits of a compact problem, whose columns are the blank and then the other own classes in
// rising order. All other classes affect only each frame's normaliser. So a frame's full row of
// logits is needed just once.
#pragma once

#include "ctc/requests.h"
#include "ctc/saved.h"

namespace ctcx {

// Writes the results of HeadColumns for sequence b. Each calling thread writes every `step`th entry
// from its own `first`. `rising` holds the sequence's `count` own classes, or none if it has no
// path, and `rank_of(v)` gives the index of class v in `rising`.
template <class Real, class RankOf>
CTCX_SHARED void write_columns(const HeadColumns& op, Index b, const Sequence& sequence,
                               const int* rising, int count, RankOf rank_of, Index first,
                               Index step) {
  const Targets& targets = op.targets;
  const int blank = int(targets.blank), blank_rank = count > 0 ? rank_of(blank) : 0;
  for (Index column = first; column < op.classes.shape[1]; column += step) {
    const Index rank = column - (column <= blank_rank);
    *op.classes.at<int>(b, column) = column == 0 ? blank : column < count ? rising[rank] : -1;
  }

  // If the sequence has no path, the compact problem must fail in the same way, so it is given a
  // single label. For an invalid sequence, that label is out of range. For one that is only too
  // short, it is column 1, which has no class and so has the score -inf.
  const int stand_in = sequence.invalid ? int(kMaxClasses) : 1;
  for (Index u = first; u < op.labels.shape[1]; u += step) {
    int column = count == 0 && u == 0 ? stand_in : -1;
    if (count > 0 && u < sequence.labels) {
      const int rank = rank_of(int(targets.label(b, sequence.start, u)));
      column = rank + (rank < blank_rank);
    }
    *op.labels.at<int>(b, u) = column;
  }

  for (Index t = first; t < targets.frames; t += step) {
    const bool counts = t < sequence.end && !targets.skips(b, t);
    *op.counted.at<Real>(b, t) = counts || sequence.is_poisoned(targets);
  }
  if (first == 0) *op.label_lengths.at<Real>(b) = Real(sequence.labels);
}

// One frame of HeadRows.
template <class Stored, class Real = RealFor<Stored>>
class HeadFrame {
 public:
  CTCX_SHARED HeadFrame(const HeadRows& op, Index b, Index t)
      : weight(*op.weights.at<Real>(b, t)), op_(op), b_(b), t_(t) {}

  CTCX_SHARED int columns() const { return int(op_.classes.shape[2]); }
  // After the blank in column 0 the classes rise, and any columns that are left over have -1.
  CTCX_SHARED int class_of(int column) const { return *op_.classes.at<int>(b_, t_, column); }
  // The compact problem's score for the column. It must replace the same class's score in the full
  // row, because the two come from different matrix products, which round differently and
  // could make a confident loss negative.
  CTCX_SHARED Stored score(int column) const { return *op_.scores.at<Stored>(b_, t_, column); }

  // Chooses the normaliser for the gradient. That is `full`, the full row's, unless the compact
  // problem marked the frame as unused or poisoned and `full` is not poisoned itself.
  CTCX_SHARED Normalizer<Real> choose_normalizer(Normalizer<Real> full) const {
    const bool marked = own().is_unused() || own().is_poisoned();
    return marked && !full.is_poisoned() ? own() : full;
  }

  // What the other classes add to the loss on this frame: the log of the full row's sum of
  // exponentials over the compact row's. It is taken frame by frame, since the difference of two
  // sums over all frames would lose the digits.
  CTCX_SHARED Real correction(Normalizer<Real> chosen) const {
    if (chosen.is_unused() || chosen.is_poisoned()) return chosen.is_unused() ? 0 : kNaN<Real>;
    const double highest = -double(WideLimits<Real>::kLowestScore);
    const double by_tops = std::min(double(chosen.top) - double(own().top), highest);
    const double by_sums = std::log1p(double(chosen.excess)) - std::log1p(double(own().excess));
    return Real(std::max(by_tops + by_sums, 0.0));
  }

  CTCX_SHARED Real posterior(int column) const {
    const Index place = kSavedPrefix + column;
    return place < op_.saved_rows.shape[2] ? *op_.saved_rows.at<Real>(b_, t_, place) : 0;
  }

  const Real weight;

 private:
  CTCX_SHARED Normalizer<Real> own() const {
    return {*op_.saved_rows.at<Real>(b_, t_, 0), *op_.saved_rows.at<Real>(b_, t_, 1)};
  }

  const HeadRows& op_;
  const Index b_, t_;
};

}  // namespace ctcx
