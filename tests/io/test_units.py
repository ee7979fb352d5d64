import subprocess
import sys

import pytest

from napari_interp._io.units import mm_per

SPELLINGS = {
    1e-9: ["pm", "picometer"],
    1e-7: ["\N{ANGSTROM SIGN}", "å", "angstrom"],
    1e-6: ["nm", "nanometer", "nanometre"],
    1e-3: ["um", "\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m", "\\u00B5m", "micron", "micrometre"],
    1.0: ["mm", "millimeter", "millimetre"],
    10.0: ["cm", "centimeter"],
    25.4: ["in", "inch", "inche"],
    100.0: ["dm", "decimeter"],
    1000.0: ["m", "meter", "metre"],
}


@pytest.mark.parametrize(("mm", "names"), SPELLINGS.items())
def test_every_spelling_gives_exactly_its_millimetres(mm, names):
    plurals = [f"{name}s" for name in names if len(name) > 1]
    for name in names + plurals:
        assert [mm_per(text) for text in (name, name.upper(), name.title(), f" {name} ")] == [mm] * 4


@pytest.mark.parametrize(
    "text",
    [None, "", "pixel", "px", "au", "point", "ms", "nan", "parameter", "2 mm", "m*m/m", "m**9**9**9", "mm)"],
)
def test_what_is_no_plain_length_is_unknown(text):
    assert mm_per(text) is None


def test_ordinary_files_do_not_load_pint(tmp_path):
    script = """
import sys
from napari_interp import read, write
from napari_interp._io.units import mm_per
from napari_interp._samples.volumes import ramp
for name in "a.nrrd", "a.mha", "a.ome.tif":
    write(ramp(), name)
    read(name)
print(mm_per("millimeter"), mm_per("microns"), mm_per("pixel"), "pint" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["1.0", "0.001", "None", "False"], done.stderr
