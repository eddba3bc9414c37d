// The lexicon: a trie of a language model's words, as an alphabet spells them.
#pragma once

#include <memory>
#include <string>

#include "decoding/byte_trie.h"
#include "decoding/segmenter.h"
#include "decoding/word_scores.h"

namespace ctcx::decoding {

class Lexicon {
 public:
  // The letters so far of a word. They are `nowhere` if no known word begins with them.
  using Letters = ByteTrie::Node;

  static constexpr Letters no_letters() { return ByteTrie::kRoot; }
  static constexpr Letters nowhere() { return ByteTrie::kNowhere; }
  static std::uint64_t hash(Letters letters) { return letters; }

  // `words` are the model's, and `spellings` has one for each. If two words have the same spelling,
  // the likelier one counts. `folding` takes the characters of a text to the form that the
  // spellings have. With no model, the lexicon only tells known words from unknown ones.
  Lexicon(std::shared_ptr<const lm::NGramModel> model, const Segmenter& segmenter,
          std::shared_ptr<const Folding> folding, const std::vector<std::string>& words,
          const std::vector<std::string>& spellings);

  // A spelling's key has an opening byte before each segment, which gives the segment's kind and
  // never occurs in UTF-8. The trie holds the keys without their first byte.
  static std::string key_of(std::string_view spelling, const Segmenter& segmenter);
  static char opening(Kind kind) { return char(kFirstOpening + int(kind)); }
  static bool is_opening(char byte) { return std::uint8_t(byte) >= kFirstOpening; }
  static Kind kind_opened_by(char byte) { return Kind(std::uint8_t(byte) - kFirstOpening); }

  std::string_view form(const Character& character) const { return (*folding_)(character); }

  const WordScores& scores() const { return scores_; }

  Letters after(Letters letters, std::string_view more) const { return trie_.after(letters, more); }

  // Starts to load what one more letter will need.
  CTCX_INLINE void prefetch_after(Letters letters) const {
    if (letters == nowhere()) return;
    __builtin_prefetch(entries_.data() + trie_.first_child(letters));
    trie_.prefetch_children(letters);
  }

  std::string spelling(Letters letters) const { return trie_.text_of(letters); }

  bool may_grow(Letters letters) const {
    return letters != ByteTrie::kNowhere &&
           trie_.first_child(letters) < trie_.first_child(letters + 1);
  }

  lm::WordId word(Letters letters) const {
    return letters == ByteTrie::kNowhere ? lm::kUnknownWord : entries_[letters].word;
  }

  // The unigram look-ahead, which scores a word before it ends: the log-probability of the
  // likeliest word that begins with these letters.
  double look_ahead(Letters letters) const {
    return letters == ByteTrie::kNowhere ? scores_.of_unknown_word() : entries_[letters].best;
  }

 private:
  static constexpr int kFirstOpening = 0xF8;

  struct Entry {
    lm::WordId word = lm::kUnknownWord;
    float best = std::numeric_limits<float>::lowest();
  };

  std::shared_ptr<const Folding> folding_;
  ByteTrie trie_;
  std::vector<Entry> entries_;  // for each node
  WordScores scores_;
};

}  // namespace ctcx::decoding
