import errno
import itertools
from pathlib import Path

import numpy as np
import pytest

from tests.ascend.commands import GENERATOR, RUNNER, ascend

EXAMPLE = "32 64 1 32 48 128 1 1 1 1 1 1 1 1 1 0 0 0", "32 1 4 32 48 16 128 1 1 1 1 1 1 1 1 1 0 0 0 0"


def contents(folder="data"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def unpacked_map(name, dtype, batch, channels, depth, height, width):
    """Channel by channel, without the package's layout code."""
    stored = np.fromfile(name, dtype).reshape(batch, depth, -1, height, width, 16).astype(np.float32)
    logical = np.stack([stored[:, :, c // 16, :, :, c % 16] for c in range(channels)], axis=1)
    assert stored.shape[2] == (channels + 15) // 16
    assert np.count_nonzero(stored) == np.count_nonzero(logical)
    return logical


def unpacked_weight(dtype, cout, cin, kd, kh, kw):
    cin1 = (cin + 15) // 16
    stored = np.fromfile("data/weight.bin", dtype).reshape(kd * cin1 * kh * kw, -1, 16, 16)
    logical = np.empty((cout, cin, kd, kh, kw), np.float32)
    for o, i, d, h, w in itertools.product(*map(range, logical.shape)):
        logical[o, i, d, h, w] = stored[((d * cin1 + i // 16) * kh + h) * kw + w, o // 16, o % 16, i % 16]
    assert np.count_nonzero(stored) == np.count_nonzero(logical)
    return logical


@pytest.mark.parametrize(("dtype", "bias_dtype", "bits"), [("float16", "<f2", 11), ("bfloat16", "<f4", 8)])
@pytest.mark.parametrize(("generator", "runner"), [(GENERATOR, RUNNER), EXAMPLE])
def test_the_files_agree_with_pytorch(folder, capsys, generator, runner, dtype, bias_dtype, bits):
    torch = pytest.importorskip("torch")
    assert ascend(capsys, f"gen-data {generator} {dtype}")[::2] == (0, "")
    n = list(map(int, generator.split()))
    fmap, weight = unpacked_map("data/fmap.bin", dtype, *n[:5]), unpacked_weight(dtype, n[5], n[1], *n[6:9])
    bias = np.fromfile("data/bias.bin", bias_dtype).astype(np.float32)
    np.testing.assert_allclose(
        [fmap.mean(), weight.mean(), fmap.std(), weight.std()], [0, 0, 1, 1], atol=0.05
    )
    assert 0.05 < np.abs(bias).max() <= 0.1

    tensors = map(torch.from_numpy, (fmap, weight, bias))
    expected = torch.nn.functional.conv3d(*tensors, stride=n[9:12], dilation=n[12:15], padding=n[15:]).numpy()
    golden = unpacked_map("data/golden.bin", "<f4", *expected.shape)
    assert (np.abs(golden - expected) <= 2.0**-bits * np.abs(expected) + 1e-4).all()
    assert (golden.astype(dtype).astype(np.float32) == golden).all()

    padded = np.pad(expected, [(0, 0), (0, -n[5] % 16), (0, 0), (0, 0), (0, 0)]).astype(dtype)
    padded.reshape(n[0], -1, 16, *expected.shape[2:]).transpose(0, 3, 1, 4, 5, 2).copy().tofile("torch.bin")
    comparing = f"conv-bias {runner} --dtype {dtype}"
    assert ascend(capsys, f"{comparing} --result torch.bin") == (0, "Compare success.\n", "")
    for no_kernel in ("", "--result data/golden.bin"):
        status, out, _ = ascend(capsys, f"{comparing} {no_kernel}")
        assert status == 0 and out.startswith("Compare success.\nNo kernel was tested: ")


def test_exactly_four_files_and_the_runners_arguments(folder, capsys):
    status, out, _ = ascend(capsys, f"gen-data {GENERATOR} bfloat16 --data a/b")
    assert status == 0
    assert out.endswith(f": {RUNNER}\n")
    assert {name: len(data) for name, data in contents("a/b").items()} == {
        "fmap.bin": 3 * 7 * 2 * 11 * 13 * 16 * 2,
        "weight.bin": 2 * 2 * 3 * 3 * 2 * 256 * 2,
        "bias.bin": 19 * 4,
        "golden.bin": 3 * 4 * 2 * 11 * 6 * 16 * 4,
    }


def test_seeds_and_force(dump, capsys):
    first = contents()
    status, _, err = ascend(capsys, f"gen-data {GENERATOR} float16 --seed 1")
    assert (status, "--force" in err, contents()) == (2, True, first)
    ascend(capsys, f"gen-data {GENERATOR} float16 --seed 1 --force")
    assert all(contents()[name] != first[name] for name in first)
    ascend(capsys, f"gen-data {GENERATOR} float16 --force")
    assert contents() == first


def test_a_full_disk_leaves_the_old_files(dump, capsys, monkeypatch):
    first, write, written = contents(), Path.write_bytes, []

    def fill_up(path, data):
        written.append(write(path, data))
        if len(written) == 4:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    status, _, err = ascend(capsys, f"gen-data {GENERATOR} float16 --seed 1 --force")
    assert (status, "No space" in err, contents()) == (2, True, first)


def test_both_commands_warn_about_l1(folder, capsys):
    ones = "1 1 1 1 1 1 1 1 1 0 0 0"
    for line in (f"gen-data 1 1 1 2 9000 1 {ones} float16", f"conv-bias 1 1 1 2 9000 16 1 {ones}"):
        status, _, err = ascend(capsys, line)
        assert status == 0
        assert "weight 512 + input 576000 + bias 64 = 576576" in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"gen-data {GENERATOR}", "got 18 arguments"),
        (f"gen-data {RUNNER}", "18 numbers and then float16 or bfloat16"),
        (f"gen-data {GENERATOR} float32", "choose one of float16, bfloat16"),
        (f"gen-data 0{GENERATOR[1:]} float16", "batch is '0'"),
        (f"gen-data {GENERATOR[:-1]}-1 float16", "pW is '-1'"),
        (f"gen-data {GENERATOR}.5 float16", "pW is '2.5'"),
        (f"gen-data {GENERATOR} float16 --seed -1", "seed is -1"),
        ("gen-data 1 1 2 2 2 1 3 3 3 1 1 1 1 1 1 0 0 0 float16", "the kernel spans 3 x 3 x 3"),
        ("gen-data 9999 999 999 999 999 1 1 1 1 1 1 1 1 1 1 0 0 0 float16", "memory"),
        (f"conv-bias {GENERATOR} float16", "no dtype"),
        (f"conv-bias {GENERATOR} 0", "cin0 is 19"),
        (f"conv-bias {RUNNER}", "found no fmap.bin"),
    ],
)
def test_bad_arguments_write_nothing(folder, capsys, line, message):
    status, out, err = ascend(capsys, line)
    assert (status, out, list(folder.iterdir())) == (2, "", [])
    assert message in err
