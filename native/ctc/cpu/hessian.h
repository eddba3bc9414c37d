// The Hessian-vector product of one sequence on the CPU. With p the softmax and v the direction,
// each frame's row of the result is
//
//   p * (v - dot(p, v)) - (the derivative of the posteriors along v)
//
// The second term comes from running the lattice on Tangent cells.
#pragma once

#include <numeric>

#include "ctc/cpu/kernels.h"
#include "ctc/cpu/row_writer.h"
#include "ctc/cpu/selection.h"
#include "math/tangent.h"

namespace ctcx::cpu::CTCX_ISA {

template <class Real>
class SequenceHessianProduct {
 public:
  SequenceHessianProduct(Arena& arena, const HessianProduct& op)
      : op_(op),
        selection_(arena, op.sizes, op.options.blank),
        lattice_(arena, op.sizes, true, op.options.delay_penalty),
        directions_(arena.take<Column<V>>(op.sizes.columns())),
        means_(arena.take<Real>(op.sizes.frames)),
        tangents_(arena.take<Real>(op.sizes.columns())),
        logits_(op.gradient.logits),
        direction_(op.direction),
        out_(op.gradient.out) {}

  void run(const SequenceTask& task) {
    const Sequence& sequence = task.sequence;
    const Index b = task.b;
    const Saved<Real> saved(task.normalizers, b);
    const auto emit = [&](Tile tile, const Tables<Tangent<V>>& tables) {
      emissions(saved, tile, tables);
    };
    b_ = b, weight_ = op_.gradient.template weight<Real>(b);

    bool found = saved.columns() > 0 && sequence.feasible();
    if (found) {
      const auto label_at = [&](Index u) { return saved.label(u, op_.sizes.classes); };
      const auto counts = [&](Index t) { return !saved.normalizer(t).is_unused(); };
      selection_.start(counts, label_at, sequence, b, lattice_);
      found = log_of_first_lane(lattice_.forward(emit).wide) > -kInfinity<double>;
    }
    for (Index t = 0; t < op_.sizes.frames; ++t) {
      const Normalizer<Real> normalizer = saved.normalizer(t);
      if (!found || weight_ == 0 || normalizer.is_unused())
        out_.fill(b, t, weight_ != 0 && normalizer.is_poisoned() ? kNaN<Real> : 0);
    }
    jvp_ = saved.is_poisoned() ? kNaN<double> : 0;
    if (found) {
      lattice_.backward(emit, [&](Tile tile, Column<V, Dual<V>>* table) {
        normalize_posteriors<V>(table, selection_.columns(), tile);
        for (int i = 0; i < tile.count; ++i) {
          for (Index column = 0; column < selection_.columns(); ++column)
            tangents_[column] = table[column][i / W].tangent[i % W];
          write(saved, selection_.frame(tile, i));
          poll_interrupt(op_.sizes.classes);
        }
      });
    }
    *op_.jvp.template at<Real>(b) = Real(jvp_);
  }

 private:
  using V = Vector<Real>;
  static constexpr int W = kWidth<V>;

  // Fills in a tile's emissions, each with its derivative along the direction. First, each frame of
  // the direction has its posterior-weighted mean subtracted. That changes no posterior's
  // derivative, but it keeps the cells' derivatives small along the likely paths, and so precise.
  // Where a posterior is 0 the direction is set to 0, so it may hold masks.
  void emissions(const Saved<Real>& saved, Tile tile, const Tables<Tangent<V>>& tables) {
    selection_.gather<V>(op_.direction, tile, directions_);
    for (int i = 0; i < tile.count; ++i) {
      const Index t = selection_.frame(tile, i), columns = selection_.columns();
      const Real* posteriors = saved.posteriors(t);
      const auto direction = [&](Index column) -> Real& {
        return reinterpret_cast<Real*>(directions_ + column)[i];
      };
      double mean = 0;
      for (Index column = 0; column < columns; ++column)
        mean += weighted<double>(posteriors[column], direction(column));
      means_[t] = Real(mean);
      for (Index column = 0; column < columns; ++column)
        direction(column) = where_possible(posteriors[column], direction(column) - Real(mean));
    }
    selection_.gather<V>(op_.gradient.logits, tile, tables.scores);
    selection_.emissions<V>(saved, tile, tables, [&](V score, V reference, Index column, int i) {
      return Tangent<V>{wide_exp(score, reference), directions_[column][i]};
    });
  }

  // Returns a function of i, which gives the vector of weight * p * (v - center) that starts at the
  // chunk's class i.
  auto centered_product(Chunk chunk, Normalizer<Real> normalizer, Real center, Real weight) {
    const Real* scores = op_.gradient.softmax ? logits_.read(chunk) : nullptr;
    const Real* direction = op_.gradient.softmax ? direction_.read(chunk) : nullptr;
    const Real top = normalizer.top, scale = weight / (1 + normalizer.excess);
    return [=](Index i) {
      if (!scores) return V{};
      return weighted(exp_of(load(scores + i) - top) * scale, load(direction + i) - center);
    };
  }

  // Writes frame t's row, once `tangents_` holds the derivatives of its posteriors.
  void write(const Saved<Real>& saved, Index t) {
    const Normalizer<Real> normalizer = saved.normalizer(t);
    double along_softmax = 0;
    for (Index begin = 0; op_.gradient.softmax && begin < op_.sizes.classes; begin += kChunk) {
      const Chunk chunk{b_, t, begin, std::min(kChunk, op_.sizes.classes - begin)};
      Real terms[kChunk];
      fill_vectors(terms, std::max<Index>(chunk.count, W),
                   centered_product(chunk, normalizer, 0, 1));
      along_softmax += std::reduce(terms, terms + chunk.count, 0.0, std::plus<double>{});
    }
    jvp_ += along_softmax - means_[t];
    if (weight_ == 0) return;
    out_.write(b_, t, saved, tangents_, weight_, [&](Chunk chunk) {
      return centered_product(chunk, normalizer, Real(along_softmax), weight_);
    });
  }

  const HessianProduct& op_;
  Selection selection_;
  Lattice<Tangent<V>> lattice_;
  Column<V>* const directions_;
  Real *const means_, *const tangents_;
  Chunks<Real> logits_, direction_;
  RowWriter<Real> out_;
  Index b_ = 0;
  Real weight_ = 0;
  double jvp_ = 0;
};

}  // namespace ctcx::cpu::CTCX_ISA
