// The top score of a row of logits, and its sum of exp(score - top), on the CPU.
#pragma once

#include <cmath>

#include "cpu/chunks.h"
#include "ctc/saved.h"

namespace ctcx::cpu::CTCX_ISA {

// Up to this many classes, a row is too short to be worth a pass of its own along the classes.
inline constexpr Index kFewClasses = 32;

// Reduces at least W scores to one vector that has the same maximum. A NaN counts as +inf.
template <class Real>
CTCX_SHARED Vector<Real> top_lanes(const Real* scores, Index count) {
  using V = Vector<Real>;
  constexpr Index W = kWidth<V>;
  const auto at = [scores](Index i) { return nan_as_infinity(load(scores + i)); };
  V top = at(count - W);
  Index i = 0;
  // Taking four vectors at a time shortens the chain of maxima that depend on each other.
  for (; i + 4 * W < count; i += 4 * W)
    top = larger(top, larger(larger(at(i), at(i + W)), larger(at(i + 2 * W), at(i + 3 * W))));
  for (; i + W < count; i += W) top = larger(top, at(i));
  return top;
}

template <class Real>
CTCX_SHARED Real top_of(const Real* scores, Index count) {
  return max_of_lanes(top_lanes(scores, count));
}

// The sum of exp(score - top) over at least W scores, spread over the lanes. It calls `keep(i,
// exps)` with the vector at each place i, and prefetches the memory at `ahead`.
template <class Real, class Keep>
CTCX_SHARED Vector<double> sum_of_exp(const Real* scores, Index count, Real top, const Real* ahead,
                                      Keep keep) {
  using V = Vector<Real>;
  constexpr Index W = kWidth<V>;
  // `opaque` stops the exp's last product from being fused with the sum, which might happen only
  // where nothing is kept, and change the bits.
  const auto exps_at = [&](Index i) CTCX_INLINE {
    __builtin_prefetch(ahead + i);
    const V exps = opaque(exp_of(load(scores + i) - top));
    keep(i, exps);
    return exps;
  };
  CompensatedSum<V> sum;
  Index i = 0;
  for (; i < count - W; i += W) sum.add(exps_at(i));
  // The last vector may overlap the one before, and the lanes that do are left out.
  const V last = exps_at(count - W);
  sum.add(lane_numbers<V>() >= Real(i + W - count) ? last : V{});
  return widened(sum.rounded()) + widened(sum.lost());
}

// What `Normalizer::of` gives, for a frame in each lane. `column(v)` gives class v's scores.
template <class ColumnAt, class V = std::invoke_result_t<ColumnAt, Index>>
CTCX_SHARED Normalizer<V> normalizers_of_columns(ColumnAt column, Index classes, bool normalize) {
  using Real = RealOf<V>;
  V top = nan_as_infinity(column(classes - 1));
  for (Index v = 0; v + 1 < classes; v += 2)
    top = larger(top, larger(nan_as_infinity(column(v)), nan_as_infinity(column(v + 1))));
  CompensatedSum<V> sum;
  for (Index v = 0; normalize && v < classes; ++v) sum.add(opaque(exp_of(column(v) - top)));
  const V excess = normalize ? (sum.rounded() - 1) + sum.lost() : V{};
  const auto poisoned = top == kInfinity<Real>, empty = top == -kInfinity<Real>;
  return {poisoned | empty ? V{} : top, poisoned ? splat<V>(kNaN<Real>) : empty ? V{} : excess};
}

}  // namespace ctcx::cpu::CTCX_ISA
