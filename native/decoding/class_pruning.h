// Class pruning: finds the labels whose scores are within a margin of their frame's best class.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "search/frame.h"

namespace ctcx::decoding {

// The margin is in nats. It may be infinite, and must be for frames that are not normalised. A
// score of -inf is never within it.
class ClassMargin {
 public:
  explicit ClassMargin(double margin)
      : least_(std::max(-margin, std::numeric_limits<double>::lowest())),
        least_for_one_class_(kRounding - std::log1p(std::exp(-margin))) {}

  // The score is relative to the frame's top.
  bool admits(double score) const { return score >= least_; }

  // Calls `visit(label)` for each class within the margin, other than the blank.
  template <class Real, class Visit>
  void for_each_label(const Frame<Real>& frame, Index blank, Visit visit) const {
    // In about half of all frames, the blank leaves too little probability for any other class.
    if (frame.relative(blank) == 0 && -std::abs(frame.top_log_probability) > least_for_one_class_)
      return;
    const Real least =
        Real(std::max<double>(frame.top + least_, std::numeric_limits<Real>::lowest()));
    for (Index begin = 0; begin < std::ssize(frame.scores); begin += kGroup) {
      const Real* const scores = &frame.scores[begin];
      const Index count = std::ssize(frame.scores) - begin;
      Mask mask = count < kGroup ? at_least(least, scores, count) : at_least(least, scores, kGroup);
      for (; mask != 0; mask &= mask - 1) {
        const Index label = begin + std::countr_zero(mask);
        if (label != blank && admits(frame.relative(label))) visit(label);  // `least` is rounded
      }
    }
  }

 private:
  using Mask = std::uint32_t;  // a bit for each class of a group
  static constexpr Index kGroup = std::numeric_limits<Mask>::digits;
  static constexpr double kRounding = 1e-4;  // more than that of a float's log-softmax

  // Compilers vectorise this. They could not with a shift in place of the table, in SSE2.
  template <class Real>
  CTCX_INLINE static Mask at_least(Real least, const Real* scores, Index count) {
    static constexpr auto kBits = [] {
      std::array<Mask, kGroup> bits{};
      for (Index i = 0; i < kGroup; ++i) bits[i] = Mask{1} << i;
      return bits;
    }();
    Mask mask = 0;
    for (Index i = 0; i < count; ++i) mask |= kBits[i] & -Mask(scores[i] >= least);
    return mask;
  }

  double least_;
  double least_for_one_class_;  // a top with a higher log-probability is alone in the margin
};

}  // namespace ctcx::decoding
