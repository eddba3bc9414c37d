// A back-off n-gram language model. It never changes, so threads may share it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace ctcx::lm {

inline constexpr int kMaxOrder = 20;
// Only models of characters have a higher order than this. A search copies states all the time, so
// there is a smaller type of state for the usual models.
inline constexpr int kMaxUsualOrder = 6;

// Words are numbered from 0, with no gaps.
using WordId = std::uint32_t;
// `<unk>`, which stands for every word that the model lacks.
inline constexpr WordId kUnknownWord = 0;

// A language-model state: only as much of the history as can change a later score. Histories that
// the model cannot tell apart have equal states, so a search can recombine them. The default is the
// empty history. The type serves models up to order `kOrder`.
template <int kOrder>
struct StateUpTo {
  std::array<WordId, kOrder - 1> words{};    // the latest first, and 0 past `length`
  std::array<float, kOrder - 1> backoffs{};  // of the last 1, 2, ... words
  int length = 0;

  bool operator==(const StateUpTo& other) const {
    return length == other.length && words == other.words;
  }

  // Both the low and the high bits are well mixed.
  std::uint64_t hash() const {
    std::uint64_t mixed = length;
    for (int i = 0; i < length; ++i) mixed = (mixed ^ mixed >> 32 ^ words[i]) * 0x9E3779B97F4A7C15;
    return mixed ^ mixed >> 32;
  }
};

using State = StateUpTo<kMaxUsualOrder>;
using LongState = StateUpTo<kMaxOrder>;

template <class AnyState>
struct Scored {
  float log10_probability;  // may be -inf, and is never NaN
  AnyState next;
};

struct Contents;

class NGramModel {
 public:
  // ArpaReader and read_binary make these.
  explicit NGramModel(std::shared_ptr<const Contents> contents);

  const Contents& contents() const { return *contents_; }
  int order() const { return order_; }
  std::span<const std::uint64_t> counts() const;  // of the n-grams of each order

  // The vocabulary includes `<unk>`, `<s>` and `</s>`. Its words are the file's bytes, in the
  // file's case, and need not be UTF-8.
  WordId vocabulary_size() const;
  WordId id_of(std::string_view word) const;
  float unigram_log10_probability(WordId id) const;

  // A binary that was built with `-v` holds only the hashes of its words, and has no `word`.
  bool lists_words() const;
  std::string_view word(WordId id) const;

  WordId sentence_start() const { return sentence_start_; }
  WordId sentence_end() const { return sentence_end_; }

  // Just after `<s>`.
  template <class AnyState = State>
  AnyState start_state() const {
    return score(AnyState{}, sentence_start_).next;
  }

  // A mapped file is read only as it is needed, so this throws ValueError where one proves corrupt.
  template <int kOrder>
  Scored<StateUpTo<kOrder>> score(const StateUpTo<kOrder>& history, WordId word) const;

  // Starts to load what `score` would read, for a history that is given latest word first.
  void prefetch(std::span<const WordId> history, WordId word) const;

 private:
  std::shared_ptr<const Contents> contents_;
  int order_;
  WordId sentence_start_, sentence_end_;
};

}  // namespace ctcx::lm
