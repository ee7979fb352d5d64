"""A form that is left alone gives the library's defaults, and passes on all that the library says."""

import dask.array as da
import numpy as np
import pytest

import napari_interp as ni
from tests.gui.driving import clipboard, noise, organs, scan


def test_an_unticked_antialias_keeps_a_thin_plane_as_the_default_does(gui):
    data = np.zeros((9, 4, 5), np.float32)
    data[3] = 1000
    gui.add(ni.Volume(data, np.diag([-1.0, 1, 2, 1])))
    gui["Resize"].source.value = source = gui.layers[0]
    result = gui.apply("Resize", "spacing", spacing=(3, 3, 3))
    assert 3 * result.data.mean() * 3 == pytest.approx(1000, rel=0.01)
    gui["Resize"].source.value = source
    assert not gui.apply("Resize", interpolation="linear").data.any()


def test_a_shift_within_the_outer_voxel_keeps_the_end_slices(gui):
    gui.add(ni.Volume(np.full((4, 5, 6), 117, np.int16), scan().affine))
    np.testing.assert_allclose(gui.apply("Warp", shift=(0, 0, 1)).data, 117, rtol=1e-6)


def test_each_channel_of_a_lazy_layer_gets_its_own_fill(gui):
    data = np.stack([np.full((6, 10, 12), value, np.float32) for value in (-1000, 1)])
    gui.viewer.add_image(da.from_array(data, chunks=8), contrast_limits=(-1000, 1))
    result = gui.apply("Warp", shift=(4, 0, 0))
    assert [set(np.unique(channel)) for channel in np.asarray(result.data)] == [{-1000}, {0, 1}]


def test_a_lazy_result_tells_once_of_clipping(gui):
    from napari.utils.notifications import notification_manager

    gui.viewer.add_image(da.from_array(noise() * 9, chunks=4), contrast_limits=(0, 2000))
    with notification_manager:
        np.asarray(gui.apply("Warp", shift=(1, 0, 0), dtype="uint8").data)
        assert sum("clipped" in one.message for one in notification_manager.records) == 1


def test_what_is_said_of_a_scan_and_of_its_carried_mask_is_shown_once(gui):
    gui.add(ni.Volume(noise() * 9, scan().affine))
    gui.add(ni.Volume(organs().data, scan().affine + 500 * np.eye(4, k=3), "labels"), "far")
    gui["Warp"].mask.value = gui.layers["far"]
    gui.apply("Warp", shift=(1, 0, 0), dtype="uint8")
    scans, masks = gui["Warp"].message.value.split("The mask: ")
    assert scans.count("clipped") == 1 and "overlap" in masks


def test_copied_code_names_a_kind_only_where_the_file_would_be_read_otherwise(gui, tmp_path):
    ni.write(organs(), tmp_path / "mask.nii"), ni.write(scan(), tmp_path / "ct.nii")
    for name, kind in (("ct.nii", None), ("mask.nii", "image")):
        gui["Open"].kind.value = kind
        gui["Filter"].source.value = gui.open(tmp_path / name)
        gui.press("Filter", "Copy as Python")
        assert ("kind=" in clipboard()) == (kind is not None)
