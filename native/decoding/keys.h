// 64-bit hashes, by which a search identifies sequences and compares them in one step.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/portable.h"

namespace ctcx::decoding {

using Key = std::uint64_t;

// The key of a sequence with one more item.
inline Key appended(Key key, std::uint64_t item) {
  key = (key + item + 1) * 0x9E3779B97F4A7C15;
  key = (key ^ key >> 32) * 0xD6E8FEB86659FD93;
  return key ^ key >> 32;
}

// A map from keys to numbers, which is emptied in constant time for each frame.
class KeyTable {
 public:
  static constexpr int kAbsent = -1;

  void clear() {
    size_ = 0;
    if (++generation_ != 0) return;
    std::ranges::fill(slots_, Slot{});
    generation_ = 1;
  }

  int find(Key key) const {
    const Slot& slot = slots_[place_of(key)];
    return is_taken(slot) ? slot.value : kAbsent;
  }

  // The key's number, which starts as `initial` for a new key. The next new key may move it.
  CTCX_INLINE int& entry(Key key, int initial) {
    if (kSlotsPerKey * size_ > mask_) grow();
    Slot& slot = slots_[place_of(key)];
    if (!is_taken(slot)) {
      slot = {key, initial, generation_};
      ++size_;
    }
    return slot.value;
  }

  CTCX_INLINE void set(Key key, int value) { entry(key, value) = value; }

 private:
  // Keys seldom collide in a table this empty, so the processor predicts where a probe ends.
  static constexpr std::size_t kSlotsPerKey = 4, kFirstSlots = 128;

  struct Slot {
    Key key = 0;
    int value = 0;
    std::uint32_t generation = 0;  // a slot from before the last `clear` is free
  };

  bool is_taken(const Slot& slot) const { return slot.generation == generation_; }

  std::size_t place_of(Key key) const {
    std::size_t place = key & mask_;
    while (is_taken(slots_[place]) && slots_[place].key != key) place = (place + 1) & mask_;
    return place;
  }

  void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    mask_ = slots_.size() - 1;
    for (const Slot& slot : old)
      if (is_taken(slot)) slots_[place_of(slot.key)] = slot;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(kFirstSlots);
  std::size_t mask_ = kFirstSlots - 1, size_ = 0;
  std::uint32_t generation_ = 1;
};

}  // namespace ctcx::decoding
