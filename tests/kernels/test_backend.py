"""Which back end computes, and what a user is told when it is not the compiled one."""

import inspect
import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import napari_interp as ni
from napari_interp import functional
from napari_interp._cli.main import main
from napari_interp._kernels.backend import load
from napari_interp._kernels.loops import Loops
from napari_interp._spatial.resizing import plan_resize
from napari_interp._spatial.warping import plan_warp
from tests.kernels.inputs import BACKENDS, noise, same

VOLUME = ni.Volume(noise(3, 4, 5), np.eye(4))


def printed(code, folder=None):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def test_importing_loads_nothing_heavy():
    loaded = printed("import sys, napari_interp, napari_interp.functional; print(*sys.modules)").split()
    heavy = (
        "napari qtpy PyQt6 magicgui numba dask scipy nibabel pydicom SimpleITK tifffile zarr torch ml_dtypes"
    )
    assert "napari_interp.functional" in loaded
    assert set(loaded).isdisjoint(heavy.split())


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_loop_has_the_signature_of_the_protocol(backend):
    """mypy checks this too, but with a warm cache it can miss a change to one back end."""
    loops = [name for name, member in vars(Loops).items() if inspect.isfunction(member) and name[0] != "_"]
    assert "sample_box" in loops
    for name in loops:
        promised = inspect.signature(getattr(Loops, name))
        _self, *parameters = promised.parameters.values()
        assert inspect.signature(getattr(load(backend), name)) == promised.replace(parameters=parameters)


def test_auto_is_compiled():
    assert plan_resize(VOLUME, scale=2).operator.backend == "compiled"
    assert plan_warp(VOLUME, ni.Affine(np.eye(4))).operator.backend == "compiled"


@pytest.mark.parametrize(
    "call",
    [
        partial(ni.resize, VOLUME, scale=2),
        partial(ni.warp, VOLUME, ni.Affine(np.eye(4))),
        partial(ni.gaussian, VOLUME, sigma=1),
        partial(ni.apply_filter, VOLUME, "median"),
        partial(functional.interpolate, VOLUME.data, 7),
    ],
)
def test_asking_for_numba_gives_the_upgrade_step(call):
    with pytest.raises(
        ValueError, match="'numba' is now 'compiled', which 'auto' chooses; leave backend out"
    ):
        call(backend="numba")


def test_the_command_gives_it_too(tmp_path, capsys):
    ni.write(VOLUME, tmp_path / "in.nii")
    assert (
        main(["resize", str(tmp_path / "in.nii"), str(tmp_path / "out.nii"), "--scale=2", "--backend=numba"])
        == 2
    )
    assert "'numba' is now 'compiled'" in capsys.readouterr().err


@pytest.mark.parametrize("version", [1, 2])
def test_a_recipe_that_names_numba_is_migrated(version, tmp_path):
    step = {"operation": "resize", "settings": {"scale": [2, 2, 2], "backend": "numba"}}
    recipe = tmp_path / "steps.json"
    recipe.write_text(json.dumps({"format": "napari-interp recipe", "version": version, "steps": [step]}))
    ni.write(VOLUME, tmp_path / "ct.nii")
    assert main(["run", str(recipe), str(tmp_path / "ct.nii"), "--out", str(tmp_path / "out")]) == 0
    (result,) = (tmp_path / "out").rglob("ct.nii*")
    same(ni.read(result).data, ni.resize(VOLUME, scale=2).data)


def test_a_first_call_imports_nothing_and_starts_no_process():
    code = """
import sys, numpy as np, napari_interp as ni
scan = ni.Volume(np.full((4, 5, 6), -5, np.int16), np.eye(4))
turn = ni.make_transform(scan, rotate=(5, 10, 15))
WATCHED = "import", "subprocess.Popen", "os.fork"
sys.addaudithook(lambda event, details: event in WATCHED and print(event, details[:1]))
for kernel in ("linear", "cubic", "spline"):
    ni.resample(scan, spacing=0.7, interpolation=kernel, dtype="int16")
    ni.warp(scan, turn, interpolation=kernel)
"""
    assert printed(code) == ""


WITHOUT_LOOPS = """
import sys, warnings, numpy as np, napari_interp as ni
from napari_interp._cli.main import main
warnings.showwarning = lambda message, *_: print("warned:", message)
warnings.simplefilter("always")
scan = ni.Volume(np.float32([[[0, -4]]]), np.eye(4))
print(ni.resize(scan, size=(1, 1, 4)).data.ravel().tolist())
ni.resize(scan, size=(64, 256, 256), backend="numpy")
print("large")
for _ in range(2):
    ni.resize(scan, size=(64, 256, 256))
try:
    ni.resize(scan, scale=2, backend="compiled")
except ImportError as error:
    print("refused:", error)
main(["--version"])
"""


@pytest.mark.parametrize(
    ("pattern", "damage", "cause"),
    [
        ("*-float*", Path.unlink, "was not built"),
        ("*-float64.*", lambda path: path.write_bytes(b"?" * 99), "-float64"),
        ("c/linear.c", lambda path: path.write_text("// Another version."), "C has changed"),
    ],
)
def test_without_its_loops_it_works_and_says_so_once(pattern, damage, cause, tmp_path):
    # Another process may be writing bytecode, under a temporary name.
    shutil.copytree(ni.__path__[0], tmp_path / "napari_interp", ignore=shutil.ignore_patterns("*.pyc.*"))
    for path in (tmp_path / "napari_interp/_kernels/compiled").glob(pattern):
        damage(path)
    values, large, *said, version, reason = printed(WITHOUT_LOOPS, tmp_path).splitlines()
    assert (values, large, version) == ("[0.0, -1.0, -3.0, -4.0]", "large", ni.__version__)
    assert [line.split(":")[0] for line in said] == ["warned", "refused"]
    assert all(cause in line and "Install napari-interp again" in line for line in (*said, reason))
