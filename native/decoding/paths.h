// A set of CTC paths through the frames so far, as a beam search keeps it for each prefix.
#pragma once

#include <cmath>
#include <limits>

#include "decoding/history.h"
#include "search/frame.h"

namespace ctcx::decoding {

inline constexpr double kUnlimited = std::numeric_limits<double>::infinity();
inline constexpr double kImpossible = -kUnlimited;

inline double log_add(double a, double b) {
  constexpr double kNegligible = -37;  // the log of a double's precision
  const double larger = std::max(a, b), gap = std::min(a, b) - larger;
  if (!(gap > kNegligible)) return larger;
  // This is log1p(ratio), in half the time. The second term restores what the sum rounded off.
  const double ratio = std::exp(gap), sum = 1 + ratio;
  return larger + (std::log(sum) + (ratio - (sum - 1)));
}

// `total` is the log of the paths' summed probability. `best` is that of the Viterbi path among
// them, which is tracked because it gives the labels' times.
struct Paths {
  double total = kImpossible, best = kImpossible;
  History::Id last = History::kNothing;  // the best path's latest label

  bool empty() const { return total == kImpossible; }

  CTCX_INLINE void add(const Paths& other) {
    total = log_add(total, other.total);
    last = other.best > best ? other.last : last;
    best = std::max(best, other.best);
  }

  Paths then_blank(double score) const { return {total + score, best + score, last}; }

  Paths then_repeat(double score, float probability, History& history) const {
    return {total + score, best + score, history.lengthen(last, probability)};
  }

  // `entered` is the new label's first frame.
  Paths then_label(double score, const Span& entered, History& history) const {
    return {total + score, best + score, history.append(last, entered)};
  }
};

}  // namespace ctcx::decoding
