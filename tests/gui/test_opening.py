"""Files that hold several volumes, and several files of which some are refused."""

import numpy as np
import pytest
from pydicom import uid

import napari_interp as ni
from napari_interp._samples.synthetic_dicom import write_series
from tests.gui.driving import PLUGIN, assert_same_volume, clipboard, noise, organs, scan, volume_of
from tests.io.test_dicom_choice import without_pixels

zarr = pytest.importorskip("zarr")


def with_labels(path):
    ni.write(scan(), path)
    zarr.create_group(path / "labels")
    liver = {"labels": [{"value": 5, "name": "liver"}]}
    ni.write(ni.Volume(organs().data, scan().affine, "labels", description=liver), path.parent / "m.zarr")
    (path.parent / "m.zarr").rename(path / "labels" / "organs")
    return path


@pytest.mark.parametrize("route", ["reader", "widget"])
def test_an_ome_zarr_opens_with_its_labels(gui, tmp_path, notices, route):
    path = with_labels(tmp_path / "ct.ome.zarr")
    gui.viewer.open(path, plugin=PLUGIN) if route == "reader" else gui.open(path)
    assert gui.names == ["ct", "organs"] and notices == [] and not gui["Open"].message.value
    mask = gui.layers["organs"]
    assert_same_volume(volume_of(mask), organs())
    assert "liver" in list(mask.features["name"])
    # Copied code must read the mask, and not the image at the same path.
    gui["Resize"].source.value = mask
    result = gui.apply("Resize")
    gui.press("Resize", "Copy as Python")
    exec(clipboard(), scope := {"viewer": gui.viewer})
    assert_same_volume(scope["result"], volume_of(result))


def test_a_damaged_mask_does_not_hide_its_image(gui, tmp_path):
    path = with_labels(tmp_path / "ct.ome.zarr")
    (path / "labels" / "organs" / "0" / "zarr.json").unlink()
    gui.open(path)
    assert gui.names == ["ct"] and "labels/organs cannot be opened" in gui["Open"].message.value


def test_open_offers_the_images_of_a_store_and_takes_only_the_chosen_ones_labels(gui, tmp_path):
    group, opener = zarr.create_group(path := tmp_path / "study.zarr"), gui["Open"]
    ni.write(scan((3, 4, 5)), tmp_path / "a.zarr")
    (tmp_path / "a.zarr").rename(path / "0")
    with_labels(tmp_path / "b.zarr").rename(path / "1")
    opener.path.value = path
    assert "There are 3 series" in gui.press("Open", "Open") and not gui.layers
    group.attrs["ome"] = {"version": "0.5", "bioformats2raw.layout": 3}
    opener.path.value = tmp_path
    gui.open(path)
    assert gui.names == ["study"] and opener.series.choices == (None, "1", "1/labels/organs")
    opener.series.value = "1"
    gui.press("Open", "Open")
    assert gui.names == ["study", "1", "organs"]


def test_a_refused_file_in_a_stack_is_a_note(gui, tmp_path, notices):
    volume = ni.Volume(noise(dtype="int16"), np.diag([1, 1, 1, 1.0])[:, [2, 1, 0, 3]] * (2, -1, -1, 1))
    paths = write_series(volume, tmp_path)
    contours = without_pixels(paths[0], "RS.dcm", "RTSTRUCT", uid.RTStructureSetStorage)
    (layer,) = gui.viewer.open([contours, *paths], stack=True, plugin=PLUGIN)
    assert_same_volume(volume_of(layer), volume)
    assert ["RS.dcm" in text and "structure set" in text for text in notices] == [True]
    with pytest.raises(ValueError, match="structure set"):
        gui.viewer.open(contours, plugin=PLUGIN)
