// The CTC prefix beam search. It takes one frame at a time, and adds up the paths of each prefix.
// scorer.h says what it asks of its scorer.
#pragma once

#include <optional>

#include "base/interrupt.h"
#include "decoding/class_pruning.h"
#include "decoding/paths.h"
#include "decoding/pool.h"
#include "decoding/scorer.h"

namespace ctcx::decoding {

inline constexpr Index kMaxBeamWidth = 1 << 20;

// With only a width, this is the textbook search. Margins are in nats. The search always keeps the
// best prefix that may end, and measures the beam's margin from that prefix.
struct Pruning {
  Index width = 100;
  Index top = 1;                     // how many results are wanted
  double beam_margin = kUnlimited;   // below the best prefix
  double class_margin = kUnlimited;  // below a frame's best class
  double top_margin = kUnlimited;    // results further below the best are not wanted
  bool recombine = false;            // keep only `top` of the prefixes with one recombination key
  double hotword_margin = 0;         // replaces a narrower `class_margin` for a prefix at a hotword
};

// One hypothesis that the search has found.
struct Found {
  std::vector<Span> spans;  // of its best path
  double score, acoustic_score;
};

template <class Scorer>
class BeamSearch {
 public:
  BeamSearch(Index blank, const Pruning& pruning, Scorer scorer = {})
      : blank_(std::int32_t(blank)), pruning_(pruning), scorer_(std::move(scorer)) {
    for (auto* hypotheses : {&beam_, &next_}) hypotheses->reserve(kFew);
    for (auto* ranked : {&labels_, &candidates_}) ranked->reserve(kFew);
    const State state = scorer_.start();
    const Key key = appended(state.identity, blank_);
    prefixes_.spare() = {state, key, 0, appended(state.recombination_key(), blank_)};
    beam_.push_back({prefixes_.keep_spare(), blank_});
    set_paths(beam_[0], {.total = 0, .best = 0}, {});
    places_.set(key, 0);
  }

  template <class Real>
  void advance(const Frame<Real>& frame) {
    if (beam_.empty()) return;
    count_steps(std::ssize(frame.scores));
    offset_ += frame.top_log_probability;
    if (pruning_.top > 1) margins_ = margins_widened_by(margin_for_top());
    labels_.clear();
    margins_.at_hotword.for_each_label(frame, blank_, [&](Index label) {
      labels_.push_back({frame.relative(label), std::int32_t(label)});
    });
    // In most frames only the blank is within the margin. The second such frame in a row changes
    // nothing.
    const bool only_blank = labels_.empty() && frame.relative(blank_) == 0;
    if (std::exchange(after_only_blank_, only_blank) && only_blank) return;

    count_steps(kStepsPerPrefix * std::ssize(beam_));
    keep_prefixes(frame);
    extend_prefixes(frame);
    select_beam();
    history_.collect_garbage([&](auto visit) {
      for (Hypothesis& hypothesis : beam_)
        for (Paths* paths : {&hypothesis.in_blank, &hypothesis.in_label, &hypothesis.all})
          visit(paths->last);
    });
  }

  // The best prefix so far, scored as unfinished. There is none if no prefix in the beam may end.
  std::optional<Found> leader() const {
    if (beam_.empty()) return {};
    const Hypothesis& best =
        *std::ranges::max_element(beam_, {}, [&](const Hypothesis& x) { return firm_score(x); });
    const State& state = state_of(best);
    if (!state.may_end && scorer_.finished(state).bonus == kImpossible) return {};
    return found(best.all, state.bonus);
  }

  // The best `top` texts or fewer, best first, supposing that no more frames come.
  std::vector<Found> results() const {
    struct Finished {
      Paths paths;
      double bonus;
      double score() const { return paths.total + bonus; }

      // Bonuses differ where a model of tokens has scored one text in two ways.
      void add(const Finished& other) {
        const double sum = log_add(score(), other.score());
        paths.add(other.paths);
        if (other.bonus != bonus) bonus = sum - paths.total;
      }
    };
    std::vector<Finished> texts;
    KeyTable places;
    for (const Hypothesis& hypothesis : beam_) {
      const State state = scorer_.finished(state_of(hypothesis));
      if (state.bonus == kImpossible) continue;
      if (const int place = places.find(state.identity); place != KeyTable::kAbsent) {
        texts[place].add({hypothesis.all, state.bonus});
      } else {
        places.set(state.identity, int(texts.size()));
        texts.push_back({hypothesis.all, state.bonus});
      }
    }
    std::ranges::stable_sort(texts, std::greater{}, &Finished::score);
    std::vector<Found> best;
    for (const Finished& text : texts) {
      if (std::ssize(best) == pruning_.top) break;
      if (text.score() < texts[0].score() - pruning_.top_margin) break;
      best.push_back(found(text.paths, text.bonus));
    }
    return best;
  }

 private:
  using State = typename Scorer::State;

  static constexpr Index kStepsPerPrefix = 64, kStepsPerPoll = 1 << 14;
  static constexpr std::size_t kFew = 48;  // more hypotheses than most frames have
  // Marks a hypothesis of `next_` that has gone on to `beam_`, so its prefix must not be released.
  static constexpr int kSelected = -1;

  // What never changes about a prefix. It is not copied from frame to frame, since it is large.
  struct Prefix {
    State state;
    Key key = 0, parent = 0, recombination_key = 0;  // each includes the last label
  };

  // A prefix, with its paths through the frames so far.
  struct Hypothesis {
    typename Pool<Prefix>::Id prefix;
    std::int32_t label;             // its last, or the blank for the empty prefix
    std::int32_t child_label = -1;  // of a child that has already taken its paths in this frame
    bool is_orphan = false;         // its parent has left the beam, and adds no more paths
    // Only the hotword margin has let its paths through, so it may only go on along a hotword.
    bool needs_hotword = false;
    Paths in_blank, in_label, all;  // by their class in the latest frame
    double pruning_score = kImpossible;

    // The paths that may go on to the label `next`. A repeat of the last label needs a blank first.
    const Paths& before(std::int32_t next) const { return next == label ? in_blank : all; }
  };

  // A score, and the class or the place in `next_` that has it. The lower number wins a tie.
  struct Ranked {
    double score;
    std::int32_t number;

    bool operator<(const Ranked& other) const {
      return score < other.score || (score == other.score && number > other.number);
    }
  };

  struct Margins {
    double beam;
    ClassMargin usual, at_hotword;

    const ClassMargin& of(const State& state) const {
      return state.at_hotword ? at_hotword : usual;
    }
  };

  const State& state_of(const Hypothesis& hypothesis) const {
    return prefixes_[hypothesis.prefix].state;
  }

  // The score without the partial reward. It is -inf if the text cannot end here, or needs a
  // hotword that may never come.
  double firm_score(const Hypothesis& hypothesis) const {
    const State& state = state_of(hypothesis);
    return state.may_end && !hypothesis.needs_hotword ? hypothesis.all.total + state.bonus
                                                      : kImpossible;
  }

  Margins margins_widened_by(double nats) const {
    return {pruning_.beam_margin + nats, ClassMargin(pruning_.class_margin + nats),
            ClassMargin(std::max(pruning_.class_margin, pruning_.hotword_margin) + nats)};
  }

  // How much to widen the margins when several results are wanted. They are then measured from the
  // `top`th prefix in place of the best, so that enough prefixes survive.
  double margin_for_top() const {
    if (pruning_.top_margin <= pruning_.beam_margin) return 0;
    const Index wanted = std::min(pruning_.top, pruning_.width);
    const double spread = std::ssize(beam_) < wanted
                              ? kUnlimited
                              : beam_[0].pruning_score - beam_[wanted - 1].pruning_score;
    return std::min(spread, pruning_.top_margin - pruning_.beam_margin);
  }

  // Takes each prefix of the beam through the frame, to the same index in `next_`. Its paths go on
  // by a blank or by repeating its last label, and it gains those of its parent that enter that
  // label.
  template <class Real>
  void keep_prefixes(const Frame<Real>& frame) {
    next_.clear();
    best_firm_score_ = width_threshold_ = kImpossible;
    const double blank = frame.relative(blank_);
    for (const Hypothesis& old : beam_) {
      const ClassMargin& margin = margins_.of(state_of(old));
      const int place = places_.find(prefixes_[old.prefix].parent);
      const bool is_orphan = place == KeyTable::kAbsent;
      bool needs_hotword = would_need_hotword(old, blank);
      Paths in_label;
      if (const double score = frame.relative(old.label); margin.admits(score)) {
        const Span span = first_span(frame, old.label);
        if (!old.in_label.empty()) {
          in_label = old.in_label.then_repeat(score, span.probability_sum, history_);
          needs_hotword &= would_need_hotword(old, score);
        }
        if (!is_orphan) {
          Hypothesis& parent = beam_[place];
          in_label.add(parent.before(old.label).then_label(score, span, history_));
          needs_hotword &= would_need_hotword(parent, score);
          parent.child_label = old.label;
        }
      }
      // A prefix that has just earned a hotword's reward needs no other.
      needs_hotword &= !state_of(old).ends_hotword;
      next_.push_back({.prefix = old.prefix,
                       .label = old.label,
                       .is_orphan = is_orphan,
                       .needs_hotword = needs_hotword});
      set_paths(next_.back(), margin.admits(blank) ? old.all.then_blank(blank) : Paths{}, in_label);
    }
  }

  // Whether a hypothesis's paths need a hotword once they have taken a class with this score.
  bool would_need_hotword(const Hypothesis& hypothesis, double score) const {
    return hypothesis.needs_hotword || !margins_.usual.admits(score);
  }

  // Extends the beam's prefixes by new labels. Labels and prefixes are both tried best first, so
  // each loop can stop at the first that falls below the threshold.
  template <class Real>
  void extend_prefixes(const Frame<Real>& frame) {
    update_width_threshold();
    if (labels_.size() > 1) {
      std::erase_if(labels_, [&](const Ranked& label) { return falls_short(beam_[0], label); });
      std::make_heap(labels_.begin(), labels_.end());
    }
    while (!labels_.empty() && !falls_short(beam_[0], labels_[0])) {
      const Ranked label = labels_[0];
      std::pop_heap(labels_.begin(), labels_.end());
      labels_.pop_back();
      count_steps(std::ssize(beam_));
      // A language model's tables are mostly out of the cache. Prefetching for all the parents
      // first lets their misses overlap.
      bool has_parent = false;
      for_each_parent(label, [&](const Hypothesis& parent) CTCX_INLINE {
        scorer_.prefetch(state_of(parent), label.number);
        has_parent = true;
      });
      if (has_parent) {
        const Span span = first_span(frame, label.number);
        for_each_parent(label, [&](const Hypothesis& x) { extend(x, label.score, span); });
      }
      if (next_.size() >= size_at_update_ + pruning_.width / 2) update_width_threshold();
    }
  }

  bool falls_short(const Hypothesis& parent, const Ranked& label) const {
    return parent.pruning_score + label.score < threshold();
  }

  // Visits the hypotheses that are worth extending by the label.
  template <class Visit>
  CTCX_INLINE void for_each_parent(const Ranked& label, Visit visit) {
    for (const Hypothesis& parent : beam_) {
      if (falls_short(parent, label)) break;
      const bool has_paths =
          !parent.before(label.number).empty() && parent.child_label != label.number;
      if (has_paths && (!would_need_hotword(parent, label.score) ||
                        scorer_.may_reach_hotword(state_of(parent), label.number)))
        visit(parent);
      // A prefix that ties with the threshold is extended, since the scorer may reward the label,
      // but only one such prefix. Trying them all would cost width * classes on a frame of equal
      // scores.
      if (is_pruned(parent.pruning_score + label.score)) break;
    }
  }

  void extend(const Hypothesis& parent, double score, const Span& span) {
    auto& [state, key, parent_key, recombination_key] = prefixes_.spare();
    state = state_of(parent);
    scorer_.extend(state, span.label);
    const bool needs_hotword = would_need_hotword(parent, score) && !state.ends_hotword;
    if (state.bonus == kImpossible || (needs_hotword && !state.at_hotword)) return;
    key = appended(state.identity, span.label);
    parent_key = prefixes_[parent.prefix].key;

    const Paths& before = parent.before(span.label);
    if (const int place = places_.find(key); place != KeyTable::kAbsent) {
      Hypothesis& same = next_[place];
      // `keep_prefixes` has added the paths of the parent that the prefix first came from.
      if (prefixes_[same.prefix].parent == parent_key) return;
      same.needs_hotword &= needs_hotword;
      same.in_label.add(before.then_label(score, span, history_));
      set_paths(same, same.in_blank, same.in_label);
    } else if (!is_pruned(before.total + score + state.bonus + state.partial_reward)) {
      recombination_key = appended(state.recombination_key(), span.label);
      places_.set(key, int(next_.size()));
      next_.push_back(
          {.prefix = prefixes_.keep_spare(), .label = span.label, .needs_hotword = needs_hotword});
      set_paths(next_.back(), {}, before.then_label(score, span, history_));
    }
  }

  CTCX_INLINE void set_paths(Hypothesis& hypothesis, Paths in_blank, Paths in_label) {
    Paths all = in_blank;
    all.add(in_label);
    const State& state = state_of(hypothesis);
    hypothesis.in_blank = in_blank;
    hypothesis.in_label = in_label;
    hypothesis.all = all;
    hypothesis.pruning_score = all.total + state.bonus + state.partial_reward;
    best_firm_score_ = std::max(best_firm_score_, firm_score(hypothesis));
  }

  // The pruning score that a prefix needs to stay: the higher of what the width and the margin
  // demand. It is never above the best firm score. Partial rewards may come to nothing, so they
  // must not push out the prefix that is best without them.
  double threshold() const {
    return std::clamp(width_threshold_, best_firm_score_ - margins_.beam, best_firm_score_);
  }

  // Whether a new prefix with this score stays out. In a full beam, the earlier prefix wins a tie.
  bool is_pruned(double pruning_score) const {
    const double least = threshold();
    return pruning_score < least || (pruning_score == least && least <= width_threshold_);
  }

  // Histogram pruning: finds the score of the last candidate that fits in the beam's width.
  void update_width_threshold() {
    count_steps(std::ssize(next_));
    size_at_update_ = next_.size();
    if (std::ssize(next_) < pruning_.width) return;
    list_candidates();
    if (std::ssize(candidates_) < pruning_.width) return;
    const auto last = candidates_.end() - pruning_.width;
    if (last == candidates_.begin()) {  // as at the start of a frame
      width_threshold_ = std::ranges::min_element(candidates_, {}, &Ranked::score)->score;
      return;
    }
    std::ranges::nth_element(candidates_, last, {}, &Ranked::score);
    width_threshold_ = last->score;
  }

  void list_candidates() {
    const double least = threshold();
    candidates_.resize(next_.size());
    std::size_t count = 0;
    for (std::int32_t place = 0; place < std::ssize(next_); ++place) {
      const double pruning_score = next_[place].pruning_score;
      candidates_[count] = {pruning_score, place};
      count += pruning_score >= least && pruning_score > kImpossible;
    }
    candidates_.resize(count);
  }

  // Most candidates are still in order from the last frame, which speeds up both kinds of sort.
  // The library's allocates memory, which would take longer than sorting a few.
  void sort_candidates() {
    if (candidates_.size() > kFew) {
      std::ranges::stable_sort(candidates_, std::greater{}, &Ranked::score);
      return;
    }
    for (std::size_t next = 1; next < candidates_.size(); ++next) {
      const Ranked candidate = candidates_[next];
      std::size_t i = next;
      for (; i > 0 && candidates_[i - 1].score < candidate.score; --i)
        candidates_[i] = candidates_[i - 1];
      candidates_[i] = candidate;
    }
  }

  // Fills the beam with the best candidates. One slot is reserved for the best firm score.
  void select_beam() {
    list_candidates();
    sort_candidates();
    beam_.clear();
    places_.clear();
    recombined_.clear();
    bool has_best_firm = false;
    for (const Ranked& candidate : candidates_) {
      Hypothesis& next = next_[candidate.number];
      const bool is_best_firm = !has_best_firm && firm_score(next) == best_firm_score_;
      has_best_firm |= is_best_firm;
      if (!is_best_firm && std::ssize(beam_) + !has_best_firm >= pruning_.width) continue;
      if (pruning_.recombine && is_dominated(next) && !is_best_firm) continue;
      places_.set(prefixes_[next.prefix].key, int(beam_.size()));
      beam_.push_back(next);
      next.prefix = kSelected;
    }
    for (const Hypothesis& next : next_)
      if (next.prefix != kSelected) prefixes_.release(next.prefix);
  }

  // Recombination, for prefixes that are passed in best first. A prefix is dominated once `top`
  // better ones have its recombination key and last label. That applies only to an orphan: a prefix
  // whose parent is in the beam still gains paths, and may yet overtake the others.
  bool is_dominated(const Hypothesis& hypothesis) {
    const Key key = prefixes_[hypothesis.prefix].recombination_key + hypothesis.needs_hotword;
    const int better = recombined_.entry(key, 0)++;
    return hypothesis.is_orphan && better >= pruning_.top;
  }

  template <class Real>
  static Span first_span(const Frame<Real>& frame, std::int32_t label) {
    return {label, frame.number, frame.number + 1, frame.probability(label)};
  }

  Found found(const Paths& paths, double bonus) const {
    const double acoustic_score = paths.total + offset_;
    return {history_.spans(paths.last), acoustic_score + bonus, acoustic_score};
  }

  // A frame can take so little time that a poll in each would show.
  void count_steps(Index steps) {
    if ((steps_ += steps) >= kStepsPerPoll) poll_interrupt(std::exchange(steps_, 0));
  }

  std::int32_t blank_;
  Pruning pruning_;
  Margins margins_ = margins_widened_by(0);
  Scorer scorer_;
  Pool<Prefix> prefixes_{kFew};
  std::vector<Hypothesis> beam_;  // best first
  KeyTable places_;               // in `beam_`, and during a frame also in `next_`
  History history_;
  double offset_ = 0;  // the sum of the frames' tops
  bool after_only_blank_ = false;
  Index steps_ = 0;

  // These serve one frame.
  std::vector<Hypothesis> next_;
  std::vector<Ranked> labels_, candidates_;
  KeyTable recombined_;
  double best_firm_score_ = 0, width_threshold_ = 0;
  std::size_t size_at_update_ = 0;
};

using LabelSearch = BeamSearch<NoScorer>;

}  // namespace ctcx::decoding
