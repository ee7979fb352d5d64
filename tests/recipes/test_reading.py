"""`read_recipe`: one case through a recipe, in Python."""

import json
import pickle
from functools import partial

import numpy as np
import pytest

import napari_interp as ni
from napari_interp._recipes.reading import read_recipe
from napari_interp._spatial.geometry import map_points, per_axis
from tests.cli.running import AFFINE, CT, MASK, ORGANS, SCAN
from tests.kernels.inputs import close, same


@pytest.fixture
def prepare(tmp_path):
    def read(*steps, **more):
        entries = [{"operation": name, "settings": settings} for name, settings in steps]
        stored = {"format": "napari-interp recipe", "version": 2, "steps": entries, **more}
        (tmp_path / "recipe.json").write_text(json.dumps(stored))
        return read_recipe(tmp_path / "recipe.json")

    return read


def block(*box, value=1):
    data = np.zeros(CT.shape, np.uint8)
    data[tuple(slice(*ends) for ends in box)] = value
    return ni.Volume(data, AFFINE, "labels")


def ramp(shape, affine):
    """A scan whose value is a linear function of the place in the patient."""
    return ni.Volume(map_points(affine, np.moveaxis(np.indices(shape), 0, -1)) @ [1, 2, -3.0], affine)


def test_volumes_and_paths_give_what_the_functions_do_also_after_pickling(prepare, tmp_path):
    steps = pickle.loads(pickle.dumps(prepare(("resample", {"spacing": 0.9}), ("clip", {"low": 0}))))
    ni.write(SCAN, tmp_path / "ct.nrrd")
    same(steps(tmp_path / "ct.nrrd").data, ni.clip(ni.resample(SCAN, spacing=0.9), low=0).data)
    scan, mask = steps(SCAN, ni.Volume(MASK.astype(float), AFFINE))
    same(mask.data, ni.resample(ORGANS, spacing=0.9).data)
    assert mask.kind == "labels" and np.array_equal(mask.affine, scan.affine)
    with pytest.raises(TypeError, match=r"scan\[1\] is a ndarray"):
        steps([SCAN, CT])


def test_a_crop_holds_all_the_masks_or_those_that_the_recipe_names(prepare):
    masks = {
        "liver": block((1, 2), (2, 4), (0, 3)),
        "spleen": block((3, 5), (5, 6), (4, 6)),
        "none": block((0, 0)),
    }
    scans, cut = prepare(("crop", {"around": "mask"}))([SCAN, ni.Volume(-CT, AFFINE)], masks)
    same(scans[1].data, -CT[1:5, 2:6, 0:6])
    for name, mask in masks.items():
        same(cut[name].data, mask.data[1:5, 2:6, 0:6])
    scan, _ = prepare(("crop", {"around": "mask"}), masks=["spleen"])(SCAN, masks)
    same(scan.data, CT[3:5, 5:6, 4:6])


def test_a_crop_after_a_resampling_fits_the_resampled_masks_exactly(prepare):
    masks = [block((1, 3), (2, 4), (1, 4)), block((1, 4), (4, 7), (2, 6))]
    scan, _ = prepare(("resize", {"scale": 1.7}), ("crop", {"around": "mask"}))(SCAN, masks)
    places = np.argwhere(sum(ni.resize(mask, scale=1.7).data for mask in masks))
    box = tuple(map(slice, places.min(axis=0), places.max(axis=0) + 1))
    same(scan.data, ni.resize(SCAN, scale=1.7).data[box])


def test_flat_scans_stay_scans_if_their_masks_have_no_other(prepare):
    phantom = ni.Volume(MASK, AFFINE)
    scans, _ = prepare(("clip", {"high": 5}))([phantom, phantom], ORGANS)
    same(scans[1].data, np.minimum(MASK, 5))


def test_a_label_means_what_all_raters_drew_but_never_two_organs(prepare):
    steps = prepare(("crop", {"around": "mask", "label": [2]}))
    raters = [block((1, 3), value=2), block((2, 4), value=2), block((5, 6))]
    same(steps(SCAN, raters)[0].data, CT[1:4])
    with pytest.raises(ValueError, match=r'different things in a, b.*"masks"'):
        steps(SCAN, {"a": block((0, 1), value=2), "b": block((4, 6), value=2)})


def test_every_file_takes_the_same_random_warp(prepare):
    steps = prepare(("warp", {"elastic": 1, "seed": 3}))
    (first, second), masks = steps([SCAN, ni.Volume(2 * CT, AFFINE)], [ORGANS, ni.reorient(ORGANS, "LIA")])
    close(second.data, 2 * first.data, 1e-3)
    same(masks[0].data, masks[1].data)
    assert masks[1].data.flags.c_contiguous


def test_the_finest_scan_leads_and_another_is_sampled_only_once(prepare):
    thick = ramp((3, 24, 24), AFFINE @ per_axis((4, 0.25, 0.25), (1.5, -0.375, -0.375)))
    even = ni.Volume(np.random.default_rng(0).normal(size=(12, 6, 6)), AFFINE)
    _, result = prepare(("resample", {"spacing": 0.5}))([even, thick])[::-1]
    same(result.data, ni.resample_like(even, ni.resample(thick, spacing=0.5)).data)
    with pytest.warns(UserWarning, match="4.0 times as long"):
        assert prepare(("clip", {"low": 0}))([even, thick])[0].shape == thick.shape


def test_what_a_scan_loses_is_told_and_a_scan_that_holds_the_labels_leads(prepare):
    slab, steps = ramp((6, 18, 16), AFFINE @ per_axis(0.5, -0.25)), prepare(("clip", {"low": 0}))
    with pytest.warns(UserWarning, match="50% of it lies outside"):
        assert steps([SCAN, slab])[0].shape == slab.shape
    with pytest.warns(UserWarning, match="2.0 times as long"):
        same(steps([slab, SCAN], ORGANS)[1].data, MASK)
    with pytest.raises(ValueError, match="barely overlap"):
        steps([SCAN, ni.Volume(CT, per_axis(1, 500) @ AFFINE)])


def test_the_voxels_tell_a_mask_and_probabilities(prepare):
    steps = prepare(("resize", {"scale": 2}), ("normalise", {}))
    with pytest.warns(UserWarning, match="sampled as a mask"):
        _, mask = steps([SCAN, ni.Volume(MASK.astype(np.float32), AFFINE)])
    same(mask.data, ni.resize(ORGANS, scale=2).data)
    chances = ni.Volume(MASK / 200, AFFINE)
    with pytest.warns(UserWarning, match="probabilities"):
        same(steps(SCAN, chances)[1].data, ni.resize(chances, scale=2).data)


def test_a_forked_data_loader_gives_the_same_voxels(prepare):
    data = pytest.importorskip("torch.utils.data")
    steps = prepare(("resample", {"spacing": 0.9}))
    loader = data.DataLoader([SCAN], batch_size=None, num_workers=1, collate_fn=partial(steps, mask=ORGANS))
    ((scan, mask),) = loader
    same(scan.data, steps(SCAN).data)
    same(mask.data, steps(SCAN, ORGANS)[1].data)
