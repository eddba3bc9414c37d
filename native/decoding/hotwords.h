// Finds words and phrases in a text as it grows, in a time that does not depend on their number:
// the automaton of Aho and Corasick.
#pragma once

#include <memory>
#include <string>

#include "decoding/byte_trie.h"
#include "decoding/segmenter.h"

namespace ctcx::decoding {

// The automaton reads the text's characters in one Unicode form, with `kEdge` at the start and
// after each segment. So a phrase matches whole segments, and spaces are not read as such.
class Hotwords {
 public:
  // Neither byte occurs in UTF-8. Where two segments touch although a space could have stood
  // between them, the edge is followed by `kNoSpace` and another edge. So "AT&T" differs from "AT &
  // T".
  static constexpr char kEdge = '\xFF', kNoSpace = '\xFE';

  // The automaton's state: the longest suffix of the text that is a prefix of some phrase.
  using Match = ByteTrie::Node;

  struct MatchInfo {
    double reward = 0;  // the weights of the phrases that end here
    // An unfinished phrase's weight, times the fraction of the phrase that has been read.
    double partial_reward = 0;
    int segments = 0;  // how many segments the match has begun
    // The number of segments in the longest phrase that ends here and has a positive weight.
    int boosted_segments = 0;
  };

  // Of phrases that differ only in spaces that mean nothing, the first counts.
  Hotwords(const Segmenter& segmenter, std::shared_ptr<const Folding> folding,
           const std::vector<std::string>& phrases, const std::vector<double>& weights);

  // What the automaton reads between a character and the one before it.
  static std::string_view edge(Boundary boundary) {
    static constexpr char kTight[] = {kEdge, kNoSpace, kEdge};
    return {kTight, boundary == Boundary::kTight ? 3u : boundary == Boundary::kLoose ? 1u : 0u};
  }

  std::string_view form(const Character& character) const { return (*folding_)(character); }

  Match after(Match match, char byte) const {
    for (; match != ByteTrie::kRoot; match = failure_links_[match])
      if (const Match next = trie_.after(match, byte); next != ByteTrie::kNowhere) return next;
    return byte == kEdge ? at_edge_ : ByteTrie::kRoot;
  }

  const MatchInfo& info(Match match) const { return infos_[match]; }
  // The largest weight above 0, and the size of the largest below 0.
  double largest_reward() const { return largest_reward_; }
  double largest_penalty() const { return largest_penalty_; }

 private:
  std::string key_of(std::string_view phrase, const Segmenter& segmenter) const;
  void add(std::string_view key, double weight);

  std::shared_ptr<const Folding> folding_;
  ByteTrie trie_;
  Match at_edge_;  // the root's only child, since every phrase starts with an edge
  std::vector<Match> failure_links_;  // for each match, the next shorter one of the same text
  std::vector<MatchInfo> infos_;
  double largest_reward_ = 0, largest_penalty_ = 0;
};

}  // namespace ctcx::decoding
