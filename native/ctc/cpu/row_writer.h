// Writes the rows of a derivative, in any type and stride. Each row is a dense term from the
// softmax, minus a sparse term from the posteriors.
#pragma once

#include "cpu/chunks.h"
#include "ctc/saved.h"

namespace ctcx::cpu::CTCX_ISA {

// A processor's own prefetching stops at the end of a page, which a long row soon reaches.
CTCX_SHARED void prefetch_past(const void* place) {
  constexpr Index kBytesAhead = 2048;
  prefetch(place, kBytesAhead);
}

// A result that will not stay in the cache anyway can be streamed, which spares reading it into
// the cache first.
inline bool is_past_the_cache(const Tensor& out) { return out.count() >= 4 << 20; }

// How many numbers fill a line of the cache.
template <class Real>
inline constexpr Index kLine = 64 / sizeof(Real);

// Only whole lines are streamed. This gives the places at which a row's whole lines begin and end.
template <class Real>
CTCX_SHARED std::pair<Index, Index> whole_lines(const Real* row, Index count) {
  const Index first = Index(-std::uintptr_t(row) / sizeof(Real) % kLine<Real>);
  return {first, first + (count - first) / kLine<Real> * kLine<Real>};
}

// Fills `count` numbers, at least W, by storing `vector_at(i)` at out + i. The last vector may
// overlap the one before, so it is computed first: `vector_at` may then read from `out` itself.
template <class Real, class VectorAt>
CTCX_SHARED void fill_vectors(Real* out, Index count, VectorAt vector_at) {
  constexpr Index W = kWidth<Vector<Real>>;
  const auto last = vector_at(count - W);
  for (Index i = 0; i < count - W; i += W) {
    prefetch_past(out + i);
    store(out + i, vector_at(i));
  }
  store(out + count - W, last);
}

// Writes the rows of a tensor shaped like the logits.
template <class Real>
class RowWriter {
 public:
  explicit RowWriter(const Tensor& out) : out_(out), classes_(out.shape[2]) {}

  // Writes frame t's row. `dense_of(chunk)` returns a function that gives the dense term's vector
  // at place i of the chunk. Then weight * sparse[column] is subtracted at each saved column's
  // class.
  template <class DenseOf>
  CTCX_SHARED void write(Index b, Index t, const Saved<Real>& saved, const Real* sparse,
                         Real weight, DenseOf dense_of) {
    const Index classes = classes_, columns = saved.columns();
    Index column = 0;
    for (Index begin = 0; begin < classes; begin += kChunk) {
      const Chunk chunk{b, t, begin, std::min(kChunk, classes - begin)};
      // `opaque` prevents a fused multiply-add, so that both branches below give the same bits.
      const auto dense = [unrounded = dense_of(chunk)](Index i) { return opaque(unrounded(i)); };
      Real* row = out_.stage(chunk);
      if (columns == classes && chunk.count >= W) {
        fill_vectors(row, chunk.count,
                     [=](Index i) { return dense(i) - weight * load(sparse + begin + i); });
        column += chunk.count;
      } else {
        fill_vectors(row, std::max(chunk.count, W), dense);
        for (; column < columns; ++column) {
          const auto place = std::size_t(saved.class_of(column, classes) - begin);
          if (place >= std::size_t(chunk.count)) break;
          row[place] -= weight * sparse[column];
        }
      }
      out_.commit(chunk);
    }
  }

  void fill(Index b, Index t, Real value) {
    for (Index begin = 0; begin < classes_; begin += kChunk) {
      const Chunk chunk{b, t, begin, std::min(kChunk, classes_ - begin)};
      std::fill_n(out_.stage(chunk), chunk.count, value);
      out_.commit(chunk);
    }
  }

 private:
  static constexpr Index W = kWidth<Vector<Real>>;

  Chunks<Real> out_;
  const Index classes_;
};

}  // namespace ctcx::cpu::CTCX_ISA
