// A model as one hash table for each order. This is the layout of KenLM's probing files, and ARPA
// files are read into it.
#pragma once

#include <array>
#include <span>

#include "base/portable.h"
#include "lm/entries.h"
#include "lm/ngram_model.h"

namespace ctcx::lm {

inline constexpr std::size_t kVocabularyBucketBytes = sizeof(Key) + sizeof(WordId);

// The top order has no back-offs.
constexpr std::size_t ngram_bucket_bytes(int length, int order) {
  return sizeof(Key) + (length < order ? sizeof(Weights) : sizeof(float));
}

inline Weights ngram_weights(const std::byte* value, int length, int order) {
  return length < order ? load<Weights>(value) : Weights{load<float>(value)};
}

// KenLM's hash of an n-gram. It starts as the last word's id, and this mixes in one earlier word.
inline Key extended(Key key, WordId earlier) {
  return key * 8978948897894561157u ^ (Key{earlier} + 1) * 17894857484156487943u;
}

inline Key ngram_key(std::span<const WordId> latest_first) {
  Key key = latest_first[0];
  for (const WordId earlier : latest_first.subspan(1)) key = extended(key, earlier);
  return key;
}

struct HashTables {
  int order = 0;
  Table vocabulary;                         // from a word's key to its id. `<unk>` is not there.
  const std::byte* unigrams = nullptr;      // Weights by id
  std::array<Table, kMaxOrder - 1> ngrams;  // from the bigrams up

  // An n-gram that a query has reached.
  struct Match {
    Weights weights;
    Key key;
  };

  WordId id_of(Key word) const {
    const std::byte* const value = value_in(vocabulary, word, 1);
    return value ? load<WordId>(value) : kUnknownWord;
  }

  Match unigram(WordId id) const { return {load<Weights>(unigrams + id * sizeof(Weights)), id}; }

  // Extends a match of `length` words by an earlier word. Returns false if the model lacks that
  // n-gram.
  bool extend(Match& match, int length, WordId earlier) const {
    if (!match.weights.extends_left()) return false;
    const Key key = extended(match.key, earlier);
    const std::byte* const value = value_in(ngrams[length - 1], key, length + 1);
    if (value) match = {ngram_weights(value, length + 1, order), key};
    return value != nullptr;
  }

  // GCC drops the call of a function that only prefetches, unless it is inlined.
  CTCX_INLINE void prefetch(std::span<const WordId> history, WordId word) const {
    __builtin_prefetch(unigrams + word * sizeof(Weights));
    Key key = word;
    for (std::size_t i = 0; i < history.size(); ++i)
      __builtin_prefetch(ngrams[i].home_of(key = extended(key, history[i])));
  }

  // Null if the table lacks the key.
  static const std::byte* value_in(const Table& table, Key key, int length) {
    const std::byte* const bucket = table.probe(key);
    if (!bucket) refuse_as_corrupt(length, "has no empty bucket");
    return load<Key>(bucket) == kEmpty ? nullptr : bucket + sizeof(Key);
  }
};

}  // namespace ctcx::lm
