// A language model's scores, as a search needs them: finite, and in nats.
#pragma once

#include <algorithm>
#include <memory>
#include <numbers>
#include <ranges>

#include "lm/ngram_model.h"

namespace ctcx::decoding {

class WordScores {
 public:
  // With no model, every word has a probability of 1.
  WordScores() = default;

  // `words` are those that the search can read.
  WordScores(std::shared_ptr<const lm::NGramModel> model, std::ranges::range auto&& words)
      : model_(std::move(model)) {
    float unknown = model_->unigram_log10_probability(lm::kUnknownWord);
    expects_unknown_words_ = unknown > kNever;
    // A model that gives new words no chance would turn every name into the nearest known words.
    if (!expects_unknown_words_) {
      unknown = 0;
      for (const lm::WordId word : words) {
        const float unigram = model_->unigram_log10_probability(word);
        if (unigram > kNever) unknown = std::min(unknown, unigram);
      }
    }
    of_unknown_word_ = nats(unknown);
  }

  int order() const { return model_ ? model_->order() : 0; }

  // These two are unigram scores, which ignore the history.
  double of_unknown_word() const { return of_unknown_word_; }
  double of_known_word(lm::WordId word) const {
    return model_ ? nats(model_->unigram_log10_probability(word)) : 0;
  }

  // Moves the history on by the word.
  template <class History>
  double advance(History& history, lm::WordId word) const {
    if (!model_) return 0;
    const lm::Scored scored = model_->score(history, word);
    history = scored.next;
    if (word == lm::kUnknownWord && !expects_unknown_words_) return of_unknown_word_;
    return nats(scored.log10_probability);
  }

  // Starts to load what `advance` will read.
  template <class History>
  void prefetch(const History& history, lm::WordId word) const {
    if (model_) model_->prefetch({history.words.data(), std::size_t(history.length)}, word);
  }

  template <class History>
  void start_sentence(History& history) const {
    if (model_) history = model_->start_state<History>();
  }

  template <class History>
  double end_sentence(History& history) const {
    return model_ ? advance(history, model_->sentence_end()) : 0;
  }

 private:
  static constexpr float kNever = -99;  // what ARPA files write for the log10 of 0

  // An infinity would give NaN with a weight of 0.
  static double nats(float log10_probability) {
    return std::numbers::ln10 * std::clamp(log10_probability, -1e3f, 1e3f);
  }

  std::shared_ptr<const lm::NGramModel> model_;
  bool expects_unknown_words_ = true;
  double of_unknown_word_ = 0;
};

}  // namespace ctcx::decoding
