"""Each error is one line that names the file and the cause, and leaves every file as it was."""

import os
import signal
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from tests.cli.running import CT, files
from tests.full_disk import file_size_limit

FORMATS = [".nii.gz", ".nii", ".nrrd", ".mha", ".ome.tif", ".npy"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("damage", ["truncated", "empty", "mislabelled", "missing"])
def test_damaged_files(cli, suffix, damage):
    cli(f"convert ct.nii.gz scan{suffix}")
    path = Path(f"scan{suffix}")
    whole = path.read_bytes()
    path.write_bytes(
        {"truncated": whole[: len(whole) // 2], "mislabelled": b"a letter\n" * 99}.get(damage, b"")
    )
    if damage == "missing":
        path.unlink()
    cli.refuses(f"resize {path} out.nii --scale 2", saying=[f"error: {path}: "])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"dim": [3, 30000, 30000, 30000, 1, 1, 1, 1]}, "header describes"),
        ({"srow_x": [0, 0, 0, 0]}, "singular"),
        ({"srow_y": [np.nan, 1, 0, 0]}, "not finite"),
        ({"sform_code": 0, "qform_code": 1, "pixdim": [1, 0, 1, 1, 1, 1, 1, 1]}, "spacing"),
        ({"sform_code": 0, "qform_code": 1, "pixdim": [1, np.nan, 1, 1, 1, 1, 1, 1]}, "spacing"),
        ({"sform_code": 0, "qform_code": 1, "pixdim": [1, 1e30, 1, 1, 1, 1, 1, 1]}, "spacing"),
    ],
)
def test_bad_headers(cli, fields, cause):
    header = nib.Nifti1Image(CT, np.eye(4)).header
    for name, value in ({"vox_offset": 352} | fields).items():
        header[name] = value
    Path("bad.nii").write_bytes(header.binaryblock + bytes(4) + CT.tobytes())
    cli.refuses("resample bad.nii out.nii --spacing 1", saying=["bad.nii", cause])


@pytest.mark.parametrize("line", ["resize ct.nii.gz o.nii --scale 2", "compare ct.nii.gz o.png"])
def test_a_bad_back_end_is_not_blamed_on_the_input(cli, line):
    cli.refuses(f"{line} --backend gpu", saying=["error: backend is 'gpu'; choose one of"])


@pytest.mark.parametrize("suffix", [".nhdr", ".mhd"])
def test_detached_data_that_is_missing_or_elsewhere(cli, suffix):
    cli(f"convert ct.nii.gz scan{suffix}")
    Path("inner").mkdir()
    header, moved = Path(f"scan{suffix}").read_text(), Path("inner", f"scan{suffix}")
    moved.write_text(header)
    cli.refuses("info", moved, saying=[moved.name, "scan.raw", "missing"])
    moved.write_text(header.replace("scan.raw", "../scan.raw"))
    cli.refuses("info", moved, saying=[str(moved), "outside"])


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("resample ct.nii.gz o.nii", ["spacing", "like"]),
        ("resample ct.nii.gz o.nii --spacing 0", ["ct.nii.gz", "above 0"]),
        ("resample ct.nii.gz o.nii --spacing nan", ["finite"]),
        ("resample ct.nii.gz o.nii --spacing 1e9", ["spacing"]),
        ("resample ct.nii.gz o.nii --spacing 1e-7", ["limit"]),
        ("resample ct.nii.gz o.nii --spacing 1 1", ["spacing is (1.0, 1.0)", "one number or 3"]),
        ("resample ct.nii.gz o.nii --spacing 0,5", ["--spacing", "0,5"]),
        ("resample ct.nii.gz o.nii --spacing 1 --like mask.nii.gz", ["spacing cannot be used with like"]),
        ("resample ct.nii.gz o.nii --like none.nii", ["error: none.nii: No such file"]),
        ("resize ct.nii.gz o.nii --size 9000", ["ct.nii.gz", "of memory", "OME-Zarr"]),
        ("resize ct.nii.gz o.nii --size 2 --scale 2", ["exactly one"]),
        ("resize ct.nii.gz o.nii --sca 2", ["--sca"]),
        ("resize mask.nii.gz o.nii --scale 2 --labels --interpolation cubic", ["nearest or vote"]),
        ("resize ct.nii.gz o.nii --scale 2 --series 1", ["only DICOM"]),
        ("resize ct.nii.gz o.nii --scale 2 --orientation RAL", ["'RAL'"]),
        ("resize ct.nii.gz o.nii --scale 2 --input-spacing 1 2", ["one number or 3"]),
        ("warp ct.nii.gz o.nii --interpolation area", ["interpolation is 'area'", "spline, vote"]),
        ("warp ct.nii.gz o.nii --scale 1e-320", ["ct.nii.gz"]),
        ("warp ct.nii.gz o.nii --matrix '1 0 0; 0 1 0; 0 0 1'", ["3 x 3", "rows of 4"]),
        ("warp ct.nii.gz o.nii --transform mask.nii.gz", ["mask.nii.gz: ", "no 3-D field"]),
        ("warp ct.nii.gz o.nii --grid mask.nii.gz", ["error: mask.nii.gz", ".npy"]),
        ("warp ct.nii.gz o.nii --grid g.npy --twist 3", ["twist cannot be used with grid"]),
        ("filter ct.nii.gz o.nii --sigma 1e6", ["sigma", "limit"]),
        ("filter ct.nii.gz o.nii --kernel 1 --sigma 3", ["sigma cannot be used"]),
        ("filter ct.nii.gz o.nii --name mean --size 7 --padding valid", ["the kernel spans"]),
        ("filter ct.nii.gz o.nii --kernel ''", ["empty"]),
        ("filter ct.nii.gz o.nii --padding full", ["'full'", "same"]),
        ("filter mask.nii.gz o.nii --labels", ["invent labels"]),
        ("convert mask.nii.gz o.nii --labels --dtype bool", ["dtype is 'bool'", "uint8"]),
        ("convert ct.nii.gz o.nii --labels --dtype uint8", ["cannot hold"]),
        ("convert ct.nii.gz o.jpg", ["o.jpg", ".nii.gz"]),
        ("convert ct.nii.gz nowhere/o.nii", ["nowhere", "does not exist"]),
        ("convert ct.nii.gz ct.nii.gz", ["--force"]),
        ("convert '' o.nii", ["empty"]),
        ("convert ct.nii.gz o.nii --scheduler here", ["o.nii", ".ome.zarr"]),
        ("compare ct.nii.gz o.jpg", ["o.jpg", ".png"]),
        ("compare ct.nii.gz o.png --slice 99", ["99", "from 0 to"]),
        ("compare ct.nii.gz o.png --operation warp --sigma 2", ["--sigma", "--operation"]),
        ("compare ct.nii.gz o.png --padding-mode border", ["padding_mode", "leave it out"]),
        ("compare ct.nii.gz o.png --view matrix", ["no matrix form"]),
        ("view none.nii", ["none.nii"]),
        ("shrink", ["shrink", "resize"]),
    ],
)
def test_bad_arguments(cli, line, saying):
    cli.refuses(line, saying=saying)


def test_an_error_does_not_name_a_file_that_was_only_to_be_written(cli):
    np.save("a.npy", np.ones((1, 1, 4, 4, 4)))
    np.save("b.npy", np.ones((2, 1, 4, 4, 4)))
    cli.refuses("diagnose a.npy b.npy --residual r.npy", saying=["error: a.npy: "])


def test_a_read_only_folder(cli, monkeypatch):
    # The superuser may write anywhere, so the system's answer is stood in for.
    Path("locked").mkdir()
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "locked")
    cli.refuses("convert ct.nii.gz locked/o.nii", saying=["o.nii", "read-only"])
    cli.refuses("compare ct.nii.gz locked/o.png", saying=["o.png", "read-only"])


@posix
@pytest.mark.parametrize(
    "line", [*(f"resize ct.nii.gz o{s} --scale 3" for s in FORMATS), "compare ct.nii.gz o.png"]
)
def test_a_destination_that_fills_up(line, cli):
    output = line.split()[2]
    Path(output).write_text("the last result")
    with file_size_limit(4000):
        cli.refuses(f"{line} --force --backend numpy", saying=[f"error: {output}: "])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize("line", ["", "view --demo", "view ct.nii.gz"])
def test_no_display(cli, monkeypatch, line):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    cli.refuses(line, saying=["no display", "napari-interp compare"])


@pytest.mark.skipif(sys.platform != "linux", reason="the advice is for Linux")
def test_qt_that_cannot_start(cli, monkeypatch):
    pytest.importorskip("PyQt6")
    monkeypatch.setenv("WAYLAND_DISPLAY", "unused")
    monkeypatch.setenv("QT_QPA_PLATFORM", "no-such-plugin")
    cli.refuses("view", saying=["Qt cannot open a window", "libxcb-cursor0"])


@posix
def test_ctrl_c_while_writing(cli):
    output, begun = ("o.zarr", ".partial-*/.writing") if find_spec("zarr") else ("o.nii.gz", ".partial-*")
    before = files()
    line = f"-m napari_interp resize ct.nii.gz {output} --size 200 300 300 --backend numpy"
    with subprocess.Popen(
        [sys.executable, *line.split()],
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs ignore the signal, and pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(Path().glob(begun)):
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == "napari-interp: interrupted; nothing was written\n"
    assert process.returncode == 130
    assert files() == before


@posix
def test_a_reader_that_has_had_enough_is_no_error_of_the_input(cli):
    command = [sys.executable, "-m", "napari_interp", "info", "ct.nii.gz"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        assert process.stderr.read() == ""
    assert process.returncode == 141
