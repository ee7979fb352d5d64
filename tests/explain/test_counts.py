"""How much each input voxel counts, and the outputs that one of them reaches."""

import dask.array as da
import numpy as np
import pytest

import napari_interp as ni
from napari_interp._cli.main import main
from napari_interp._explain.compare.planning import plan_compare
from napari_interp._explain.compare.sheet import draw_sheet
from napari_interp._explain.probe import reach
from napari_interp._explain.probe.text import reach_rows, reach_text
from napari_interp._spatial.plan import PLANNERS
from tests import references
from tests.kernels.inputs import CONV_PADDINGS, PADDINGS, close, noise, tilted

SHAPE = (5, 7, 6)
VOLUME = ni.Volume(noise(*SHAPE), tilted(1))
CHANNELS = ni.Volume(noise(2, 3, *SHAPE), tilted(1))
GRID = noise(4, 6, 5, 3) * 0.8
MOVE = ni.make_transform(VOLUME, rotate=(5, 10, 30), scale=0.7, shift=(1, 0, 0))


def counts(operation, volume, *args, **options):
    layers = ni.compare(operation, volume, *args, view="counts", **options)
    for layer in layers.values():
        assert layer.shape == volume.shape and np.array_equal(layer.affine, volume.affine)
    return {name: layer.data for name, layer in layers.items()}


def sentences(*args, **options):
    parts = plan_compare(*args, view="counts", **options).finished().parts
    return " ".join(sentence for part in parts for sentence in part.sentences)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def gradient(torch, shape, call):
    x = torch.zeros((1,) * (5 - len(shape)) + shape, requires_grad=True)
    call(x).sum().backward()
    return x.grad.numpy().reshape(shape)


@pytest.mark.parametrize("size", [(2, 3, 2), (9, 11, 6)])
def test_a_resize_counts_as_pytorch_does(torch, size):
    resize = torch.nn.functional.interpolate
    found = counts(ni.resize, VOLUME, size=size)
    assert len(found) == (4 if size[0] == 2 else 2)
    for aligned in (False, True):
        expected = gradient(torch, SHAPE, lambda x, a=aligned: resize(x, size, None, "trilinear", a))
        close(found[f"align_corners={aligned}"], expected)
    found = counts(
        ni.resize, VOLUME, size=size, interpolation="nearest", coordinates="asymmetric", rounding="floor"
    )
    close(found["coordinates=asymmetric"], gradient(torch, SHAPE, lambda x: resize(x, size)))


def test_antialiasing_counts_as_pytorch_does_under_its_edge_rule(torch):
    found = counts(ni.resize, VOLUME, size=(5, 3, 2), padding_mode="exclude")
    resize = torch.nn.functional.interpolate
    expected = gradient(torch, SHAPE, lambda x: resize(x[0], (3, 2), mode="bilinear", antialias=True))
    close(found["antialiased, align_corners=False"], expected)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize(("interpolation", "mode"), [("linear", "bilinear"), ("nearest", "nearest")])
def test_a_warp_counts_as_pytorch_does(torch, aligned, interpolation, mode):
    found = counts(ni.warp, CHANNELS, GRID, align_corners=aligned, interpolation=interpolation)
    assert list(found) == PADDINGS
    grid, sample = torch.from_numpy(np.stack([GRID, GRID])), torch.nn.functional.grid_sample
    for padding, values in found.items():
        close(values, gradient(torch, CHANNELS.shape, lambda x, p=padding: sample(x, grid, mode, p, aligned)))


@pytest.mark.parametrize(("volume", "inputs"), [(VOLUME, 1), (CHANNELS, 3)])
def test_a_convolution_counts_as_pytorch_does(torch, volume, inputs):
    weight, placing = (
        noise(2, inputs, 3, 2, 3),
        {"stride": (1, 2, 2), "padding": (1, 2, 1), "dilation": (1, 2, 1)},
    )
    found = counts(ni.convolve, volume, weight, bias=3, **placing)
    for padding in CONV_PADDINGS:
        for name, kernel in ((padding, weight), (f"{padding}, taps", np.ones_like(weight) / 2)):
            layer = torch.nn.Conv3d(inputs, 2, (3, 2, 3), padding_mode=padding, **placing)
            layer.weight.data = torch.from_numpy(kernel)
            close(found[name], gradient(torch, volume.shape, layer))


def test_a_strided_convolution_shows_what_the_transposed_one_makes_of_ones(torch):
    weight, ones = noise(1, 1, 3, 3, 3), torch.ones(1, 1, 3, 4, 3)
    found = counts(ni.convolve, VOLUME, weight, stride=2, padding=1)
    transposed = torch.nn.functional.conv_transpose3d(ones, torch.from_numpy(weight), None, 2, 1, (0, 0, 1))
    close(found["zeros"], transposed[0, 0])
    assert found["zeros, taps"][0, 1].tolist() == [2, 4, 2, 4, 2, 2]
    assert "transposed convolution" in sentences(ni.convolve, VOLUME, weight, stride=2)


def test_the_sentences_give_the_share_that_is_skipped_and_the_scale_is_about_the_even_share():
    row = ni.Volume(np.zeros((1, 1, 8)), np.eye(4))
    # Two outputs read 1.5 and 5.5, or with aligned corners 0 and 7.
    said = sentences(ni.resize, row, size=(1, 1, 2))
    assert "up to 75% of the voxels count for nothing" in said and "With antialiasing, no voxel" in said
    assert plan_compare(ni.resize, row, size=(1, 1, 2), view="counts").count_limits == (0, 0.5)
    block = ni.Volume(np.zeros((48, 56, 64), np.float32), np.eye(4))
    warp = plan_compare(ni.warp, block, ni.make_transform(block, scale=1.6), view="counts").finished()
    assert warp.count_limits[1] == pytest.approx(2 * 1.6**3, rel=0.05)


def test_a_kernel_that_sums_to_zero_is_drawn_about_zero_and_a_median_has_only_taps():
    row = ni.Volume(np.zeros((1, 1, 5)), np.eye(4))
    found = counts(ni.convolve, row, [1, -2, 1], padding_mode="symmetric")
    assert found["zeros"].ravel().tolist() == [-1, 0, 0, 0, -1] and "symmetric" in found
    assert found["reflect, taps"].ravel().tolist() == [2, 4, 3, 4, 2]
    assert plan_compare(ni.convolve, row, [1, -2, 1], view="counts").count_limits == (-1, 1)
    assert "no voxel is skipped" in sentences(ni.convolve, row, [1, -2, 1])
    assert (
        list(counts(ni.apply_filter, row, "median"))
        == [f"{mode}, taps" for mode in found if "," not in mode][:4]
    )


@pytest.mark.parametrize(
    "call", [(ni.resize, {"scale": 0.5}), (ni.warp, {"transform": MOVE}), (ni.gaussian, {"sigma": 1})]
)
def test_a_lazy_source_is_not_read(call):
    def unreadable(block):
        raise AssertionError("a voxel was read")

    data = da.zeros(SHAPE, dtype="f4").map_blocks(unreadable, dtype="f4", meta=np.empty((0, 0, 0), "f4"))
    layers = ni.compare(call[0], ni.Volume(data, VOLUME.affine), view="counts", **call[1])
    assert "even share" in layers._repr_html_()
    for name, expected in counts(call[0], VOLUME, **call[1]).items():
        close(layers[name].data, expected)


def test_the_command_draws_a_slice_that_is_not_skipped(tmp_path, capsys):
    volume = ni.Volume(np.zeros((8, 8, 8), np.int16), np.diag([-1, -1, -1, 1])[[2, 1, 0, 3]])
    _, rows = draw_sheet(plan_compare(ni.resize, volume, scale=0.25, view="counts"), "axial", None, None)
    assert rows[0].figures == (75, 0, 0.125)
    ni.write(volume, tmp_path / "in.nii")
    for operation in ("resize", "warp", "filter"):
        files = [str(tmp_path / name) for name in ("in.nii", f"{operation}.png")]
        assert main(["compare", *files, "--view", "counts", "--operation", operation]) == 0
        assert f"In this {operation}, " in capsys.readouterr().out


COARSE = ni.Volume(np.zeros((3, 4, 3)), MOVE.matrix @ VOLUME.affine @ np.diag([1.5, 1.5, 1.5, 1]))
REACHES = {
    "cubic": (ni.resize, {"size": (7, 3, 11), "interpolation": "cubic", "padding_mode": "circular"}),
    "nearest": (ni.resize, {"size": (7, 3, 11), "interpolation": "nearest"}),
    "border": (ni.warp, {"transform": MOVE, "padding_mode": "border"}),
    "spline": (ni.warp, {"transform": MOVE, "padding_mode": "reflection", "interpolation": "spline"}),
    "twist": (
        ni.warp,
        {"transform": ni.make_transform(VOLUME, twist=40), "padding_mode": "zeros", "fill": 9},
    ),
    "grid": (ni.warp, {"transform": GRID, "padding_mode": "reflection"}),
    "antialiased": (ni.resample_like, {"reference": COARSE, "antialias": True}),
    "sharpen": (ni.apply_filter, {"name": "sharpen", "sigma": 1, "bias": 5, "stride": (1, 2, 1)}),
    "fft": (ni.convolve, {"kernel": noise(2, 3, 2, 3), "bias": 5, "method": "fft", "padding_mode": "mirror"}),
}


def as_array(found, shape):
    weights = np.zeros(shape)
    weights[tuple(found.outputs.T)] = found.weights
    return weights


@pytest.mark.parametrize("case", REACHES)
def test_a_voxel_reaches_the_outputs_that_change_with_it(case, monkeypatch):
    monkeypatch.setattr(reach, "_SMALL_BOX", 64)
    monkeypatch.setattr(reach, "_LARGE_BOX", 128)
    operation, options = REACHES[case]
    plan, plain = PLANNERS[operation](VOLUME, **options), options | {"dtype": "float64"}
    # A plan may put its source's axes in another order.
    zeros, affine = np.zeros(plan.source.shape), plan.source.affine
    base = operation(ni.Volume(zeros, affine), **plain).data
    for voxel in ((0, 0, 0), (2, 3, 1), (4, 4, 4)):
        impulse = zeros.copy()
        impulse[voxel] = 1
        expected = operation(ni.Volume(impulse, affine), **plain).data - base
        found = reach.reach_of(plan, voxel)
        close(as_array(found, plan.shape), expected)
        assert case == "spline" or found.count == np.count_nonzero(np.abs(expected) > 1e-14)


def test_a_reach_follows_one_channel_and_adds_up_to_its_count():
    weight = noise(2, 3, 3, 1, 3)
    plan, impulse = PLANNERS[ni.convolve](CHANNELS, weight, padding_mode="reflect"), np.zeros(CHANNELS.shape)
    impulse[1, 2, 1, 4, 0] = 1
    found = reach.reach_of(plan, (1, 2, 1, 4, 0))
    expected = references.conv3d(impulse, weight, padding=(1, 0, 1), padding_mode="reflect")
    close(as_array(found, plan.shape[1:]), expected[1])
    close(found.total, counts(ni.convolve, CHANNELS, weight)["reflect"][1, 2, 1, 4, 0])
    with pytest.raises(ValueError, match="outside an input of shape"):
        reach.reach_of(plan, (1, 3, 1, 4, 0))


def test_the_words_tell_of_padding_of_no_output_and_of_too_many(monkeypatch):
    row = ni.Volume(np.zeros((1, 1, 8)), np.eye(4))
    found = reach.reach_of(PLANNERS[ni.convolve](row, [1, 2, 4], padding_mode="circular"), (0, 0, 0))
    assert reach_rows(found, found.outputs) == ([("0, 0, 0", "2"), ("0, 0, 1", "1"), ("0, 0, 7", "4")], [2])
    assert reach_text(found) == "It reaches 3 outputs, 1 through padding.\nsum of weights: 7"
    assert "counts for nothing" in reach_text(
        reach.reach_of(PLANNERS[ni.resize](row, size=(1, 1, 2)), (0, 0, 3))
    )
    assert "each tap counts as 1" in reach_text(
        reach.reach_of(PLANNERS[ni.apply_filter](row, "median"), (0, 0, 3))
    )
    monkeypatch.setattr(reach, "KEPT_OUTPUTS", 1500)
    found = reach.reach_of(PLANNERS[ni.resize](row, size=(40, 50, 8)), (0, 0, 3))
    assert len(found.outputs) == 1500 and found.total == pytest.approx(2000)
    assert "2000 outputs (the 1000 heaviest are listed)" in reach_text(found)


@pytest.mark.parametrize("interpolation", ["shape", "vote", "nearest"])
def test_a_voxel_of_a_mask_reaches_the_outputs_around_it(interpolation):
    mask = ni.Volume(np.ones((1, 1, 4), np.uint8), np.eye(4), "labels")
    found = reach.reach_of(PLANNERS[ni.resize](mask, size=(1, 1, 8), interpolation=interpolation), (0, 0, 1))
    expected = [0, 1, 1, 0] if interpolation == "nearest" else [0.25, 0.75, 0.75, 0.25]
    close(as_array(found, (1, 1, 8)).ravel(), [0, *expected, 0, 0, 0])
    assert ("Labels are not summed" in found.caveat) == (interpolation != "nearest")
