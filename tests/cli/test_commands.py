import io
import re
import shlex
import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

import napari_interp as ni
from napari_interp._cli import session
from napari_interp._cli.main import make_parser
from napari_interp._samples.synthetic_dicom import write_series
from tests import references
from tests.cli.running import AFFINE, CT, MASK, SAMPLES, SPACING, load
from tests.kernels.inputs import close, noise, same


def read_at(points, padding_mode=None, fill=None):
    """By default, only a position beyond the scan's faces gets the fill."""
    index = references.index_of(points, load("ct.nii.gz"))
    values = references.sample(CT, index, padding_mode=padding_mode or "border")
    is_inside = ((index >= -0.5) & (index <= np.array(CT.shape) - 0.5)).all(axis=-1)
    return values if padding_mode else np.where(is_inside, values, CT.min() if fill is None else fill)


def test_info(cli):
    ni.write(ni.Volume(np.int16([[[-5, 0, 9]] * 2]), np.diag([2.5, -1, 0.5, 1])), "small.nrrd")
    assert cli("info small.nrrd").splitlines()[:5] == [
        "shape:       1 x 2 x 3, int16 image",
        "spacing:     2.5 x 1 x 0.5 mm",
        "orientation: RPS",
        "range:       -5 to 9",
        "centre:      0, -0.5, 0.5 (RAS mm)",
    ]
    assert cli("info small.nrrd").endswith("axes grow:   right, posterior, superior (as i, j, k: SPR)\n")
    assert "3 x 2 x 1, int16 labels" in cli("info small.nrrd --labels --orientation ipl")
    assert "4 x 4 x 4 mm" in cli("info small.nrrd --input-spacing 4")


def test_convert_keeps_voxels_and_geometry(cli):
    cli("convert ct.nii.gz ct.nrrd")
    image = sitk.ReadImage("ct.nrrd")
    same(sitk.GetArrayFromImage(image), CT)
    close(image.TransformIndexToPhysicalPoint((1, 2, 3)), (AFFINE @ [3, 2, 1, 1])[:3] * [-1, -1, 1])
    assert not cli.out + cli.err


def test_convert_rounds_and_clips(cli):
    np.save("x.npy", np.float32([[[-3, 1.4, 1.6, 300, np.nan]]]))
    same(cli.result("convert", "--dtype uint8", source="x.npy").data, np.uint8([[[0, 1, 2, 255, 0]]]))


@pytest.mark.parametrize("dtype", ["int32", "float64"])
def test_convert_keeps_digits_that_float32_lacks(cli, dtype):
    np.save("x.npy", values := np.int64([[[2**24 + 1, -(2**30) - 1]]]))
    same(cli.result("convert", f"--dtype {dtype}", source="x.npy").data, values.astype(dtype))


def test_orientation_is_nibabels(cli):
    turned = cli.result("convert", "--orientation sar")
    canonical = nib.as_closest_canonical(nib.load("ct.nii.gz"))
    same(turned.data, np.asarray(canonical.dataobj).T)
    close(turned.affine[:, [2, 1, 0, 3]], canonical.affine)


def test_series_are_listed_and_chosen(cli, tmp_path):
    for number in (3, 5):
        write_series(ni.Volume(CT + number, np.diag([2, 1, 1, 1])), tmp_path / "study", number=number)
    assert "2 series" in cli("info study")
    cli.refuses("convert study out.nii", saying=["study", "series"])
    assert cli.result("convert", "--series 5", source="study").data.max() == CT.max() + 5


def test_resample(cli):
    out = cli.result("resample", "--spacing 0.6 0.7 0.5")
    close(np.linalg.norm(out.affine[:3, :3], axis=0), [0.6, 0.7, 0.5])
    assert out.shape == tuple(np.ceil(SPACING * CT.shape / [0.6, 0.7, 0.5]))
    close(out.data, read_at(references.world(out), "border"), 0.02)


def test_straighten_and_back_like_the_scan(cli):
    straight = cli.result("resample", "--spacing 2 --straighten --fill -1e3 --interpolation linear")
    assert np.count_nonzero(straight.affine[:3, :3]) == 3
    close(straight.data, read_at(references.world(straight), fill=-1000), 0.02)
    cli("resample out.nii back.nii --like ct.nii.gz")
    assert load("back.nii").shape == CT.shape
    close(load("back.nii").affine, AFFINE)


@pytest.mark.parametrize("aligned", [False, True])
def test_resize(cli, aligned):
    out = cli.result("resize", "--size 7 11 13" + " --align-corners" * aligned)
    close(out.data, references.resize(CT, (7, 11, 13), aligned), 1e-3)
    close(out.data, read_at(references.world(out), "border"), 0.02)


def test_dtype(cli):
    out = cli.result("resize", "--scale 1 1 0.5 --dtype int16")
    same(out.data, ((CT[..., ::2] + CT[..., 1::2]) // 2))


def test_labels_gain_no_value(cli):
    out = cli.result("resize", "--scale 2 --labels", source="mask.nii.gz")
    same(out.data, ni.resize(ni.Volume(MASK, AFFINE, "labels"), scale=2, interpolation="shape").data)
    assert not cli.err
    voted = cli.result("warp", "--rotate 5 10 20 --labels --interpolation vote", source="mask.nii.gz")
    assert set(np.unique(voted.data)) == {0, 3, 7, 200}
    cli.result("resize", "--scale 2", source="mask.nii.gz")
    assert cli.err.count("looks like a mask") == cli.err.count("\n") == 1


def test_warp_by_angles_and_distances(cli):
    out = cli.result("warp", "--rotate 0 0 20 --shift -1e0 .5 -.25 --padding-mode reflection")
    points = references.world(out)
    centre = points.mean(axis=(0, 1, 2))
    back = (points - centre - [-1, 0.5, -0.25]) @ Rotation.from_euler("z", 20, degrees=True).as_matrix()
    close(out.data, read_at(back + centre, "reflection"), 0.02)


def test_warp_by_a_typed_matrix(cli):
    out = cli.result("warp", "--matrix '1 0 0 0.5; 0 1 0 -1; 0 0 1 0'")
    close(out.data, read_at(references.world(out) + np.array([0.5, -1, 0])), 0.02)


def test_warp_by_a_grid(cli):
    np.save("grid.npy", grid := noise(1, 4, 5, 3, 3))
    out = cli.result("warp", "--grid grid.npy --padding-mode border --align-corners")
    close(out.data, references.grid_sample(CT[None, None], grid, "bilinear", "border", True)[0, 0], 1e-3)


def test_warp_by_transform_files_is_simpleitks(cli):
    field, affine = SAMPLES / "phantom_warp.nii.gz", SAMPLES / "phantom_affine.tfm"
    flags = "--like ct.nii.gz --transform"
    out = cli.result("warp", flags, field, affine, source=shlex.quote(str(SAMPLES / "phantom_ct.nii.gz")))
    steps = [
        sitk.ReadTransform(affine),
        sitk.DisplacementFieldTransform(sitk.ReadImage(field, sitk.sitkVectorFloat64)),
    ]
    moving = sitk.ReadImage(SAMPLES / "phantom_ct.nii.gz", sitk.sitkFloat32)
    expected = sitk.Resample(
        moving, sitk.ReadImage("ct.nii.gz", sitk.sitkFloat32), sitk.CompositeTransform(steps)
    )
    close(out.data, sitk.GetArrayFromImage(expected), 0.02)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--sigma 1.5", lambda x: ndimage.gaussian_filter(x, 1.5 / SPACING, mode="nearest")),
        (
            "--name mean --size 1 3 5 --padding-mode circular",
            lambda x: ndimage.uniform_filter(x, (1, 3, 5), mode="wrap"),
        ),
        ("--name sobel --axis 1", lambda x: ndimage.sobel(x, 1, mode="nearest") / 32 / SPACING[1]),
        ("--kernel -1,0,2 --bias 5", lambda x: ndimage.correlate1d(x, [-1, 0, 2], mode="nearest") + 5),
        ("--kernel '1|2' --padding valid --method gather", lambda x: x[:-1] + 2 * x[1:]),
        (
            "--kernel 1 --padding '0 0 1' --padding-mode zeros --fill 0",
            lambda x: np.pad(x, [(0, 0), (0, 0), (1, 1)]),
        ),
        (
            "--kernel '1 1' --padding 0 --stride 1 2 1 --dilation 3",
            lambda x: (x[..., :-3] + x[..., 3:])[:, ::2],
        ),
    ],
)
def test_filter(cli, flags, expected):
    close(cli.result("filter", flags).data, expected(CT.astype(float)), 1e-3)


def test_filter_with_several_output_channels(cli):
    np.save("w.npy", weight := noise(2, 1, 3, 1, 3))
    expected = references.conv3d(CT[None, None], weight, padding="same", padding_mode="replicate")[0]
    close(cli.result("filter", "--weights w.npy").data, expected, 1e-3)


def test_force_replaces_even_the_source(cli):
    cli("convert ct.nii.gz ct.nii")
    cli.refuses("convert mask.nii.gz ct.nii", saying=["ct.nii", "--force"])
    cli("filter ct.nii ct.nii --kernel 2 --force")
    close(load("ct.nii").data, 2.0 * CT)


def test_paths_with_spaces_and_other_scripts(cli, tmp_path):
    (tmp_path / "мои сканы").mkdir()
    for suffix in (".nii.gz", ".nrrd", ".mhd", ".ome.tif", ".npy"):
        cli("convert ct.nii.gz", f"мои сканы/肝  臓{suffix}")
        same(cli.result("convert", source=f"'мои сканы/肝  臓{suffix}'").data, CT)
    cli.refuses("info", "мои сканы/нет  файла.nii", saying=["мои сканы/нет  файла.nii: No such file"])


@pytest.mark.parametrize(
    ("flags", "rows", "cells"),
    [
        ("", 8, 4),
        ("--rebuild-grid --plane coronal --slice 0 --window 'soft tissue'", 8, 4),
        ("--view precision --twist 30", 4, 4),
        ("--operation resize", 2, 2),
        ("--operation resize --view matrix --size 9", 1, 3),
        ("--operation filter --kernel '1 2 1'", 4, 4),
    ],
)
def test_compare(cli, flags, rows, cells):
    table = re.findall(r"(?m)\d +[\d.e+-]+$", cli(f"compare ct.nii.gz sheet.png {flags}"))
    assert len(table) == rows
    with Image.open("sheet.png") as sheet:
        assert sheet.width // 400 == cells


def test_compare_tables_one_slice(cli):
    np.save("x.npy", np.float32([[[0, 30]]]))
    line = cli("compare x.npy x.png --operation resize --size 1 1 4").splitlines()[1]
    assert line.split() == ["True", "-", "False", "2.5", "1.768"]


def test_a_plane_is_the_patients_in_any_axis_order(cli):
    cli("compare ct.nii.gz a.png --operation resize --scale 1 --plane sagittal --slice 0")
    cli("compare ct.nii.gz b.png --operation resize --scale 1 --plane sagittal --slice 0 --orientation LSA")
    with Image.open("a.png") as first, Image.open("b.png") as second:
        same(np.array(first), np.array(second))


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_is_for_terminals(cli, monkeypatch, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(session, "BAR_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", screen)
    cli.result("resize", "--scale 2")
    assert re.findall(r"(\w+): +0%", screen.getvalue()) == ["reading", "computing", "writing"] * terminal
    assert bool(screen.getvalue()) == terminal


def parsers(parser):
    yield parser
    for action in parser._actions:
        if isinstance(action.choices, dict) and action.nargs == "A...":
            for child in action.choices.values():
                yield from parsers(child)


def test_every_command_has_examples_that_parse():
    root = make_parser()
    for parser in parsers(root):
        examples = re.findall(r"(?m)^  napari-interp( \S.*?)(?:  .*)?$", parser.format_help())
        assert examples, parser.prog
        for example in examples:
            assert "COMMAND" in example or callable(root.parse_args(shlex.split(example)).run)


def test_only_the_version_asks_for_the_compiled_loops(cli, monkeypatch):
    monkeypatch.setattr("napari_interp._cli.main.slowness", lambda: print("asked") or "100% slower")
    assert "asked" not in cli("info ct.nii.gz")
    assert cli("--version").splitlines() == [ni.__version__, "asked", "100% slower"]


def test_neither_qt_nor_napari_nor_jinja_is_imported(cli):
    script = """
import sys
from napari_interp._cli.main import main
assert not main("info ct.nii.gz".split())
for line in ["convert", "resample --spacing 1", "resize --scale 2", "warp --twist 9", "filter", "compare"]:
    command, *flags = line.split()
    output, backend = command + (".png" if command == "compare" else ".nii"), ["--backend", "numpy"]
    assert not main([command, "ct.nii.gz", output, *flags, *backend * (command != "convert")])
assert not {"napari", "magicgui", "qtpy", "PyQt6", "PySide6", "vispy", "jinja2"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
