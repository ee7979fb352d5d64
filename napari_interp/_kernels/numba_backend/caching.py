"""numba's cache of compiled kernels, which may save time but must never stop a computation."""

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core import caching, serialize

from napari_interp._kernels.choosing import NotCompiled, may_compile


def _missing(function: Any, signature: Any, can_be_cached: bool) -> None:
    """Returning lets numba compile the kernel."""
    if not may_compile.get():
        raise NotCompiled((function.__module__, function.__name__, tuple(signature)), can_be_cached)


class _NoCache(caching.NullCache):
    def __init__(self, function: Any) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> None:
        _missing(self._function, signature, False)


class _CheckedCode(caching.CompileResultCacheImpl):
    """Machine code with a checksum, since a damaged byte in it would crash the process."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        code = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(code), code

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, code = stored
        if zlib.crc32(code) != checksum:
            raise ValueError("the cached kernel is damaged")
        return super().rebuild(context, pickle.loads(code))


class _ForgivingCache(caching.FunctionCache):
    _impl_class = _CheckedCode

    def load_overload(self, signature: Any, context: Any) -> Any:
        compiled = self._sound_overload(signature, context)
        if compiled is None:
            _missing(self._py_func, signature, True)
        return compiled

    def _sound_overload(self, signature: Any, context: Any) -> Any:
        try:
            compiled = super().load_overload(signature, context)
        except Exception:  # A damaged pickle can raise anything.
            # With an empty index, the kernel that is compiled next takes the damaged one's place.
            with suppress(OSError):
                self.flush()
            return None
        # Two processes that fill the cache at once can give one file to two signatures.
        return compiled if compiled and compiled.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # The disk may be full, or a damaged index may be another user's.
        with suppress(Exception):
            super().save_overload(signature, compiled)


def enable_cache(dispatcher: Any) -> None:
    """As `cache=True`. Where numba finds no folder that it can write, each process compiles for itself."""
    try:
        dispatcher._cache = _ForgivingCache(dispatcher.py_func)
    except (RuntimeError, OSError):
        dispatcher._cache = _NoCache(dispatcher.py_func)
