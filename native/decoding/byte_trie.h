// A trie of strings. Its nodes are numbered level by level, so a parent comes before its children.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.h"
#include "base/portable.h"

namespace ctcx::decoding {

class ByteTrie {
 public:
  using Node = std::uint32_t;
  static constexpr Node kRoot = 0, kNowhere = std::numeric_limits<Node>::max();

  explicit ByteTrie(std::vector<std::string_view> strings = {}) {
    std::ranges::sort(strings);
    std::vector<std::span<const std::string_view>> level{strings}, below;
    bytes_.push_back(0);
    for (std::size_t depth = 0; !level.empty(); ++depth, level.swap(below), below.clear()) {
      for (const auto through : level) {
        first_child_.push_back(size());
        for (auto begin = through.begin(), end = begin; begin != through.end(); begin = end) {
          if (++end; begin->size() == depth) continue;
          while (end != through.end() && (*end)[depth] == (*begin)[depth]) ++end;
          if (size() == kNowhere - 1) throw ValueError("the words must take less than 4 GB");
          bytes_.push_back((*begin)[depth]);
          below.emplace_back(begin, end);
        }
      }
    }
    first_child_.push_back(size());
  }

  Node size() const { return Node(bytes_.size()); }
  // A node's children run from its first to the next node's first.
  Node first_child(Node node) const { return first_child_[node]; }
  char last_byte(Node node) const { return bytes_[node]; }

  // Starts to load what `after` will read for this node, and then for one of its children.
  CTCX_INLINE void prefetch_children(Node node) const {
    __builtin_prefetch(bytes_.data() + first_child_[node]);
    __builtin_prefetch(first_child_.data() + first_child_[node]);
  }

  std::string text_of(Node node) const {
    std::string text;
    for (; node != kRoot; node = parent(node)) text += bytes_[node];
    return {text.rbegin(), text.rend()};
  }

  Node after(Node node, char byte) const {
    const Node first = first_child_[node];
    const std::string_view children(bytes_.data() + first, first_child_[node + 1] - first);
    const std::size_t place = children.find(byte);
    return place == children.npos ? kNowhere : first + Node(place);
  }

  Node after(Node node, std::string_view text) const {
    for (std::size_t i = 0; i < text.size() && node != kNowhere; ++i) node = after(node, text[i]);
    return node;
  }

 private:
  Node parent(Node node) const {
    return Node(std::ranges::upper_bound(first_child_, node) - first_child_.begin() - 1);
  }

  std::vector<Node> first_child_;
  std::vector<char> bytes_;
};

}  // namespace ctcx::decoding
