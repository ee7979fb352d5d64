"""Find whether a kernel is written for PyTorch's tensors."""

import sys
from contextlib import suppress
from dataclasses import replace
from typing import Any

from napari_interp.testing._cases import HardCase
from napari_interp.testing._support import Kernel


def _result(kernel: Kernel, name: str, case: HardCase) -> Any:
    """Give the kernel's result, or None if it raises. The check itself reports that."""
    with suppress(Exception):
        return kernel.result(*kernel.arguments(name, case))
    return None


def _holds_tensor(result: Any) -> bool:
    parts = result if isinstance(result, tuple | list) else [result]
    return any(hasattr(part, "grad_fn") for part in parts)


def wants_tensors(kernel: Kernel, name: str, cases: list[HardCase]) -> bool:
    """Whether a kernel returns tensors for tensors, and does not return NumPy arrays for NumPy arrays."""
    for case in cases:
        result = _result(kernel, name, case)
        # A kernel may import PyTorch only when it is first called.
        if "torch" not in sys.modules or (result is not None and not _holds_tensor(result)):
            return False
        if _holds_tensor(_result(replace(kernel, device="cpu"), name, case)):
            return True
    return False
