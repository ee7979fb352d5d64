"""The data that the commands make for the backward operators, and what they say of a kernel's dumps."""

import itertools
import json

import numpy as np
import pytest

from napari_interp.ascend import read_bin
from tests.ascend.commands import ascend
from tests.ascend.gradients import MODES, PADDINGS, sampler_gradients, upsampler_gradient
from tests.ascend.test_operators import DTYPES, assert_close

INPUT, OUTPUT, GRID = (2, 3, 4, 6, 5), (2, 3, 7, 9, 8), (2, 7, 9, 8, 3)
SHAPES = "--input-shape 2 3 4 6 5 --output-size 7 9 8"
SUCCESS = (0, "Compare success.\n", "")
pytestmark = pytest.mark.usefixtures("folder")


def widened(array):
    return array.astype("float64" if array.dtype == "float64" else "float32")


def sampler_case(capsys, flags="", dtype="float32", format="NCDHW"):
    """Generate a case, and give its gradient, input and grid in the type that a kernel sums in."""
    line = f"gen-grid-sampler-backward {SHAPES} --dtype {dtype} --format {format} {flags} --force"
    assert ascend(capsys, line)[0] == 0
    files = ("grad_output", OUTPUT, format), ("input", INPUT, format), ("grid", GRID, "ND")
    return [widened(read_bin(f"data/{name}.bin", shape, dtype, layout)) for name, shape, layout in files]


def compared(capsys, input_grad, grid_grad=None, dtype="float32"):
    flags = []
    for flag, array in ("result", input_grad), ("grid-result", grid_grad):
        if array is not None:
            array.astype(dtype).tofile(f"{flag}.bin")
            flags.append(f"--{flag} {flag}.bin")
    return ascend(capsys, f"compare {' '.join(flags)}")


def test_the_samplers_golden_files_are_pytorchs(capsys):
    inputs = sampler_case(capsys, "--padding-mode 2 --align-corners", format="NDHWC")
    of_input, of_grid = sampler_gradients(*inputs, "bilinear", "reflection", True)
    assert_close(read_bin("data/golden.bin", INPUT, "float32", "NDHWC"), of_input)
    assert_close(read_bin("data/golden_grid.bin", GRID, "float32"), of_grid)
    assert compared(capsys, np.moveaxis(of_input, 1, -1), of_grid) == SUCCESS
    assert compared(capsys, of_input, of_grid)[0] == 1
    status, out, _ = ascend(capsys, "compare --result data/golden.bin --grid-result data/golden_grid.bin")
    assert status == 0 and "No kernel was tested" in out


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_right_sampler_passes_in_whatever_order_it_adds(capsys, dtype):
    order = np.random.default_rng(0).permutation(np.prod(OUTPUT[2:]))
    for (mode, padding), corners in zip([(0, 0), (0, 1), (0, 2), (1, 1)], itertools.cycle([False, True])):
        flags = f"--interpolation-mode {mode} --padding-mode {padding} {'--align-corners' if corners else ''}"
        gradient, source, grid = sampler_case(capsys, flags, dtype)
        shuffled = (
            gradient.reshape(2, 3, 1, 1, -1)[..., order],
            source,
            grid.reshape(2, 1, 1, -1, 3)[..., order, :],
        )
        of_input, of_grid = sampler_gradients(*shuffled, MODES[mode], PADDINGS[padding], corners)
        assert compared(capsys, of_input, of_grid[..., np.argsort(order), :], dtype) == SUCCESS


def test_one_gradient_can_be_compared_alone_and_a_small_error_in_either_fails(capsys):
    of_input, of_grid = sampler_gradients(*sampler_case(capsys), "bilinear", "zeros", False)
    for dumps, left_out in ((of_input, None), "grid"), ((None, of_grid), "input"):
        status, out, _ = compared(capsys, *dumps)
        assert status == 0 and f"The {left_out}'s gradient was not compared" in out
    for gradient in of_input, of_grid:
        place = np.abs(gradient).argmax()
        right = gradient.flat[place]
        gradient.flat[place] *= 1 + 1e-4
        status, out, _ = compared(capsys, of_input, of_grid)
        assert status == 1 and out.startswith("Compare failed. Error count: 1\n")
        gradient.flat[place] = right


def test_a_sampler_that_overwrites_is_named(capsys):
    gradient, _, grid = sampler_case(capsys, "--interpolation-mode 1 --padding-mode 1")
    lengths, written = np.array(INPUT[2:], np.float32), np.zeros(INPUT, np.float32)
    voxels = np.rint(((grid[..., ::-1] + 1) * lengths - 1) / 2).clip(0, lengths - 1).astype(int)
    for item in range(2):
        written[item][:, *voxels[item].reshape(-1, 3).T] = gradient[item].reshape(3, -1)
    assert "Cause: accumulation" in compared(capsys, written)[1]


def test_a_sampler_with_the_wrong_option_is_named(capsys):
    gradients = sampler_gradients(*sampler_case(capsys), "bilinear", "zeros", True)
    assert "Cause: align_corners" in compared(capsys, *gradients)[1]


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_the_upsampler(capsys, folder, dtype):
    assert ascend(capsys, f"gen-upsample-backward {SHAPES} --scales 1.9 1.5 1.7 --dtype {dtype}")[0] == 0
    assert {path.name for path in folder.glob("data/*")} == {"grad_output.bin", "golden.bin", "case.json"}
    assert json.loads((folder / "data/case.json").read_text())["operator"] == "UpsampleTrilinear3dBackward"
    gradient = widened(read_bin("data/grad_output.bin", OUTPUT, dtype))
    right, wrong = (upsampler_gradient(gradient, INPUT, corners, 1.9, 1.5, 1.7) for corners in (False, True))
    assert_close(read_bin("data/golden.bin", INPUT, dtype), right)
    assert compared(capsys, right, dtype=dtype) == SUCCESS
    status, out, _ = compared(capsys, wrong, dtype=dtype)
    assert status == 1 and "Cause: align_corners" in out
    assert "no grid's gradient" in compared(capsys, right, right)[2]


def test_refusals(capsys, folder):
    line = f"gen-grid-sampler-backward {SHAPES} --dtype float64 --format NDHWC"
    assert "NDHWC takes no float64" in ascend(capsys, line)[2]
    assert "output_size has 7" in ascend(capsys, f"gen-upsample-backward {SHAPES} --scales 2 2 2")[2]
    assert not list(folder.iterdir())
    _, source, grid = sampler_case(capsys)
    status, _, err = compared(capsys, grid, source)
    assert status == 2 and "take 2880 bytes" in err
