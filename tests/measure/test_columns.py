"""The description of the tables' columns."""

import subprocess
import sys

import numpy as np

import napari_interp as ni
from napari_interp._measure.columns import CHANGE_COLUMNS, LABEL_COLUMNS, column_named


def test_every_column_of_both_tables_is_described():
    mask = ni.Volume(np.uint8([[[0, 1, 2]]]), np.eye(4), "labels")
    image = ni.Volume(np.int16([[[5, 6, 7]]]), np.eye(4))
    assert list(ni.measure(mask, image)) == [column.name for column in LABEL_COLUMNS]
    changes = ni.measure_change(mask, mask, images=(image, image))
    assert {*changes, "mark"} == {"label", *(column.name for column in CHANGE_COLUMNS)}


def test_a_heading_has_its_own_unit_or_the_images():
    assert column_named("shift_mm").heading("HU") == "shift mm"
    assert [column_named("mean_change").heading(unit, short=True) for unit in ("HU", None)] == [
        "Δ mean\nHU",
        "Δ mean",
    ]
    assert column_named("time").heading("HU") == "time"


def test_the_description_does_not_load_pandas():
    script = "import sys, napari_interp._measure.columns; assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
