// The traceback of a beam search: a tree of the labels, with their frames, on each prefix's best
// path.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/portable.h"

namespace ctcx::decoding {

// A label, and the frames that a path spends on it.
struct Span {
  std::int32_t label = 0, start = 0, end = 0;
  float probability_sum = 0;  // over those frames

  bool operator==(const Span&) const = default;
};

class History {
 public:
  using Id = Index;
  static constexpr Id kNothing = -1;

  History() { entries_.reserve(kFewEntries); }

  Id append(Id earlier, const Span& span) {
    entries_.push_back({span, earlier});
    return Id(entries_.size()) - 1;
  }

  // A history like `id` whose last label lasts one frame longer. Other paths may still use `id`.
  Id lengthen(Id id, float probability) {
    auto [span, earlier] = entries_[id];
    ++span.end;
    span.probability_sum += probability;
    return append(earlier, span);
  }

  // The labels up to and including this one.
  std::vector<Span> spans(Id last) const {
    std::vector<Span> found;
    for (Id id = last; id != kNothing; id = entries_[id].earlier)
      found.push_back(entries_[id].span);
    std::ranges::reverse(found);
    return found;
  }

  // Drops the entries that no path leads back to. `for_each_id(visit)` must call `visit` with a
  // reference to every id in use, so that it can be renumbered. Nothing is done until the tree has
  // doubled in size, which keeps the amortised cost of an entry constant.
  template <class ForEachId>
  void collect_garbage(ForEachId for_each_id) {
    if (entries_.size() < 2 * survivors_ + kFewEntries) return;
    constexpr Id kInUse = 0;
    std::vector<Id> moved(entries_.size(), kNothing);
    for_each_id([&](Id id) {
      for (; id != kNothing && moved[id] == kNothing; id = entries_[id].earlier) moved[id] = kInUse;
    });
    const auto renumber = [&](Id& id) { id = id == kNothing ? id : moved[id]; };
    survivors_ = 0;
    for (std::size_t id = 0; id < entries_.size(); ++id) {
      if (moved[id] == kNothing) continue;
      renumber(entries_[id].earlier);
      moved[id] = Id(survivors_);
      entries_[survivors_++] = entries_[id];
    }
    entries_.resize(survivors_);
    for_each_id(renumber);
  }

 private:
  static constexpr std::size_t kFewEntries = 1024;

  struct Entry {
    Span span;
    Id earlier;  // always lower than this entry's own id
  };

  std::vector<Entry> entries_;
  std::size_t survivors_ = 0;
};

}  // namespace ctcx::decoding
