"""The conventions by which vocabularies mark words, and what each token then adds to a text."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ctcx._text.scripts import UNSPACED, kind_of
from ctcx._text.tokens import PADDING_NAMES


class Piece(NamedTuple):
    """What a class adds to the text."""

    text: bytes  # UTF-8 with no word mark. It may be part of a character.
    starts_word: bool
    ends_word: bool


SILENT = Piece(b"", False, False)  # the blank, and special tokens such as <s>
SEPARATOR = Piece(b"", True, False)  # a token that only parts words

MARKS_OF_A_START = ("▁", "Ġ", "##")  # with these, a word's first piece differs from the others
_CONVENTIONS = (*MARKS_OF_A_START, "@@", "each", None)
_SHARE_OF_SLIPS = 0.02
_SPECIAL = re.compile(r"<.+>|\[.+\]|")
_FALLBACK_BYTE = re.compile(r"<0x([0-9A-F]{2})>")  # SentencePiece's, for characters that it lacks


def _byte_table(plain: Sequence[int], stand_ins: Sequence[int]) -> dict[str, int]:
    """The byte of each character, where `plain` bytes stand for themselves."""
    others = sorted({*range(256)} - {*plain})
    return {chr(byte): byte for byte in plain} | dict(zip(map(chr, stand_ins), others, strict=True))


# Byte-level vocabularies write each byte as a visible character. GPT-2's way is the usual one.
_GPT2_BYTES = _byte_table([*range(33, 127), *range(161, 173), *range(174, 256)], range(256, 324))
# icefall passes its bytes to SentencePiece, so it avoids the characters that NFKC would change.
_ICEFALL_BYTES = _byte_table(
    range(32, 127), [x for x in range(256, 423) if unicodedata.is_normalized("NFKC", chr(x))]
)
# These bytes start the characters of India and East Asia. As letters they are all but unused.
_ICEFALL_SIGNS = {c for c, byte in _ICEFALL_BYTES.items() if byte in (0xE0, 0xE4, 0xE5, 0xE6)}


def is_fallback_byte(token: str) -> bool:
    return _FALLBACK_BYTE.fullmatch(token) is not None


def word_mark_of(tokens: Sequence[str], blank: int, word_mark: Any) -> str | None:
    """Checks the word mark that the user gave, or for "auto" guesses it from the tokens."""
    if word_mark is not None and not isinstance(word_mark, str):
        raise TypeError(f"word_mark must be a string or None; got {word_mark!r}")
    others = [*tokens[:blank], *tokens[blank + 1 :]]
    if word_mark == "auto":
        is_padding = blank < len(tokens) and tokens[blank].lower() in PADDING_NAMES
        return _guessed_word_mark(others, is_padding)
    is_within_tokens = word_mark == " " and _are_spaced(others, str.endswith)
    if word_mark not in _CONVENTIONS and word_mark not in others and not is_within_tokens:
        fault = "the blank" if word_mark in tokens else "no token"
        raise ValueError(
            "word_mark must be 'auto', '▁', 'Ġ', '##', '@@', 'each', None, or the token that parts "
            f"words; got {word_mark!r}, which is {fault}"
        )
    return None if word_mark is None else str(word_mark)


def _guessed_word_mark(tokens: Sequence[str], blank_is_padding: bool) -> str | None:
    # A mark that stands alone may be a glyph, so only those joined to some text count here.
    starts = "▁ " if _are_spaced(tokens, str.startswith) else "▁"  # some write ▁ as a space
    marked = {
        "▁": sum(token[:1] in starts and bool(token.strip("▁").strip()) for token in tokens),
        "Ġ": sum(token.startswith("Ġ") and token != "Ġ" for token in tokens),
        "##": sum(token.startswith("##") and bool(token.strip("#")) for token in tokens),
        "@@": sum(token.endswith("@@") and bool(token.strip("@")) for token in tokens),
    }
    if any(marked.values()):
        return max(marked, key=marked.__getitem__)
    present = set(tokens)
    if present >= _GPT2_BYTES.keys() and " " not in present:
        return "Ġ"
    # The first of these that is present is the separator, and any others are glyphs.
    for separator in (" ", "<space>", "▁", "|"):
        if separator in present:
            return separator
    if _are_spaced(tokens, str.endswith):
        return " "
    # An underscore is the separator only in what looks like a speech tokenizer, which has letters
    # and little else. In an alphabet with digits or signs, it is just another glyph.
    rest = "".join(token for token in present if not _SPECIAL.fullmatch(token))
    signs = {c for c in rest if unicodedata.category(c)[0] not in "LM" or kind_of(c) in UNSPACED}
    return "_" if blank_is_padding and "_" in present and signs <= set("_'-") else None


def _are_spaced(tokens: Sequence[str], has_at_an_end: Callable[[str, str], bool]) -> bool:
    """Whether too many tokens have a space at that end for it to be a slip in the list."""
    spaced = sum(has_at_an_end(token, " ") for token in tokens if token.strip())
    return spaced > _SHARE_OF_SLIPS * len(tokens)


def pieces_of(tokens: Sequence[str], blank: int, word_mark: str | None) -> tuple[Piece, ...]:
    """A piece for each class. The blank may come after the tokens."""
    named = [*tokens[:blank], "", *tokens[blank + 1 :]]
    byte_of = _byte_table_of(named, word_mark)
    # With no word mark and no space, nothing marks words, so each token counts as one.
    are_words = word_mark == "each" or (word_mark is None and " " not in named)
    pieces = (_piece(token, word_mark, byte_of) for token in named)
    return tuple(map(_as_word, pieces) if are_words else pieces)


def _byte_table_of(tokens: Sequence[str], word_mark: str | None) -> Mapping[str, int]:
    if word_mark == "Ġ":
        return _GPT2_BYTES
    if word_mark == "▁":
        characters = set("".join(tokens)) - set("▁⁇")  # the second is SentencePiece's unknown
        if characters <= _ICEFALL_BYTES.keys() and characters & _ICEFALL_SIGNS:
            return _ICEFALL_BYTES
    return {}


def _piece(token: str, word_mark: str | None, byte_of: Mapping[str, int]) -> Piece:
    if token and token == word_mark and word_mark not in _CONVENTIONS:
        return SEPARATOR
    if byte := _FALLBACK_BYTE.fullmatch(token):
        return _from_spaced(bytes.fromhex(byte[1]))
    if _SPECIAL.fullmatch(token):
        return SILENT
    # Each convention is a way to say where the spaces are.
    if word_mark == "▁":
        token = token.replace("▁", " ")
    elif word_mark == "##":
        token = token[2:] if token.startswith("##") and token != "##" else f" {token}"
    elif word_mark == "@@":
        token = token[:-2] if token.endswith("@@") and token != "@@" else f"{token} "
    if all(character in byte_of for character in token):
        return _from_spaced(bytes(byte_of[character] for character in token))
    return _from_spaced(unicodedata.normalize("NFC", token).encode(errors="replace"))


def _from_spaced(spaced: bytes) -> Piece:
    text = spaced.decode(errors="surrogateescape")
    if text.isspace():
        return SEPARATOR
    bare = " ".join(text.split()).encode(errors="surrogateescape")
    return Piece(bare, text[0].isspace(), text[-1].isspace())


def _as_word(piece: Piece) -> Piece:
    """A token is a word, but the fallback bytes of one character stay together."""
    if len(piece.text) == 1 and not piece.text.isascii():
        return piece._replace(starts_word=piece.text >= b"\xc0")
    return Piece(piece.text, True, True) if piece.text else piece
