// Holds objects that come and go, under numbers that last as long as they do.
#pragma once

#include <cstdint>
#include <vector>

namespace ctcx::decoding {

template <class T>
class Pool {
 public:
  using Id = std::int32_t;

  explicit Pool(std::size_t expected) {
    objects_.reserve(expected);
    free_.reserve(expected);
  }

  const T& operator[](Id id) const { return objects_[id]; }

  // An object that is not in use, with any contents. Asking for it may move the others.
  T& spare() {
    if (free_.empty()) {
      free_.push_back(Id(objects_.size()));
      objects_.emplace_back();
    }
    return objects_[free_.back()];
  }

  // Puts the object that `spare` has just given to use.
  Id keep_spare() {
    const Id id = free_.back();
    free_.pop_back();
    return id;
  }

  void release(Id id) { free_.push_back(id); }

 private:
  std::vector<T> objects_;
  std::vector<Id> free_;
};

}  // namespace ctcx::decoding
