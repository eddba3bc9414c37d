// Cuts a text into segments as its bytes arrive. A segment is a run of letters, one sign, or one
// character of a script without spaces. Hotwords and a language model's words are made of whole
// segments, so they are found before a comma, and within running Chinese or Thai.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ctcx::decoding {

// A character's part in a word. ctcx/_text/scripts.py decides it, and explains each kind.
enum class Kind : std::uint8_t {
  kLetter,
  kMark,
  kSign,
  kApostrophe,
  kIdeograph,
  kUnspacedLetter,
  kNone,
};

inline bool is_unspaced(Kind kind) {
  return kind == Kind::kIdeograph || kind == Kind::kUnspacedLetter;
}

// What separates a character from the one before it.
enum class Boundary : std::uint8_t {
  kNone,   // in the same segment
  kFirst,  // no segment was open
  kTight,  // in a new segment, where a space could have stood and does not
  kLoose,  // in a new segment, where spaces mean nothing
};

struct Character {
  char32_t code;
  std::string_view bytes;
  Kind kind;
  Boundary boundary;
};

// Replaces characters by the form in which texts are compared, such as another letter case.
class Folding {
 public:
  explicit Folding(const std::map<std::uint32_t, std::string>& forms) {
    places_.resize(forms.empty() ? 0 : forms.rbegin()->first + 1);
    for (const auto& [code, form] : forms) {
      forms_.push_back(form);
      places_[code] = std::uint32_t(forms_.size());
    }
  }

  std::string_view operator()(const Character& character) const {
    const std::uint32_t place = character.code < places_.size() ? places_[character.code] : 0;
    return place ? std::string_view(forms_[place - 1]) : character.bytes;
  }

 private:
  std::vector<std::string> forms_;
  std::vector<std::uint32_t> places_;  // for each code: one past its place in `forms_`, or 0
};

class Segmenter {
 public:
  struct State {
    std::array<char, 4> partial{};  // the bytes so far of a character that pieces have split
    std::uint8_t partial_size = 0;
    Kind open = Kind::kNone;  // the kind of the segment that the text ends in
    // An apostrophe is held back until the next character shows whether it is inside a word.
    bool holds_apostrophe = false;

    // Whether it has read bytes that it has not passed on.
    bool is_waiting() const { return partial_size > 0 || holds_apostrophe; }

    std::uint64_t hash() const {
      return std::uint64_t(std::bit_cast<std::uint32_t>(partial)) << 16 | int(open) << 1 |
             holds_apostrophe;
    }
  };

  // `kinds` has a byte for each code from 0 on, and later codes are letters. In a text that is not
  // `spaced`, every character starts a segment, unless it is a mark.
  Segmenter(std::string kinds, bool spaced, bool marks_come_apart)
      : kinds_(std::move(kinds)), spaced_(spaced), marks_come_apart_(marks_come_apart) {}

  bool is_inside_letters(const State& state) const {
    return spaced_ && state.open == Kind::kLetter && !state.is_waiting();
  }

  // Whether the byte is a letter that simply lengthens a run of letters, as most bytes are. Then
  // `read` would leave the state as it is.
  bool is_next_letter(const State& state, char byte) const {
    const auto code = std::uint8_t(byte);
    return is_inside_letters(state) && code < 0x80 && kind_of(code) == Kind::kLetter;
  }

  // Reads one byte, and calls `visit(Character)` for each character whose kind is now certain.
  template <class Visit>
  void read(State& state, char byte, Visit&& visit) const {
    // In UTF-8, this is 0 for ASCII, 1 for a continuation byte, and otherwise the character's
    // length.
    const int ones = std::countl_one(std::uint8_t(byte));
    if (ones != 1) drop_partial(state, visit);
    if (ones == 0) return place(state, char32_t(byte), {&byte, 1}, visit);
    state.partial[state.partial_size++] = byte;
    const int size = std::countl_one(std::uint8_t(state.partial[0]));
    if (size < 2 || size > 4) return drop_partial(state, visit);
    if (state.partial_size < size) return;
    const std::array<char, 4> bytes = std::exchange(state.partial, {});
    state.partial_size = 0;
    char32_t code = bytes[0] & (0x7F >> size);
    for (int i = 1; i < size; ++i) code = code << 6 | (bytes[i] & 0x3F);
    place(state, code, {bytes.data(), std::size_t(size)}, visit);
  }

  // Settles what was waiting for more bytes, at the end of a word.
  template <class Visit>
  void settle(State& state, Visit&& visit) const {
    drop_partial(state, visit);
    release_apostrophe(state, Kind::kSign, visit);
  }

  template <class Visit>
  void read_word(State& state, std::string_view word, Visit&& visit) const {
    for (const char byte : word) read(state, byte, visit);
    settle(state, visit);
  }

  // Whether no later piece can add to the open segment.
  bool is_complete(const State& state) const {
    return !marks_come_apart_ && (!spaced_ || is_unspaced(state.open));
  }

 private:
  static constexpr char32_t kInvalid = 0x110000;  // past Unicode, so it counts as a letter

  Kind kind_of(char32_t code) const {
    return code < kinds_.size() ? Kind(kinds_[code]) : Kind::kLetter;
  }

  template <class Visit>
  void drop_partial(State& state, Visit& visit) const {
    if (std::exchange(state.partial_size, 0) == 0) return;
    state.partial = {};
    place(state, kInvalid, "\xEF\xBF\xBD", visit);
  }

  template <class Visit>
  void place(State& state, char32_t code, std::string_view bytes, Visit& visit) const {
    Kind kind = kind_of(code);
    release_apostrophe(state, kind == Kind::kLetter ? Kind::kLetter : Kind::kSign, visit);
    if (kind == Kind::kApostrophe) {
      state.holds_apostrophe = spaced_ && state.open == Kind::kLetter;
      if (state.holds_apostrophe) return;
      kind = Kind::kSign;
    }
    visit(Character{code, bytes, kind, advance(state, kind)});
  }

  template <class Visit>
  void release_apostrophe(State& state, Kind kind, Visit& visit) const {
    if (!std::exchange(state.holds_apostrophe, false)) return;
    visit(Character{U'\'', "'", kind, advance(state, kind)});
  }

  Boundary advance(State& state, Kind kind) const {
    const Kind open = state.open;
    if (kind == Kind::kMark && open != Kind::kNone) return Boundary::kNone;
    state.open = kind;
    if (open == Kind::kNone) return Boundary::kFirst;
    if (!spaced_ || is_unspaced(open) || is_unspaced(kind)) return Boundary::kLoose;
    return kind == Kind::kLetter && open != Kind::kSign ? Boundary::kNone : Boundary::kTight;
  }

  std::string kinds_;
  bool spaced_;
  bool marks_come_apart_;  // a piece may start with a mark, or with a part of one
};

}  // namespace ctcx::decoding
