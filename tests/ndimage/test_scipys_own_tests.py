"""The tests that SciPy installs with itself, run with our five functions in place of its own."""

import os
import re
import subprocess
import sys

import pytest

PLUGIN = """
import collections
import sys
import scipy.ndimage
from napari_interp import ndimage
from napari_interp.ndimage._call import SciPyCall

delivered, counts = SciPyCall.delivered, collections.Counter()

def counted(call, result):
    counts[sys._getframe(1).f_code.co_name] += 1
    return delivered(call, result)

def pytest_collection_finish():
    SciPyCall.delivered = counted
    for name in ndimage.__all__:
        setattr(scipy.ndimage, name, getattr(ndimage, name))

def pytest_terminal_summary(terminalreporter):
    for name, count in counts.items():
        terminalreporter.write_line(f"{name} on our engine: {count}")
"""


def test_they_pass_on_ours(tmp_path):
    pytest.importorskip("hypothesis")
    (tmp_path / "ours.py").write_text(PLUGIN)
    modules = [f"scipy.ndimage.tests.{name}" for name in ("test_interpolation", "test_datatypes")]
    plugins = "-p", "ours", "-p", "no:cacheprovider"
    command = [sys.executable, "-m", "pytest", "-q", *plugins, "--pyargs", *modules]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"CI": ""}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]
    counts = {name: int(count) for name, count in re.findall(r"(\w+) on our engine: (\d+)", done.stdout)}
    assert set(counts) == {"zoom", "rotate", "shift", "affine_transform", "map_coordinates"}
    assert sum(counts.values()) > 500 and min(counts.values()) > 20, counts
