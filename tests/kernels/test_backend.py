import subprocess
import sys


def printed(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_importing_loads_nothing_heavy():
    loaded = printed("import sys, napari_interp, napari_interp.functional; print(*sys.modules)").split()
    heavy = (
        "napari qtpy PyQt6 magicgui numba dask scipy nibabel pydicom SimpleITK tifffile zarr torch ml_dtypes"
    )
    assert "napari_interp.functional" in loaded
    assert set(loaded).isdisjoint(heavy.split())


def test_without_numba_auto_works_and_asking_for_it_names_the_extra():
    lines = printed("""
import sys
sys.modules["numba"] = None
from napari_interp.functional import interpolate
print(interpolate([[[0.0, 4]]], 4, mode="linear").ravel().tolist())
try:
    interpolate([[[0.0, 4]]], 4, mode="linear", backend="numba")
except ImportError as error:
    print(error)
""").splitlines()
    assert lines[0] == "[0.0, 1.0, 3.0, 4.0]"
    assert "[fast]" in lines[1]
