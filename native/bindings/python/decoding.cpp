// Binds the tables that a Decoder builds, and its searches of batches and of streams.
#include "bindings/python/decoding.h"

#include <pybind11/stl.h>

#include "base/threads.h"
#include "bindings/python/gil.h"
#include "bindings/python/readings.h"
#include "decoding/text_search.h"

namespace py = pybind11;
using namespace py::literals;

namespace ctcx::bindings {
namespace {

using namespace decoding;
using Strings = std::vector<std::string>;

// What a search needs beside its logits.
struct Plan {
  TextScoring scoring;
  Pruning pruning;
};

// The caller keeps `view` while the rows are in use.
Rows rows_in(const py::buffer_info& view, const Alphabet& alphabet) {
  if (!view.item_type_is_equivalent_to<float>() || view.ndim != 2 ||
      view.shape[1] != std::ssize(alphabet.pieces) || !PyBuffer_IsContiguous(view.view(), 'C'))
    throw ValueError("logits must be rows of float32, with a column for each class");
  return {static_cast<const float*>(view.ptr), std::size_t(view.size)};
}

py::list readings_of(const std::vector<Found>& results, const Alphabet& alphabet) {
  py::list readings;
  for (const Found& found : results) {
    readings.append(py::make_tuple(labels_of(found.spans),
                                   words_of(words_in(found.spans, alphabet), alphabet), found.score,
                                   found.acoustic_score));
  }
  return readings;
}

py::list decode(const Plan& plan, const std::vector<py::buffer>& arrays, int threads) {
  const Alphabet& alphabet = *plan.scoring.alphabet;
  std::vector<py::buffer_info> views;
  std::vector<Rows> sequences;
  for (const py::buffer& array : arrays)
    sequences.push_back(rows_in(views.emplace_back(array.request()), alphabet));
  std::vector<std::vector<Found>> results;
  run_without_gil([&] {
    results = search_each(sequences, plan.scoring, plan.pruning, fresh_threads(threads));
  });
  py::list batch;
  for (const auto& found : results) batch.append(readings_of(found, alphabet));
  return batch;
}

class Stream {
 public:
  explicit Stream(const Plan& plan)
      : alphabet_(plan.scoring.alphabet), search_(plan.scoring, plan.pruning) {}

  // Returns only what has changed in the best hypothesis. Making Python objects for an hour of
  // words on every call would take longer than the search.
  py::tuple push(const py::buffer& array) {
    const py::buffer_info view = array.request();
    const Rows logits = rows_in(view, *alphabet_);
    run_without_gil([&] { search_.advance(logits); });
    Found found = search_.leader();
    const auto changed = std::ranges::mismatch(found.spans, reported_).in1;
    const auto words = words_in(found.spans, *alphabet_);
    // The last word to start before the change may have grown or shrunk.
    const auto first_new = std::ranges::partition_point(
        words, [&](auto word) { return word.data() < std::to_address(changed); });
    const auto first_changed = first_new - (first_new != words.begin());
    const py::tuple reading = py::make_tuple(labels_of({changed, found.spans.end()}),
                                             words_of({first_changed, words.end()}, *alphabet_),
                                             found.score, found.acoustic_score);
    const Index same_labels = changed - found.spans.begin();
    reported_ = std::move(found.spans);
    return py::make_tuple(same_labels, first_changed - words.begin(), reading);
  }

  py::list finish() const { return readings_of(search_.results(), *alphabet_); }

 private:
  std::shared_ptr<const Alphabet> alphabet_;
  TextSearch search_;
  std::vector<Span> reported_;
};

Alphabet alphabet_from(const std::vector<std::tuple<std::string, bool, bool>>& pieces, Index blank,
                       bool spaced) {
  if (blank < 0 || blank >= std::ssize(pieces)) throw ValueError("the blank must be a class");
  Alphabet alphabet{.blank = blank, .spaced = spaced};
  for (const auto& [text, starts_word, ends_word] : pieces)
    alphabet.pieces.push_back({text, starts_word, ends_word});
  return alphabet;
}

using AnyLexicon = std::variant<std::shared_ptr<Lexicon>, std::shared_ptr<UnlistedLexicon>>;

Plan plan_from(std::shared_ptr<Alphabet> alphabet, std::shared_ptr<Segmenter> segmenter,
               const AnyLexicon& lexicon, std::shared_ptr<TokenModel> tokens,
               std::shared_ptr<ClosedVocabulary> closed_vocabulary, double lm_weight,
               double word_bonus, double unknown_word_cost, bool sentence_marks, Index beam_width,
               double beam_margin, double class_margin) {
  return {{.alphabet = alphabet,
           .segmenter = segmenter,
           .lexicon = std::visit([](auto x) { return TextScoring::AnyLexicon(x); }, lexicon),
           .tokens = tokens,
           .closed_vocabulary = closed_vocabulary,
           .lm_weight = lm_weight,
           .word_bonus = word_bonus,
           .unknown_word_cost = unknown_word_cost,
           .sentence_marks = sentence_marks},
          {.width = beam_width,
           .beam_margin = beam_margin,
           .class_margin = class_margin,
           .recombine = true}};
}

// A decoder's plan, with the arguments of one call.
Plan for_call(Plan plan, Index top, double top_margin,
              std::optional<std::shared_ptr<Hotwords>> hotwords, Strings context,
              std::vector<std::int32_t> context_labels) {
  plan.pruning.top = top;
  plan.pruning.top_margin = top_margin;
  plan.scoring.hotwords = hotwords.value_or(nullptr);
  plan.scoring.context = std::move(context);
  plan.scoring.context_labels = std::move(context_labels);
  return plan;
}

}  // namespace

void define_decoding(py::module_& module) {
  py::class_<Alphabet, std::shared_ptr<Alphabet>>(module, "Pieces").def(py::init(&alphabet_from));
  py::class_<Segmenter, std::shared_ptr<Segmenter>>(module, "Segmenter")
      .def(py::init<std::string, bool, bool>());
  py::class_<Folding, std::shared_ptr<Folding>>(module, "Folding")
      .def(py::init<const std::map<std::uint32_t, std::string>&>());
  py::class_<Lexicon, std::shared_ptr<Lexicon>>(module, "Lexicon")
      .def(py::init<std::shared_ptr<lm::NGramModel>, const Segmenter&, std::shared_ptr<Folding>,
                    const Strings&, const Strings&>());
  py::class_<UnlistedLexicon, std::shared_ptr<UnlistedLexicon>>(module, "UnlistedLexicon")
      .def(py::init<std::shared_ptr<lm::NGramModel>, std::shared_ptr<Folding>>());
  py::class_<TokenModel, std::shared_ptr<TokenModel>>(module, "TokenModel")
      .def(py::init<std::shared_ptr<lm::NGramModel>, std::shared_ptr<Alphabet>,
                    const std::vector<Strings>&, const std::optional<std::string>&, bool>());
  py::class_<ClosedVocabulary, std::shared_ptr<ClosedVocabulary>>(module, "ClosedVocabulary")
      .def(py::init<std::shared_ptr<Alphabet>, std::shared_ptr<Segmenter>, std::shared_ptr<Folding>,
                    const Strings&>());
  py::class_<Hotwords, std::shared_ptr<Hotwords>>(module, "Hotwords")
      .def(py::init<const Segmenter&, std::shared_ptr<Folding>, const Strings&,
                    const std::vector<double>&>());
  py::class_<Plan>(module, "SearchPlan")
      .def(py::init(&plan_from), "pieces"_a, "segmenter"_a, "lexicon"_a, "tokens"_a,
           "closed_vocabulary"_a, "lm_weight"_a, "word_bonus"_a, "unknown_word_cost"_a,
           "sentence_marks"_a, "beam_width"_a, "beam_margin"_a, "class_margin"_a)
      .def("for_call", &for_call)
      .def("decode", &decode);
  py::class_<Stream>(module, "SearchStream")
      .def(py::init<const Plan&>())
      .def("push", &Stream::push)
      .def("finish", &Stream::finish);
  module.attr("max_beam_width") = kMaxBeamWidth;
}

}  // namespace ctcx::bindings
