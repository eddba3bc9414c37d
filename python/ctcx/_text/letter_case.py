"""Changes letter case without joining letters that an alphabet tells apart.

Two pairs need care. Turkish has a dotted and a dotless i, and its capital I is the dotless one.
Greek has two small sigmas for one capital.
"""

import collections
import unicodedata
from collections.abc import Iterable, Set

DOTLESS_I, DOTTED_CAPITAL_I = "\u0131", "\u0130"
SIGMA, FINAL_SIGMA, CAPITAL_SIGMA = "\u03c3", "\u03c2", "\u03a3"

_TURKIC_LETTERS = f"{DOTLESS_I}{DOTTED_CAPITAL_I}çÇğĞöÖşŞüÜâÂîÎûÛəƏ"
_DOT_ABOVE, _CEDILLA = "\u0307", "\u0327"
_TURKIC_MARKS = f"{_DOT_ABOVE}{_CEDILLA}\u0302\u0306\u0308"  # of those letters, when decomposed
_TURKIC_ALONE = frozenset(f"{DOTLESS_I}{DOTTED_CAPITAL_I}ğĞşŞ")
_OTHER_PARTNERS = {
    "I": DOTLESS_I,
    "i": DOTTED_CAPITAL_I,
    DOTTED_CAPITAL_I: "i",
    CAPITAL_SIGMA: FINAL_SIGMA,
}


def is_turkic(letters: Iterable[str]) -> bool:
    """Whether these are the letters of Turkish or a language like it, and not of many languages.

    A mark that stands alone counts as a letter, since a decomposed alphabet has few others.
    """
    counts = collections.Counter(letters)
    beyond_ascii = sum(n for c, n in counts.items() if _is_letter_beyond_ascii(c))
    turkic = sum(counts[letter] for letter in _TURKIC_LETTERS + _TURKIC_MARKS)
    special_i = counts[DOTLESS_I] + counts[DOTTED_CAPITAL_I]
    if _has_dotted_capital_apart(counts.keys()):
        special_i += counts[_DOT_ABOVE]
    return 2 * turkic > beyond_ascii and 20 * special_i > beyond_ascii


def _is_letter_beyond_ascii(character: str) -> bool:
    return not character.isascii() and (character.isalpha() or unicodedata.combining(character) > 0)


def _has_dotted_capital(characters: Set[str]) -> bool:
    return DOTTED_CAPITAL_I in characters or _has_dotted_capital_apart(characters)


def _has_dotted_capital_apart(characters: Set[str]) -> bool:
    """Whether they write the dotted capital as I and a dot.

    Polish, Lithuanian and Maltese put that dot on other letters, so Turkish must show itself in
    another way too: by a cedilla, whether that is a mark of its own or part of a letter.
    """
    return {"I", _DOT_ABOVE} <= characters and not characters.isdisjoint(f"{_CEDILLA}ŞÇ")


def looks_turkic(word: str) -> bool:
    return not _TURKIC_ALONE.isdisjoint(word)


def in_either_case(cluster: str) -> list[str]:
    """The letter as it is, and each letter that is its capital or small form in some language."""
    partner = _OTHER_PARTNERS.get(cluster[0], cluster[0]) + cluster[1:]
    return list(dict.fromkeys([cluster, cluster.lower(), cluster.upper(), partner]))


class LetterCase:
    """The case in which an alphabet writes."""

    def __init__(self, characters: frozenset[str]) -> None:
        capitals, small = (sum(map(test, characters)) for test in (str.isupper, str.islower))
        # A few strays do not count, such as the ß among German capitals.
        self._is_upper, self._is_lower = capitals > 4 * small, small > 4 * capitals
        self._has_two_is = (
            _has_dotted_capital(characters) if self._is_upper else DOTLESS_I in characters
        )
        self.is_turkic = is_turkic(characters)

    def apply(self, word: str) -> str:
        """The word in the alphabet's case. Where the alphabet has both, the word keeps its own."""
        return self._changed(word, self.is_turkic or looks_turkic(word))

    def apply_as_foreign(self, word: str) -> str:
        """The same, for a word that may be foreign to Turkish, as "Intel" is."""
        return self._changed(word, looks_turkic(word))

    def _changed(self, word: str, as_turkic: bool) -> str:
        as_turkic &= self._has_two_is
        if self._is_lower:  # as a whole, for the sake of the final sigma
            return (word.replace("I", DOTLESS_I) if as_turkic else word).lower()
        if self._is_upper:
            return "".join(map(capital, word.replace("i", DOTTED_CAPITAL_I) if as_turkic else word))
        return word


def capital(letter: str) -> str:
    """A letter such as ß, whose capital form is two letters, stays as it is."""
    upper = letter.upper()
    return upper if len(upper) == 1 else letter


class CaseFolding:
    """The case in which an alphabet's text is compared with a language model's words.

    A letter's case tells words apart only if the alphabet and the model both have the two cases.

    Args:
        alphabet: The characters that the alphabet can write.
        model: All the model's words, joined.
    """

    def __init__(self, alphabet: set[str], model: str) -> None:
        model = unicodedata.normalize("NFC", model)
        self._alphabet, self._shared = alphabet, alphabet & set(model)
        self._has_two_is = DOTLESS_I in alphabet or _has_dotted_capital(alphabet)
        self._has_three_sigmas = {SIGMA, FINAL_SIGMA, CAPITAL_SIGMA} <= alphabet
        self._is_turkic = self._has_two_is and (is_turkic(alphabet) or is_turkic(model))
        # A vocabulary or a context may be in a case that neither has.
        known = "".join(alphabet | set(model))
        self._table = {ord(c): self._folded(c) for c in {*known, *known.upper(), *known.lower()}}
        if _has_dotted_capital_apart(alphabet) and self._table[ord("I")] == DOTLESS_I:
            # Text is folded a character at a time, so I and a dot become a dotless i and a dot.
            # Every dotted i takes that form, so that they all match.
            dotted = [code for code, folded in self._table.items() if folded == "i"]
            self._table |= dict.fromkeys(dotted, DOTLESS_I + _DOT_ABOVE)

    def of_character(self, character: str) -> str:
        """Folds a character of the alphabet. A capital sigma stays if it could be either small."""
        if character == CAPITAL_SIGMA and self._has_three_sigmas:
            return character
        return character.translate(self._table)

    def of_word(self, word: str) -> str:
        """Folds a word of the model, whose other letters may tell what a capital stands for."""
        if not word.isascii():
            word = unicodedata.normalize("NFC", word)
            if self._has_two_is and looks_turkic(word) and "I" not in self._shared:
                word = word.replace("I", DOTLESS_I)
            ends_in_sigma = len(word) > 1 and word.endswith(CAPITAL_SIGMA)
            if ends_in_sigma and not self._keeps_case(CAPITAL_SIGMA):
                word = word[:-1] + FINAL_SIGMA
        return word.translate(self._table)

    def with_capital_sigmas(self, word: str) -> list[str]:
        """A folded word, and its variants with an initial sigma, or every sigma, as a capital.

        They are needed because `of_character` leaves a capital sigma in the text unfolded.
        """
        if not self._has_three_sigmas or self._keeps_case(CAPITAL_SIGMA):
            return [word]
        capitals = word.replace(SIGMA, CAPITAL_SIGMA).replace(FINAL_SIGMA, CAPITAL_SIGMA)
        return list(dict.fromkeys([word, capitals[:1] + word[1:], capitals]))

    def _keeps_case(self, letter: str) -> bool:
        if letter not in self._alphabet:  # which may still write it as a plain letter and a mark
            letter = unicodedata.normalize("NFD", letter)[0]
        return {letter, self._other_case(letter)} <= self._shared

    def _other_case(self, letter: str) -> str:
        if letter == DOTTED_CAPITAL_I or (self._is_turkic and letter in "Ii"):
            return _OTHER_PARTNERS[letter]
        return letter.swapcase()

    def _folded(self, letter: str) -> str:
        if letter == DOTLESS_I:
            return letter if self._has_two_is else "i"
        if letter == letter.lower():
            usual = capital(letter).lower()  # which differs for such letters as the final sigma
            return letter if {letter, usual} <= self._alphabet else usual
        if self._keeps_case(letter):
            return letter
        return self._other_case(letter) if letter.isupper() else letter.lower()
