// Selects the part of a sequence's logits that its lattice uses, and moves it to and from the
// tables.
//
// The lattice sees only the frames that count, numbered without gaps. Its columns are the
// sequence's own classes, which are the blank and the labels, or all the classes if the alphabet is
// small.
#pragma once

#include <algorithm>
#include <numeric>

#include "cpu/chunks.h"
#include "ctc/cpu/class_set.h"
#include "ctc/cpu/lattice.h"
#include "ctc/requests.h"
#include "ctc/saved.h"

namespace ctcx::cpu::CTCX_ISA {

class Selection {
 public:
  Selection(Arena& arena, const Sizes& sizes, Index blank)
      : all_classes_(sizes.columns() == sizes.classes),
        blank_(blank),
        frames_(arena.take<std::int32_t>(round_up(sizes.frames, kTileFrames))),
        labels_(arena.take<std::int32_t>(sizes.labels)),
        classes_(arena.take<std::int32_t>(sizes.labels + 1)),
        is_own_(arena.take<bool>(sizes.columns())),
        own_(arena, sizes.classes),
        columns_(sizes.classes) {}

  // Selects for a feasible sequence, and starts its lattice.
  template <class Cell>
  void start(const Targets& targets, const Sequence& sequence, Index b, Lattice<Cell>& lattice) {
    start([&](Index t) { return !targets.skips(b, t); },
          [&](Index u) { return targets.label(b, sequence.start, u); }, sequence, b, lattice);
  }

  // The same, where `counts(t)` says whether frame t counts and `label_at(u)` gives label u.
  template <class Counts, class LabelAt, class Cell>
  void start(Counts counts, LabelAt label_at, const Sequence& sequence, Index b,
             Lattice<Cell>& lattice) {
    b_ = b;
    if (sequence.frames == sequence.end) {
      std::iota(frames_, frames_ + sequence.frames, 0);
    } else {
      for (Index t = 0, kept = 0; t < sequence.end; ++t)
        if (counts(t)) frames_[kept++] = std::int32_t(t);
    }
    // The last frame is repeated to fill its tile, so that no loop needs a case for a short tile.
    for (Index t = sequence.frames; t % kTileFrames != 0; ++t) frames_[t] = frames_[t - 1];

    for (Index u = 0; u < sequence.labels; ++u) labels_[u] = std::int32_t(label_at(u));
    if (all_classes_) {
      std::iota(classes_, classes_ + columns_, 0);
    } else {
      own_.clear();
      own_.insert(blank_);
      for (Index u = 0; u < sequence.labels; ++u) own_.insert(labels_[u]);
      columns_ = own_.list(classes_);
    }

    blank_column_ = column_of(blank_);
    std::fill_n(is_own_, columns_, !all_classes_);
    for (Index u = 0; all_classes_ && u < sequence.labels; ++u) is_own_[labels_[u]] = true;
    is_own_[blank_column_] = true;

    lattice.start(sequence.frames, sequence.labels, columns_, blank_column_,
                  [this](Index u) { return column_of(labels_[u]); });
  }

  bool has_all_classes() const { return all_classes_; }
  Index columns() const { return columns_; }
  bool is_own(Index column) const { return is_own_[column]; }
  Index own_classes() const { return std::count(is_own_, is_own_ + columns_, true); }
  Index class_of(Index column) const { return classes_[column]; }
  Index label(Index u) const { return labels_[u]; }
  // The place in the logits of a tile's frame t.
  Index frame(Tile tile, int t) const { return frames_[tile.begin + t]; }

  // Copies a tile of `tensor`, which is shaped like the logits, into a table.
  template <class V>
  void gather(const Tensor& tensor, Tile tile, Column<V>* table) const {
    using Real = RealOf<V>;
    constexpr int W = kWidth<V>;
    constexpr Index kMostConverted = 128;
    const std::int32_t* const frames = frames_ + tile.begin;
    const auto from_rows = [&](auto row_at) CTCX_INLINE {
      for_squares<V>(tile, [&](int t, Index column) CTCX_INLINE {
        load_transposed<V>([&](int i) CTCX_INLINE { return row_at(t + i, column); },
                           [&](int i) -> V& { return table[column + i][t / W]; });
      });
    };
    if (all_classes_ && columns_ >= W && is_plain<Real>(tensor)) {
      return from_rows(
          [first = tensor.at<Real>(b_), stride = tensor.strides[1], frames](int t, Index column) {
            const Real* const place = first + column + frames[t] * stride;
            prefetch(place, kTileFrames * stride * Index{sizeof(Real)});
            return place;
          });
    }
    if (all_classes_ && columns_ >= W && columns_ <= kMostConverted) {
      Real converted[kTileFrames][kMostConverted];
      with_float(tensor.dtype, [&]<class Stored>(Stored) {
        for (int t = 0; t < padded_frames<V>(tile.count); ++t)
          convert(tensor.at<Stored>(b_, frames[t]), tensor.strides[2], converted[t], 1, columns_);
      });
      return from_rows([&](int t, Index column) { return &converted[t][column]; });
    }
    // A few frames go together, which share each class's place and one store.
    with_float(tensor.dtype, [&]<class Stored>(Stored) {
      const Stored* const first = tensor.at<Stored>(b_);
      const Index row_stride = tensor.strides[1], stride = tensor.strides[2], columns = columns_;
      constexpr int kAtOnce = 4;
      for (int t = 0; t < padded_frames<V>(tile.count); t += kAtOnce) {
        const Stored* rows[kAtOnce];
        for (int i = 0; i < kAtOnce; ++i) rows[i] = first + frames[t + i] * row_stride;
        Real* const to = reinterpret_cast<Real*>(table) + t;
        for (Index column = 0; column < columns; ++column) {
          const Index place = classes_[column] * stride;
          typename VectorOf<Real, kAtOnce * sizeof(Real)>::Type scores;
          for (int i = 0; i < kAtOnce; ++i) scores[i] = Real(RealFor<Stored>(rows[i][place]));
          std::memcpy(to + column * kTileFrames, &scores, sizeof scores);
        }
      }
    });
  }

  // For each frame of a tile, the score that was subtracted before taking its emissions.
  // math/wide.h says how that is chosen.
  template <class Real>
  struct References {
    Real scores[kTileFrames] = {};
    bool lowered = false;  // whether any may differ from its frame's top
  };

  // Makes a tile's emissions from the scores that `gather` has put in its tables. Vector i of each
  // column is `cell_of(its scores, their reference scores, column, i)`.
  template <class V, class Real, class Cell, class CellOf>
  References<RealOf<V>> emissions(const Saved<Real>& saved, Tile tile, const Tables<Cell>& tables,
                                  CellOf cell_of) const {
    const auto [scores, table] = tables;
    References<RealOf<V>> references;
    for (int t = 0; t < padded_frames<V>(tile.count); ++t)
      references.scores[t] = saved.normalizer(frame(tile, t)).top;
    for (int i = 0; i * kWidth<V> < padded_frames<V>(tile.count); ++i) {
      V reference = load(references.scores + i * kWidth<V>), own_top = scores[blank_column_][i];
      if (any_lane<V>(is_far_below(own_top, reference))) {
        for (Index column = 0; column < columns_; ++column)
          if (is_own_[column]) own_top = larger(own_top, scores[column][i]);
        reference = reference_score(own_top, reference);
        store(references.scores + i * kWidth<V>, reference);
        references.lowered = true;
      }
      for (Index column = 0, columns = columns_; column < columns; ++column)
        table[column][i] = cell_of(scores[column][i], reference, column, i);
    }
    return references;
  }

  // Copies a table into the rows that `row_at(frame)` points to.
  template <class V, class RowAt>
  void scatter(const Column<V>* table, Tile tile, RowAt row_at) const {
    constexpr int W = kWidth<V>;
    const std::int32_t* const frames = frames_ + tile.begin;
    const Index columns = columns_;
    for_squares<V>(tile, [&](int t, Index column) CTCX_INLINE {
      V square[W];
      // In a short tile, the spare lanes are stored to the last frame's row. The lanes go from the
      // highest down, so that the right values overwrite those.
      if (columns >= W) {
#pragma GCC unroll 16
        for (int i = 0; i < W; ++i) square[i] = table[column + i][t / W];
        transpose(square);
#pragma GCC unroll 16
        for (int i = W - 1; i >= 0; --i) store(row_at(frames[t + i]) + column, square[i]);
      } else {
#pragma GCC unroll 16
        for (int i = 0; i < W; ++i) square[i] = table[std::min<Index>(i, columns - 1)][t / W];
        transpose(square);
#pragma GCC unroll 16
        for (int i = W - 1; i >= 0; --i) store_first(row_at(frames[t + i]), columns, square[i]);
      }
    });
  }

 private:
  // Covers a tile's table with squares of W frames by W columns, and calls `visit` with the first
  // frame and column of each. Where W does not divide the columns, the last two squares overlap.
  template <class V, class Visit>
  CTCX_SHARED void for_squares(Tile tile, Visit visit) const {
    for (int t = 0; t < padded_frames<V>(tile.count); t += kWidth<V>)
      for (Index column = 0, columns = columns_; column < columns; column += kWidth<V>)
        visit(t, std::max<Index>(std::min(column, columns - kWidth<V>), 0));
  }

  Index column_of(Index label) const { return all_classes_ ? label : own_.rank_of(label); }

  // Whether every class has a column. Where the tables have room for that, carrying the unused
  // classes costs less than picking out the others.
  const bool all_classes_;
  const Index blank_;
  std::int32_t *const frames_, *const labels_, *const classes_;
  bool* const is_own_;  // for each column, whether it is the blank's or a label's
  ClassSet own_;
  Index b_ = 0, columns_, blank_column_ = 0;
};

}  // namespace ctcx::cpu::CTCX_ISA
