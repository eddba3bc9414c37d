// The back-off query, written once for both layouts of a model.
#include "lm/ngram_model.h"

#include "lm/contents.h"

namespace ctcx::lm {
namespace {

// log P(word | history) is the probability of the longest n-gram that ends in the word, plus the
// back-off of every suffix of the history that is longer than that n-gram's context.
template <class Layout, class AnyState>
Scored<AnyState> score_in(const Layout& layout, int order, const AnyState& history, WordId word) {
  Scored<AnyState> scored{};
  AnyState& next = scored.next;
  typename Layout::Match match = layout.unigram(word);
  int matched = 1;
  for (int length = 1;; ++length) {
    const Weights weights = match.weights;
    if (!weights.is_pruned()) scored.log10_probability = weights.probability(), matched = length;
    if (length == order) break;
    if (std::isnan(weights.backoff)) refuse_as_corrupt(length, "holds a NaN");
    next.backoffs[length - 1] = weights.backoff;
    if (weights.matters_as_history()) next.length = length;
    if (length > history.length || !layout.extend(match, length, history.words[length - 1])) break;
  }
  for (int length = matched; length <= history.length; ++length)
    scored.log10_probability += history.backoffs[length - 1];
  if (!(scored.log10_probability < INFINITY)) refuse_as_corrupt(matched, "gives no probability");

  for (int i = 0; i < next.length; ++i) next.words[i] = i == 0 ? word : history.words[i - 1];
  return scored;
}

}  // namespace

NGramModel::NGramModel(std::shared_ptr<const Contents> contents)
    : contents_(std::move(contents)),
      order_(int(contents_->counts.size())),
      sentence_start_(id_of("<s>")),
      sentence_end_(id_of("</s>")) {}

std::span<const std::uint64_t> NGramModel::counts() const { return contents_->counts; }
WordId NGramModel::vocabulary_size() const { return contents_->vocabulary_size; }
bool NGramModel::lists_words() const { return contents_->text != nullptr; }
std::string_view NGramModel::word(WordId id) const { return contents_->word(id); }

WordId NGramModel::id_of(std::string_view word) const {
  const WordId id = std::visit([&](const auto& layout) { return layout.id_of(word_key(word)); },
                               contents_->layout);
  if (id >= vocabulary_size()) refuse_as_corrupt(1, "names a word past the last");
  return id;
}

float NGramModel::unigram_log10_probability(WordId id) const {
  return std::visit([&](const auto& layout) { return layout.unigram(id).weights.probability(); },
                    contents_->layout);
}

template <int kOrder>
Scored<StateUpTo<kOrder>> NGramModel::score(const StateUpTo<kOrder>& history, WordId word) const {
  if (order_ > kOrder) throw std::logic_error("the state is too short for the model's order");
  return std::visit([&](const auto& layout) { return score_in(layout, order_, history, word); },
                    contents_->layout);
}

void NGramModel::prefetch(std::span<const WordId> history, WordId word) const {
  // In a trie, each read needs the result of the one before.
  if (const auto* tables = std::get_if<HashTables>(&contents_->layout))
    tables->prefetch(history, word);
}

template Scored<State> NGramModel::score(const State&, WordId) const;
template Scored<LongState> NGramModel::score(const LongState&, WordId) const;

}  // namespace ctcx::lm
