"""What a wrapper around ctcx needs beyond its functions. The drop-ins use nothing else.

`Reduction` and `OnInvalid` are the types of the keywords `reduction` and `on_invalid`.
"""

from typing import Any

import numpy as np

from ctcx._api.routing import frontend_for
from ctcx._ops.options import DEFAULTS, OnInvalid, Reduction, as_integer, options_from
from ctcx.frontends._shared import forms
from ctcx.frontends._shared.errors import as_runtime_error

__all__ = [
    "OnInvalid",
    "Reduction",
    "as_array",
    "as_integer",
    "as_runtime_error",
    "check_keywords",
    "first_doubtful_label",
]


def as_array(name: str, value: Any, logits: Any = None) -> Any:
    """Labels, lengths or a mask, in any form that ctcx takes, as one array to compute with.

    Args:
        name: The argument's name, for errors. With `"labels"`, masked values become padding.
        value: The argument. Rows of different lengths are padded with -1.
        logits: An array whose framework the result belongs to. Without it, the result is NumPy's.
    """
    frontend = frontend_for(np.empty(0) if logits is None else logits)
    return frontend.convert(name, value, None if logits is None else logits.shape[-1])


def check_keywords(**keywords: Any) -> None:
    """Raises what `ctc_loss` would for these options, so that a class can do so when it is made.

    The ranges of `blank` and `delay_penalty` are checked only when the loss is called.

    Args:
        **keywords: Any keywords of [`ctc_loss`][ctcx.ctc_loss] other than `frame_mask`.
    """
    for name in keywords:
        if name not in DEFAULTS and name != "on_invalid":
            raise TypeError(f"ctc_loss has no option named {name!r}")
    options_from(**keywords)


def first_doubtful_label(dtype: Any, classes: int | None) -> float:
    """The value from which a label of a half type may be another label that was rounded.

    ctcx refuses such labels. Code that widens labels first should turn these into NaN.

    Args:
        dtype: The type of the labels, from any framework.
        classes: The number of classes, or None if it is unknown.

    Returns:
        The lowest such value, or inf if the type holds every label exactly.
    """
    return forms.first_inexact_label(forms.dtype_name(dtype), classes)
