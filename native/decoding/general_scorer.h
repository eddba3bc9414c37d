// A scorer that extends TextScorer with a model of a high order, a model of tokens and a closed
// vocabulary. Few searches need these, and its larger state would slow down the others.
#pragma once

#include "decoding/paths.h"
#include "decoding/text_scorer.h"

namespace ctcx::decoding {

class GeneralScorer {
  using Text = TextScorer<Lexicon, lm::LongState>;

 public:
  struct State {
    Key identity = 0;
    double bonus = 0, partial_reward = 0;
    bool at_hotword = false, ends_hotword = false, may_end = true;
    // A model of tokens keeps its history in `text.history`, which is free: the lexicon then has no
    // model.
    Text::State text;
    TokenModel::State tokens;
    ClosedVocabulary::State vocabulary;

    Key recombination_key() const {
      return appended(text.recombination_key() + int(tokens.place), vocabulary.hash());
    }
  };

  explicit GeneralScorer(const TextScoring& scoring) : scoring_(scoring), text_(scoring) {}

  State start() const {
    State state{.text = text_.start()};
    state.at_hotword = state.text.at_hotword;
    if (const auto& tokens = scoring_.tokens) {
      if (scoring_.sentence_marks) tokens->scores().start_sentence(state.text.history);
      for (const std::int32_t label : scoring_.context_labels)
        tokens->read(state.tokens, state.text.history, label);
      tokens->end_word(state.tokens);
    }
    return state;
  }

  void extend(State& state, std::int32_t label) const {
    if (scoring_.closed_vocabulary) {
      state.vocabulary = scoring_.closed_vocabulary->after(state.vocabulary, label);
      if (!state.vocabulary.is_possible()) {
        state.bonus = kImpossible;
        return;
      }
    }
    Text::State& text = state.text;
    text_.extend(text, label);
    state.may_end = may_end(state);
    state.at_hotword = text.at_hotword;
    state.ends_hotword = text.ends_hotword;
    state.bonus = text.bonus;
    state.partial_reward = text.partial_reward;
    if (const auto& tokens = scoring_.tokens) {
      const double earned = scoring_.lm_weight * tokens->read(state.tokens, text.history, label);
      text.earned += earned;
      state.bonus += earned + scoring_.lm_weight * tokens->expected(state.tokens, text.history);
    }
    state.identity = appended(text.identity, state.tokens.identity);
  }

  CTCX_INLINE void prefetch(const State& state, std::int32_t label) const {
    text_.prefetch(state.text, label);
  }

  bool may_reach_hotword(const State& state, std::int32_t label) const {
    return text_.may_reach_hotword(state.text, label);
  }

  State finished(State state) const {
    if (scoring_.closed_vocabulary && !state.may_end) return {.bonus = kImpossible};
    state.text = text_.finished(state.text);
    state.identity = state.text.identity;
    state.bonus = state.text.bonus;
    if (scoring_.tokens && scoring_.sentence_marks) {
      state.bonus +=
          scoring_.lm_weight * scoring_.tokens->end_sentence(state.tokens, state.text.history);
    }
    return state;
  }

 private:
  bool may_end(const State& state) const {
    if (scoring_.closed_vocabulary) return scoring_.closed_vocabulary->may_end(state.vocabulary);
    if (!scoring_.forbids_unknown_words()) return true;
    return text_.finished(state.text).bonus > state.text.bonus - scoring_.unknown_word_charge() / 2;
  }

  TextScoring scoring_;
  Text text_;
};

}  // namespace ctcx::decoding
