// SIMD vectors and their shuffles, written in the compiler's vector extensions. kernels.cpp is
// built once for each instruction set, and CTCX_ISA names the namespace that keeps the builds
// apart.
#pragma once

#include <cstring>
#include <utility>

#include "math/parts.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace ctcx::cpu::CTCX_ISA {

template <class Real, int kBytes>
struct VectorOf {
  typedef Real Type __attribute__((vector_size(kBytes)));
};

template <class Real>
using Vector = typename VectorOf<Real, CTCX_VECTOR_BYTES>::Type;

// The number of lanes in a vector, often shortened to W.
template <class V>
inline constexpr int kWidth = sizeof(V) / sizeof(RealOf<V>);

template <class Real>
CTCX_SHARED Vector<Real> load(const Real* from) {
  Vector<Real> v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

template <class V>
CTCX_SHARED void store(RealOf<V>* to, V v) {
  std::memcpy(to, &v, sizeof v);
}

// Lane i of the result is lane `Pick{}(i)` of a and b laid end to end.
template <class Pick, class V, int... kLane>
CTCX_SHARED V shuffle(V a, V b, std::integer_sequence<int, kLane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pick{}(kLane)...);
#else
  return __builtin_shuffle(a, b, MaskOf<V>{Pick{}(kLane)...});
#endif
}

template <class V, class Pick>
CTCX_SHARED V shuffle(V a, V b, Pick) {
  return shuffle<Pick>(a, b, std::make_integer_sequence<int, kWidth<V>>{});
}

template <class V>
CTCX_SHARED V lane_numbers() {
  V numbers{};
  for (int i = 0; i < kWidth<V>; ++i) numbers[i] = RealOf<V>(i);
  return numbers;
}

template <class V>
CTCX_SHARED MaskOf<V> is_lane(Index lane) {
  return lane_numbers<V>() == RealOf<V>(lane);
}

// A non-temporal store, which writes to an aligned place without first reading it into the cache.
// `finish_streaming` must follow the last one.
template <class V>
CTCX_SHARED void stream(RealOf<V>* to, V v) {
#if defined(__AVX512F__)
  _mm512_stream_si512(reinterpret_cast<__m512i*>(to), __m512i(v));
#elif defined(__AVX2__)
  _mm256_stream_si256(reinterpret_cast<__m256i*>(to), __m256i(v));
#elif defined(__x86_64__)
  _mm_stream_si128(reinterpret_cast<__m128i*>(to), __m128i(v));
#else
  store(to, v);
#endif
}

CTCX_SHARED void finish_streaming() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

// The first `count` lanes come from memory, and nothing after them is read. The others are `rest`.
template <class Real>
CTCX_SHARED Vector<Real> load_first(const Real* from, Index count, Real rest) {
  using V = Vector<Real>;
  V v = splat<V>(rest);
#if defined(__AVX512F__)
  if constexpr (sizeof(Real) == 4) return _mm512_mask_loadu_ps(v, (1 << count) - 1, from);
#elif defined(__AVX2__)
  const auto wanted = lane_numbers<V>() < Real(count);
  if constexpr (sizeof(Real) == 4) return wanted ? _mm256_maskload_ps(from, __m256i(wanted)) : v;
#endif
  for (Index i = 0; i < count; ++i) v[i] = from[i];
  return v;
}

template <class V>
CTCX_SHARED void store_first(RealOf<V>* to, Index count, V v) {
#if defined(__AVX512F__)
  if constexpr (sizeof *to == 4) return _mm512_mask_storeu_ps(to, (1 << count) - 1, v);
#elif defined(__AVX2__)
  const auto wanted = lane_numbers<V>() < RealOf<V>(count);
  if constexpr (sizeof *to == 4) return _mm256_maskstore_ps(to, __m256i(wanted), v);
#endif
  for (Index i = 0; i < count; ++i) to[i] = v[i];
}

// Every lane takes its left neighbour's value; the first takes the last of `before`.
template <class V, class T>
CTCX_SHARED T from_left(T before, T value) {
  return zip<V>(before, value,
                [](V a, V b) { return shuffle(a, b, [](int i) { return i + kWidth<V> - 1; }); });
}

// Every lane takes its right neighbour's value; the last takes the first of `after`.
template <class V, class T>
CTCX_SHARED T from_right(T value, T after) {
  return zip<V>(value, after, [](V a, V b) { return shuffle(a, b, [](int i) { return i + 1; }); });
}

// Every lane takes the value of the given one.
template <class V, class T>
CTCX_SHARED T from_lane(T value, Index lane) {
  return zip<V>(value, value, [lane](V a, V) { return splat<V>(a[lane]); });
}

// Combines all lanes with `op`, and gives the result in every lane.
template <class V, int kStep = kWidth<V> / 2, class Op>
CTCX_SHARED V fold(V v, Op op) {
  if constexpr (kStep == 0) {
    return v;
  } else {
    return fold<V, kStep / 2>(op(v, shuffle(v, v, [](int i) { return i ^ kStep; })), op);
  }
}

// Folds W rows at once: lane i of the result is the fold of row i. It gives the same bits as `fold`
// in a third of the time, and overwrites the rows.
template <class V, int kStep = kWidth<V> / 2, class Op>
CTCX_SHARED V fold_square(V* rows, Op op) {
  if constexpr (kStep == 0) {
    return rows[0];
  } else {
    constexpr int W = kWidth<V>;
#pragma GCC unroll 8
    for (int row = 0; row < kStep; ++row) {
      const V a = rows[row], b = rows[row + kStep];
      rows[row] = op(shuffle(a, b, [](int i) { return i & kStep ? W + i - kStep : i; }),
                     shuffle(a, b, [](int i) { return i & kStep ? W + i : i + kStep; }));
    }
    return fold_square<V, kStep / 2>(rows, op);
  }
}

template <class V, class Op>
CTCX_SHARED void fold_each(V* rows, Index count, RealOf<V>* results, Op op) {
  Index i = 0;
  for (; i + kWidth<V> <= count; i += kWidth<V>) store(results + i, fold_square(rows + i, op));
  for (; i < count; ++i) results[i] = fold(rows[i], op)[0];
}

template <class V>
CTCX_SHARED RealOf<V> max_of_lanes(V v) {
  return fold(v, [](V a, V b) { return larger(a, b); })[0];
}

template <class V>
CTCX_SHARED RealOf<V> sum_of_lanes(V v) {
  return fold(v, [](V a, V b) { return a + b; })[0];
}

template <class V>
CTCX_SHARED bool any_lane(MaskOf<V> mask) {
#if defined(__AVX512F__)
  return _mm512_test_epi32_mask(__m512i(mask), __m512i(mask)) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_epi8(__m256i(mask)) != 0;
#else
  return max_of_lanes(mask ? splat<V>(1) : V{}) != 0;
#endif
}

// Converts v to double. Floats make two vectors of doubles, and those are added together.
template <class V>
CTCX_SHARED Vector<double> widened(V v) {
  if constexpr (std::is_same_v<RealOf<V>, double>) {
    return v;
  } else {
    using Doubles = typename VectorOf<double, 2 * sizeof(V)>::Type;
    const Doubles all = __builtin_convertvector(v, Doubles);
    Vector<double> halves[2];
    std::memcpy(halves, &all, sizeof all);
    return halves[0] + halves[1];
  }
}

// Transposes a square of vectors. Every instruction set shuffles cheaply within 128-bit groups, so
// rows are first interleaved inside those, and whole groups are exchanged afterwards.
template <int kStep = 1, class V>
CTCX_SHARED void transpose(V (&rows)[kWidth<V>]) {
  constexpr int W = kWidth<V>, G = 16 / sizeof(RealOf<V>);
  if constexpr (kStep < W) {
    constexpr int apart = kStep < G ? G / 2 / kStep : kStep;
#pragma GCC unroll 16
    for (int row = 0; row < W; ++row) {
      if (row & apart) continue;
      const V a = rows[row], b = rows[row + apart];
      if constexpr (kStep < G) {
        rows[row] = shuffle(a, b, [](int i) { return i % 2 * W + i / G * G + i % G / 2; });
        rows[row + apart] =
            shuffle(a, b, [](int i) { return i % 2 * W + i / G * G + i % G / 2 + G / 2; });
      } else {
        rows[row] = shuffle(a, b, [](int i) { return i & kStep ? W + i - kStep : i; });
        rows[row + apart] = shuffle(a, b, [](int i) { return i & kStep ? W + i : i + kStep; });
      }
    }
    transpose<2 * kStep>(rows);
  }
}

// Transposes the square whose row i starts at `row_at(i)`, which need not be aligned.
template <class V, class RowAt, class ColumnAt>
CTCX_SHARED void load_transposed(RowAt row_at, ColumnAt column_at) {
  V square[kWidth<V>];
#pragma GCC unroll 16
  for (int i = 0; i < kWidth<V>; ++i) square[i] = load(row_at(i));
  transpose(square);
#pragma GCC unroll 16
  for (int i = 0; i < kWidth<V>; ++i) column_at(i) = square[i];
}

// Prefetches the memory so many bytes from a place. It need not be part of any array.
CTCX_SHARED void prefetch(const void* place, Index bytes) {
  __builtin_prefetch(reinterpret_cast<const void*>(std::uintptr_t(place) + std::uintptr_t(bytes)));
}

// Whether one instruction picks any lanes out of two vectors.
template <class V>
inline constexpr bool kPicksFromTwo = sizeof(V) == 64 && sizeof(RealOf<V>) == 4;

// Lane i of the result is lane `lanes[i]` of a and b laid end to end.
template <class V>
  requires kPicksFromTwo<V>
CTCX_SHARED V pick(V a, V b, const std::int32_t* lanes);

#ifdef __AVX512F__
template <>
CTCX_SHARED Vector<float> pick(Vector<float> a, Vector<float> b, const std::int32_t* lanes) {
  return _mm512_permutex2var_ps(a, _mm512_loadu_si512(lanes), b);
}
#endif

// Transposes the square whose row i is `from(i)` into `to(i)`, for each member of a cell or mass.
template <class V, class From, class To>
CTCX_SHARED void transpose_parts(From from, To to) {
  constexpr int W = kWidth<V>;
#pragma GCC unroll 4
  for (std::size_t part = 0; part < sizeof(*from(0)) / sizeof(V); ++part) {
    V rows[W];
#pragma GCC unroll 16
    for (int i = 0; i < W; ++i) rows[i] = reinterpret_cast<const V*>(from(i))[part];
    transpose(rows);
#pragma GCC unroll 16
    for (int i = 0; i < W; ++i) reinterpret_cast<V*>(to(i))[part] = rows[i];
  }
}

}  // namespace ctcx::cpu::CTCX_ISA
