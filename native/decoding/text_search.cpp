// Chooses the scorer and the margins for a search for text, and feeds it the frames.
#include "decoding/text_search.h"

#include "cpu/parallel.h"
#include "search/batch.h"

namespace ctcx::decoding {
namespace {

Found nothing() { return {{}, kImpossible, kImpossible}; }

Pruning widened(Pruning pruning, const TextScoring& scoring) {
  // A hotword can make up for as much as its weight, so the search must look that far along it. Any
  // other word may win over one with a negative weight, so then it must look that far everywhere.
  if (const auto& hotwords = scoring.hotwords) {
    pruning.hotword_margin = hotwords->largest_reward();
    pruning.class_margin = std::max(pruning.class_margin, hotwords->largest_penalty());
    pruning.beam_margin =
        std::max({pruning.beam_margin, hotwords->largest_reward(), hotwords->largest_penalty()});
  }
  // A closed vocabulary may rule out every class near the frame's best, so all must be tried.
  // Speech outside the vocabulary must be misread by some letters, and one such letter can cost as
  // much as the usual beam margin.
  if (scoring.keeps_to_vocabulary()) {
    pruning.class_margin = kUnlimited;
    pruning.beam_margin *= 2;
  }
  return pruning;
}

}  // namespace

TextSearch::TextSearch(const TextScoring& scoring, const Pruning& pruning)
    : search_(search_for(scoring, widened(pruning, scoring))),
      classes_(std::ssize(scoring.alphabet->pieces)) {}

TextSearch::AnySearch TextSearch::search_for(const TextScoring& scoring, const Pruning& pruning) {
  const Index blank = scoring.alphabet->blank;
  if (scoring.lexicon_as<UnlistedLexicon>())
    return Unlisted(blank, pruning, TextScorer<UnlistedLexicon, lm::LongState>(scoring));
  const Lexicon* lexicon = scoring.lexicon_as<Lexicon>();
  const bool has_high_order = lexicon && lexicon->scores().order() > lm::kMaxUsualOrder;
  if (has_high_order || scoring.tokens || scoring.keeps_to_vocabulary())
    return General(blank, pruning, GeneralScorer(scoring));
  return Usual(blank, pruning, TextScorer<Lexicon, lm::State>(scoring));
}

void TextSearch::advance(Rows logits) {
  const cpu::FloatMode mode(cpu::FloatMode::kForKernels);
  FrameReader<float> frames(logits, classes_, frames_);
  const auto read_frames = [&](auto& search) {
    for (Index t = 0; t < frames.size(); ++t, ++frames_) {
      const Frame<float> frame = frames[t];
      if (std::ranges::all_of(frame.scores, [](float score) { return score == kImpossible; }))
        throw ValueError(text("logits must be numbers; got only -inf in frame ", frame.number));
      search.advance(frame);
    }
  };
  std::visit(read_frames, search_);
}

Found TextSearch::leader() const {
  return std::visit([](const auto& search) { return search.leader(); }, search_)
      .value_or(nothing());
}

std::vector<Found> TextSearch::results() const {
  std::vector<Found> all = std::visit([](const auto& search) { return search.results(); }, search_);
  if (all.empty()) all.push_back(nothing());
  return all;
}

std::vector<std::vector<Found>> search_each(const std::vector<Rows>& sequences,
                                            const TextScoring& scoring, const Pruning& pruning,
                                            const Threads& threads) {
  constexpr double kNanosecondsPerScore = 10;
  std::vector<std::vector<Found>> results(sequences.size());
  for_each_sequence(sequences, kNanosecondsPerScore, threads, [&](Index b) {
    TextSearch search(scoring, pruning);
    search.advance(sequences[b]);
    results[b] = search.results();
  });
  return results;
}

}  // namespace ctcx::decoding
