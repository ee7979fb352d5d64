from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

from napari_interp.ascend._conv_bias import is_conv_bias_folder, load_conv_bias
from tests.ascend.commands import GENERATOR, GOLDEN_SHAPE, RUNNER, ascend


def checked(capsys, dump, options=""):
    dump.tofile("out.bin")
    return ascend(capsys, f"conv-bias {RUNNER} --result out.bin {options}")


@pytest.fixture
def without_a_cause(dump):
    """Take away an input, so that no time goes on a search for the cause of planted errors."""
    Path("data/weight.bin").unlink()


def gatherings(report):
    return [line.split(":")[0] for line in report.splitlines() if line.startswith("They gather")]


def test_a_planted_block_is_found(dump, capsys):
    dump[1, 1:3, 1, 3:7, 2:4, :3] += 5
    dump[1, 2, 1, 4, 3, 2] = 60000
    status, out, _ = checked(capsys, dump)
    lines = out.splitlines()
    assert (status, lines[0]) == (1, "Compare failed. Error count: 48")
    assert lines[3].startswith("  (1, 18, 2, 4, 3): result 60000")
    assert "The errors span n 1, c 16 to 18, d 1 to 2, h 3 to 6, w 2 to 3." in lines
    assert gatherings(out) == ["They gather in channel block 1 (c 16 to 18)", "They gather in batch 1"]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (np.s_[2, ..., :3], ["They gather in batch 2"]),
        (np.s_[:, :, 0], ["They gather in channel block 0 (c 0 to 15)"]),
        (np.s_[:, :, :, :2, :, :3], ["They gather at the edges"]),
        (np.s_[..., -1, :3], ["They gather at the edges"]),
        (np.s_[...], []),
    ],
)
def test_only_the_true_pattern_is_named(dump, without_a_cause, capsys, where, expected):
    dump[where] += 5
    assert gatherings(checked(capsys, dump)[1]) == expected


def test_scattered_errors_have_no_pattern(dump, without_a_cause, capsys):
    dump[np.random.default_rng(0).random(dump.shape) < 0.02] += 5
    assert "no pattern" in checked(capsys, dump)[1]


def test_nan_is_wrong_and_listed_first(dump, without_a_cause, capsys):
    dump[0, 0, 0, 0, 0, 0], dump[2, 3, 0, 1, 4, 5] = np.inf, np.nan
    status, out, _ = checked(capsys, dump)
    assert (status, out.splitlines()[0]) == (1, "Compare failed. Error count: 2")
    assert out.index("(2, 5, 3, 1, 4): result nan") < out.index("(0, 0, 0, 0, 0): result inf")
    assert "NaN in the result: 1" in out


def test_padding_channels_count_and_are_named(dump, capsys):
    dump[0, 0, 1, 0, 0, 3:] = 1
    out = checked(capsys, dump)[1]
    assert "Error count: 13" in out
    assert "padding (c from 19), which should be zero: 13" in out
    view = load_conv_bias("data", RUNNER, dump="out.bin")
    assert (view.wrong.shape[1], view.wrong.sum(), view.worst) == (32, 13, (0, 19, 0, 0, 0))


@pytest.mark.parametrize(
    ("dtype", "cin1", "golden", "result", "status"),
    [
        ("float16", 127, 0, 1 / 256, 0),
        ("float16", 127, 0, 1.01 / 256, 1),
        ("float16", 127, -256, -257, 0),
        ("float16", 127, -256, -257.25, 1),
        ("float16", 128, 256, 258, 0),
        ("float16", 128, 256, 258.25, 1),
        ("bfloat16", 1, 256, 258, 0),
        ("bfloat16", 1, 256, 260, 1),
        ("float16", 1, np.inf, np.inf, 0),
        ("float16", 1, np.inf, -np.inf, 1),
        ("float16", 1, np.inf, 65504, 1),
        ("float16", 1, np.nan, np.nan, 1),
        ("bfloat16", 1, 0, np.nan, 1),
    ],
)
def test_the_tolerance(folder, capsys, dtype, cin1, golden, result, status):
    np.array([golden] + [0] * 15, "<f4").tofile("golden.bin")
    np.array([result] + [0] * 15, dtype).tofile("out.bin")
    line = f"conv-bias 1 1 {cin1} 1 1 16 1 1 1 1 1 1 1 1 1 1 0 0 0 --dtype {dtype} --data . --result out.bin"
    exit_status, out, _ = ascend(capsys, line)
    assert exit_status == status
    assert out.startswith("Compare failed. Error count: 1\n" if status else "Compare success.\n")


def test_a_spoilt_golden_file_fails_our_convolution(dump, capsys):
    dump[0, 0, 0, 0, 0, 0] += 5
    dump.astype("<f4").tofile("data/golden.bin")
    assert "Error count: 1\n" in ascend(capsys, f"conv-bias {RUNNER}")[1]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", ["fmap.bin", "weight.bin", "bias.bin", "golden.bin", "out.bin"])
def test_uninitialised_memory_fails_without_numpy_warnings(folder, capsys, name, dtype):
    small = f"1 5 3 6 7 3 2 2 2 1 1 1 1 1 1 0 0 0 {dtype}"
    ascend(capsys, f"gen-data {small} --data .")
    np.zeros((1, 2, 1, 5, 6, 16), dtype).tofile("out.bin")
    Path(name).write_bytes(np.random.default_rng(0).bytes(Path(name).stat().st_size))
    view = load_conv_bias(".", small, dump=name if name == "out.bin" else None)
    assert view.report.startswith("Compare failed.")
    assert view.wrong[view.worst]


def test_a_dump_in_another_type(dump, without_a_cause, capsys):
    status, _, err = checked(capsys, dump.astype("<f4"))
    assert (status, "read as float32" in err) == (0, True)
    status, _, err = checked(capsys, dump.astype(np.float32).astype(bfloat16))
    assert (status, "seems to hold bfloat16" in err) == (1, True)
    err = checked(capsys, dump.astype("<f8"))[2]
    assert all(part in err for part in ("has 202752 bytes", "take 50688 bytes", "would fit float64"))


def test_wrong_dtypes_and_sizes_are_named(dump, capsys):
    assert "set the dtype to float16" in checked(capsys, dump, "--dtype bfloat16")[2]
    assert "has 50686 bytes" in checked(capsys, dump.ravel()[1:])[2]
    assert "fmap.bin has 192192 bytes" in ascend(capsys, f"conv-bias 4{RUNNER[1:]}")[2]


@pytest.mark.parametrize(
    ("arguments", "cin"), [(f"{GENERATOR} float16", 21), (RUNNER, 32), (f"{RUNNER}, 0", 32)]
)
def test_the_viewers_data(dump, arguments, cin):
    dump[2, 1, 1, 4, 3, 2] -= 64
    dump.tofile("out.bin")
    view = load_conv_bias("data", arguments, dump="out.bin")
    assert (view.input.shape, view.golden.shape) == ((3, cin, 7, 11, 13), (3, 19, 4, 11, 6))
    assert {a.dtype.name for a in (view.input, view.golden, view.result, view.error)} == {"float32"}
    assert np.argwhere(view.wrong).tolist() == [list(view.worst)] == [[2, 18, 1, 4, 3]]
    assert view.error[view.worst] == pytest.approx(-64, abs=0.1)
    assert view.report.startswith("Compare failed. Error count: 1\n")


def test_the_viewer_without_a_dump(folder, capsys):
    assert not is_conv_bias_folder("data")
    ascend(capsys, f"gen-data {GENERATOR} bfloat16")
    assert is_conv_bias_folder("data")
    view = load_conv_bias(Path("data"), f"{GENERATOR} bfloat16")
    assert view.report.startswith("Compare success.\nNo kernel was tested: golden.bin was compared with")
    assert (view.wrong.any(), view.input.dtype) == (False, np.float32)
    assert (
        view.golden[1, 17, 2, 3, 4]
        == np.fromfile("data/golden.bin", "<f4").reshape(GOLDEN_SHAPE)[1, 2, 1, 3, 4, 1]
    )
    with pytest.raises(ValueError, match="got 0 arguments; give the generator's 19"):
        load_conv_bias("data", "")
