// A deterministic automaton over classes, which accepts the labels whose text matches a pattern.
// A search takes either of the two kinds here. Each starts in state 0, and has:
//
//   std::span<const Arc> arcs(State)    valid until the next call; the blank's is a loop
//   bool accepts(State)
//   int group(State)                    a search keeps its best paths in each group
#pragma once

#include "base/interrupt.h"
#include "decoding/keys.h"
#include "pattern/text_list.h"

namespace ctcx::pattern {

using State = std::int32_t;

struct Arc {
  std::int32_t label;
  State target;
};

// Numbers positions in the order in which they are first met.
class Positions {
 public:
  Positions() { state_of({}); }

  State size() const { return State(positions_.size()); }
  Position operator[](State state) const { return positions_[state]; }

  State state_of(Position position) {
    const decoding::Key key = decoding::appended(0, position.number());
    if (const State state = numbers_.find(key); state != decoding::KeyTable::kAbsent) return state;
    numbers_.set(key, size());
    positions_.push_back(position);
    return size() - 1;
  }

 private:
  std::vector<Position> positions_;
  decoding::KeyTable numbers_;
};

// The whole automaton, with no arc into a state from which nothing matches.
class LabelAutomaton {
 public:
  static constexpr Index kMaxArcs = 10'000'000;

  template <class Automaton>
  LabelAutomaton(const Automaton& bytes, const Writing& writing) {
    Positions positions;
    for (State state = 0; state < positions.size(); ++state) {
      const Position position = positions[state];
      accepting_.push_back(bytes.accepts(position.state));
      writing.for_each_label(bytes, position, [&](std::int32_t label, Position next) {
        arcs_.push_back({label, positions.state_of(next)});
      });
      end_state();
    }
    remove_dead_ends();
  }

  State size() const { return State(accepting_.size()); }
  Index first_arc(State state) const { return first_arcs_[state]; }
  std::span<const Arc> all_arcs() const { return arcs_; }
  bool matches_nothing() const { return arcs_.empty(); }

  std::span<const Arc> arcs(State state) const {
    return all_arcs().subspan(first_arc(state), first_arc(state + 1) - first_arc(state));
  }
  bool accepts(State state) const { return accepting_[state]; }
  // Paths in one state accept the same continuations, so the best of them are the ones to keep.
  int group(State state) const { return state; }

 private:
  void end_state();
  void remove_dead_ends();

  std::vector<Arc> arcs_;
  std::vector<std::int32_t> first_arcs_{0};
  std::vector<bool> accepting_;
};

// The part of a list's automaton that one search visits. A state is the number of its position.
class LazyListAutomaton {
 public:
  LazyListAutomaton(const TextList& list, const Writing& writing)
      : list_(list), writing_(writing) {}

  std::span<const Arc> arcs(State state) {
    const decoding::Key key = decoding::appended(0, state);
    int place = places_.find(key);
    if (place == decoding::KeyTable::kAbsent) {
      places_.set(key, place = int(first_arcs_.size()) - 1);
      writing_.for_each_label(list_, Position::of_number(state),
                              [&](std::int32_t label, Position next) {
                                arcs_.push_back({label, State(next.number())});
                              });
      first_arcs_.push_back(arcs_.size());
    }
    return {arcs_.data() + first_arcs_[place], arcs_.data() + first_arcs_[place + 1]};
  }
  bool accepts(State state) const { return group(state) == 0; }
  // Each text has states of its own. Grouping them by their distance from the end keeps paths that
  // have put off a costly label from crowding out all those that have paid for it.
  int group(State state) const { return list_.distance(Position::of_number(state).state); }

 private:
  const TextList& list_;
  const Writing& writing_;
  decoding::KeyTable places_;  // of the visited states, in `first_arcs_`
  std::vector<std::size_t> first_arcs_{0};
  std::vector<Arc> arcs_;
};

}  // namespace ctcx::pattern
