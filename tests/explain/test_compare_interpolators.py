"""The view "interpolators", against SciPy, PyTorch and sums worked by hand."""

import dask.array as da
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import napari_interp as ni
from napari_interp._cli.main import main
from napari_interp._explain.compare.planning import plan_compare
from napari_interp._explain.compare.scores import readable_rows
from tests.kernels.inputs import close, noise, tilted

SHAPE = (9, 12, 15)
AFFINE = tilted(2) @ np.diag([-2.0, 1, 0.5, 1])
SCAN = ni.Volume(100 * noise(*SHAPE), AFFINE, description={"unit": "HU"})
ORGANS = np.zeros(SHAPE, np.uint8)
ORGANS[1:6, 2:9, 3:8], ORGANS[6:, 3:, 9:], ORGANS[0, 0, 0] = 2, 7, 9
MASK = ni.Volume(ORGANS, AFFINE, "labels")
NAMES = ["linear", "nearest", "cubic", "spline", "area"]


def scored(volume=SCAN, **options):
    return ni.compare(ni.resize, volume, view="interpolators", **options)


def by_label(table, measure):
    return table[table["measure"] == measure].dropna(subset="label").set_index("label")


def keys_cubic(data, shape):
    """Keys' cubic with a = -0.5, between voxel centres, and with the edge voxel outside."""
    for axis, (old, new) in enumerate(zip(data.shape, shape)):
        taps = np.arange(-2, old + 2)
        x = np.abs(((np.arange(new) + 0.5) * old / new - 0.5)[:, None] - taps)
        weights = np.select(
            [x < 1, x < 2], [1.5 * x**3 - 2.5 * x**2 + 1, -0.5 * x**3 + 2.5 * x**2 - 4 * x + 2]
        )
        data = np.moveaxis(np.tensordot(weights, data.take(taps, axis, mode="clip"), (1, axis)), 0, axis)
    return data


def zoomed(data, shape, order):
    return ndimage.zoom(data, np.divide(shape, data.shape), order=order, mode="nearest", grid_mode=True)


def test_shrinking_goes_back_by_cubic():
    size = (3, 4, 5)
    layers = scored(size=size)
    assert list(layers)[:6] == [*NAMES, "antialiased linear"]
    expected = {
        "nearest": SCAN.data[1::3, 1::3, 1::3],
        "linear": zoomed(SCAN.data, size, 1),
        "cubic": keys_cubic(SCAN.data, size),
        "spline": zoomed(SCAN.data, size, 3),
        "area": SCAN.data.reshape(3, 3, 4, 3, 5, 3).mean(axis=(1, 3, 5)),
        "antialiased linear": ni.resize(SCAN, size=size, antialias=True).data,
    }
    for name, small in expected.items():
        error = keys_cubic(small, SHAPE) - SCAN.data
        close(layers[name].data, small, 1e-3)
        close(layers[f"{name}: round-trip error"].data, error, 1e-3)
        close(layers[f"{name}: round-trip error"].affine, AFFINE)
        assert layers.table[name].tolist() == [pytest.approx(np.sqrt(np.mean(error**2)), rel=1e-5)]


def test_enlarging_starts_from_a_coarser_copy_so_nearest_is_not_perfect():
    smooth = ndimage.gaussian_filter(SCAN.data, 2.5)
    layers = scored(ni.Volume(smooth, AFFINE), scale=3)
    assert list(layers)[:6] == [*NAMES, "linear: round-trip error"]
    close(layers["linear"].data, zoomed(smooth, (27, 36, 45), 1), 1e-4)
    coarse = smooth.reshape(3, 3, 4, 3, 5, 3).mean(axis=(1, 3, 5))
    for name, order in (("nearest", 0), ("linear", 1), ("spline", 3)):
        close(layers[f"{name}: round-trip error"].data, zoomed(coarse, SHAPE, order) - smooth, 1e-4)
    assert layers.table["best"].tolist() == ["spline"]


def test_interpolators_that_give_one_result_get_one_score():
    """Tripled, area is nearest. That must hold on sides that three does not divide, too."""
    layers = scored(ni.Volume(noise(7, 8, 11), AFFINE), scale=3)
    close(layers["area"].data, layers["nearest"].data)
    close(layers["area: round-trip error"].data, layers["nearest: round-trip error"].data)


def test_a_spacing_can_shrink_one_axis_enlarge_another_and_keep_the_third():
    layers = ni.compare(
        ni.resample, SCAN, spacing=SCAN.spacing * np.array([3, 0.5, 1 - 1e-7]), view="interpolators"
    )
    assert layers["linear"].shape == (3, 24, 15)
    between = zoomed(SCAN.data.reshape(9, 6, 2, 15).mean(axis=2), (3, 12, 15), 1)
    close(layers["linear: round-trip error"].data, keys_cubic(between, SHAPE) - SCAN.data, 1e-3)


@pytest.mark.parametrize("lazy", [False, True])
def test_each_organ_is_scored_with_a_mask_on_another_grid(lazy):
    scan = ni.Volume(da.from_array(SCAN.data, 5), AFFINE) if lazy else SCAN
    layers = scored(
        scan, size=(3, 4, 5), mask=ni.reorient(ni.resize(MASK, scale=3, interpolation="nearest"), "SLP")
    )
    rms, change = (by_label(layers.table, measure) for measure in ("round_trip_rms", "mean_change"))
    small = ORGANS[1::3, 1::3, 1::3]
    for name in NAMES:
        error = layers[f"{name}: round-trip error"].data
        close(rms[name].to_numpy(), np.sqrt(ndimage.mean(error**2, ORGANS, [2, 7, 9])), 1e-3)
        means = ndimage.mean(layers[name].data, small, [2, 7]) - ndimage.mean(SCAN.data, ORGANS, [2, 7])
        close(change[name].to_numpy()[:2], means, 1e-3)
    assert readable_rows(layers.table, "mean_change")[-1] == (["label 9", *["lost"] * 6], [])


def test_a_bright_sliver_worked_by_hand():
    """Nearest keeps the middle of three voxels, which is the rib. Area averages it with its neighbours."""
    scan = ni.Volume([[[0, 300, 0, 30, 30, 30]]], np.eye(4))
    mask = ni.Volume(np.uint8([[[0, 1, 0, 2, 2, 2]]]), np.eye(4), "labels")
    table = scored(scan, size=(1, 1, 2), mask=mask).table
    change = by_label(table, "mean_change")
    close(change.loc[1, NAMES].to_numpy(float), [0, 0, 0, 0, -200])
    assert change.loc[1, "best"] == "linear, nearest, cubic, spline"
    (average,) = table[(table["measure"] == "mean_change") & table["label"].isna()]["area"]
    assert average == pytest.approx(100)


def test_a_box_equals_the_whole_and_leading_axes_pass_through():
    series = ni.Volume(noise(2, *SHAPE), AFFINE)
    errors = plan_compare(ni.resize, series, size=(4, 20, 15), view="interpolators").below
    whole, box, items = errors.compute(), (slice(4, 5), slice(1, 9), slice(2, 15)), (slice(1, 2),)
    for name, part in errors.compute(box, items).items():
        close(part, whole[name][items + box])


def test_the_command_prints_the_scores_and_draws_both_rows(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ni.write(SCAN, "ct.nrrd"), ni.write(MASK, "mask.nrrd")
    line = "compare ct.nrrd a.png --view interpolators --spacing 4 --mask mask.nrrd"
    assert main(line.split()) == 0
    lines = capsys.readouterr().out.splitlines()
    row = ni.compare(ni.resample, SCAN, spacing=4, view="interpolators").table.iloc[0]
    printed = dict(zip([*NAMES, "antialiased linear"], lines[2].split()[2:], strict=True))
    assert ", HU" in lines[0] and [name for name in printed if "*" in printed[name]] == [row["best"]]
    assert float(printed["nearest"].strip("*")) == pytest.approx(row["nearest"], rel=0.01)
    assert sum(line.startswith("label 7") for line in lines) == 2
    with Image.open("a.png") as sheet:
        assert sheet.width // 400 == 6


@pytest.mark.parametrize(
    ("operation", "options", "cause"),
    [
        (ni.resize, {"scale": 2, "interpolation": "cubic"}, "leave out interpolation"),
        (ni.resize, {"scale": 2, "mask": MASK, "view": "modes"}, "uses a mask"),
        (ni.resize, {"scale": 2, "mask": SCAN}, "mask is an image"),
        (ni.resize, {"scale": 2, "mask": ni.Volume(0 * ORGANS, AFFINE, "labels")}, "no label"),
        (ni.resample, {"spacing": 2, "straighten": True}, "straighten it first"),
        (ni.gaussian, {"sigma": 2}, "only a resize"),
    ],
)
def test_refusals(operation, options, cause):
    with pytest.raises(ValueError, match=cause):
        ni.compare(operation, SCAN, **{"view": "interpolators"} | options)


def test_a_mask_is_resized_three_ways_and_each_organ_is_scored():
    layers = ni.compare(ni.resize, MASK, scale=1.5)
    assert list(layers) == ["nearest", "vote", "shape"] and "<img" in layers._repr_html_()
    for name, layer in layers.items():
        assert layer.kind == "labels" and np.array_equal(
            layer, ni.resize(MASK, scale=1.5, interpolation=name)
        )
        percent = [100 * ((layer.data == n).sum() / 1.5**3 / (n == ORGANS).sum() - 1) for n in (2, 7, 9)]
        close(by_label(layers.table, "volume_percent")[name].to_numpy(), np.array(percent))
    dice = by_label(layers.table, "round_trip_dice").loc[2]
    assert dice[dice["best"].split(", ")[0]] == dice[list(layers)].max() < 1


def test_the_command_takes_a_spacing_for_a_resize_of_a_mask(tmp_path, capsys):
    ni.write(MASK, tmp_path / "mask.nrrd")
    assert main(["compare", str(tmp_path / "mask.nrrd"), str(tmp_path / "out.png"), "--spacing", "0.7"]) == 0
    assert "change in the organ's volume, %" in capsys.readouterr().out
