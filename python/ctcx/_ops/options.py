"""The options of native/ctc/options.h, and the public keywords that set them."""

import collections
import math
import numbers
import operator
import struct
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, get_args

from ctcx import _core

Reduction = Literal["none", "sum", "mean", "mean_volume", "mean_length_normalized"]
OnInvalid = Literal["raise", "skip"]
REDUCTIONS: tuple[str, ...] = get_args(Reduction)  # the core knows each by its place

DEFAULTS = {name: default for name, default, _, _ in _core.options}
REVISIONS = {name: revision for name, _, revision, _ in _core.options}
# The names of the operations that take each option. With none, every operation takes it.
USERS = {name: users.split() for name, _, _, users in _core.options}

if TYPE_CHECKING:

    class Options(tuple[Any, ...]):
        _fields: tuple[str, ...]

        def __new__(cls, *values: Any, **fields: Any) -> "Options": ...
        def __getattr__(self, name: str) -> Any: ...

else:
    Options = collections.namedtuple("Options", list(DEFAULTS), defaults=list(DEFAULTS.values()))


def as_integer(name: str, value: Any) -> int:
    """The value of an integer argument, or the error that `ctc_loss` would raise for it.

    Args:
        name: The argument's name, for the error.
        value: An integer of any library that the host can see, and that fits in 64 bits.
    """
    try:
        number = operator.index(value)
    except (TypeError, NotImplementedError):
        number = None
    if number is None or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer that the host can see; got {value!r}")
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{name} must fit in 64 bits; got {number}")
    return number


def _as_finite(name: str, value: Any) -> float:
    # An array could be one that autodiff watches, and would silently get no gradient.
    if not isinstance(value, (float, numbers.Real)) or isinstance(value, bool):
        raise TypeError(f"{name} must be a plain number, such as float(x) gives; got {value!r}")
    if not abs(float(value)) < math.inf:  # torch.compile cannot trace math.isfinite
        raise ValueError(f"{name} must be finite; got {value}")
    return float(value)


_CONVERSIONS = {bool: lambda _, value: bool(value), int: as_integer, float: _as_finite}


def options_from(reduction: str = "none", on_invalid: str = "raise", **keywords: Any) -> Options:
    """Checks the keywords of a public function. All but the two words are options by name."""
    if reduction not in REDUCTIONS:
        raise ValueError(f"reduction must be one of {REDUCTIONS}; got {reduction!r}")
    if on_invalid not in ("raise", "skip"):
        raise ValueError(f"on_invalid must be 'raise' or 'skip'; got {on_invalid!r}")
    values = DEFAULTS | keywords
    values["reduction"], values["skip_invalid"] = REDUCTIONS.index(reduction), on_invalid == "skip"
    for name, value in keywords.items():
        default = DEFAULTS[name]
        if type(value) is not type(default) or value != default:
            values[name] = _CONVERSIONS[type(default)](name, value)
    return Options(*values.values())


def stored_options(options: Options, names: Iterable[str] = DEFAULTS) -> dict[str, Any]:
    """These options as a compiled program holds them. A later one is left out at its default."""
    named = [(name, getattr(options, name)) for name in names]
    held = {name: x for name, x in named if REVISIONS[name] == 1 or x != DEFAULTS[name]}
    # native/bindings/compiled.h says why a float is held as its bits.
    return {name: _bits_of(x) if isinstance(x, float) else x for name, x in held.items()}


def _bits_of(number: float) -> int:
    return struct.unpack("q", struct.pack("d", number))[0]
