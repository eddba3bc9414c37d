// A beam search over the paths that an automaton allows. It adds up the paths of each text.
//
// It has no margin below a frame's best class or the best path, since a pattern may demand labels
// that the model thinks very unlikely. It keeps a number of hypotheses in each of the automaton's
// groups instead, and drops those whose probability has fallen below a floor.
#pragma once

#include "decoding/paths.h"
#include "pattern/forward.h"
#include "pattern/utf8.h"

namespace ctcx::pattern {

using decoding::kImpossible;

struct Reading {
  std::vector<decoding::Span> spans;  // of the text's best path
  double score;                       // the log-probability of its paths
};

// How many hypotheses each group keeps: `shared` divided by the number of groups that have any, but
// at least `least`.
struct Width {
  Index least, shared;
};

template <class Automaton>
class Beam {
 public:
  Beam(Automaton& automaton, const Writing& writing, Width width, double floor)
      : automaton_(automaton),
        writing_(writing),
        blank_(std::int32_t(writing.alphabet().blank)),
        width_(width),
        floor_(floor) {
    beam_.push_back({.paths = {.total = 0, .best = 0}, .label = blank_});
  }

  void advance(const Frame<float>& frame) {
    offset_ += frame.top_log_probability;
    least_total_ = std::max(floor_ - offset_, std::numeric_limits<double>::lowest());
    group_width_ =
        std::max(width_.least, width_.shared / std::max<Index>(std::ssize(live_groups_), 1));
    next_.clear();
    places_.clear();
    for (const Hypothesis& hypothesis : beam_) repeat(hypothesis, frame);
    for (auto begin = beam_.begin(), end = begin; begin != beam_.end(); begin = end) {
      while (end != beam_.end() && end->state == begin->state) ++end;
      extend({begin, end}, frame);
    }
    select();
    history_.collect_garbage([&](auto visit) {
      for (Hypothesis& hypothesis : beam_) visit(hypothesis.paths.last);
    });
  }

  // Whether any path has been dropped for being below the floor, or for lack of width.
  bool met_floor() const { return met_floor_; }
  bool met_width() const { return met_width_; }

  // The paths of each text that matches if the frames end here, best first.
  std::vector<decoding::Paths> matches() {
    std::vector<decoding::Paths> texts;
    places_.clear();
    for (const Hypothesis& hypothesis : beam_) {
      if (!automaton_.accepts(hypothesis.state)) continue;
      Text text = hypothesis.text;
      text.finish();
      if (const int place = places_.find(text.key); place != kAbsent) {
        texts[place].add(hypothesis.paths);
      } else {
        places_.set(text.key, int(texts.size()));
        texts.push_back(hypothesis.paths);
      }
    }
    for (decoding::Paths& paths : texts) paths.total += offset_;
    std::ranges::stable_sort(texts, std::greater{}, &decoding::Paths::total);
    return texts;
  }

  Reading reading_of(const decoding::Paths& match) const {
    return {history_.spans(match.last), match.total};
  }

 private:
  static constexpr int kAbsent = decoding::KeyTable::kAbsent;

  // The hash of a text. It is taken over characters, since many broken runs of bytes decode alike.
  struct Text {
    decoding::Key key = 0;
    PartialCharacter partial;

    void append(std::string_view bytes) {
      for (const char byte : bytes)
        partial.read(byte, [&](char32_t code) { key = decoding::appended(key, code); });
    }
    void finish() {
      partial.finish([&](char32_t code) { key = decoding::appended(key, code); });
    }
  };

  // The paths that write one text, and have one class in their latest frame.
  struct Hypothesis {
    decoding::Paths paths;
    Text text;
    State state = 0;
    std::int32_t label;
    Spacing spacing = Spacing::kAtStart;
  };

  // What one frame has brought to a group.
  struct Group {
    double threshold = kImpossible;  // what a total must reach, since enough others are that good
    std::vector<double> totals;      // the best, as they first came
    std::vector<std::pair<double, int>> members;  // minus the total, and the place in `next_`
  };

  void repeat(const Hypothesis& hypothesis, const Frame<float>& frame) {
    const double score = frame.relative(hypothesis.label);
    if (!is_kept(hypothesis.paths.total + score, hypothesis.state)) return;
    Hypothesis next = hypothesis;
    next.paths = next.label == blank_
                     ? next.paths.then_blank(score)
                     : next.paths.then_repeat(score, frame.probability(next.label), history_);
    add(next);
  }

  // The hypotheses share a state, and come best first.
  void extend(std::span<const Hypothesis> hypotheses, const Frame<float>& frame) {
    const std::span<const Arc> arcs = automaton_.arcs(hypotheses[0].state);
    poll_interrupt(std::ssize(arcs) * std::ssize(hypotheses));
    for (const auto [label, target] : arcs) {
      const double score = frame.relative(label);
      for (const Hypothesis& from : hypotheses) {
        if (!is_kept(from.paths.total + score, target)) break;
        if (from.label == label) continue;
        Hypothesis next{.text = from.text, .state = target, .label = label};
        next.spacing = writing_.write(from.spacing, label,
                                      [&](std::string_view bytes) { next.text.append(bytes); });
        const decoding::Span span{label, frame.number, frame.number + 1, frame.probability(label)};
        next.paths = label == blank_ ? from.paths.then_blank(score)
                                     : from.paths.then_label(score, span, history_);
        add(next);
      }
    }
  }

  bool is_kept(double total, State state) {
    if (total < least_total_) {
      met_floor_ |= total > kImpossible;
      return false;
    }
    if (total >= group_of(state).threshold) return true;
    met_width_ = true;
    return false;
  }

  void add(const Hypothesis& hypothesis) {
    const Index label_and_spacing = Index{hypothesis.label} * kSpacings + Index(hypothesis.spacing);
    const decoding::Key key = decoding::appended(
        hypothesis.text.key, Index{hypothesis.text.partial.number()} << 32 | label_and_spacing);
    if (const int place = places_.find(key); place != kAbsent)
      return next_[place].paths.add(hypothesis.paths);
    places_.set(key, int(next_.size()));
    next_.push_back(hypothesis);
    Group& group = group_of(hypothesis.state);
    group.totals.push_back(hypothesis.paths.total);
    if (std::ssize(group.totals) == 2 * group_width_) raise_threshold(group);
  }

  void raise_threshold(Group& group) {
    std::ranges::nth_element(group.totals, group.totals.begin() + group_width_ - 1, std::greater{});
    group.totals.resize(group_width_);
    group.threshold = std::nextafter(group.totals.back(), decoding::kUnlimited);
    met_width_ = true;
  }

  Group& group_of(State state) {
    const int group = automaton_.group(state);
    if (group >= std::ssize(groups_)) groups_.resize(group + 1);
    return groups_[group];
  }

  void select() {
    live_groups_.clear();
    for (int place = 0; place < std::ssize(next_); ++place) {
      Group& group = group_of(next_[place].state);
      if (group.members.empty()) live_groups_.push_back(automaton_.group(next_[place].state));
      group.members.emplace_back(-next_[place].paths.total, place);
    }
    beam_.clear();
    for (const int number : live_groups_) {
      auto& [threshold, totals, members] = groups_[number];
      if (std::ssize(members) > group_width_) {
        std::ranges::nth_element(members, members.begin() + group_width_);
        members.resize(group_width_);
        met_width_ = true;
      }
      std::ranges::sort(members);
      for (const auto& [_, place] : members) beam_.push_back(next_[place]);
      threshold = kImpossible;
      totals.clear();
      members.clear();
    }
  }

  Automaton& automaton_;
  const Writing& writing_;
  std::int32_t blank_;
  Width width_;
  double floor_;
  std::vector<Hypothesis> beam_;  // by group, and best first within each
  std::vector<int> live_groups_;  // those in the beam
  decoding::History history_;
  double offset_ = 0;  // the sum of the frames' tops, from which totals count
  bool met_floor_ = false, met_width_ = false;

  // These serve one frame.
  Index group_width_ = 0;   // in each group
  double least_total_ = 0;  // the floor, as a total
  std::vector<Hypothesis> next_;
  decoding::KeyTable places_;
  std::vector<Group> groups_;
};

}  // namespace ctcx::pattern
