"""A wrong dump of any of the three operators gets its cause."""

import json
from functools import partial

import numpy as np
import pytest

from napari_interp import ascend
from napari_interp._cli.main import main
from tests.testing.cases import KERNELS

torch = pytest.importorskip("torch")
F = torch.nn.functional
SHAPES = "--input-shape 2 4 5 6 7 --output-size 8 9 10"
MODES, PADDINGS = ("bilinear", "nearest"), ("zeros", "border", "reflection")
AGAINST_GOLDEN = "compare --result data/golden.bin"
INPUT, OUTPUT = (2, 4, 5, 6, 7), (2, 4, 8, 9, 10)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(["ascend", *line.split()]), "".join(capsys.readouterr()))


@pytest.mark.parametrize(
    ("bug", "cause"),
    [
        ("taps_counted_down", "flipped_kernel"),
        ("whole_channel_blocks_only", "channel_tail"),
        ("sums_in_input_type", "precision"),
    ],
)
def test_conv_bias(run, tmp_path, bug, cause):
    run("gen-data 1 21 4 5 6 3 3 3 3 1 1 1 1 1 1 1 1 1 float16")
    fmap = ascend.read_bin("data/fmap.bin", (1, 21, 4, 5, 6), "float16", "NDC1HWC0")
    weight = ascend.read_bin("data/weight.bin", (3, 21, 3, 3, 3), "float16", "FRACTAL_Z_3D")
    output = KERNELS["conv3d"](fmap, weight, np.fromfile("data/bias.bin", "<f2"), padding=1, bug=bug)
    ascend.to_ndc1hwc0(output).tofile("out.bin")
    comparing = "conv-bias 1 4 2 5 6 16 3 3 3 3 1 1 1 1 1 1 1 1 1 --result out.bin"
    code, text = run(comparing)
    assert code == 1 and text.startswith("Compare failed.") and f"Cause: {cause}" in text
    (tmp_path / "data/fmap.bin").unlink()
    assert "To have the cause named" in run(comparing)[1]


def test_the_grid_sampler(run):
    assert run(f"gen-grid-sampler {SHAPES} --padding-mode 2 --align-corners --format NDHWC")[0] == 0
    source, golden = (
        ascend.read_bin(f"data/{name}.bin", shape, "float32", "NDHWC")
        for name, shape in (("input", INPUT), ("golden", OUTPUT))
    )
    grid = np.fromfile("data/grid.bin", "<f4").reshape(2, 8, 9, 10, 3)
    options = {"padding_mode": "reflection", "align_corners": True}
    np.testing.assert_allclose(
        golden, F.grid_sample(torch.from_numpy(source), torch.from_numpy(grid), **options), atol=1e-5
    )
    np.moveaxis(KERNELS["grid_sample"](source, grid, **options), 1, -1).tofile("out.bin")
    assert run("compare --result out.bin") == (0, "Compare success.\n")
    np.moveaxis(KERNELS["grid_sample"](source, grid, **options, bug="x_along_depth"), 1, -1).tofile("out.bin")
    code, text = run("compare --result out.bin")
    assert code == 1 and text.startswith("Compare failed. Error count: ") and "Cause: axis_order" in text


def test_the_upsampler(run):
    assert run(f"gen-upsample {SHAPES} --scales 1.7 1.5 1.5 --dtype bfloat16")[0] == 0
    source, golden = (
        ascend.read_bin(f"data/{name}.bin", shape, "bfloat16")
        for name, shape in (("input", INPUT), ("golden", OUTPUT))
    )
    expected = F.interpolate(
        torch.from_numpy(source.astype(np.float32)), scale_factor=(1.7, 1.5, 1.5), mode="trilinear"
    )
    np.testing.assert_allclose(golden.astype(np.float32), expected, rtol=2**-7, atol=1e-5)
    code, text = run(AGAINST_GOLDEN)
    assert code == 0 and "No kernel was tested" in text
    KERNELS["interpolate"](source, scale_factor=(1.7, 1.5, 1.5), bug="lerp_backwards").tofile("out.bin")
    assert "Cause: swapped_weights" in run("compare --result out.bin")[1]


def test_compare_without_a_result_is_refused(run):
    run(f"gen-upsample {SHAPES}")
    code, text = run("compare")
    assert code == 2 and "--result FILE" in text and "success" not in text


def sampled(run, lengths, dtype, mode, padding_mode, corners, size=(2, 3, 4)):
    """Generate a case, and give a function that compares what a kernel makes of it."""
    shapes = "--input-shape 1 2 {} {} {} --output-size {} {} {}".format(*lengths, *size)
    modes = f"--interpolation-mode {MODES.index(mode)} --padding-mode {PADDINGS.index(padding_mode)}"
    flag = "--align-corners" if corners else ""
    assert run(f"gen-grid-sampler {shapes} {modes} --dtype {dtype} {flag} --force")[0] == 0
    source = ascend.read_bin("data/input.bin", (1, 2, *lengths), dtype)
    grid = ascend.read_bin("data/grid.bin", (1, *size, 3), dtype)

    def compared(kernel):
        wide = (array.astype("float64" if dtype == "float64" else "float32") for array in (source, grid))
        np.asarray(kernel(*wide, mode, padding_mode, corners)).astype(source.dtype).tofile("out.bin")
        return run("compare --result out.bin")

    return compared


def pytorch(source, grid, *options):
    return F.grid_sample(torch.from_numpy(source), torch.from_numpy(grid), *options)


@pytest.mark.parametrize(
    ("dtype", "corners"), [("float16", True), ("bfloat16", False), ("float32", False), ("float64", True)]
)
@pytest.mark.parametrize(
    ("mode", "padding_mode", "bug"),
    [("bilinear", "reflection", "reflects_once"), ("nearest", "border", "ties_away_from_zero")],
)
def test_a_generated_grid_holds_ties_and_far_positions(run, mode, padding_mode, bug, dtype, corners):
    compared = sampled(run, (5, 6, 7), dtype, mode, padding_mode, corners)
    assert compared(pytorch) == compared(KERNELS["grid_sample"]) == (0, "Compare success.\n")
    assert compared(partial(KERNELS["grid_sample"], bug=bug))[0] == 1


def test_a_pass_says_that_the_shape_allows_no_tie(run):
    code, text = sampled(run, (3, 5, 7), "float32", "nearest", "border", False)(pytorch)
    assert code == 0 and "Not tried, since the grid holds none: ties" in text


def test_a_pass_on_a_grid_without_far_positions_says_so(run):
    run(f"gen-grid-sampler {SHAPES} --padding-mode 2")
    grid = np.fromfile("data/grid.bin", "<f4").reshape(2, 8, 9, 10, 3).clip(-1.2, 1.2)
    grid.tofile("data/grid.bin")
    source = ascend.read_bin("data/input.bin", INPUT, "float32")
    KERNELS["grid_sample"](source, grid, padding_mode="reflection", bug="reflects_once").tofile("out.bin")
    code, text = run("compare --result out.bin")
    assert code == 0 and "holds none: positions that are reflected more than once" in text


def test_refusals(run, tmp_path):
    assert "found no case.json" in run(AGAINST_GOLDEN)[1]
    assert "NDHWC needs float32" in run(f"gen-grid-sampler {SHAPES} --format NDHWC --dtype float16")[1]
    assert "output_size has 8" in run(f"gen-upsample {SHAPES} --scales 2 2 2")[1]
    assert not list(tmp_path.iterdir())
    run(f"gen-upsample {SHAPES}")
    assert "--force" in run(f"gen-upsample {SHAPES}")[1]
    assert "take 23040 bytes" in run("compare --result data/input.bin")[1]
    case = tmp_path / "data/case.json"
    record = json.loads(case.read_text())
    case.write_text(json.dumps(record), encoding="utf-8-sig", newline="\r\n")
    assert run(AGAINST_GOLDEN)[0] == 0
    for changed, message in (
        ({"version": 2}, "version 2"),
        ({"align_corners": "no"}, "align_corners"),
        ({"extra": 1}, "extra"),
    ):
        case.write_text(json.dumps(record | changed))
        code, text = run(AGAINST_GOLDEN)
        assert code == 2 and message in text
