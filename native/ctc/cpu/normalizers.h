// The softmax's pass over the logits on the CPU. It finds each frame's normaliser: the top score,
// and the sum of exp(score - top).
#pragma once

#include "base/interrupt.h"
#include "ctc/cpu/kernels.h"
#include "ctc/cpu/one_pass.h"
#include "ctc/cpu/rows.h"

namespace ctcx::cpu::CTCX_ISA {

// Finds the normalisers of a few frames together. Within a short row, each step must wait for the
// result of the step before. Taking each step for all the rows in turn hides that latency.
template <class Real>
class FrameGroup {
 public:
  // Unless `gradient` is null, it gets the exponentials and the normaliser of each frame.
  FrameGroup(const Tensor& logits, Index b, bool normalize,
             OnePassGradient<Real>* gradient = nullptr)
      : logits_(logits),
        gradient_(gradient),
        b_(b),
        classes_(logits.shape[2]),
        room_(round_up(classes_, W)),
        capacity_(std::clamp<Index>(kChunk / room_, 1, kMost)),
        row_bytes_(logits.strides[1] * bytes_of(logits.dtype)),
        first_row_(std::uintptr_t(logits.data) + b * logits.strides[0] * bytes_of(logits.dtype)),
        normalize_(normalize) {}

  // Frame t's normaliser is written to `out`, at the latest by `finish`.
  CTCX_SHARED void add(Index t, Normalizer<Real>& out) {
    outs_[size_] = &out;
    frames_[size_++] = t;
    if (size_ == capacity_) finish();
  }

  void finish() {
    const Index size = std::exchange(size_, 0);
    if (size == 0) return;
    classes_ <= kFewClasses ? by_columns(size) : by_rows(size);
  }

 private:
  using V = Vector<Real>;
  static constexpr Index W = kWidth<V>, kMost = 16;

  // The rows of a small alphabet are transposed, so that each lane has a frame to itself. No lane
  // is then idle, and none has to be combined with another.
  void by_columns(Index size) {
    const Index classes = classes_, padded = std::max(classes, W);
    for (Index first = 0; first < size; first += W) {
      const Real* rows[W];
      for (Index i = 0; i < W; ++i) {
        const Index t = frames_[std::min(first + i, size - 1)];
        rows[i] = logits_.read({b_, t, 0, classes}, i * room_);
        prefetch(row_of(t), kMost * row_bytes_);
      }
      for (Index v = 0; v < classes; v += W) {
        const Index start = std::min(v, padded - W);
        load_transposed<V>([&](int i) { return rows[i] + start; },
                           [&](int i) -> V& { return columns_[start + i]; });
      }
      const Normalizer<V> found =
          normalizers_of_columns([&](Index v) { return columns_[v]; }, classes, normalize_);
      for (Index i = 0; i < std::min(W, size - first); ++i)
        *outs_[first + i] = {found.top[i], found.excess[i]};
    }
  }

  // A long row's top is found before any of its sum, since the gradient needs exp(score - top) for
  // the final top, and a running one would not do.
  void by_rows(Index size) {
    const Real* scores[kMost];
    const auto read = [&](Index begin, Index count) {
      for (Index i = 0; i < size; ++i)
        scores[i] = logits_.read({b_, frames_[i], begin, count}, i * room_);
    };

    V tops_in_lanes[kMost];
    for_chunks([&](Index begin, Index count) {
      read(begin, count);
      for (Index i = 0; i < size; ++i) {
        const V top = top_lanes(scores[i], count);
        tops_in_lanes[i] = begin == 0 ? top : larger(tops_in_lanes[i], top);
      }
    });
    Real tops[kMost];
    fold_each(tops_in_lanes, size, tops, [](auto a, auto b) { return larger(a, b); });

    double sums[kMost] = {};
    if (normalize_) {
      Vector<double> sums_in_lanes[kMost];
      for_chunks([&](Index begin, Index count) {
        if (count < classes_) read(begin, count);
        for (Index i = 0; i < size; ++i) {
          const auto sum = sum_of_chunk({b_, frames_[i], begin, count}, scores[i], tops[i]);
          sums_in_lanes[i] = begin == 0 ? sum : sums_in_lanes[i] + sum;
        }
      });
      fold_each(sums_in_lanes, size, sums, [](auto a, auto b) { return a + b; });
    }
    for (Index i = 0; i < size; ++i) *outs_[i] = Normalizer<Real>::of(tops[i], sums[i], normalize_);
    for (Index i = 0; gradient_ && i < size; ++i) gradient_->end_row(frames_[i], *outs_[i]);
  }

  // Calls `visit(begin, count)` for each chunk of a row. None is shorter than a vector.
  template <class Visit>
  CTCX_SHARED void for_chunks(Visit visit) const {
    for (Index begin = 0, count; begin < classes_; begin += count) {
      count = classes_ - begin <= kChunk ? classes_ - begin : kChunk - W;
      visit(begin, count);
    }
  }

  CTCX_SHARED Vector<double> sum_of_chunk(Chunk chunk, const Real* scores, Real top) const {
    const auto in_next_group = row_of(chunk.t + capacity_) + chunk.begin;
    const auto sum_and = [&](auto keep) CTCX_INLINE {
      return sum_of_exp(scores, chunk.count, top, in_next_group, keep);
    };
    return gradient_ ? gradient_->keeping_exps(chunk, sum_and) : sum_and([](Index, V) {});
  }

  // An address to prefetch, which may lie past the logits.
  CTCX_SHARED const Real* row_of(Index t) const {
    return reinterpret_cast<const Real*>(first_row_ + t * row_bytes_);
  }

  Chunks<Real> logits_;
  OnePassGradient<Real>* const gradient_;
  const Index b_, classes_, room_, capacity_, row_bytes_;
  const std::uintptr_t first_row_;
  const bool normalize_;
  Index size_ = 0, frames_[kMost];
  Normalizer<Real>* outs_[kMost];
  V columns_[kFewClasses];
};

// Writes the normalisers of sequence b's frames from `begin` to `end`.
template <class Real>
void normalize_frames(const Problem& problem, const Tensor& saved, const Sequence& sequence,
                      Index b, Index begin, Index end, OnePassGradient<Real>* gradient = nullptr) {
  const Saved<Real> out(saved, b);
  const auto left_out = sequence.is_poisoned(problem.targets) ? Normalizer<Real>::poisoned()
                                                              : Normalizer<Real>::unused();
  FrameGroup<Real> group(problem.logits, b, problem.options.normalize, gradient);
  const bool masked = problem.targets.has_mask();
  for (Index t = begin, length = sequence.end; t < end; ++t) {
    if (t >= length || (masked && problem.targets.skips(b, t))) {
      out.normalizer(t) = left_out;
    } else {
      group.add(t, out.normalizer(t));
    }
  }
  group.finish();
}

// Finds a sequence's normalisers just before its lattice needs them. The rows are then still in the
// cache for the emissions, and the next ones arrive while the lattice works.
template <class Real>
class Normalizers {
 public:
  Normalizers(const Problem& problem, const SequenceTask& task,
              OnePassGradient<Real>* gradient = nullptr)
      : problem_(problem),
        task_(task),
        gradient_(gradient),
        found_(task.normalized ? problem.sizes.frames : 0) {}

  void find_up_to(Index end) {
    for (constexpr Index kStep = 64; found_ < end;) {
      const Index begin = std::exchange(found_, std::min(found_ + kStep, end));
      normalize_frames<Real>(problem_, task_.normalizers, task_.sequence, task_.b, begin, found_,
                             gradient_);
      poll_interrupt((found_ - begin) * problem_.sizes.classes);
    }
  }

  // Finds the normalisers up to the end of a tile, and gathers its scores. A table with all of a
  // small alphabet is what `FrameGroup` would make, so the normalisers are then found from that.
  void find_and_gather(const Selection& selection, Tile tile, Column<Vector<Real>>* scores) {
    using V = Vector<Real>;
    const Index classes = problem_.sizes.classes, end = selection.frame(tile, tile.count - 1) + 1;
    const bool from_table = classes <= kFewClasses && selection.has_all_classes() &&
                            end - found_ == tile.count && selection.frame(tile, 0) == found_;
    if (!from_table) find_up_to(end);
    selection.gather<V>(problem_.logits, tile, scores);
    if (!from_table) return;

    const Saved<Real> saved(task_.normalizers, task_.b);
    for (int i = 0; found_ < end; ++i) {
      const Normalizer<V> lanes = normalizers_of_columns([&](Index v) { return scores[v][i]; },
                                                         classes, problem_.options.normalize);
      const Index count = std::min<Index>(kWidth<V>, end - found_);
      for (Index t = 0; t < count; ++t)
        saved.normalizer(found_ + t) = {lanes.top[t], lanes.excess[t]};
      found_ += count;
    }
  }

  // Whether any of the frames that have been normalised so far has a NaN or +inf.
  bool any_poisoned() const {
    const Saved<Real> saved(task_.normalizers, task_.b);
    for (Index t = 0; t < found_; ++t)
      if (saved.normalizer(t).is_poisoned()) return true;
    return false;
  }

 private:
  const Problem& problem_;
  const SequenceTask& task_;
  OnePassGradient<Real>* const gradient_;
  Index found_;
};

}  // namespace ctcx::cpu::CTCX_ISA
