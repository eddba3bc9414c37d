// The part of a sequence's gradient that the forward phase makes, where the weight is known by
// then.
//
// The normaliser is a sum of exponentials, and the softmax is those same exponentials, scaled. So
// they are kept, and each score is read once and takes one exp. The bits are those of gradient.h.
#pragma once

#include <span>

#include "ctc/cpu/row_writer.h"
#include "ctc/cpu/rows.h"
#include "ctc/cpu/selection.h"

namespace ctcx::cpu::CTCX_ISA {

enum class OnePass {
  kNo,
  // The exponentials are left in the result, and gradient.h finishes the rows after the lattice.
  // Unless the sequence is very long, they are then still in the cache.
  kKeepsExps,
  // Each row of the softmax is streamed to memory, and the posteriors are subtracted there.
  kStreams,
};

template <class Real>
class OnePassGradient {
 public:
  OnePassGradient(Arena& arena, const Gradient& op)
      : op_(op),
        classes_(op.out.shape[2]),
        columns_(op.saved.shape[2] - kSavedPrefix),
        pending_(arena.take<Real>(is_half() ? 0 : std::min(classes_, kLongestStreamed))),
        with_mass_(arena.take<Place>(columns_)) {}

  // Starts on sequence b, and says how much of its gradient will be made.
  OnePass start(Index b) {
    b_ = b, weight_ = op_.template weight<Real>(b);
    return route_ = choose_route();
  }

  // Calls `sum(keep)`. That must call `keep(i, exps)` for each vector of the chunk's exponentials
  // in turn, where i is the vector's place in the chunk.
  template <class Sum>
  CTCX_SHARED auto keeping_exps(Chunk chunk, Sum sum) {
    if (route_ == OnePass::kKeepsExps) {
      return sum([row = row_at(chunk.t) + chunk.begin](Index i, V exps) {
        prefetch_past(row + i);
        store(row + i, exps);
      });
    }
    // The row before is streamed out meanwhile, so that its stores overlap this row's arithmetic.
    // Each of its vectors is read before this row's exponentials take its place.
    return sum([pending = pending_, last = last_, begin = chunk.begin](Index i, V exps) {
      if (const Index place = last.first + begin + i; place + W <= last.end)
        stream(last.row + place, load(pending + place) * last.scale);
      store(pending + begin + i, exps);
    });
  }

  // Takes frame t's normaliser. A row that streams is too long to share a `FrameGroup`, so this
  // comes before the next row's exponentials do.
  CTCX_SHARED void end_row(Index t, Normalizer<Real> normalizer) {
    if (route_ != OnePass::kStreams) return;
    Real* const row = row_at(t);
    const Real scale = weight_ / (1 + normalizer.excess);
    const auto [first, end] = whole_lines(row, classes_);
    for (Index i = 0; i < first; ++i) row[i] = pending_[i] * scale;
    for (Index i = end; i < classes_; ++i) row[i] = pending_[i] * scale;
    last_ = {row, first, end, scale};
  }

  void end_rows() {
    if (route_ != OnePass::kStreams) return;
    const PendingRow last = std::exchange(last_, {});
    for (Index i = last.first; i < last.end; i += W)
      stream(last.row + i, load(pending_ + i) * last.scale);
    finish_streaming();
  }

  // Takes a tile's posteriors, after `end_rows`.
  void subtract(const Selection& selection, Tile tile, const Column<Vector<Real>>* posteriors) {
    if (route_ != OnePass::kStreams) return;
    // Most labels have no mass on a tile, and skipping one spares a line of memory on each frame.
    Index count = 0;
    for (Index column = 0; column < selection.columns(); ++column) {
      MaskOf<V> has_mass{};
      for (int i = 0; i * W < tile.count; ++i) has_mass |= posteriors[column][i] != 0;
      with_mass_[count] = {std::int32_t(column * kTileFrames),
                           std::int32_t(selection.class_of(column))};
      count += any_lane<V>(has_mass);
    }
    const Real weight = weight_;
    for (int t = 0; t < tile.count; ++t) {
      Real* const row = row_at(selection.frame(tile, t));
      const Real* const masses = reinterpret_cast<const Real*>(posteriors) + t;
      for (const auto [in_table, in_row] : std::span(with_mass_, count))
        row[in_row] -= weight * masses[in_table];
    }
  }

 private:
  using V = Vector<Real>;
  static constexpr Index W = kWidth<V>;
  // A streamed line must be fetched again if it has a posterior. So rows stream only if at most one
  // line in this many can have one, and only if a row fits the second-level cache.
  static constexpr Index kLinesPerColumn = 4, kLongestStreamed = 1 << 17;

  // A row whose exponentials wait in `pending_`, and whose whole lines are still to be written.
  struct PendingRow {
    Real* row = nullptr;
    Index first = 0, end = 0;
    Real scale = 0;
  };

  // Where a class is in the table of posteriors, and in a row.
  struct Place {
    std::int32_t in_table, in_row;
  };

  bool is_half() const { return bytes_of(op_.out.dtype) < Index{sizeof(Real)}; }

  OnePass choose_route() const {
    // A half type may be rounded only once, and the lattice must still be able to read the logits.
    const bool has_room = is_plain<Real>(op_.out) && op_.out.data != op_.logits.data;
    // gradient.h may subtract weight * 0 where these routes subtract nothing. That changes no bit
    // as long as the weight is positive and finite.
    const bool same_bits = 0 < weight_ && weight_ < kInfinity<Real>;
    const bool pays = op_.softmax && classes_ > kFewClasses && is_plain<Real>(op_.logits);
    if (!has_room || !same_bits || !pays) return OnePass::kNo;

    const bool streams = is_past_the_cache(op_.out) && kChunk / 2 < classes_ &&
                         classes_ <= kLongestStreamed &&
                         columns_ * kLinesPerColumn * kLine<Real> <= classes_;
    return streams ? OnePass::kStreams : classes_ <= kChunk ? OnePass::kKeepsExps : OnePass::kNo;
  }

  Real* row_at(Index t) const { return op_.out.template at<Real>(b_, t); }

  const Gradient& op_;
  const Index classes_, columns_;
  Real* const pending_;
  Place* const with_mass_;
  PendingRow last_;
  Index b_ = 0;
  Real weight_ = 0;
  OnePass route_ = OnePass::kNo;
};

}  // namespace ctcx::cpu::CTCX_ISA
