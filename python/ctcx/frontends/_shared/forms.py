"""Arguments as users bring them, in the forms that the core reads. The core checks their values."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctcx import _core
from ctcx.frontends._shared.capsules import on_cuda


def dtype_name(dtype: Any) -> str:
    """The name of any framework's element type, as the core spells it."""
    if isinstance(dtype, type):
        return np.dtype(dtype).name
    return str(getattr(dtype, "name", dtype)).rpartition(".")[2].lower()


def first_inexact_label(type_name: str, classes: int | None) -> float:
    """From this value up, a label of this type may be another one rounded. Often it is inf.

    The core refuses such labels. Code that widens them first must turn them into NaN.
    """
    exact_up_to = {"bfloat16": 256, "float16": 2048}.get(type_name, math.inf)
    if type(classes) is not int:
        # The number of classes is unknown, but a label past that point shows that it is too large.
        return exact_up_to + 1
    return exact_up_to if classes > exact_up_to + 1 else math.inf


def is_cuda(device: Any) -> bool:
    """Whether ctcx takes the CUDA path for any framework's device, or for a device's name."""
    if type(device).__module__ == "mlx.core":  # its memory is unified, so the CPU does the work
        return False
    name = str(device).lower()
    if not any(kind in name for kind in ("cpu", "cuda", "gpu")):
        raise ValueError(f"device must be a CPU or a CUDA device; got {device!r}")
    return "cpu" not in name


def leaves(value: Any) -> list[Any]:
    """What nested lists hold, or the value alone."""
    if isinstance(value, (list, tuple)):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def _plain(name: str, item: Any, classes: int | None) -> Any:
    """An item of a list, as Python's own numbers or lists of them."""
    if isinstance(item, (int, float, range)):
        return item
    if isinstance(item, (list, tuple)):
        return [x if type(x) is int else _plain(name, x, classes) for x in item]
    type_name = str(getattr(item, "dtype", ""))
    if hasattr(item, "tolist") and "float16" not in type_name and not np.ma.isMA(item):
        return item.tolist()
    values = host_array(name, item, classes)
    return (_widened(name, values, "float16", classes) if values.dtype == "e" else values).tolist()


def _padded_rows(name: str, rows: Any, classes: int | None) -> list[Any]:
    """A sequence of numbers, or of rows of any lengths, as a list that NumPy takes as it is."""
    rows = [_plain(name, row, classes) for row in rows]
    nested = [isinstance(row, (list, tuple, range)) for row in rows]
    if not any(nested):
        return rows
    if not all(nested):
        raise ValueError(f"{name} must hold either numbers or rows; got some of each")
    width = max(len(row) for row in rows)
    return [list(row) + [-1] * (width - len(row)) for row in rows]


def _widened(name: str, values: Any, type_name: str, classes: int | None) -> NDArray[np.float32]:
    """Values of a half type as float32, with NaN for each label that may have been rounded."""
    wide = np.asarray(values).astype(np.float32)
    if name == "labels":
        wide[wide >= first_inexact_label(type_name, classes)] = np.nan
    return wide


def _bfloat16_values(array: Any) -> Any:
    """The values of any library's bfloat16 array, in a form that NumPy can read."""
    if hasattr(array, "tolist"):
        values = np.reshape(array.tolist(), array.shape)
    elif hasattr(array, "__array__"):
        return array
    else:
        values = np.from_dlpack(_core.Buffer(array.__dlpack__()).reinterpreted("uint16"))
    if values.dtype.kind == "f":
        return values
    # Paddle's `tolist` gives the bits too, and they are the upper half of a float32's.
    return (values.astype(np.uint32) << 16).view(np.float32)


def host_array(name: str, value: Any, classes: int | None = None) -> NDArray[Any]:
    """Labels or lengths in host memory, from any framework or plain Python, as a NumPy array."""
    if isinstance(value, (list, tuple, range)):
        value = _padded_rows(name, value, classes)
    elif isinstance(value, np.ma.MaskedArray):
        value = _unmasked(name, value, classes)
    elif not isinstance(value, np.ndarray):
        value = _from_framework(name, value, classes)
    array = np.asarray(value)
    if array.dtype == object and array.ndim > 0:
        array = np.asarray(_padded_rows(name, array, classes))
    if array.dtype.kind in "fV" and array.dtype.name == "bfloat16":
        return _widened(name, array, "bfloat16", classes)
    if array.dtype.kind not in "iufb":
        raise TypeError(f"{name} must hold numbers; got {type(value).__name__} of {array.dtype}")
    return readable(array)


def _from_framework(name: str, value: Any, classes: int | None) -> Any:
    if isinstance(value, Sequence) and not isinstance(value, (str, bytes, memoryview)):
        return _padded_rows(name, value, classes)  # such as a column of a Hugging Face data set
    if hasattr(value, "ragged_rank"):  # TensorFlow's
        return _padded_rows(name, value.numpy(), classes)
    value = value.detach() if getattr(value, "requires_grad", False) else value
    if getattr(value, "is_nested", False):  # torch's
        return _padded_rows(name, value.unbind(), classes)
    if "bfloat16" in str(getattr(value, "dtype", "")):
        return _widened(name, _bfloat16_values(value), "bfloat16", classes)
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    return value


def _unmasked(name: str, array: Any, classes: int | None) -> NDArray[Any]:
    """Masked labels are padding."""
    if name == "labels":
        return np.where(array.mask, np.int8(-1), host_array(name, array.data, classes))
    refuse_mask(name, array)
    return array.data


def refuse_mask(name: str, array: Any) -> None:
    if np.ma.is_masked(array):
        raise TypeError(f"{name} must have no masked values, since their meaning is unclear")


def refuse_symbolic(name: str, value: Any) -> None:
    """Raises if the value has no numbers yet, because it is part of a trace or a Keras model."""
    jax, tensorflow, keras = map(sys.modules.get, ("jax", "tensorflow", "keras"))
    for array in leaves(value):
        if keras and isinstance(array, keras.KerasTensor):
            raise TypeError(
                f"{name} is a KerasTensor, which has no values. Call ctcx within a layer's call "
                "method, or use ctcx.compat.keras"
            ) from None
        in_jax = jax and isinstance(array, jax.core.Tracer)
        if in_jax or (tensorflow and tensorflow.is_symbolic_tensor(array)):
            conversion = "jax.numpy.asarray" if in_jax else "tf.convert_to_tensor"
            raise TypeError(
                f"{name} is being traced, but the type of the logits picks the framework, and they "
                f"are not of this one. Pass them through {conversion}"
            ) from None


def foreign_targets(name: str, value: Any, classes: int | None) -> NDArray[Any]:
    """`host_array` for a frontend on the host, which any other library's values may reach."""
    if type(value).__name__ == "PyCapsule":
        value = _core.Buffer(value)
    if not isinstance(value, np.ndarray) and on_cuda(value):
        raise ValueError(f"{name} must be on the CPU, with the logits; got a CUDA array")
    try:
        return host_array(name, value, classes)
    except (TypeError, NotImplementedError, AttributeError):
        refuse_symbolic(name, value)
        raise


def longest_on_host(lengths: Any) -> int | None:
    """The largest length, if they are a NumPy array of integers."""
    visible = isinstance(lengths, np.ndarray) and lengths.dtype.kind in "iu"
    return int(lengths.max(initial=0)) if visible else None


def readable(array: NDArray[Any]) -> NDArray[Any]:
    """The array itself, unless DLPack cannot describe its byte order or alignment."""
    if array.flags.aligned and array.dtype.isnative:
        return array
    return array.astype(array.dtype.newbyteorder("="))
