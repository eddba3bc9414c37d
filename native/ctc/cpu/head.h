// The fused head's pass over full rows of logits on the CPU. ctc/head.h has the method. Each row's
// gradient is written straight after its normaliser is found, while the row is in the cache.
#pragma once

#include "ctc/cpu/row_writer.h"
#include "ctc/cpu/rows.h"
#include "ctc/head.h"

namespace ctcx::cpu::CTCX_ISA {

template <class Stored, class Real = RealFor<Stored>>
class HeadRowWriter {
 public:
  explicit HeadRowWriter(const HeadRows& op) : op_(op), logits_(op.logits), out_(op.out) {}

  void write(Index b, Index t) {
    const HeadFrame<Stored> frame(op_, b, t);
    const auto normalizer = frame.weight == 0 ? Normalizer<Real>::unused()
                                              : frame.choose_normalizer(normalizer_of(frame, b, t));
    *op_.corrections.template at<Real>(b, t) = frame.correction(normalizer);
    if (!op_.out.given()) return;

    const Real scale = frame.weight / (1 + normalizer.excess);
    for_chunks(b, t, [&](Chunk chunk, Index padded) {
      Real* row = out_.stage(chunk);
      if (normalizer.is_unused() || normalizer.is_poisoned()) {
        std::fill_n(row, chunk.count, normalizer.is_unused() ? 0 : kNaN<Real>);
      } else {
        const Real* scores = read(frame, chunk);
        fill_vectors(row, padded,
                     [=](Index i) { return exp_of(load(scores + i) - normalizer.top) * scale; });
        for_own(frame, chunk,
                [&](int column, Index i) { row[i] -= frame.weight * frame.posterior(column); });
      }
      out_.commit(chunk);
    });
  }

 private:
  template <class Visit>
  CTCX_SHARED void for_chunks(Index b, Index t, Visit visit) const {
    for (Index begin = 0, classes = op_.logits.shape[2]; begin < classes; begin += kChunk) {
      const Index count = std::min(kChunk, classes - begin);
      visit(Chunk{b, t, begin, count}, std::max(count, logits_.W));
    }
  }

  // Calls `visit(column, place in the chunk)` for each of the sequence's own classes in the chunk.
  template <class Visit>
  CTCX_SHARED static void for_own(const HeadFrame<Stored>& frame, Chunk chunk, Visit visit) {
    for (int column = 0; column < frame.columns(); ++column) {
      const Index place = frame.class_of(column) - chunk.begin;
      if (place >= 0 && place < chunk.count) visit(column, place);
    }
  }

  const Real* read(const HeadFrame<Stored>& frame, Chunk chunk) {
    Real* scores = logits_.copy(chunk);
    for_own(frame, chunk, [&](int column, Index i) { scores[i] = Real(frame.score(column)); });
    return scores;
  }

  Normalizer<Real> normalizer_of(const HeadFrame<Stored>& frame, Index b, Index t) {
    Real top = -kInfinity<Real>;
    double sum = 0;
    for_chunks(b, t, [&](Chunk chunk, Index padded) {
      const Real* scores = read(frame, chunk);
      raise_top(top, sum, top_of(scores, padded));
      if (std::isinf(top)) return;
      sum += sum_of_lanes(sum_of_exp(scores, padded, top, scores, [](Index, auto) {}));
    });
    return Normalizer<Real>::of(top, sum, true);
  }

  const HeadRows& op_;
  Chunks<Real> logits_, out_;
};

}  // namespace ctcx::cpu::CTCX_ISA
