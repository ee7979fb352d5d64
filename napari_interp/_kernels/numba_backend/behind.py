"""Compile a loop in another process, which leaves it in numba's cache.

A thread would not do. Compiling is mostly Python, and would hold the GIL that NumPy and the window need.
"""

import importlib
import os
import pickle
import subprocess
import sys
import threading
from typing import Any

Loop = tuple[str, str, Any]
"""A module, a kernel in it, and the types of its arguments."""

_waiters: dict[Loop, threading.Thread | None] = {}
"""For each loop that was asked for, the thread that waits for its process, if that could be started."""


def compile_behind(loop: Loop) -> bool:
    """Say whether the loop is on its way. Only one is compiled at a time, and each is tried once."""
    waiters = dict(_waiters)
    is_busy = any(waiter and waiter.is_alive() for waiter in waiters.values())
    if loop not in waiters and not is_busy:
        # Marked first, since several threads can miss one loop at the same moment.
        _waiters[loop] = None
        _waiters[loop] = _started(loop)
        return _waiters[loop] is not None
    return is_busy


def _started(loop: Loop) -> threading.Thread | None:
    # In a frozen application the executable is the application itself.
    if not sys.executable or getattr(sys, "frozen", False):
        return None
    command = [sys.executable, "-P", "-c", f"import {__name__} as m; m.main()", pickle.dumps(loop).hex()]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    nothing = subprocess.DEVNULL
    try:
        process = subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=nothing, env=environment)
    except OSError:
        return None
    # If we end first the process still finishes, so that the next run finds the loop.
    waiter = threading.Thread(target=process.wait, name="napari-interp compiling", daemon=True)
    waiter.start()
    return waiter


def main() -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    module, name, signature = pickle.loads(bytes.fromhex(sys.argv[1]))
    getattr(importlib.import_module(module), name).compile(signature)
