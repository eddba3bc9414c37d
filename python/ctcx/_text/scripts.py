"""What Unicode says of a character: its part in a word, and the other forms of the same text."""

import enum
import functools
import itertools
import re
import unicodedata


class Kind(enum.IntEnum):
    """A character's part in a word. The core has the same list, in decoding/segmenter.h."""

    LETTER = 0  # or a digit. A run of them stays in one word.
    MARK = 1  # belongs to the character before it
    SIGN = 2  # punctuation, or a symbol
    APOSTROPHE = 3  # a letter between two letters, and a sign elsewhere
    IDEOGRAPH = 4  # or kana. It may be a word alone, though no space says so.
    UNSPACED_LETTER = 5  # of Thai and other scripts that put no spaces between their words
    SPACE = 6


UNSPACED = (Kind.IDEOGRAPH, Kind.UNSPACED_LETTER)
SIGNS = (Kind.SIGN, Kind.APOSTROPHE)
ZERO_WIDTH_SPACE = "\u200b"
NON_JOINER = "\u200c"  # Persian's half space

_IDEOGRAPH = re.compile(
    "[\u3005-\u3007\u3021-\u30ff\u3105-\u312f\u31f0-\u31ff\u3400-\u9fff\ua000-\ua48f"
    "\uf900-\ufaff\uff66-\uff9d\U00020000-\U000323af]"
)
# Thai, Lao, Myanmar, Khmer, the Tai scripts and Javanese. Their vowel signs and tone marks count
# as letters, because models of characters list them so. U+102E is part of a composed letter.
_UNSPACED_LETTER = re.compile(
    "[\u0e00-\u0eff\u1000-\u102d\u102f-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\ua980-\ua9ff]"
)
_HANGUL_VOWEL_OR_FINAL = re.compile("[\u1160-\u11ff]")
_MOST_MARKS_TO_REORDER = 3

# Normalisation takes these letters of Indic scripts and Hebrew apart, but texts still have them.
_NEVER_COMPOSED = {
    unicodedata.normalize("NFD", letter): letter
    for letter in map(chr, [*range(0x900, 0x1000), *range(0xFB1D, 0xFB50)])
    if not unicodedata.is_normalized("NFC", letter)
}


def _standalone_jamo() -> dict[int, str]:
    """Korean letters have one code within a syllable, and another when they stand alone."""
    alone = {unicodedata.name(chr(code)).split()[-1]: chr(code) for code in range(0x3131, 0x3164)}
    names = {code: unicodedata.name(chr(code)).split()[-1] for code in range(0x1100, 0x11C3)}
    return {code: alone[name] for code, name in names.items() if name in alone}


STANDALONE_JAMO = _standalone_jamo()


def kind_of(character: str) -> Kind:
    if character.isspace():
        return Kind.SPACE
    if character in "'\u2019":
        return Kind.APOSTROPHE
    category = unicodedata.category(character)
    if category[0] in "PS" or category == "Cc" or character == ZERO_WIDTH_SPACE:
        return Kind.SIGN
    if _UNSPACED_LETTER.match(character) and category != "Nd":
        return Kind.UNSPACED_LETTER
    if is_mark(character) or _HANGUL_VOWEL_OR_FINAL.match(character):
        return Kind.MARK
    return Kind.IDEOGRAPH if _IDEOGRAPH.match(character) else Kind.LETTER


def is_mark(character: str) -> bool:
    """Whether it is an accent or a vowel sign, or is invisible as a soft hyphen is."""
    category = unicodedata.category(character)
    return category[0] == "M" or (category == "Cf" and character != ZERO_WIDTH_SPACE)


def is_punctuation(text: str) -> bool:
    """Whether the text has nothing to pronounce, unless its signs are read out."""
    return all(kind_of(c) in (*SIGNS, Kind.SPACE) or is_mark(c) for c in text)


def is_read_out(sign: str) -> bool:
    """Whether a speaker may say this sign, as with & or $, and unlike a comma."""
    return sign in "&%#@" or unicodedata.category(sign)[0] == "S"


def clusters(text: str) -> list[str]:
    """Each character of the text, with the marks that follow it."""
    if text.isascii():
        return list(text)
    starts = [i for i, character in enumerate(text) if i == 0 or not is_mark(character)]
    return [text[start:end] for start, end in itertools.pairwise([*starts, len(text)])]


@functools.lru_cache(1 << 16)
def equivalents(cluster: str) -> tuple[str, ...]:
    """The ways to encode a character with its marks, from the most composed to the least."""
    apart = unicodedata.normalize("NFD", cluster)
    if len(apart) > 1 + _MOST_MARKS_TO_REORDER:
        return tuple(dict.fromkeys([unicodedata.normalize("NFC", cluster), apart]))
    orders = [apart[:1] + "".join(marks) for marks in itertools.permutations(apart[1:])]
    orders = [order for order in orders if unicodedata.normalize("NFD", order) == apart]
    splits = [(order[:n], order[n:]) for n in range(len(apart), 0, -1) for order in orders]
    forms = [unicodedata.normalize("NFC", head) + rest for head, rest in splits]
    forms += [_NEVER_COMPOSED[head] + rest for head, rest in splits if head in _NEVER_COMPOSED]
    return tuple(dict.fromkeys([*forms, apart.translate(STANDALONE_JAMO)]))
