from typing import get_args

import numpy as np
import pytest

import napari_interp as ni
from napari_interp._explain.conventions import normalised
from napari_interp._explain.probe.inset import patch
from napari_interp._explain.probe.line import profile
from napari_interp._kernels.coordinates import Coordinates
from napari_interp._kernels.edges import OUTSIDE, PaddingMode
from napari_interp._kernels.sampling import ROUNDINGS
from napari_interp._spatial.filtering import FILTER_USES, FilterName, plan_apply_filter, plan_convolve
from napari_interp._spatial.intensity import plan_clip, plan_normalise
from napari_interp._spatial.resizing import plan_resample, plan_resample_like, plan_resize
from napari_interp._spatial.warping import plan_warp
from tests.kernels.inputs import CONV_PADDINGS, close, noise, spoilt, tilted

LINE = ni.Volume([[[10.0, 20, 30, 40]]], np.eye(4))
ROUNDS = 1


def explain(plan, index):
    return plan.job.explain(index)


def random_volume(rng, kind="image", leading=None):
    shape = (*([2] * rng.integers(2) if leading is None else leading), *rng.integers(1, 7, 3))
    seed = int(rng.integers(99))
    data = (
        rng.integers(0, 4, shape).astype(np.uint8)
        if kind == "labels"
        else noise(*shape, dtype=float, seed=seed)
    )
    if kind == "image" and data.size > 8 and rng.random() < 0.25:
        data = spoilt(data)
    return ni.Volume(data, tilted(seed, shear=rng.choice([0, 0.2])), kind)


def check_voxels(plan, rng):
    result = plan.run().data
    corners = [(0,) * result.ndim, tuple(n - 1 for n in result.shape)]
    for index in [*corners, *map(tuple, rng.integers(result.shape, size=(2, result.ndim)).tolist())]:
        found, axis = explain(plan, index), int(rng.integers(3))
        if np.isfinite(result[index]):
            close(found.total, result[index], 1e-7)
        else:
            assert not np.isfinite(found.total)
        assert all(taps.padding[taps.voxel == OUTSIDE].all() for taps in found.axes)
        line, around = profile(plan, index, found, axis), patch(plan, index, found, axis)
        assert line is None or line.curve.shape == line.curve_positions.shape
        assert around is None or around.values.shape == around.padding.shape


def sampling_plans(volume, rng, **options):
    aligned, blends = bool(rng.integers(2)), options["interpolation"] in ("linear", "cubic")
    antialias, size = blends and bool(rng.integers(2)), rng.integers(1, 9, 3)
    yield plan_resize(volume, size=size, align_corners=aligned, antialias=antialias, **options)
    yield plan_resize(volume, scale=1.5, coordinates=str(rng.choice(get_args(Coordinates))), **options)
    yield plan_resample(volume, spacing=rng.uniform(0.6, 3, 3), antialias=antialias, **options)
    if options["interpolation"] == "area":
        return
    yield plan_resample_like(volume, plan_resample(volume, spacing=2, straighten=True).run(), **options)
    move = ni.make_transform(volume, rotate=rng.uniform(-90, 90, 3), scale=0.6, twist=30 * rng.integers(2))
    yield plan_warp(volume, move, align_corners=aligned, **options)
    # Quarters land on centres and faces, where ties are decided.
    grid = rng.integers(-9, 10, (2, 3, 2, 3)) / 4
    grid[0, 0, 0, 0] = rng.choice([np.nan, np.inf, -1e30, 0])
    yield plan_warp(volume, grid, align_corners=aligned, **options)


@pytest.mark.parametrize("padding_mode", get_args(PaddingMode))
@pytest.mark.parametrize("interpolation", ["linear", "nearest", "cubic", "area", "vote"])
def test_the_sum_is_the_sampled_voxel(interpolation, padding_mode):
    rng = np.random.default_rng(list(f"{interpolation} {padding_mode}".encode()))
    for _ in range(ROUNDS):
        volume = random_volume(rng, "labels" if interpolation == "vote" else "image")
        options = {
            "rounding": str(rng.choice(list(ROUNDINGS))),
            "fill": rng.choice([None, 3]),
            "backend": "numpy",
        }
        for plan in sampling_plans(
            volume, rng, interpolation=interpolation, padding_mode=padding_mode, **options
        ):
            check_voxels(plan, rng)


@pytest.mark.parametrize("padding_mode", CONV_PADDINGS)
@pytest.mark.parametrize("name", [*get_args(FilterName), (2, 3, 2), (2, 1, 3, 3), (2, 3, 1, 2, 3)], ids=str)
def test_the_sum_is_the_filtered_voxel(name, padding_mode):
    rng = np.random.default_rng(list(f"{name} {padding_mode}".encode()))
    for _ in range(ROUNDS):
        steps = {key: rng.integers(1, 3, 3) for key in ("stride", "dilation")}
        options = {"padding_mode": padding_mode, "bias": rng.choice([0, 1.5]), "backend": "numpy", **steps}
        if isinstance(name, str):
            size = (5, 3, 1) if name == "median" else (2, 3, 1)
            shapes = {"sigma": 0.8, "size": size, "axis": 1, "amount": 1}
            used = {shape: shapes[shape] for shape in FILTER_USES[name]}
            plan = plan_apply_filter(random_volume(rng), name, **used, **options)
        else:
            plan = plan_convolve(random_volume(rng, leading=(2, 3)), noise(*name), **options)
        check_voxels(plan, rng)


def at_x(x, **options):
    plan = plan_warp(LINE, np.array([[[[x, 0.0, 0]]]]), fill=0, **options)
    return plan, explain(plan, (0, 0, 0))


def test_taps_at_the_edge():
    _, found = at_x(-1.125)
    close(found.position, (0, 0, -0.75))
    close(normalised(found.position, LINE.shape, False), (-1.125, 0, 0))
    assert found.axes[2].raw.tolist() == [-1, 0]
    assert found.axes[2].voxel.tolist() == [OUTSIDE, 0]
    assert [(found.values[tap], found.weights[tap]) for tap in found.heaviest(8)] == [(0, 0.75), (10, 0.25)]
    assert found.heaviest(1) == [(0, 0, 0, 0)]
    assert (found.total, found.padding_share) == (2.5, 0.75)


def test_a_reflected_sample_is_all_padding():
    plan, found = at_x(-1.8, padding_mode="reflection")
    close([found.position[2], found.padded_position[2], found.total, found.padding_share], [-2.1, 1.1, 21, 1])
    line = profile(plan, (0, 0, 0), found, 2)
    assert line.field == (-3, -2)
    assert line.centres.tolist() == list(range(-6, 3))
    close(line.centre_values, [30, 40, 40, 30, 20, 10, 10, 20, 30])
    close(line.curve, np.interp(line.curve_positions, line.centres, line.centre_values))


def test_the_profile_shows_both_conventions():
    plan = plan_resize(LINE, size=(1, 1, 8))
    line = profile(plan, (0, 0, 3), explain(plan, (0, 0, 3)), 2)
    close(line.outputs[False], np.arange(8) / 2 - 0.25)
    close(line.outputs[True], np.linspace(0, 3, 8))
    assert (line.length, line.position) == (4, 1.25)


def test_the_receptive_field_and_its_patch():
    data = noise(3, 5, 6)
    plan = plan_convolve(ni.Volume(data, np.eye(4)), [[1, 2, 4]], dilation=2, padding_mode="reflect")
    found = explain(plan, (1, 0, 1))
    assert (found.axes[2].raw.tolist(), found.axes[2].voxel.tolist()) == ([-1, 1, 3], [1, 1, 3])
    close(found.padding_share, 1 / 7)
    around = patch(plan, (1, 0, 1), found, 0)
    close(around.values, np.pad(data[1], 4, "reflect")[:9, 1:10])
    close(around.padding, np.pad(np.zeros((5, 6)), 4, constant_values=1)[:9, 1:10])
    assert (around.slice, around.sample.tolist()) == (1, [4, 4])
    assert (around.taps.tolist(), around.weights.tolist()) == ([[4, 2], [4, 4], [4, 6]], [0.25, 0.5, 1])
    close(profile(plan, (1, 0, 1), found, 2).centre_values, around.values[4])


def test_nothing_to_read():
    plan, found = at_x(np.nan, padding_mode="border")
    assert (found.total, found.padding_share) == (0, 1)
    assert profile(plan, (0, 0, 0), found, 0) is patch(plan, (0, 0, 0), found, 0) is None


def test_taps_that_wrap_around_leave_a_lazy_volume_unread():
    class Ones:
        shape, chunks, dtype, read = (500, 500, 500), (50, 50, 50), np.dtype("f4"), 0

        def __getitem__(self, box):
            self.read += (block := np.broadcast_to(np.float32(1), self.shape)[box]).size
            return block

    plan = plan_apply_filter(ni.Volume(data := Ones(), np.eye(4)), "mean", padding_mode="circular")
    close(explain(plan, (0, 0, 0)).total, 1)
    assert data.read == 27


def test_refusals():
    with pytest.raises(ValueError, match="outside"):
        explain(plan_resize(LINE, scale=1), (0, 0, 4))
    with pytest.raises(ValueError, match="taps"):
        explain(plan_apply_filter(LINE, "mean", size=200), (0, 0, 0))


def test_the_sum_is_the_clipped_or_normalised_voxel():
    rng = np.random.default_rng(0)
    for _ in range(ROUNDS):
        check_voxels(plan_clip(random_volume(rng), low=-0.3, high=0.4), rng)
        check_voxels(plan_normalise(random_volume(rng), mean=2, std=5), rng)
