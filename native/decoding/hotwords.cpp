// Builds the Aho-Corasick automaton of a list of hotwords.
#include "decoding/hotwords.h"

#include <unordered_set>

namespace ctcx::decoding {

Hotwords::Hotwords(const Segmenter& segmenter, std::shared_ptr<const Folding> folding,
                   const std::vector<std::string>& phrases, const std::vector<double>& weights)
    : folding_(std::move(folding)) {
  if (phrases.empty()) throw ValueError("there must be at least one hotword");
  std::vector<std::string> keys;
  for (const std::string& phrase : phrases) keys.push_back(key_of(phrase, segmenter));
  trie_ = ByteTrie({keys.begin(), keys.end()});
  at_edge_ = trie_.after(ByteTrie::kRoot, kEdge);
  failure_links_.resize(trie_.size());
  infos_.resize(trie_.size());
  std::unordered_set<std::string_view> added;
  for (std::size_t i = 0; i < keys.size(); ++i)
    if (added.insert(keys[i]).second) add(keys[i], weights.at(i));

  for (Match node = 0; node < trie_.size(); ++node) {
    for (Match child = trie_.first_child(node); child < trie_.first_child(node + 1); ++child) {
      if (node != ByteTrie::kRoot)
        failure_links_[child] = after(failure_links_[node], trie_.last_byte(child));
      const MatchInfo& shorter = infos_[failure_links_[child]];
      MatchInfo& info = infos_[child];
      info.reward += shorter.reward;
      info.partial_reward = std::max(info.partial_reward, shorter.partial_reward);
      info.boosted_segments = std::max(info.boosted_segments, shorter.boosted_segments);
    }
  }
}

std::string Hotwords::key_of(std::string_view phrase, const Segmenter& segmenter) const {
  std::string key(1, kEdge);
  while (!phrase.empty()) {
    const std::string_view word = phrase.substr(0, phrase.find(' '));
    phrase.remove_prefix(std::min(word.size() + 1, phrase.size()));
    Segmenter::State state;
    segmenter.read_word(state, word, [&](const Character& character) {
      key.append(edge(character.boundary)).append(form(character));
    });
    key += kEdge;
  }
  return key;
}

void Hotwords::add(std::string_view key, double weight) {
  largest_reward_ = std::max(largest_reward_, weight);
  largest_penalty_ = std::max(largest_penalty_, -weight);
  Match node = at_edge_;
  int segments = 0;
  for (std::size_t i = 1; i < key.size(); ++i) {
    node = trie_.after(node, key[i]);
    segments += key[i - 1] == kEdge && key[i] != kNoSpace;
    MatchInfo& info = infos_[node];
    info.segments = segments;
    if (i + 1 < key.size()) {
      info.partial_reward =
          std::max(info.partial_reward, weight * double(i) / double(key.size() - 1));
    } else {
      info.reward = weight;
      info.boosted_segments = weight > 0 ? segments : 0;
    }
  }
}

}  // namespace ctcx::decoding
