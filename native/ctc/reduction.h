// Reduces a batch's losses to one number, on both devices. Every reduction is a sum of the losses,
// each divided by its own divisor. The divisors are kept, since the gradient needs the same ones.
#pragma once

#include "ctc/requests.h"
#include "math/lanes.h"

namespace ctcx {

// Several threads may call these two functions together, each for every `step`th sequence from its
// own `first`. `sum_of(x)` must give the sum of x over those threads, added in a fixed order.

// Writes the divisors, and calls `visit(b, divisor)` with each before it is rounded.
template <class Real, class SumOf, class Visit>
CTCX_SHARED void set_divisors(const Reduce& op, Index first, Index step, SumOf sum_of,
                              Visit visit) {
  const Index batch = op.losses.shape[0];
  double all_labels = 0;
  for (Index b = first; b < batch; b += step) all_labels += *op.label_lengths.at<Real>(b);
  all_labels = sum_of(all_labels);

  for (Index b = first; b < batch; b += step) {
    const double labels = *op.label_lengths.at<Real>(b);
    const double divisor = op.reduction == kMean                   ? double(batch)
                           : op.reduction == kMeanVolume           ? larger(all_labels, 1.)
                           : op.reduction == kMeanLengthNormalized ? batch * larger(labels, 1.)
                                                                   : 1;
    *op.divisors.at<Real>(b) = Real(divisor);
    visit(b, divisor);
  }
}

template <class Real, class SumOf>
CTCX_SHARED Real reduce(const Reduce& op, Index first, Index step, SumOf sum_of) {
  double loss = 0;
  set_divisors<Real>(op, first, step, sum_of,
                     [&](Index b, double divisor) { loss += *op.losses.at<Real>(b) / divisor; });
  loss = sum_of(loss);
  return std::isinf(loss) ? Real(loss) : clamped_to<Real>(loss);
}

}  // namespace ctcx
