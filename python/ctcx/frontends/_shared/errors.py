"""Errors that handlers written for torch catch too: it raises RuntimeError for bad input."""


class BadValue(ValueError, RuntimeError):
    """A wrong shape, label or length."""


class BadType(TypeError, RuntimeError):
    """An argument of the wrong type."""


def as_runtime_error(error: ValueError | TypeError) -> BadValue | BadType:
    """The same error, as one that is also a `RuntimeError`, which torch raises for bad input.

    Args:
        error: A `ValueError` or `TypeError` that ctcx has raised.
    """
    return BadValue(*error.args) if isinstance(error, ValueError) else BadType(*error.args)
