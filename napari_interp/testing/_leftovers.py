"""Find a backward pass that adds to memory which it has not zeroed. One output cannot show that."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.findings import Findings
from napari_interp.testing._attempts import Checker
from napari_interp.testing._cases import HardCase

_OUTWEIGHING = 64
_WORDS = "it added to what its result held before, and did not zero that first"
_EVIDENCE = "Its result is not 0 where grad_output is 0, and is nearly right where grad_output is very large."


def _scaled_by(checker: Checker, case: HardCase, factor: float) -> Array:
    """Give the kernel's gradient for a multiple of a case's grad_output."""
    given = checker.arrays(case)["grad_output"]
    scaled = replace(case, arrays=case.arrays | {"grad_output": (given * factor).astype(given.dtype)})
    return checker.outputs(scaled, checker.result(scaled)[0])[case.gradient].astype(np.float64)


def with_leftovers(findings: Findings, checker: Checker, case: HardCase) -> Findings:
    """Name the cause of a wrong gradient anew, if it is the right one plus what does not depend on it."""
    if not case.gradient or findings.causes[0] not in ("unknown", "gain", "accumulation"):
        return findings
    right = checker.call(case).expected
    # A kernel that fails on these calls keeps the findings that it has.
    with suppress(Exception), np.errstate(all="ignore"):
        if (left := np.abs(_scaled_by(checker, case, 0.0)).max()) > 0 and right.any():
            factor = 2.0 ** np.ceil(np.log2(_OUTWEIGHING * left / np.abs(right).max()))
            if np.abs(_scaled_by(checker, case, factor) - factor * right).max() <= 3 * left:
                return replace(findings, causes=("accumulation",), instead=(_WORDS,), evidence=_EVIDENCE)
    return findings
