"""What every answer of a diagnosis must do."""

import numpy as np


def assert_code_gives(candidate, expected, atol=None, **arrays):
    """Each tool's printed code, run as it stands, gives what the real tool gave. Ours needs no candidate."""
    expected = np.asarray(expected, np.float64)
    atol = 1e-4 * np.nanmax(np.abs(expected)) if atol is None else atol
    assert next(iter(candidate.code)) == "napari-interp"
    for code in candidate.code.values():
        exec(code, scope := dict(arrays))
        np.testing.assert_allclose(
            np.asarray(scope["y"], np.float64), expected, 0, atol, err_msg=code, strict=True
        )
