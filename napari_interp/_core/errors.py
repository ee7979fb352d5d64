"""The one wording of an error, for the commands, the widgets and a run's report."""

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
