// The gradient on the CPU: weight * (softmax - posteriors). This pass reads the logits a second
// time, and writes each row of the result once. Where it can, one_pass.h spares that reading.
#pragma once

#include "ctc/cpu/row_writer.h"
#include "ctc/requests.h"

namespace ctcx::cpu::CTCX_ISA {

// A row is written by one of three routes, which give the same bits. `write_short_rows` is for a
// small alphabet, `stream_row` is for a result too large for the cache, and `write_any_row` takes
// any type and stride.
template <class Real>
class GradientRows {
 public:
  // With `has_exps`, the result already holds each exp(score - top), as one_pass.h leaves it.
  explicit GradientRows(const Gradient& op, bool has_exps = false)
      : op_(op), has_exps_(has_exps), logits_(op.logits), out_(op.out), classes_(op.out.shape[2]) {
    if (!op.softmax || !is_plain<Real>(op.logits) || !is_plain<Real>(op.out)) return;
    constexpr Index kLongRow = 256, kMostInAGroup = 32;
    const bool sparse = op.saved.shape[2] - kSavedPrefix < classes_;
    streams_ = !has_exps && sparse && classes_ >= kLongRow && is_past_the_cache(op.out) &&
               op.out.data != op.logits.data;
    group_ = streams_ ? 0 : std::min<Index>(kChunk / classes_, kMostInAGroup);
    if (streams_) std::fill_n(spread_, kChunk, Real{0});
  }

  ~GradientRows() {
    if (streams_) finish_streaming();
  }

  // Writes sequence b's frames from `begin` to `end`.
  void write(Index b, Index begin, Index end) {
    const Owner owner{{op_.saved, b}, op_.template weight<Real>(b), b};
    for (Index t = begin; t < end;) {
      const Normalizer<Real> normalizer = owner.saved.normalizer(t);
      if (owner.weight == 0 || normalizer.is_unused()) {
        out_.fill(b, t++, 0);
      } else if (normalizer.is_poisoned()) {
        out_.fill(b, t++, kNaN<Real>);
      } else if (has_exps_) {
        t = write_short_rows<true>(owner, t, std::min(end, t + group_), classes_);
      } else if (group_ > 0) {
        with_known_if_short<Real>(std::max(classes_, W), [&](Index padded) CTCX_INLINE {
          t = write_short_rows<false>(owner, t, std::min(end, t + group_), padded);
        });
      } else {
        streams_ ? stream_row(owner, t++) : write_any_row(owner, t++);
      }
    }
  }

 private:
  using V = Vector<Real>;
  static constexpr Index W = kWidth<V>;

  // The sequence that a row belongs to.
  struct Owner {
    Saved<Real> saved;
    Real weight;
    Index b;

    // Returns a function that gives weight * softmax for a vector of frame t's scores, or of their
    // exponentials. `opaque` stops the product from being fused with the subtraction that follows,
    // which might happen on only some of the routes, and change their bits.
    template <bool kHasExps = false>
    CTCX_SHARED auto softmax(Index t) const {
      const Real top = saved.normalizer(t).top, scale = weight / (1 + saved.normalizer(t).excess);
      return [=](V scores) { return opaque((kHasExps ? scores : exp_of(scores - top)) * scale); };
    }
  };

  void write_any_row(const Owner& owner, Index t) {
    const auto softmax = owner.softmax(t);
    out_.write(owner.b, t, owner.saved, owner.saved.posteriors(t), owner.weight, [&](Chunk chunk) {
      return [=, scores = op_.softmax ? logits_.read(chunk) : nullptr](Index i) {
        if (!scores) return V{};
        prefetch_past(scores + i);
        return softmax(load(scores + i));
      };
    });
  }

  // Writes the rows from `begin` up to `end`, or up to the first frame that is unused or poisoned,
  // and returns where it stopped. `padded` is the number of classes, but at least W. With
  // `kHasExps`, the result's own rows take the place of the logits.
  template <bool kHasExps>
  CTCX_SHARED Index write_short_rows(const Owner owner, Index begin, Index end,
                                     Index padded) const {
    const auto& [saved, weight, b] = owner;
    const Tensor logits = kHasExps ? op_.out : op_.logits, out = op_.out;
    const Index classes = classes_, columns = saved.columns();
    const bool dense = columns == classes;
    Index t = begin;
    do {
      const Real *scores = logits.at<Real>(b, t), *posteriors = saved.posteriors(t);
      const auto softmax = owner.template softmax<kHasExps>(t);
      const auto softmax_at = [=](Index i) {
        if constexpr (!kHasExps) prefetch_past(scores + i);
        return softmax(load(scores + i));
      };
      Real* const row = out.at<Real>(b, t);
      if (padded == W) {
        const V sparse = load_first(posteriors, dense ? classes : 0, Real{0});
        store_first(row, classes,
                    softmax(load_first(scores, classes, -kInfinity<Real>)) - owner.weight * sparse);
      } else if (dense) {
        fill_vectors(row, padded,
                     [=](Index i) { return softmax_at(i) - owner.weight * load(posteriors + i); });
      } else {
        fill_vectors(row, padded, softmax_at);
      }
    } while (++t < end && saved.normalizer(t).has_softmax());

    for (Index column = 0; !dense && column < columns; ++column) {
      Real* const to = out.at<Real>(b, begin, saved.class_of(column, classes));
#pragma GCC unroll 4
      for (Index i = 0; i < t - begin; ++i)
        to[i * out.strides[1]] -= weight * saved.posteriors(begin + i)[column];
    }
    return t;
  }

  // Writes a row with non-temporal stores. Such a row cannot be read back cheaply to subtract the
  // posteriors, so they are first scattered into `spread_`, which is dense.
  void stream_row(const Owner owner, Index t) {
    const Real *scores = op_.logits.template at<Real>(owner.b, t),
               *posteriors = owner.saved.posteriors(t);
    Real* const row = op_.out.template at<Real>(owner.b, t);
    const Index classes = classes_, columns = owner.saved.columns();
    const auto softmax = owner.softmax(t);
    const auto [first, last] = whole_lines(row, classes);
    if (last < classes) __builtin_prefetch(row + last);

    for (Index begin = 0, column = 0; begin < classes;) {
      const bool streamed = begin >= first && begin < last;
      const Index end = streamed ? std::min(begin + kChunk, last) : begin < first ? first : classes;
      for (; column < columns; ++column) {
        const auto place = std::size_t(owner.saved.class_of(column, classes) - begin);
        if (place >= std::size_t(end - begin)) break;
        spread_[place] = posteriors[column];
      }
      const auto gradient = [&](V vector, Index i) {
        const V sparse = load(spread_ + (i - begin));
        store(spread_ + (i - begin), V{});
        return softmax(vector) - owner.weight * sparse;
      };
      for (Index i = begin; streamed && i < end; i += W) {
        prefetch_past(scores + i);
        stream(row + i, gradient(load(scores + i), i));
      }
      for (Index i = begin; !streamed && i < end; i += W) {
        const Index count = std::min(W, end - i);
        store_first(row + i, count, gradient(load_first(scores + i, count, -kInfinity<Real>), i));
      }
      begin = end;
    }
  }

  const Gradient op_;
  const bool has_exps_;
  Chunks<Real> logits_;
  RowWriter<Real> out_;
  const Index classes_;
  bool streams_ = false;
  Index group_ = 0;  // how many short rows stay in the cache together
  alignas(64) Real spread_[kChunk];
};

// Writes the rows from `begin` to `end`, counted in the order in which they lie in memory.
template <class Real>
void write_gradient(const Gradient& op, Index begin, Index end) {
  const Index batch = op.out.shape[0], frames = op.out.shape[1];
  GradientRows<Real> rows(op);
  if (std::abs(op.out.strides[1]) <= std::abs(op.out.strides[0])) {
    for (Index b = begin / frames; b * frames < end; ++b)
      rows.write(b, std::max<Index>(begin - b * frames, 0), std::min(end - b * frames, frames));
    return;
  }
  // Time-major rows go a few frames of each sequence at a time, which stay in the cache together.
  for (constexpr Index kFrames = 8; begin < end; begin += kFrames * batch) {
    const Index stop = std::min(end, begin + kFrames * batch);
    for (Index b = 0; b < batch; ++b)
      rows.write(b, ceil_div(begin - b, batch), ceil_div(stop - b, batch));
  }
}

}  // namespace ctcx::cpu::CTCX_ISA
