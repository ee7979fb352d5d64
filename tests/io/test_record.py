import html
import json
import re

import numpy as np
import pytest
import tifffile

from napari_interp import read
from napari_interp._io.files import save
from napari_interp._spatial.geometry import assumed_affine
from tests.io.scans import assert_same, noise


@pytest.fixture(params=["a.ome.tif", "a.ome.zarr"])
def path(request, tmp_path):
    if "zarr" in request.param:
        pytest.importorskip("yaozarrs")
    save(noise(), tmp_path / request.param)
    return tmp_path / request.param


def rewrite_record(path, change):
    """Put `change(record)` in the place of the file's record, and return the record as it was."""
    if path.suffix == ".zarr":
        metadata = json.loads((path / "zarr.json").read_text())
        record = metadata["attributes"]["napari_interp"]
        metadata["attributes"]["napari_interp"] = change(record)
        (path / "zarr.json").write_text(json.dumps(metadata))
        return record
    ome = tifffile.tiffcomment(path)
    before, description, after = re.split("</?Description>", ome)
    record = json.loads(html.unescape(description))["napari_interp"]
    description = json.dumps({"napari_interp": change(record)})
    tifffile.tiffcomment(path, f"{before}<Description>{description}</Description>{after}".encode())
    return record


def test_we_write_version_1_and_a_record_without_a_version_reads_alike(path):
    written = rewrite_record(path, lambda record: {key: record[key] for key in record if key != "version"})
    assert written == {
        "version": 1,
        "affine_ras_mm": noise().affine.tolist(),
        "shape": [5, 6, 7],
        "kind": "image",
    }
    assert_same(read(path), noise())


@pytest.mark.parametrize(
    "change",
    [
        *(lambda record, v=v: record | {"version": v} for v in (2, 0, -1, 1.5, "1", None, True, [1])),
        lambda record: record | {"version": 2, "shape": [7, 6, 5]},
        lambda record: {"version": 2},
        lambda record: [record],
    ],
)
def test_a_record_of_another_version_gives_way_to_the_standard_fields(path, change):
    rewrite_record(path, change)
    with pytest.warns(UserWarning, match="written by a later napari-interp"):
        volume = read(path)
    np.testing.assert_array_equal(volume.data, noise().data)
    np.testing.assert_allclose(volume.affine[:3, :3], assumed_affine(noise().spacing)[:3, :3])
