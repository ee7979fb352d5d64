"""What counts as a match, what does not, and what the report says."""

import numpy as np
import pytest
import SimpleITK as sitk

from napari_interp import diagnose
from napari_interp._diagnose import investigate
from napari_interp.functional import affine_grid
from tests.diagnose.peers import (
    itk_resample,
    onnx_grid,
    onnx_resize,
    scipy_map,
    scipy_zoom,
    skimage,
    torch_grid,
    torch_resize,
)

SHAPE, SIZE = (1, 1, 20, 26, 23), (31, 37, 40)
LINEAR = onnx_resize(SIZE, mode="linear")


def noise(shape=SHAPE, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def scan(shape, radius=0.3):
    """Flat air round a noisy ball."""
    distance = np.sqrt(
        sum((np.arange(n).reshape(-1, *[1] * (2 - a)) / n - 0.55) ** 2 for a, n in enumerate(shape))
    )
    return np.where(distance < radius, 40 + 60 * noise(shape), -1000).astype(np.float32)[None, None]


def random_grid(counts=(12, 14, 16), seed=0):
    return np.random.default_rng(seed).uniform(-1.2, 1.2, (1, *counts, len(counts))).astype(np.float32)


def moved(x, size, shift=0.0, drift=0.0):
    """A linear half_pixel resize by SciPy, with a fault in its positions along W."""
    axes = [(np.arange(m) + 0.5) * n / m - 0.5 for n, m in zip(x.shape[2:], size)]
    axes[-1] = axes[-1] + shift + drift * np.linspace(0, 1, size[-1]) ** 2
    at = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    return scipy_map(order=1, mode="nearest")(x, at[None])


def test_a_hand_worked_factor_is_told_from_the_size():
    line = np.array([[[0.0, 1, 4, 9, 16]]])
    by_factor, by_size = diagnose(line, [[[0.5, 6.5]]])[0], diagnose(line, [[[0.75, 10.75]]])[0]
    assert by_factor.matches and by_size.matches
    assert "scale factor" not in by_size.description
    np.testing.assert_allclose(by_factor.apply(np.arange(5.0)[None, None]), [[[0.5, 2.5]]])
    np.testing.assert_allclose(by_size.apply(np.arange(5.0)[None, None]), [[[0.75, 3.25]]])


def test_apply_keeps_a_factor_or_else_the_size_on_another_shape():
    other = noise((2, 3, 11, 17, 13))
    for tool in (onnx_resize(scales=(1.33,) * 3, mode="linear"), LINEAR):
        best = diagnose(noise(), tool(noise()))[0]
        np.testing.assert_allclose(best.apply(other), tool(other), atol=2e-5)


def test_the_report_of_a_match():
    output = LINEAR(noise())
    report = investigate(noise(), output)
    assert report.matched
    assert report.text.startswith("Match, to ")
    assert "cannot tell it from" in report.text
    np.testing.assert_array_equal(report.residual, output - report[0].apply(noise()), strict=True)
    assert abs(report.residual[report.worst]) == report[0].max_error
    flags = [one.matches for one in report]
    assert flags == sorted(flags, reverse=True) and not all(flags)


def test_every_match_reproduces_the_output():
    x = scan((20, 26, 23))
    matches = [one for one in diagnose(x, LINEAR(x)) if one.matches]
    # With air all round, only a fill other than air's would show.
    assert any("circular" in one.description for one in matches)
    assert not any("zeros padding" in one.description for one in matches)
    for one in matches:
        np.testing.assert_allclose(one.apply(x), LINEAR(x), atol=0.02)


def test_a_grid_that_stays_inside_says_nothing_of_padding():
    grid = random_grid() * 0.6
    matches = [
        one.description for one in diagnose(noise(), onnx_grid()(noise(), grid), grid=grid) if one.matches
    ]
    for padding in ("zeros", "border", "reflection"):
        assert any(f"padding_mode={padding!r}" in words for words in matches)
    assert all("align_corners=False" in words for words in matches)


@pytest.mark.parametrize("value", [0.0, -1000.0])
def test_a_constant_input_is_said_to_tell_nothing(value):
    flat = np.full(SHAPE, value, np.float32)
    report = investigate(flat, LINEAR(flat))
    assert report.matched and "The input is constant" in report.text
    assert not investigate(flat, LINEAR(flat) + 1).matched


def test_a_small_object_in_a_large_flat_volume_decides():
    x = scan((60, 70, 80), radius=0.04)
    tool = onnx_resize(scales=(1.13,) * 3, mode="linear", coordinate_transformation_mode="asymmetric")
    matches = [one.description for one in diagnose(x, tool(x)) if one.matches]
    assert matches and all("asymmetric coordinates, scale factor 1.13," in words for words in matches)


def test_one_voxel_on_a_face_of_a_large_volume_decides_the_edge_rule():
    x = scan((60, 70, 80))
    x[..., 17, 0, 33] = -990
    matches = [one for one in diagnose(x, skimage("resize", (70, 90, 99))(x)) if one.matches]
    assert "about the end voxels' centres" in matches[0].description
    assert not any("border" in one.description or "outer faces" in one.description for one in matches)


def test_float32_positions_on_a_long_axis_match_but_a_small_shift_does_not():
    x = noise((1, 1, 3, 3001))
    best = diagnose(x, onnx_resize((3, 4507), mode="linear")(x))[0]
    assert best.matches and best.max_error > 1e-4
    assert not diagnose(x, moved(x, (3, 4507), shift=0.003))[0].matches


def test_float64_is_held_to_its_own_precision():
    x = noise().astype(np.float64) / 3
    assert diagnose(x, moved(x, SIZE))[0].matches
    assert not diagnose(x, moved(x, SIZE, shift=1e-9))[0].matches


def test_a_fault_in_flat_air_is_not_excused_by_the_edges_elsewhere():
    x = scan((40, 50, 60), radius=0.15)
    output = onnx_resize((50, 60, 70), mode="linear")(x)
    output[0, 0, 3, 4, 5] += 0.01
    report = investigate(x, output)
    assert not report.matched and report.worst == (0, 0, 3, 4, 5)
    assert "single voxels" in report.text


@pytest.mark.parametrize("half", ["float16", "bfloat16"])
@pytest.mark.parametrize("stored_wide", [False, True])
def test_an_output_rounded_to_a_half_type(half, stored_wide):
    def tool(x):
        rounded = onnx_resize(scales=(1.33,) * 3, mode="linear")(x).astype(half)
        return rounded.astype(np.float32) if stored_wide else rounded

    best = diagnose(noise(), tool(noise()))[0]
    assert best.matches and "scale factor 1.33," in best.description
    assert (f"output rounded to {half}" in best.description) == stored_wide
    fresh = noise(seed=1)
    assert best.apply(fresh).dtype == tool(fresh).dtype
    assert (best.apply(fresh) == tool(fresh)).mean() > 0.95


@pytest.mark.parametrize("half", ["float16", "bfloat16"])
def test_a_half_type_does_not_excuse_a_shift(half):
    assert not diagnose(noise(), moved(noise(), SIZE, shift=0.03).astype(half))[0].matches


def test_pytorch_in_float16():
    x, tool = noise().astype(np.float16), torch_resize(size=SIZE, mode="trilinear")
    best = diagnose(x, tool(x))[0]
    assert best.words.startswith("linear, half_pixel") and best.words.endswith("computed in float16")


def test_pytorch_grid_sample_in_float16():
    x, grid = noise().astype(np.float16), random_grid().astype(np.float16)
    best = diagnose(x, torch_grid(align_corners=False)(x, grid), grid=grid)[0]
    assert "align_corners=False, zeros padding" in best.words and best.words.endswith("computed in float16")


@pytest.mark.parametrize(
    ("tool", "words"),
    [
        (scipy_zoom(2, order=1, mode="nearest", grid_mode=True), "rounded to integers"),
        (itk_resample((25, 32, 28), (0.8, 0.8, 0.8), sitk.sitkLinear), "truncated to integers"),
        (lambda x: scipy_zoom(1.4)(x).astype(np.float32), "rounded to integers"),
        (skimage("resize", SIZE), "divided by 32767"),
    ],
)
def test_integers(tool, words):
    x, fresh = ((300 * noise(seed=seed)).astype(np.int16) for seed in (0, 1))
    best = diagnose(x, tool(x))[0]
    assert best.matches and words in best.description
    assert best.apply(fresh).dtype == tool(fresh).dtype
    assert np.isclose(best.apply(fresh), tool(fresh), rtol=0, atol=1e-9).mean() > 0.98


def test_integers_two_off_do_not_match():
    x = (300 * noise()).astype(np.int16)
    output = scipy_zoom(1.4, order=1)(x)
    output[0, 0, 5, 6, 7] += 2
    assert not diagnose(x, output)[0].matches


@pytest.mark.parametrize("dtype", [np.uint8, np.bool_])
def test_labels(dtype):
    x, tool = (noise() > 0).astype(dtype), scipy_zoom(1.4, order=0)
    best = diagnose(x, tool(x))[0]
    assert best.matches and best.max_error == 0
    np.testing.assert_array_equal(best.apply(x[..., ::-1]), tool(x[..., ::-1]), strict=True)


def test_nan_may_spread_near_its_voxel_but_not_appear_elsewhere():
    x = noise()
    x[0, 0, 3, 4, 5], x[0, 0, 4, 2, 2] = np.nan, np.inf
    output = onnx_resize((20, 51, 45), mode="linear", coordinate_transformation_mode="align_corners")(x)
    best = diagnose(x, output)[0]
    assert best.matches and best.max_error < 1e-4
    output[0, 0, 15, 40, 40] = np.nan
    report = investigate(x, output)
    assert not report.matched and report.worst == (0, 0, 15, 40, 40)
    assert report[0].max_error == np.inf


def test_a_nearest_grid_that_lies_on_ties_throughout():
    grid = affine_grid(2 * np.eye(3, 4, dtype=np.float32)[None], (1, 1, 12, 22, 30), align_corners=True)
    x = noise((1, 1, 12, 22, 30))
    best = diagnose(x, torch_grid(mode="nearest", align_corners=True)(x, grid), grid=grid)[0]
    assert best.matches and best.description.startswith("nearest (ties to even)")


def test_nan_coordinates_are_left_out():
    grid = random_grid()
    output = onnx_grid()(noise(), grid)
    grid[0, 1, 2, 3, 0], output[0, 0, 1, 2, 3] = np.nan, 123
    assert diagnose(noise(), output, grid=grid)[0].matches


def _with(output, place, values):
    output[place] = values
    return output


BLOCK = np.s_[..., 8:16, 16:24, 32:40]
FAULTS = {
    "in one block, D 8:16, H 16:24, W 32:40": ("unwritten", lambda x: _with(LINEAR(x), BLOCK, 0)),
    "at both ends of W": (
        "padding",
        lambda x: _with(LINEAR(x), np.s_[..., [0, -1]], LINEAR(x)[..., [1, -2]]),
    ),
    "in the tail, W 38:40": ("unknown", lambda x: _with(LINEAR(x), np.s_[..., -2:], LINEAR(x)[..., -3:-2])),
    "W 15, 31 (period 16)": ("seam", lambda x: _with(LINEAR(x), np.s_[..., 15::16], LINEAR(x)[..., 14::16])),
    "all over": ("unknown", lambda x: LINEAR(x) + 1e-3 * noise((1, 1, *SIZE), 5)),
    "+0.03 along W": ("shift", lambda x: moved(x, SIZE, shift=0.03)),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_planted_fault_is_no_match_and_is_located(words):
    cause, fault = FAULTS[words]
    output = fault(noise())
    report = investigate(noise(), output)
    assert not any(one.matches for one in report)
    assert report.text.startswith("No match") and words in report.text and report.causes[0] == cause
    np.testing.assert_array_equal(report.residual, output - report[0].apply(noise()))
    assert abs(report.residual[report.worst]) == report[0].max_error


def test_swapped_linear_weights_are_no_match_and_are_named():
    x = noise((1, 2, 50))
    position = np.maximum((np.arange(83) + 0.5) * 50 / 83 - 0.5, 0)
    k = position.astype(int)
    t = (position - k).astype(np.float32)
    low, high = x[..., k], x[..., np.minimum(k + 1, 49)]
    assert diagnose(x, (1 - t) * low + t * high)[0].matches
    swapped = diagnose(x, t * low + (1 - t) * high)
    assert not swapped.matched and swapped.causes == ("swapped_weights",)


def test_a_fault_in_one_channel_of_a_grid_sample():
    x, grid = noise((2, 3, 6, 7, 8)), np.concatenate([random_grid(), random_grid(seed=1)])
    output = onnx_grid()(x, grid)
    output[1, 2] = output[1, 1]
    report = investigate(x, output, grid=grid)
    assert not report.matched and "N 1, C 2" in report.text and report.region.channels == (2,)


@pytest.mark.parametrize(
    ("input", "output", "grid", "message"),
    [
        ((4, 5), (4, 5), None, "A lone volume is"),
        ((1, 1, 4, 5, 6), (1, 1, 5, 6), None, "ranks"),
        ((2, 1, 4, 5), (1, 1, 4, 5), None, "batch sizes"),
        ((1, 2, 4, 5), (1, 3, 4, 5), None, "channels"),
        ((0, 2, 4, 5), (0, 2, 4, 5), None, "no voxel"),
        ((1, 1, 4, 5), (1, 1, 6, 7), (3, 6, 7), "components first"),
        ((1, 1, 4, 5), (1, 1, 6, 7), (2, 6, 7, 2), "batch"),
        ((1, 1, 4, 5), (1, 1, 6, 7), (1, 7, 6, 2), "one grid point for each"),
    ],
)
def test_mismatched_shapes(input, output, grid, message):
    with pytest.raises(ValueError, match=message):
        diagnose(np.ones(input), np.ones(output), grid=grid and np.zeros(grid))


def test_other_refusals():
    with pytest.raises(TypeError, match="complex"):
        diagnose(np.ones((1, 1, 4)), np.ones((1, 1, 4), complex))
    with pytest.raises(ValueError, match="only NaN"):
        diagnose(np.ones((1, 1, 4)), np.full((1, 1, 4), np.nan))
    with pytest.raises(ValueError, match="grid holds only NaN"):
        diagnose(np.ones((1, 1, 4)), np.ones((1, 1, 2)), grid=np.full((1, 2, 1), np.nan))
    grid = random_grid()
    with pytest.raises(ValueError, match="pass the grid"):
        diagnose(noise(), onnx_grid()(noise(), grid), grid=grid)[0].apply(noise())
    with pytest.raises(ValueError, match="leave the grid out"):
        diagnose(noise(), LINEAR(noise()))[0].apply(noise(), grid)


@pytest.mark.parametrize(
    ("shape", "size"), [((1, 1, 1), (1, 1, 1)), ((1, 5, 1), (3, 1, 1)), ((2, 2, 2), (1, 1, 1))]
)
def test_tiny_shapes(shape, size):
    x = noise((1, 1, *shape))
    output = onnx_resize(size, mode="linear")(x)
    assert diagnose(x, output)[0].matches
    assert not diagnose(x, output + 100)[0].matches


def test_read_only_big_endian_strided_arrays():
    x, output = (
        noise().astype(">f4")[..., ::-1],
        np.asfortranarray(LINEAR(noise()[..., ::-1].copy())).astype(">f4"),
    )
    x.flags.writeable = output.flags.writeable = False
    assert diagnose(x, output)[0].matches


def test_progress_rises_to_one_and_can_cancel():
    shares = []
    investigate(noise(), LINEAR(noise()), progress=shares.append)
    assert shares == sorted(shares) and 0 < shares[0] < shares[-1] == 1

    def cancel(share):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        investigate(noise(), LINEAR(noise()), progress=cancel)
