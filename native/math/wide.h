// The probability semiring, in wide numbers: floats with an exponent of extended range. They cannot
// underflow, and unlike log-probabilities their rounding error does not grow as they get smaller.
// docs/method.md has the reasoning.
#pragma once

#include <cmath>

#include "math/lanes.h"

namespace ctcx {

// Cells are renormalised at least this often. In between, a mantissa stays within 2^-18 and 2^44.
inline constexpr int kTileFrames = 16;

template <class Real>
struct WideLimits {
  static constexpr bool kSingle = std::is_same_v<Real, float>;
  // The exponent that stands for zero. The sum of one of these for each frame of a tile is finite.
  static constexpr Real kNever = Real(kSingle ? -0x1p123 : -0x1p1019);
  // Finite scores are raised to this, so that no sum of them is taken for kNever.
  static constexpr Real kLowestScore = Real(kSingle ? -0x1p100 : -0x1p980);
  // Below this score, the remainder in exp's range reduction is all rounding error, and is taken as
  // 0.
  static constexpr Real kLowestReduced = Real(kSingle ? -1e6 : -1e14);
  // Posterior mass below this is dropped.
  static constexpr Real kNegligible = Real(kSingle ? 1e-12 : 1e-22);
};

// m * 2^e, where e is a whole number. It is kept in a float, since a mask of -1e30 would overflow
// an integer.
template <class V>
struct Wide {
  using Lane = V;
  using Mass = V;  // the type of a share, and of the posterior mass that flows along it

  V m, e;

  CTCX_SHARED static Wide one() { return {splat<V>(1), V{}}; }
  CTCX_SHARED static Wide zero() { return {splat<V>(1), splat<V>(WideLimits<RealOf<V>>::kNever)}; }
};

// a + b, and the share of the sum that b brings.
template <class V>
CTCX_SHARED Wide<V> add(Wide<V> a, Wide<V> b, V& share_of_b) {
  const V e = larger(a.e, b.e);
  const V from_b = scaled_down(b.m, b.e - e), m = scaled_down(a.m, a.e - e) + from_b;
  share_of_b = fraction(from_b, m);
  return {m, e};
}

template <class V>
CTCX_SHARED Wide<V> multiply(Wide<V> a, Wide<V> b) {
  return {a.m * b.m, a.e + b.e};
}

// Moves the mantissa's own exponent into e.
template <class V>
CTCX_SHARED Wide<V> renormalize(Wide<V> a) {
  using Real = RealOf<V>;
  using Bits = typename Format<Real>::Bits;
  constexpr int shift = Format<Real>::kFractionBits;
  constexpr Bits low_bits = (Bits{1} << shift) - 1, one = std::bit_cast<Bits>(Real{1});
  constexpr Bits rounder = std::bit_cast<Bits>(kRounder<Real> - Format<Real>::kBias);
  const auto bits = std::bit_cast<BitsOf<V>>(a.m);
  const V carry = std::bit_cast<V>(bits >> shift | rounder) - kRounder<Real>;
  return {std::bit_cast<V>((bits & low_bits) | one),
          larger(a.e + carry, bound<V>(WideLimits<Real>::kNever))};
}

// An emission is exp(score - reference). The reference is usually the frame's top score, which
// keeps the exponents small enough to be exact. That fails if the top belongs to a class that the
// sequence does not use, and all the classes that it does use lie far below. Then the reference is
// `own_top`, the largest score among the blank and the sequence's labels.
template <class V>
CTCX_SHARED MaskOf<V> is_far_below(V score, V top) {
  return top - score > 16;
}

template <class V>
CTCX_SHARED V reference_score(V own_top, V top) {
  return is_far_below(own_top > -kInfinity<RealOf<V>> ? own_top : top, top) ? own_top : top;
}

// exp(score - top), for a score of at most `top`. This is the usual exp by range reduction, except
// that the power of two is kept as the exponent and never applied.
template <class V>
CTCX_SHARED Wide<V> wide_exp(V score, V top) {
  using Real = RealOf<V>;
  using Limits = WideLimits<Real>;
  constexpr Real ln2_high = Format<Real>::kLn2High, ln2_low = Real(kLn2 - ln2_high);
  constexpr Real log2e = Real(1 / kLn2);

  // A two-sum: high + low is the exact difference, which matters when it runs into thousands.
  const V high = score - top, minus_top = high - score;
  const V low = (score - (high - minus_top)) - (top + minus_top);

  const V x = larger(high, bound<V>(Limits::kLowestScore));
  const V e = (x * log2e + kRounder<Real>)-kRounder<Real>;
  const V r = ((x - e * ln2_high) - e * ln2_low) + low;
  return {exp_near_zero(x > Limits::kLowestReduced ? r : V{}),
          score > -kInfinity<Real> ? e : splat<V>(Limits::kNever)};
}

template <class Real>
CTCX_SHARED double log_of(Wide<Real> a) {
  constexpr double ln2 = double(kLn2);
  if (a.e < WideLimits<Real>::kNever / 2) return -kInfinity<double>;
  return std::log(double(a.m)) + double(a.e) * ln2;
}

}  // namespace ctcx
