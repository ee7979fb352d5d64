"""Both snippets are run, the command through a real shell, and must give what the library gives."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

import napari_interp as ni
from napari_interp._cli.main import main
from napari_interp._explain.compare.planning import plan_compare
from napari_interp._explain.compare.sheet import draw_sheet
from napari_interp._recipes.snippets import as_command, as_python
from napari_interp._recipes.steps import FromFile, FromLayer
from napari_interp._samples.synthetic_dicom import write_series
from tests.cli.running import AFFINE, CT, MASK
from tests.kernels.inputs import close, noise, same
from tests.recipes.building import step

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the commands are for a POSIX shell")

SCAN = FromFile(Path("ct.nrrd"), "image")
GRID, WEIGHTS = noise(3, 4, 5, 3), noise(2, 1, 3, 3)
NAMES = ['it\'s "so"', "two\nlines", "$(touch made) `touch made`; touch made", "-minus", "肝 *\\"]


@pytest.fixture(autouse=True)
def ct(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ni.write(ni.Volume(CT, AFFINE), "ct.nrrd")
    np.save("grid.npy", GRID)
    np.save("weights.npy", WEIGHTS)
    return ni.reorient(ni.Volume(CT, AFFINE))


def from_python(recipe, layers=()):
    scope = {"viewer": SimpleNamespace(layers={name: SimpleNamespace(data=v.data) for name, v in layers})}
    exec(as_python(recipe), scope)
    return scope["result"]


def run_commands(*recipes, layers=()):
    """The shell splits the words, and hands them back to be run in this process."""
    text, unsaved = as_command(*recipes)
    for name, file in unsaved.items():
        ni.write(dict(layers)[name], file)
    script = f"napari-interp() {{ printf '%s\\0' \"$@\"; printf '\\1'; }}\n{text}"
    printed = subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout.decode()
    for words in printed.split("\1")[:-1]:
        assert main(words.split("\0")[:-1]) == 0


def check(recipe, expected, layers=()):
    run_commands(recipe, layers=layers)
    for result in (from_python(recipe, layers), ni.read("result.nii.gz", kind=expected.kind)):
        assert (result.kind, result.data.dtype) == (expected.kind, expected.data.dtype)
        close(result.data, expected.data, 5e-3)
        close(result.affine, expected.affine)
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("command", "settings", "expected"),
    [
        (
            "resize",
            {"size": (4, 5, 6), "antialias": True, "align_corners": False},
            lambda v: ni.resize(v, size=(4, 5, 6), antialias=True),
        ),
        (
            "resample",
            {"spacing": tuple(np.float64([1, 0.7, 2])), "dtype": "int16"},
            lambda v: ni.resample(v, spacing=(1, 0.7, 2), dtype="int16"),
        ),
        (
            "warp",
            {"rotate": (0.0, -1e-7, -20.0), "fill": float("nan")},
            lambda v: ni.warp(v, ni.make_transform(v, rotate=(0, 0, -20)), fill=np.nan),
        ),
        (
            "warp",
            {"elastic": 1.0, "seed": 3, "fill": -np.inf},
            lambda v: ni.warp(v, ni.make_transform(v, elastic=1, seed=3), fill=-np.inf),
        ),
        ("warp", {"rotate": (0.0, 0.0, 0.0), "transform": []}, lambda v: ni.resize(v, scale=1)),
        (
            "warp",
            {"matrix": "1 0 0 .5\n0 1 0 0\n0 0 1 0"},
            lambda v: ni.warp(v, ni.Affine(np.eye(4) + np.eye(4, k=3) / 2)),
        ),
        (
            "warp",
            {"grid": Path("grid.npy"), "align_corners": True, "grid_orientation": "RAS"},
            lambda v: ni.warp(v, GRID, align_corners=True, grid_orientation="RAS"),
        ),
        (
            "crop",
            {"box": (1, 4, 0, 5, 2, 6), "margin": 0.5},
            lambda v: ni.crop(v, box=((1, 4), (0, 5), (2, 6)), margin=0.5),
        ),
        ("filter", {"name": "gaussian", "sigma": (2.0, 2.0, 2.0)}, lambda v: ni.gaussian(v, sigma=2)),
        (
            "filter",
            {"name": "sobel", "axis": 2, "padding": "1"},
            lambda v: ni.apply_filter(v, "sobel", axis=2),
        ),
        (
            "filter",
            {"kernel": "-1,0,1\n-2,0,2 # $(touch made)", "padding": "0 2 2"},
            lambda v: ni.convolve(v, [[-1, 0, 1], [-2, 0, 2]], padding=(0, 2, 2)),
        ),
        (
            "filter",
            {"weights": Path("weights.npy"), "bias": -0.5},
            lambda v: ni.convolve(v, WEIGHTS, bias=-0.5),
        ),
    ],
)
def test_one_step(ct, command, settings, expected):
    check(step(command, SCAN, settings), expected(ct))


def test_a_chain_of_labels_with_a_reference(ct):
    ni.write(mask := ni.Volume(MASK, AFFINE, "labels"), "mask.nrrd")
    finer = step("resize", SCAN, {"scale": (3.0, 3.0, 3.0)})
    moved = step("warp", FromFile(Path("mask.nrrd"), "labels"), {"shift": (1.0, 0.0, 0.0)})
    expected = ni.warp(mask, ni.make_transform(mask, shift=(1, 0, 0)))
    check(step("resample", moved, {"like": finer}), ni.resample_like(expected, ni.resize(ct, scale=3)))


def test_a_mask_that_was_opened_as_an_image_is_blended():
    ni.write(ni.Volume(MASK, AFFINE, "labels"), "mask.nrrd")
    part = step("crop", FromFile(Path("mask.nrrd"), "image"), {"size": (4, 4, 4)})
    expected = ni.resize(
        ni.crop(ni.reorient(ni.Volume(MASK, AFFINE)), size=4), scale=2, interpolation="linear"
    )
    check(step("resize", part, {"scale": (2.0, 2.0, 2.0), "interpolation": "linear"}), expected)


def test_a_spacing_that_only_the_source_was_given_stays_its_own(ct):
    source = FromFile(Path("ct.nrrd"), "image", {"spacing": (3.0, 2.0, 2.0)})
    check(
        step("resample", source, {"like": SCAN}), ni.resample_like(ni.read("ct.nrrd", **source.options), ct)
    )


def test_reading_options_reach_source_and_reference(tmp_path):
    for number in (1, 2):
        write_series(ni.Volume(CT + number, np.diag([2, 1, 1, 1])), tmp_path / "study", number=number)
    source = FromFile(Path("study"), "image", {"series": "2"})
    reference = FromFile(Path("study"), "image", {"series": "1", "spacing": (1.0, 1.0, 1.0)})
    volumes = [ni.reorient(ni.read("study", **part.options)) for part in (source, reference)]
    check(step("resample", source, {"like": reference}), ni.resample_like(*volumes))


@pytest.mark.parametrize("name", NAMES)
def test_file_names_stay_text(ct, name):
    shutil.copy("ct.nrrd", scan := Path(f"{name}.nrrd"))
    sitk.WriteTransform(sitk.TranslationTransform(3, (1, -0.5, 0.5)), "shift.tfm")
    shutil.copy("shift.tfm", affine := Path(f"{name}.tfm"))
    settings = {"transform": [affine, affine], "like": FromFile(scan, "image"), "padding_mode": "reflection"}
    expected = ni.warp(ct, [ni.read_transform(affine)] * 2, padding_mode="reflection")
    check(step("warp", FromFile(scan, "image"), settings), expected)


@pytest.mark.parametrize("name", NAMES)
def test_layer_names_stay_text(name):
    volume = ni.reorient(ni.Volume(CT, AFFINE), "SAL")
    layer = FromLayer(name, "image", volume.affine.tolist(), "SAL")
    check(step("filter", layer, {"name": "sobel"}), ni.apply_filter(volume, "sobel"), [(name, volume)])


@pytest.mark.parametrize(
    ("settings", "call"),
    [
        ({"operation": "warp", "scale": (1.0, 1.0, 1.0)}, lambda v: ((ni.warp, v, ni.Affine(np.eye(4))), {})),
        (
            {"operation": "warp", "grid": Path("grid.npy"), "view": "precision"},
            lambda v: ((ni.warp, v, GRID), {"view": "precision"}),
        ),
        ({"operation": "resize", "scale": (1.0, 2.0, 3.0)}, lambda v: ((ni.resize, v), {"scale": (1, 2, 3)})),
        ({"operation": "filter", "sigma": (2.0, 2.0, 2.0)}, lambda v: ((ni.gaussian, v), {"sigma": 2})),
    ],
)
def test_comparisons(ct, settings, call):
    recipe, (args, options) = step("compare", SCAN, settings), call(ct)
    layers, expected = from_python(recipe), ni.compare(*args, **options)
    assert list(layers) == list(expected)
    for name, layer in layers.items():
        close(layer.data, expected[name].data, 1e-3)
    run_commands(recipe)
    with Image.open("result.png") as sheet:
        same(np.array(sheet), np.array(draw_sheet(plan_compare(*args, **options), "axial", None, None)[0]))


def test_a_layer_keeps_its_description():
    description = {"labels": [{"value": 1, "name": NAMES[0]}], "space": "mni"}
    volume = ni.reorient(ni.Volume(MASK, AFFINE, "labels"))
    layer = FromLayer("mask", "labels", volume.affine.tolist(), "IPL", description=description)
    result = from_python(step("resize", layer, {"scale": (2.0, 2.0, 2.0)}), [("mask", volume)])
    assert result.description.as_plain() == description


def test_on_windows_commands_suit_cmd_and_powershell(ct, monkeypatch):
    scan = FromFile(Path("it's a (1) & 50% scan.nrrd"), "image")
    shutil.copy("ct.nrrd", scan.path)
    recipe = step(
        "resize", step("filter", scan, {"kernel": "-1 0 1\n-2 0 2 # $x"}), {"scale": (2.0, 1.0, 1.0)}
    )
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        lines = as_command(recipe)[0].split("\n")
    assert lines[0].startswith(f'napari-interp filter "{scan.path}" step1.nii.gz --kernel "[[[-1.0, 0.0, ')
    assert lines[1:] == ["napari-interp resize step1.nii.gz result.nii.gz --scale 2 1 1"]
    for line in lines:
        assert main(shlex.split(line)[1:]) == 0
    expected = ni.resize(ni.convolve(ct, [[-1, 0, 1], [-2, 0, 2]]), scale=(2, 1, 1))
    close(ni.read("result.nii.gz").data, expected.data, 5e-3)


@pytest.mark.parametrize("name", ["$(touch made)", "a $HOME", "%PATH%", "a`b", "a\u201db", 'a"b', "a\nb"])
def test_on_windows_a_name_that_a_shell_would_read_is_refused(monkeypatch, name):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(ValueError, match="use Copy as Python"):
        as_command(step("filter", FromFile(Path(name), "image"), {"name": "sobel"}))


def test_a_part_that_is_used_twice_is_made_once():
    recipe = SCAN
    for _ in range(50):
        recipe = step("resample", recipe, {"like": recipe})
    assert as_python(recipe).count("resample_like") == as_command(recipe)[0].count("--like") == 50
