"""The one wording of an error, and of a list in one, for the commands, the widgets and a run's report."""

from collections.abc import Sequence

EXPECTED = (ValueError, TypeError, OSError, MemoryError, ImportError)
"""What the library raises for bad input. Any other error is a fault of ours."""


def error_text(error: BaseException) -> str:
    """Say what went wrong. Bad input is told in the error's own words, and any other error with its type."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError) and not str(error):
        return "out of memory"
    if isinstance(error, EXPECTED) and str(error):
        return str(error)
    return f"{type(error).__name__}: {error}"


def first_few(names: Sequence[str], most: int = 8) -> str:
    """List some names in a message, and count the rest."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed
