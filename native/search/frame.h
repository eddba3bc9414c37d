// One frame's scores, as a search sees them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

#include "base/portable.h"

namespace ctcx {

// No score is NaN or +inf.
template <class Real>
struct Frame {
  std::int32_t number;  // its place in the whole sequence
  std::span<const Real> scores;
  double top;                  // the largest score, or 0 if all are -inf
  double top_log_probability;  // `top` itself, for scores that are to be used as given

  // A search adds up scores relative to each frame's top. Its totals then stay small, and so keep
  // their precision over a long sequence.
  double relative(Index label) const { return scores[label] - top; }
  double log_probability(Index label) const { return relative(label) + top_log_probability; }
  float probability(Index label) const {
    return std::exp(float(std::min(log_probability(label), 0.0)));
  }
};

}  // namespace ctcx
