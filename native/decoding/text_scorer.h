// Reads labels as words, and scores them with a language model and hotwords.
#pragma once

#include <bit>

#include "decoding/text_scoring.h"
#include "decoding/word_matcher.h"

namespace ctcx::decoding {

// A scorer, as scorer.h describes it. Labels that give the same text have the same identity.
// `Words` is the type of the lexicon, and `ModelState` must be long enough for its model.
template <class Words, class ModelState>
class TextScorer {
 public:
  struct State {
    Key identity = 0;
    double bonus = 0, partial_reward = 0;
    double earned = 0;  // by whole words and hotwords
    ModelState history;
    typename WordMatcher<Words>::State words;
    Hotwords::Match match = ByteTrie::kRoot;
    // The words of a hotword are exempt from the charge for being unknown. A word may be scored
    // before or after the hotword is matched. So these masks have a bit for each recent segment,
    // the latest lowest: whether it has been charged, and whether it is exempt. A segment with both
    // is refunded.
    std::uint32_t charged = 0, exempt = 0;
    Segmenter::State segments;
    bool in_word = false, at_hotword = false, ends_hotword = false;
    static constexpr bool may_end = true;

    Key recombination_key() const {
      const Key key = appended(history.hash() + segments.hash(), words.hash() << 1 | in_word);
      return appended(key, match);
    }
  };

  explicit TextScorer(TextScoring scoring)
      : scoring_(std::move(scoring)),
        lexicon_(scoring_.lexicon_as<Words>()),
        unknown_word_charge_(scoring_.unknown_word_charge()) {}

  State start() const {
    State state;
    if (lexicon_) {
      if (scoring_.sentence_marks) lexicon_->scores().start_sentence(state.history);
      for (const std::string& spelling : scoring_.context) {
        matcher().read_key(
            Lexicon::key_of(spelling, *scoring_.segmenter),
            [&](lm::WordId word, int) { lexicon_->scores().advance(state.history, word); });
      }
    }
    match_hotwords(state, Hotwords::edge(Boundary::kLoose));
    state.at_hotword = scoring_.hotwords != nullptr;
    return state;
  }

  void extend(State& state, std::int32_t label) const {
    const Piece& piece = scoring_.alphabet->pieces[label];
    state.ends_hotword = false;
    if (piece.starts_word) end_word(state);
    for (const char byte : piece.text) {
      if (byte == ' ') {
        end_word(state);
        continue;
      }
      state.identity = appended(state.identity, std::uint8_t(byte));
      state.in_word = true;
      if (scores_text()) read(state, byte);
    }
    if (piece.ends_word) end_word(state);
    if (scores_text()) {
      settle_early(state);
      add_look_ahead(state);
    }
  }

  // A label that starts a word has the last one scored. Any other goes on in the lexicon.
  CTCX_INLINE void prefetch(const State& state, std::int32_t label) const {
    if constexpr (std::is_same_v<Words, Lexicon>) {
      if (!lexicon_) return;
      if (scoring_.alphabet->pieces[label].starts_word) {
        lexicon_->scores().prefetch(state.history, lexicon_->word(state.words.letters));
      } else {
        lexicon_->prefetch_after(state.words.letters);
      }
    }
  }

  // No hotword begins inside a run of letters.
  bool may_reach_hotword(const State& state, std::int32_t label) const {
    const Piece& piece = scoring_.alphabet->pieces[label];
    const auto is_next_letter = [&](char byte) {
      return scoring_.segmenter->is_next_letter(state.segments, byte);
    };
    return state.at_hotword || piece.starts_word || piece.ends_word ||
           !std::ranges::all_of(piece.text, is_next_letter);
  }

  State finished(State state) const {
    end_word(state);
    end_segment(state);
    end_model_word(state);
    if (lexicon_ && scoring_.sentence_marks)
      state.earned += scoring_.lm_weight * lexicon_->scores().end_sentence(state.history);
    state.bonus = state.earned;
    return state;
  }

 private:
  // What the segmenter and the word matcher call back.
  struct Reader {
    const TextScorer& scorer;
    State& state;

    void operator()(const Character& character) const { scorer.read(state, character); }
    void operator()(lm::WordId word, int age) const { scorer.score_word(state, word, age); }
  };

  static std::uint32_t latest(int segments) { return segments < 32 ? (1u << segments) - 1 : ~0u; }

  bool scores_text() const { return lexicon_ || scoring_.hotwords; }
  WordMatcher<Words> matcher() const { return WordMatcher<Words>(*lexicon_); }

  void read(State& state, char byte) const {
    if (scoring_.segmenter->is_next_letter(state.segments, byte)) {
      read(state, Character{char32_t(byte), {&byte, 1}, Kind::kLetter, Boundary::kNone});
    } else {
      scoring_.segmenter->read(state.segments, byte, Reader{*this, state});
    }
  }

  CTCX_INLINE void read(State& state, const Character& character) const {
    if (character.boundary != Boundary::kNone) {
      match_hotwords(state, Hotwords::edge(character.boundary));
      state.charged <<= 1;
      state.exempt <<= 1;
    }
    if (scoring_.hotwords) match_hotwords(state, scoring_.hotwords->form(character));
    if (lexicon_) matcher().read(state.words, character, Reader{*this, state});
  }

  CTCX_INLINE void match_hotwords(State& state, std::string_view bytes) const {
    if (!scoring_.hotwords) return;
    for (const char byte : bytes) {
      state.match = scoring_.hotwords->after(state.match, byte);
      if (byte != Hotwords::kEdge) continue;
      const Hotwords::MatchInfo& info = scoring_.hotwords->info(state.match);
      state.exempt |= latest(info.boosted_segments);
      state.earned += info.reward;
      state.ends_hotword |= info.reward > 0;
      if (const std::uint32_t refunded = state.charged & state.exempt) {
        state.earned += unknown_word_charge_ * std::popcount(refunded);
        state.charged &= ~refunded;
      }
    }
  }

  double word_score(double log_probability, bool is_charged) const {
    return scoring_.lm_weight * log_probability + scoring_.word_bonus -
           (is_charged ? unknown_word_charge_ : 0);
  }

  void score_word(State& state, lm::WordId word, int age) const {
    const std::uint32_t segment = age < 32 ? 1u << age : 0;
    const bool is_charged = word == lm::kUnknownWord && !(state.exempt & segment);
    state.earned += word_score(lexicon_->scores().advance(state.history, word), is_charged);
    if (is_charged) state.charged |= segment;
  }

  void end_word(State& state) const {
    if (!std::exchange(state.in_word, false)) return;
    const bool spaced = scoring_.alphabet->spaced;
    if (spaced) state.identity = appended(state.identity, ' ');
    if (!scores_text()) return;
    scoring_.segmenter->settle(state.segments, Reader{*this, state});
    // If the alphabet writes no spaces, each token is a word to the model. The exception is a
    // script such as Chinese, where several tokens may form one word.
    if (spaced || !is_unspaced(state.segments.open)) end_model_word(state);
    if (spaced) end_segment(state);
  }

  void end_segment(State& state) const {
    if (std::exchange(state.segments.open, Kind::kNone) != Kind::kNone)
      match_hotwords(state, Hotwords::edge(Boundary::kLoose));
  }

  void end_model_word(State& state) const {
    if (lexicon_) matcher().end_at_space(state.words, Reader{*this, state});
  }

  // A script without spaces never marks a word's end, so words are scored as soon as they are
  // certain.
  CTCX_INLINE void settle_early(State& state) const {
    if (lexicon_ && is_unspaced(state.segments.open))
      matcher().settle_early(state.words, Reader{*this, state});
    if (scoring_.segmenter->is_complete(state.segments)) end_segment(state);
  }

  CTCX_INLINE void add_look_ahead(State& state) const {
    state.bonus = state.earned;
    const bool has_pending_word = state.words.has_pending_word();
    const bool is_charged =
        has_pending_word && state.words.letters == Words::nowhere() && !(state.exempt & 1);
    if (has_pending_word)
      state.bonus += word_score(lexicon_->look_ahead(state.words.letters), is_charged);
    if (!scoring_.hotwords) return;
    state.at_hotword = state.ends_hotword || state.match != ByteTrie::kRoot ||
                       !scoring_.segmenter->is_inside_letters(state.segments);
    const Hotwords::MatchInfo& info = scoring_.hotwords->info(state.match);
    const int charges = std::popcount(state.charged & latest(info.segments)) + is_charged;
    state.partial_reward = info.partial_reward > 0
                               ? info.partial_reward + std::max(unknown_word_charge_, 0.0) * charges
                               : 0;
  }

  TextScoring scoring_;
  const Words* lexicon_;  // that of `scoring_`, if it has one
  double unknown_word_charge_;
};

}  // namespace ctcx::decoding
