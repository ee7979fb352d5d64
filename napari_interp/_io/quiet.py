"""Keep the format libraries' warnings and log lines away from the user, on one thread only."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


class _ThisThread:
    """Stands in for the message pattern of a warnings filter."""

    def __init__(self) -> None:
        self._ident = threading.get_ident()

    def match(self, text: str = "") -> bool:
        return threading.get_ident() == self._ident


@contextmanager
def no_warnings() -> Iterator[None]:
    # Not warnings.catch_warnings, which swaps the filters of every thread.
    entry = ("ignore", _ThisThread(), Warning, None, 0)
    filters: Any = warnings.filters
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):
            filters.remove(entry)


@contextmanager
def held_log(logger: logging.Logger) -> Iterator[list[str]]:
    """Collect what this thread sends to a logger, instead of letting it print."""
    messages: list[str] = []
    thread = _ThisThread()

    def passes(record: logging.LogRecord) -> bool:
        if thread.match():
            messages.append(record.getMessage())
        return not thread.match()

    logger.addFilter(passes)
    try:
        yield messages
    finally:
        logger.removeFilter(passes)
