"""Which mask belongs to which scan, and how the widgets carry it along."""

import dask.array as da
import numpy as np
import pytest

import napari_interp as ni
from tests.gui.driving import organs, scan


@pytest.fixture
def pairs(gui):
    """The name of each scan's mask and of each mask's scan, for the layers that are open."""
    from napari_interp._gui.layers.pairing import mask_for, scan_for

    def partner(layer):
        found = mask_for(gui.viewer, layer) or scan_for(gui.viewer, layer)
        return found and found.name

    return lambda: {layer.name: partner(layer) for layer in gui.layers}


def moved(volume, mm):
    affine = volume.affine.copy()
    affine[0, 3] += mm
    return ni.Volume(volume.data, affine, volume.kind)


def visible(gui):
    return [layer.name for layer in gui.layers if layer.visible]


def test_the_same_grid_comes_first_then_a_clear_overlap(gui, pairs):
    gui.add(scan()), gui.add(moved(organs(), 12), "aside")
    gui.viewer.add_labels(np.ones((4, 4), int), name="flat")
    assert pairs() == {"scan": None, "aside": None, "flat": None}
    gui.add(ni.resize(organs(), scale=2), "fine")
    assert pairs()["scan"] == "fine" and pairs()["fine"] == "scan"
    first, _, _ = gui.add(organs(), "first"), gui.add(organs(), "second"), gui.add(moved(organs(), 1), "near")
    assert pairs()["scan"] == "second"
    gui.layers["second"].visible = False
    assert pairs()["scan"] == first.name


def test_each_patient_keeps_their_own_mask(gui, pairs):
    gui.add(scan(), "a"), gui.add(organs(), "mask a"), gui.add(moved(scan(), 2), "overlapping")
    gui.add(scan(), "b"), gui.add(organs(), "mask b")
    assert pairs() == {"a": "mask a", "mask a": "a", "overlapping": None, "b": "mask b", "mask b": "b"}


def test_no_voxel_is_read_to_pair_or_to_offer_a_lazy_mask(gui, pairs):
    reads = []

    def counted(block):
        reads.append(block.shape)
        return block

    gui.add(scan())
    lazy = da.from_array(organs().data).map_blocks(counted, meta=np.empty((0, 0, 0), np.uint8))
    mask = gui.add(ni.Volume(lazy, scan().affine, "labels"), "organs")
    reads.clear()
    crop = gui["Crop"]
    gui.wait()
    assert pairs()["scan"] == "organs" and crop.mask.value is mask and not reads


@pytest.mark.parametrize(
    ("name", "settings", "suffix"),
    [
        ("Warp", {"twist": 30}, "twisted 30°"),
        ("Resize", {"scale": 3}, "3x"),
        ("Crop", {"margin": 1}, "cropped to organs + 1 mm"),
    ],
)
def test_a_mask_that_opens_later_is_carried_and_stays_with_its_result(gui, pairs, name, settings, suffix):
    gui.add(scan())
    widget, other = gui[name], gui["Resize" if name == "Warp" else "Warp"]
    mask = gui.add(organs(), "organs")
    gui.set(name, **settings)
    assert visible(gui) == ["scan", f"scan, {suffix} (preview)", f"organs, {suffix} (preview)"]
    assert pairs()["scan"] == "organs"
    widget.live.value = False
    assert visible(gui) == ["scan", "organs"]
    result = gui.apply(name)
    assert visible(gui)[-2:] == [f"scan, {suffix}", f"organs, {suffix}"] and not mask.visible
    names = ["organs", "scan", f"organs, {suffix}", f"scan, {suffix}"]
    assert list(pairs().values()) == names
    assert widget.mask.value is mask
    assert (other.source.value, other.mask.value) == (result, gui.layers[-1])


def test_two_warps_and_a_filter_keep_their_masks_apart(gui, pairs):
    source, _ = gui.add(scan()), gui.add(organs(), "organs")
    first = gui.apply("Warp", twist=10)
    gui.apply("Warp", twist=20)
    gui["Filter"].source.value = first
    smooth = gui.apply("Filter")
    gui["Warp"].source.value, gui["Warp"].mask.value = source, None
    alone = gui.apply("Warp")
    found = pairs()
    assert found["scan"] == "organs" and found["scan, twisted 20°"] == "organs, twisted 20°"
    assert found[smooth.name] == "organs, twisted 10°" and found["organs, twisted 10°"] == first.name
    assert found[alone.name] is None


def test_the_users_own_choice_is_kept(gui):
    source, first, _ = gui.add(scan()), gui.add(organs(), "first"), gui.add(organs(), "second")
    resize, crop = gui["Resize"], gui["Crop"]
    resize.live.value = crop.live.value = False
    resize.mask.value, crop.mask.value = first, None
    gui.add(organs(), "third")
    gui.set("Crop", around=first)
    assert (resize.mask.value, crop.mask.value) == (first, None)
    gui.add(moved(scan(), 500), "other")
    assert resize.mask.value is None
    gui.layers.selection.active = source
    assert (resize.mask.value, crop.mask.value) == (first, None)
    resize.mask.value = None
    resize.source.value = gui.apply("Resize")
    assert resize.mask.value is None


def test_the_old_mask_comes_back_when_its_preview_goes(gui):
    gui.add(scan())
    mask, warp = gui.add(organs(), "organs"), gui["Warp"]
    gui.set("Warp", twist=5)
    gui.layers.pop()
    gui.wait()
    assert mask.visible
    gui.set("Warp", twist=6)
    assert not mask.visible
    warp.mask.value = None
    gui.wait()
    assert visible(gui) == ["scan", "organs", "scan, twisted 6° (preview)"]


def test_apply_tells_what_it_did_to_the_labels_unless_it_is_lazy(gui):
    gui.add(scan()), gui.add(organs(), "organs")
    resize = gui["Resize"]
    result = gui.apply("Resize", scale=0.5)
    mask = gui.layers["organs, 0.5x"]
    assert 9 not in mask.data
    made, change = resize.message.value.splitlines()
    assert made.startswith(f"Made '{result.name}'.") and "lost" in change and "9" in change
    gui.press("Resize", "Copy as Python"), gui.press("Resize", "Copy as Python")
    assert resize.message.value.splitlines() == [made, change, "Copied the Python code."]
    assert not resize.follow_up.native.isHidden()
    gui.layers.remove(mask)
    assert resize.follow_up.native.isHidden()
    resize.source.value = alone = gui.add(organs(), "alone")
    gui.apply("Resize")
    assert "lost" in resize.message.value and not alone.visible
    resize.source.value = gui.add(ni.Volume(da.from_array(organs().data), scan().affine, "labels"), "lazy")
    gui.apply("Resize")
    assert "\n" not in resize.message.value and not resize.follow_up.native.isHidden()
