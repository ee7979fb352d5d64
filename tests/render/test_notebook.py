"""Volumes, comparisons and diagnoses as a notebook shows them."""

import base64
import io
import pickle
import re
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter
from PIL import Image

import napari_interp as ni
from napari_interp.functional import interpolate
from napari_interp.testing import assert_matches

X = np.random.default_rng(0).standard_normal((1, 1, 6, 7, 9), np.float32)


def shown(value):
    html = DisplayFormatter().format(value)[0]["text/html"]
    pictures = [
        np.asarray(Image.open(io.BytesIO(base64.b64decode(data))))
        for data in re.findall('base64,([^"]+)', html)
    ]
    return html, pictures


def test_a_volume_is_shown_as_the_viewer_would_show_it():
    # The axes grow right, anterior and superior, and the patient's front right is marked.
    data = np.zeros((10, 20, 4), np.uint8)
    data[5:, 10:] = 3
    volume = ni.Volume(
        data, np.diag([2, 0.5, 2.5, 1]), "labels", description={"labels": [{"value": 3, "name": "<b>"}]}
    )
    for lazily in (
        volume,
        ni.Volume(da.from_array(data), volume.affine, "labels", description=volume.description),
    ):
        html, (axial, coronal, sagittal) = shown(lazily)
        assert (axial.shape, coronal.shape, sagittal.shape) == ((110, 220, 3), (110, 220, 3), (220, 220, 3))
        assert axial[:55, :110].any(axis=2).all() and not axial[55:].any() and not axial[:, 110:].any()
        assert "2 x 0.5 x 2.5 mm" in html and "&lt;b&gt;" in html and "<b>" not in html


@pytest.mark.parametrize(("view", "heading"), [("modes", "RMS"), ("interpolators", "best")])
def test_a_comparison_has_a_picture_for_each_layer_and_its_table(view, heading):
    layers = ni.compare(ni.resize, ni.Volume(X[0, 0], np.eye(4)), size=(4, 12, 5), view=view)
    html, pictures = shown(layers)
    assert len(pictures) == len(layers) and f">{heading}</th>" in html
    assert list(pickle.loads(pickle.dumps(layers))) == list(layers)


def test_a_diagnosis_and_findings_show_where_the_residual_lies():
    output = interpolate(X, (8, 10, 20))
    output[..., 16:] = 0
    with pytest.raises(AssertionError) as caught:
        assert_matches(output, interpolate, X, (8, 10, 20))
    for value, heading in ((ni.diagnose(X, output), "candidate"), (caught.value.findings, "weight")):
        html, (_, _, residual) = shown(value)
        assert f">{heading}</th>" in html and "unwritten" in html
        assert (
            len(np.unique(residual[:, :170].reshape(-1, 3), axis=0)) <= 2 < len(np.unique(residual[:, 180:]))
        )


def test_nothing_of_qt_or_napari_is_imported():
    code = (
        "import sys, numpy as np, napari_interp as ni;"
        "v = ni.Volume(np.arange(60.).reshape(3, 4, 5), np.eye(4));"
        "v._repr_html_(); ni.compare(ni.resize, v, size=6)._repr_html_(); ni.diagnose(v, v);"
        "assert not {'qtpy', 'napari', 'PyQt6', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
