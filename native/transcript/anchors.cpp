// Seeding and chaining: a hash index of the transcript's seeds, and a sparse dynamic programme over
// the seeds that the greedy reading shares with it.
#include "transcript/anchors.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/interrupt.h"

namespace ctcx::transcript {
namespace {

// A chain's prices, in seeds. Two seeds with the same `written - heard` are on one diagonal. A step
// to a nearby diagonal is priced by its size, and a jump to any other has a flat price.
constexpr Index kDiagonalsPerSeed = 8, kJumpPrice = 16;
// To begin or end in the middle of the transcript, as a chapter of a book does.
constexpr Index kEdgePrice = kJumpPrice / 2;

// These bound the work for each letter that is heard, however much the texts repeat themselves.
constexpr Index kMostPlaces = 16, kMostRuns = 64;

// A longer run of seeds is cut, so that a chain may take only a part of it.
constexpr Index kLongestRun = 16;

double step_price(Index diagonal, Index other) {
  return double(std::abs(diagonal - other)) / kDiagonalsPerSeed;
}

// The length of a seed: long enough that a random run of letters is seldom found in the transcript.
Index seed_length(Letters written) {
  constexpr double kChance = 0.02;
  constexpr Index kShortest = 4, kLongest = 32;
  const double size = double(written.size());
  std::array<double, 256> frequencies{};
  for (const std::uint8_t letter : written) frequencies[letter] += 1 / size;
  double chance_of_one = 0;
  for (const double frequency : frequencies) chance_of_one += frequency * frequency;
  Index length = kShortest;
  while (length < kLongest && size * std::pow(chance_of_one, length) > kChance) ++length;
  return length;
}

// Where each seed occurs in the transcript.
class SeedIndex {
 public:
  struct Entry {
    std::uint32_t hash;
    std::int32_t place;
    auto operator<=>(const Entry&) const = default;
  };

  explicit SeedIndex(Letters written) : length_(seed_length(written)) {
    entries_.reserve(written.size());
    for (Index i = 0; i + length_ <= std::ssize(written); ++i) {
      entries_.push_back({hash(written.subspan(i)), std::int32_t(i)});
      poll_interrupt(length_);
    }
    std::ranges::sort(entries_);
  }

  Index length() const { return length_; }

  // The places of the seed that `letters` begins with. If there are too many, it gives those
  // nearest to `near`.
  std::span<const Entry> places(Letters letters, Index near) const {
    const auto all = std::ranges::equal_range(entries_, hash(letters), {}, &Entry::hash);
    const Index count = std::min<Index>(std::ssize(all), kMostPlaces);
    const Index middle = std::ranges::lower_bound(all, near, {}, &Entry::place) - all.begin();
    const Index first = std::clamp<Index>(middle - count / 2, 0, std::ssize(all) - count);
    return {all.begin() + first, std::size_t(count)};
  }

 private:
  // A collision only adds a false seed, and chance adds far more of those.
  std::uint32_t hash(Letters letters) const {
    std::uint64_t sum = 0;
    for (const std::uint8_t letter : letters.first(length_))
      sum = (sum + letter) * 0x9E3779B97F4A7C15;
    return std::uint32_t(sum >> 32);
  }

  const Index length_;
  std::vector<Entry> entries_;
};

// A chain, by its last seed.
struct Chain {
  double score;
  std::int32_t heard, written;
  std::int32_t previous;  // the number of the stored chain that it continues

  Index diagonal() const { return Index{written} - heard; }
};

// The chains that later seeds may continue. Chain 0 is the empty one, before both texts.
class StoredChains {
 public:
  StoredChains(Index heard, Index written)
      : heard_(heard),
        by_place_(written + 1),
        by_diagonal_(group_of(written) + kNearbyGroups + 1) {}

  const Chain& operator[](Index number) const { return chains_[number]; }
  const Chain& best() const { return chains_[best_]; }

  std::int32_t add(const Chain& chain) {
    const auto number = std::int32_t(chains_.size());
    chains_.push_back(chain);
    const auto keep_better = [&](std::int32_t& kept) {
      if (chain.score > chains_[kept].score || kept == 0) kept = number;
    };
    for (Index i = chain.written + 1; i < std::ssize(by_place_); i += i & -i)
      keep_better(by_place_[i]);
    keep_better(by_diagonal_[group_of(chain.diagonal())]);
    keep_better(best_);
    return number;
  }

  // The best chain that leads up to a point, with the price of getting there. The point must come
  // later in the reading than every stored chain.
  Chain leading_to(Index heard, Index written, double jump_price) const {
    const Index diagonal = written - heard;
    const double from_start = std::min<double>(step_price(diagonal, 0), kEdgePrice);
    Chain best{-from_start, std::int32_t(heard), std::int32_t(written), 0};
    const auto consider = [&](std::int32_t number) {
      const Chain& chain = chains_[number];
      const double score =
          chain.score - std::min(step_price(diagonal, chain.diagonal()), jump_price);
      if (score > best.score && chain.written < written) best.score = score, best.previous = number;
    };
    const Index group = group_of(diagonal);
    for (Index i = group - kNearbyGroups; i <= group + kNearbyGroups; ++i)
      consider(by_diagonal_[i]);
    for (Index i = written; i > 0; i -= i & -i) consider(by_place_[i]);
    return best;
  }

 private:
  static constexpr Index kGroupSize = 16;
  static constexpr Index kNearbyGroups = kJumpPrice * kDiagonalsPerSeed / kGroupSize;

  Index group_of(Index diagonal) const { return (diagonal + heard_) / kGroupSize + kNearbyGroups; }

  const Index heard_;
  std::vector<Chain> chains_{{0, -1, -1, 0}};
  std::int32_t best_ = 0;
  std::vector<std::int32_t> by_place_;     // a Fenwick tree of the best chain before each place
  std::vector<std::int32_t> by_diagonal_;  // the best chain in each group of diagonals
};

// A chain that ends in consecutive seeds on one diagonal, and may yet gain more of them.
struct Run {
  Chain chain;
  Index seeds;
};

}  // namespace

std::vector<Anchor> find_anchors(Letters heard, Letters written) {
  const SeedIndex index(written);
  StoredChains stored(std::ssize(heard), std::ssize(written));
  std::vector<Run> runs;

  // Moves a run on by one letter, or stores its chain if the texts differ there.
  const auto advance = [&](Run& run) {
    Chain& chain = run.chain;
    const Index i = chain.heard + index.length(), j = chain.written + index.length();
    const bool goes_on = i < std::ssize(heard) && j < std::ssize(written) && heard[i] == written[j];
    if (!goes_on || run.seeds % kLongestRun == 0) chain.previous = stored.add(chain);
    ++chain.heard, ++chain.written, ++chain.score;
    run.seeds = goes_on ? run.seeds + 1 : 0;
  };

  for (Index i = 0; i + index.length() <= std::ssize(heard); ++i) {
    poll_interrupt(kMostPlaces * kMostRuns);
    for (const auto [hash, place] : index.places(heard.subspan(i), i + stored.best().diagonal())) {
      const auto is_here = [j = place](const Run& run) { return run.chain.written == j; };
      if (std::ranges::any_of(runs, is_here)) continue;
      runs.push_back({stored.leading_to(i, place, kJumpPrice), 1});
      ++runs.back().chain.score;
    }
    if (std::ssize(runs) > kMostRuns) {
      std::ranges::stable_sort(runs, std::greater{},
                               [](const Run& run) { return run.chain.score; });
      runs.resize(kMostRuns);
    }
    std::ranges::for_each(runs, advance);
    std::erase_if(runs, [](const Run& run) { return run.seeds == 0; });
  }

  std::vector<Anchor> anchors;
  Index number = stored.leading_to(std::ssize(heard), std::ssize(written), kEdgePrice).previous;
  for (; number != 0; number = stored[number].previous)
    anchors.push_back({stored[number].heard, stored[number].written});
  std::ranges::reverse(anchors);
  return anchors;
}

}  // namespace ctcx::transcript
