"""Every name of Paddle that ctcx uses beyond its manual. A later release may lack any of them.

The eager loss and its derivatives need none. Each serves a feature that says what it lacks.
"""

import functools
import inspect
import os
import warnings
from types import ModuleType
from typing import Any

import paddle

from ctcx.frontends._shared.private_names import PrivateNames, find

_names = functools.partial(PrivateNames, "Paddle", paddle.__version__)

# The type of a static graph's arrays. Without it, only eager tensors work.
Value: Any = find("paddle.pir:Value") or type("Value", (), {})
PYTHON_OPS = _names("paddle.static:register_op", "paddle.static:MetaTensor")
STATIC_RULES = _names("paddle.jit.dy2static.py_layer:StaticPyLayerContext")
VERSION_COUNTER = _names("paddle:Tensor._bump_inplace_version")
_TRANSLATOR = _names(
    "paddle.framework:core.eval_frame_skip_file_prefix", "paddle.jit:marker.force_dynamic"
)


def hide_from_translator(package: ModuleType) -> None:
    """Makes the default mode of `to_static` break its graph at each of the package's functions."""
    if _TRANSLATOR.missing:
        warnings.warn(_TRANSLATOR.lacking("to_static without full_graph"), stacklevel=1)
        return
    skip_files, force_dynamic = _TRANSLATOR.values
    skip_files((os.path.dirname(inspect.getfile(package)) + os.sep,))
    for _, function in inspect.getmembers(package, inspect.isfunction):
        force_dynamic(function)
