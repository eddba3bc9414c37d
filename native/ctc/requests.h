// The requests that a back end can be given, each with operands that have been checked. Logits, and
// results of their shape, are seen as [B, T, V] whatever their layout. "Real" is the loss's type.
#pragma once

#include <optional>
#include <variant>

#include "ctc/options.h"
#include "ctc/targets.h"

namespace ctcx {

// A batch of logits, with its labels, lengths and options.
struct Problem {
  Tensor logits;
  Targets targets;
  Options options;
  Sizes sizes;
};

// The losses, and all that the gradient will need. It reads the logits once.
struct Forward {
  Problem problem;
  Tensor losses;         // [B] real
  Tensor label_lengths;  // [B] real, for the reductions
  Tensor saved;          // see saved.h; left out when no gradient is wanted

  DType dtype() const { return problem.logits.dtype; }
};

// loss = the sum of losses / divisors.
struct Reduce {
  Tensor losses, label_lengths;
  Tensor loss;      // a single real
  Tensor divisors;  // [B] real
  Index reduction;
};

// out = weight * (softmax(logits) - posteriors). Without `softmax` the first term is left out, so
// that a weight of -1 gives the posteriors.
struct Gradient {
  Tensor logits, saved;
  Tensor weights;   // real: [B], or one for all; optional
  Tensor divisors;  // [B] real; optional
  Tensor out;       // may be `logits` itself
  bool softmax;
  int default_weight = 1;

  template <class Real>
  CTCX_SHARED Real weight(Index b) const {
    const Real whole = weights.given() ? *weights.at<Real>(b) : Real(default_weight);
    return divisors.given() ? whole / *divisors.at<Real>(b) : whole;
  }
};

// The forward phase, any reduction and the gradient, where the weights are known from the start. A
// back end may then spare itself the second pass over the logits.
struct LossAndGradient {
  Forward forward;
  std::optional<Reduce> reduce;
  Gradient gradient;

  DType dtype() const { return forward.dtype(); }

  template <class Visit>
  void for_each_step(Visit visit) const {
    visit(forward);
    if (reduce) visit(*reduce);
    visit(gradient);
  }
};

// gradient.out = gradient.weights * (Hessian @ direction), for each sequence.
struct HessianProduct {
  Gradient gradient;
  Tensor direction;  // like the logits
  Tensor jvp;        // [B] real: the unweighted gradient's inner product with the direction
  Sizes sizes;
  Options options;

  DType dtype() const { return direction.dtype; }
};

// The posteriors summed over frames.
struct Priors {
  Tensor saved;
  Tensor out;  // [B, V] real
};

// Whether each sequence has enough frames for its labels. It needs no logits.
struct Feasibility {
  Targets targets;
  Tensor label_lengths;  // [B] int32
  Tensor feasible;       // [B] bool
};

// The classes and labels of a fused head's compact problem, which head.h describes.
struct HeadColumns {
  Targets targets;
  Sizes sizes;
  Tensor classes;        // [B, C] int32: each column's class, or -1
  Tensor labels;         // [B, any] int32: each label's column, padded with -1
  Tensor counted;        // [B, T] real: 1 for a frame whose scores must be read, and otherwise 0
  Tensor label_lengths;  // [B] real, for the reductions
};

// A fused head's pass over the full logits of some frames. Frames are independent here, so B and T
// may be any grouping of them.
struct HeadRows {
  Tensor logits;
  Tensor classes, scores;  // [B, T, C]: each frame's columns, and their logits
  Tensor saved_rows;       // [B, T, any] real: each frame's row of the compact problem's `saved`
  Tensor weights;          // [B, T] real; a row with 0 is not read
  Tensor corrections;      // [B, T] real: what to add to the compact problem's loss
  Tensor out;              // the weighted gradient, which may be `logits` itself; optional
};

// Forced alignment: the Viterbi path among those that spell the labels.
struct Align {
  Problem problem;
  Tensor path;          // [B, T] int32
  Tensor frame_scores;  // [B, T] real
  Tensor score;         // [B] real
  Tensor starts, ends;  // [B, L] int32

  DType dtype() const { return problem.logits.dtype; }
};

// Greedy decoding: the labels that the best class of each frame spells.
struct Greedy {
  Tensor logits;
  Targets targets;  // with no labels
  Tensor labels;    // [B, T] int32
  Tensor lengths;   // [B] int32
  Tensor path;      // [B, T] int32: room for each frame's best class, which may be `labels` itself
  Tensor starts;    // [B, T] int32, written only up to the length; optional
};

// Greedy decoding, with each label's frames and confidence, and the path's score.
struct BestPath {
  Greedy greedy;
  bool normalize;
  Tensor normalizers;  // room for the frames' normalisers, laid out as the saved tensor is
  Tensor ends;         // [B, T] int32
  Tensor confidences;  // [B, T] real
  Tensor score;        // [B] real
};

using Request = std::variant<Forward, Reduce, Gradient, LossAndGradient, HessianProduct, Priors,
                             Feasibility, HeadColumns, HeadRows, Align, Greedy, BestPath>;

template <class Op>
inline constexpr bool kUsesLattice =
    std::is_same_v<Op, Forward> || std::is_same_v<Op, LossAndGradient> ||
    std::is_same_v<Op, HessianProduct> || std::is_same_v<Op, Align>;

}  // namespace ctcx
