// What a beam search asks of a scorer, which adds what the labels earn from a language model and
// hotwords. A scorer has these methods:
//
//   State start()                         the state of the empty prefix
//   void extend(State&, label)            makes it the state of a prefix with one more label
//   State finished(State)                 the state of a prefix that is the whole text
//   void prefetch(State, label)           starts to load what `extend` will read
//   bool may_reach_hotword(State, label)  false only if `extend` would not leave it `at_hotword`
//
// Its State has these members:
//
//   Key identity             equal for prefixes that spell the same text
//   Key recombination_key()  equal for prefixes that will earn the same from any continuation
//   double bonus             the score earned so far, with a look-ahead for an unfinished word
//   double partial_reward    part of the weight of a hotword that has been begun. It helps the
//                            prefix to survive pruning, and is lost if the hotword is not finished.
//   bool at_hotword          whether a hotword has been begun, or could begin here
//   bool ends_hotword        whether the last label has earned a hotword's reward. It then also
//                            counts as at a hotword.
//   bool may_end             whether the text could end here
//
// A scorer may rule a prefix out by a bonus of -inf.
#pragma once

#include "decoding/keys.h"

namespace ctcx::decoding {

// The scorer of `beam_decode`, which adds nothing to the probability of the labels.
struct NoScorer {
  struct State {
    static constexpr double bonus = 0, partial_reward = 0;
    static constexpr bool at_hotword = false, ends_hotword = false, may_end = true;
    Key identity = 0;

    Key recombination_key() const { return 0; }
  };

  State start() const { return {}; }
  void extend(State& state, std::int32_t label) const {
    state.identity = appended(state.identity, label);
  }
  State finished(State state) const { return state; }
  void prefetch(const State&, std::int32_t) const {}
  bool may_reach_hotword(const State&, std::int32_t) const { return false; }
};

}  // namespace ctcx::decoding
