import ml_dtypes  # noqa: F401  It lets NumPy know bfloat16 by name.
import numpy as np
import pytest

from tests.ascend.commands import GENERATOR, GOLDEN_SHAPE, ascend


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def dump(folder, capsys):
    """Generates the case in float16, and gives a faultless device output to spoil."""
    assert ascend(capsys, f"gen-data {GENERATOR} float16")[0] == 0
    return np.fromfile("data/golden.bin", "<f4").reshape(GOLDEN_SHAPE).astype("<f2")
