"""Labels in the form in which pyctcdecode stores them."""

import dataclasses
import json
from collections.abc import Iterable, Mapping

import ctcx
from ctcx.compat.pyctcdecode._json import parsed

BPE_TOKEN, UNK_TOKEN, UNK_BPE_TOKEN = "▁", "⁇", "▁⁇▁"
_UNKNOWN = {False: UNK_TOKEN, True: UNK_BPE_TOKEN}  # by whether the labels are word pieces


@dataclasses.dataclass(frozen=True)
class Alphabet:
    """A model's labels, in pyctcdecode's form.

    Attributes:
        labels: Each class's text. The blank is "", and a word starts after " " or at "▁".
        is_bpe: Whether the labels are word pieces.
    """

    labels: list[str]
    is_bpe: bool

    @classmethod
    def build_alphabet(cls, labels: Iterable[str]) -> "Alphabet":
        """`<pad>`, `[PAD]` or "" is the blank. With none of them, a blank is added last."""
        # ctcx.Alphabet checks the labels' types, and puts those of a vocab.json in order.
        given = ctcx.Alphabet(list(labels) if isinstance(labels, str) else labels, blank=0).tokens
        if len(set(given)) < len(given) and not isinstance(labels, Mapping):
            twice = next(label for label in given if given.count(label) > 1)
            raise ValueError(f"labels must differ; got {twice!r} more than once")
        continued = any(label.startswith("##") for label in given)
        is_bpe = continued or any(label.startswith("▁") for label in given)
        stored = [_stored(label, is_bpe, continued) for label in given]
        for usual, other in () if is_bpe else ((" ", "|"), ("", "_")):
            if usual not in stored and other in stored:
                stored[stored.index(other)] = usual
        return cls(stored if "" in stored else [*stored, ""], is_bpe)

    @classmethod
    def loads(cls, s: str) -> "Alphabet":
        """Reads the JSON text `s` that `dumps` wrote."""
        fields = parsed(s, "alphabet.json")
        if not isinstance(fields, dict) or fields.keys() != {"labels", "is_bpe"}:
            raise ValueError(f"an alphabet must have labels and is_bpe alone; got {s[:60]!r}")
        return cls(**fields)

    def dumps(self) -> str:
        """The alphabet as JSON text."""
        return json.dumps(dataclasses.asdict(self))


def _stored(label: str, is_bpe: bool, continued: bool) -> str:
    if label[:1] + label[-1:] in ("<>", "[]") and len(label) > 2:
        return {"pad": "", "unk": _UNKNOWN[is_bpe]}.get(label[1:-1].lower(), label)
    if not continued or label[:1] in ("", "▁"):
        return label
    return label[2:] if label.startswith("##") else f"▁{label}"


def as_ctcx(alphabet: Alphabet) -> ctcx.Alphabet:
    if "" not in alphabet.labels:
        raise ValueError("the labels lack the blank, ''; make them with Alphabet.build_alphabet")
    tokens = ["<unk>" if label in _UNKNOWN.values() else label for label in alphabet.labels]
    return ctcx.Alphabet(tokens, blank=tokens.index(""))
