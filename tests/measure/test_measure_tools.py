"""The profile, the round region, the time curve, and tables saved for a spreadsheet."""

import csv

import numpy as np
import pandas as pd
import pytest

import napari_interp as ni
from napari_interp._measure.tools import profile, region, time_curve
from napari_interp._recipes.spreadsheet import write_table
from napari_interp._spatial.geometry import map_points, per_axis
from tests.kernels.inputs import close, noise, tilted
from tests.kernels.stores import Recording

SHAPE, AFFINE = (50, 60, 70), tilted(1, shear=0.3)
WORLD = map_points(AFFINE, np.moveaxis(np.indices(SHAPE), 0, -1))
SLOPE = np.array([2.0, -3, 0.5])
CENTRE = map_points(AFFINE, (24.3, 30.1, 33.8))


def test_a_profile_follows_a_ramp_in_mm():
    start, end = WORLD[1, 2, 3], WORLD[48, 50, 69]
    along, values = profile(ni.Volume(WORLD @ SLOPE, AFFINE), start, end)
    close(along[[0, -1]], [0, np.linalg.norm(end - start)], 1e-12)
    close(values, (start + np.outer(along / along[-1], end - start)) @ SLOPE, 1e-9)


def test_a_profile_has_gaps_outside_and_on_padding():
    volume = ni.Volume([[[10, 20, -2000, 40]]], per_axis(2), description={"padding": -2000})
    along, values = profile(volume, (0, 0, -2), (0, 0, 8))
    close(along, np.arange(11))
    close(values, [np.nan, 10, 10, 15, 20, np.nan, np.nan, np.nan, 40, 40, np.nan])
    close(profile(volume, (0, 0, 2), (0, 0, 2)), [[0], [20]])
    assert np.isnan(profile(volume, (9, 9, 9), (1e9, 9, 9))[1]).all()
    mask = ni.Volume([[[2, 8]]], np.eye(4), "labels")
    assert set(profile(mask, (0, 0, 0), (0, 0, 1))[1]) == {2, 8}


def test_a_disc_in_a_slice_holds_its_own_voxels():
    data = noise(3, 9, 9)
    volume = ni.Volume(data, per_axis((5, 1, 2)))
    rows, columns = np.ogrid[-4:5, -4:5]
    values = data[1][np.hypot(rows, 2 * columns) <= 4].astype(float)
    # Off the slice's centre too, and on the face between two slices, one slice is taken.
    for height in (5, 6.9, 7.5):
        disc = region(volume, (height, 4, 8), 4, (2, 0, 0))
        assert disc.count == len(values) == 25
        expected = [values.mean(), values.std(), values.min(), values.max(), 50]
        close([disc.mean, disc.std, disc.min, disc.max, disc.area], expected, 1e-9)


@pytest.mark.parametrize("normal", [(0, 0, 1), (1, 1, 1), (-0.3, 0.9, 0.2)])
def test_an_oblique_disc_keeps_its_area_its_place_and_the_noise(normal):
    disc = region(ni.Volume(noise(*SHAPE), AFFINE), CENTRE, 18, normal)
    assert disc.area == pytest.approx(np.pi * 18**2, rel=0.02)
    # Linear interpolation would give about 0.55.
    assert disc.std == pytest.approx(1, abs=0.1)
    unit = np.array(normal) / np.linalg.norm(normal)
    height = region(ni.Volume((WORLD - CENTRE) @ unit, AFFINE), CENTRE, 18, normal)
    assert max(-height.min, height.max) <= 1 and abs(height.mean) < 0.05
    turned = region(ni.reorient(ni.Volume(noise(*SHAPE), AFFINE), "PSL"), CENTRE, 18, normal)
    close([turned.count, turned.mean], [disc.count, disc.mean], 1e-9)


def test_a_sphere_leaves_out_padding_and_what_lies_outside():
    data = noise(*SHAPE, dtype=np.int16)
    sphere = region(ni.Volume(data, AFFINE, description={"padding": (-999, -20)}), CENTRE, 45, None)
    values = data[(np.linalg.norm(WORLD - CENTRE, axis=-1) <= 45) & (data > -20)]
    close(
        [sphere.count, sphere.mean, sphere.std, sphere.min], [len(values), values.mean(), values.std(), -19]
    )
    assert np.isnan(sphere.area)
    missed = region(ni.Volume(data, AFFINE), CENTRE + 900, 5, (0, 0, 1))
    assert (missed.count, missed.area) == (0, 0) and np.isnan(missed.mean)
    assert region(ni.Volume(data, AFFINE), CENTRE, 0.01, None).mean == data[24, 30, 34]


def test_a_time_curve_is_in_seconds():
    data = noise(2, 4, 5, 6, 7)
    data[1, 2] = np.nan
    axes = [{"kind": "channel"}, {"kind": "time", "step": 2.5}]
    volume = ni.Volume(data, AFFINE, description={"axes": axes})
    times, means, stds = time_curve(volume, WORLD[2, 3, 4], 0, None, at=(1, 3))
    close([times, means, stds], [[0, 2.5, 5, 7.5], data[1, :, 2, 3, 4], [0, 0, np.nan, 0]])
    inside = np.linalg.norm(WORLD[:5, :6, :7] - WORLD[2, 3, 4], axis=-1) <= 3
    values = data[:, 1][:, inside]
    curve = time_curve(ni.Volume(data, AFFINE), WORLD[2, 3, 4], 3, None, at=(0, 1))
    close(curve, [[0, 1], values.mean(axis=1), values.std(axis=1)])


def test_a_lazy_volume_is_read_only_near_the_tool():
    data = noise(2, *SHAPE)
    for tool, most in [
        (lambda volume: profile(volume, WORLD[20, 5, 5], WORLD[22, 9, 60], at=(1,))[1], 2000),
        (lambda volume: region(volume, CENTRE, 4, (1, 0, 0), at=(1,)).mean, 1000),
        (lambda volume: time_curve(volume, CENTRE, 0, None)[1], 2),
    ]:
        store = Recording(data)
        close(tool(ni.Volume(store, AFFINE)), tool(ni.Volume(data, AFFINE)), 0)
        assert 0 < sum(map(np.prod, store.reads)) <= most


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda volume: region(volume, CENTRE, -1, None), "cannot be negative"),
        (lambda volume: region(volume, CENTRE, 1, (0, 0, 0)), "give a direction"),
        (lambda volume: region(volume, CENTRE, 1, None, at=(1,)), "give an index within each"),
        (lambda volume: profile(volume, CENTRE, (0, 0, np.nan)), "must be finite"),
        (lambda volume: time_curve(volume, CENTRE, 1, None), "needs a series"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(ni.Volume(noise(2, 3, 4), AFFINE))


def test_names_stay_text_and_numbers_stay_numbers(tmp_path):
    at_risk = ["=cmd()", "+1", "@x", "-x", " =1", "\tx", "001", "1-2", "1e5", "3/4", "MARCH1", "TRUE", "'a"]
    at_risk.append("#N/A")
    plain = ["liver", 'a, "b"\nc', "肝臓 ü", "rib 12", "T12", "L5-S1", "may", "", "#00ee00"]
    frame = pd.DataFrame({"label": -(2**62) - 1, "name": at_risk + plain, "x": -0.1 - 0.2, "mean": np.nan})
    write_table(frame, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_bytes().startswith(b'\xef\xbb\xbf"label","name","x","mean"\r\n')
    with (tmp_path / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))[1:]
    names = [f"'{name}" for name in at_risk] + plain
    assert rows == [["-4611686018427387905", name, "-0.30000000000000004", ""] for name in names]
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]
