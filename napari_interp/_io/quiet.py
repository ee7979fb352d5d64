"""Keep the format libraries' warnings and logs from the user, on the reading thread alone."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_this_thread = threading.local()


class _MatchesOnQuietThreads(type):
    """A metaclass whose classes count as a base of every warning, but only inside `no_warnings`."""

    def __subclasscheck__(cls, subclass: type) -> bool:
        return getattr(_this_thread, "is_quiet", False)


class _QuietThreadWarning(Warning, metaclass=_MatchesOnQuietThreads):
    """The category of any warning from a quiet thread. A filter for it does nothing on other threads."""


@contextmanager
def no_warnings() -> Iterator[None]:
    """Ignore the warnings of this thread. `warnings.catch_warnings` would swap the filters of all threads."""
    was_quiet = getattr(_this_thread, "is_quiet", False)
    if not was_quiet:
        # This moves the filter in front of any that were added since the last read.
        warnings.simplefilter("ignore", _QuietThreadWarning)
    _this_thread.is_quiet = True
    try:
        yield
    finally:
        _this_thread.is_quiet = was_quiet


@contextmanager
def held_log(logger: logging.Logger) -> Iterator[list[str]]:
    """Collect what this thread sends to a logger, instead of letting it print."""
    messages: list[str] = []
    holder = threading.get_ident()

    def passes(record: logging.LogRecord) -> bool:
        if threading.get_ident() != holder:
            return True
        messages.append(record.getMessage())
        return False

    logger.addFilter(passes)
    try:
        yield messages
    finally:
        logger.removeFilter(passes)
