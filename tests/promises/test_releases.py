"""Programs written against a release keep working, and the files that it wrote keep opening."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from napari_interp._cli.main import main
from napari_interp._io.files import load
from tests.promises import program
from tests.promises.pin import RELEASES, STORED, SUFFIXES
from tests.promises.surface import surface

each_release = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda path: path.name)


def then_and_now(release, part):
    return json.loads((release / "surface.json").read_text(encoding="utf-8"))[part], surface()[part]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return program.results(tmp_path_factory.mktemp("program"))


def test_the_releases_are_pinned():
    assert {"dcc564e", "e7f10e3"} <= {release.name for release in RELEASES.iterdir()}


CORRECTED_DEFAULTS = {
    "napari_interp.read": ["kind"],
    "napari_interp.resample": ["antialias"],
    "napari_interp.resample_like": ["antialias", "padding_mode"],
    "napari_interp.warp": ["padding_mode"],
    "napari_interp.functional.interpolate": ["mode"],
}
"""The changelog gives the upgrade step for each."""


@each_release
def test_signatures_only_gain_optional_arguments(release):
    then, now = then_and_now(release, "signatures")
    for function, parameters in then.items():
        today = {name: (place, kind, default) for place, (name, kind, default) in enumerate(now[function])}
        for place, (name, kind, default) in enumerate(parameters):
            new_place, new_kind, new_default = today.pop(name)
            if (name, default) == ("padding_mode", "'replicate'"):
                default = "'border'"  # The same rule, under its other name.
            assert new_default == default or name in CORRECTED_DEFAULTS.get(function, ()), (function, name)
            if kind == "KEYWORD_ONLY":
                assert new_kind in ("KEYWORD_ONLY", "POSITIONAL_OR_KEYWORD"), (function, name)
            else:
                assert new_kind == kind and (new_place == place or kind == "VAR_KEYWORD"), (function, name)
        assert all(default is not None for _, _, default in today.values()), function


@each_release
def test_commands_only_gain_flags(release):
    then, now = then_and_now(release, "commands")
    for command, taken in then.items():
        before = taken["positional"]
        # A last file that has become a list of files still takes one.
        widened = [*before[:-1], "*"] if before[-1:] == ["None"] else before
        assert now[command]["positional"] in (before, widened), command
        assert now[command]["flags"].items() >= taken["flags"].items(), command


@each_release
def test_widgets_and_samples_keep_their_names(release):
    then, now = then_and_now(release, "plugin")
    for part, names in then.items():
        assert set(names) <= set(now[part])


@each_release
def test_a_program_gets_the_same_results(release, results):
    with np.load(release / "results.npz") as pinned:
        assert len(pinned) > 50
        for name, expected in pinned.items():
            assert (results[name].shape, results[name].dtype) == (expected.shape, expected.dtype), name
            # Another processor may round a sum differently, and so move an integer result at a tie.
            slack = 1 if expected.dtype == np.int16 else 1e-5 * np.abs(expected.astype(float)).max()
            np.testing.assert_allclose(results[name], expected, rtol=0, atol=slack, err_msg=name)


@each_release
@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("name", STORED)
def test_stored_files_open_whole(release, name, suffix):
    opened, expected = load(release / f"{name}{suffix}").volume, STORED[name]()
    assert (opened.kind, opened.data.dtype) == (expected.kind, expected.data.dtype)
    np.testing.assert_array_equal(opened.data, expected.data)
    np.testing.assert_allclose(opened.affine, expected.affine, rtol=0, atol=1e-12)


@pytest.fixture
def work(tmp_path, monkeypatch):
    """The recipes, results and Ascend cases that the commands of e7f10e3 left."""
    monkeypatch.chdir(shutil.copytree(RELEASES / "e7f10e3" / "work", tmp_path / "work"))


@pytest.mark.parametrize("recipe", ["prepare", "turn", "flirt"])
def test_a_stored_recipe_gives_the_same_results(recipe, work):
    assert main(["run", f"{recipe}.json", "cases", "--out", "again"]) == 0
    for name in ("a.nrrd", "a_mask.nrrd"):
        then, now = (load(Path(folder, name)).volume for folder in (recipe, "again"))
        np.testing.assert_allclose(now.data, then.data, rtol=0, atol=1e-5 * np.abs(then.data).max())
        np.testing.assert_allclose(now.affine, then.affine, rtol=0, atol=1e-9)


def test_a_stored_ledger_still_marks_the_results_as_a_runs_own(work):
    assert main(["run", "turn.json", "cases", "--out", "prepare"]) == 0
    assert load(Path("prepare/a.nrrd")).volume.shape == program.scan().shape


@pytest.mark.parametrize("case", ["upsample", "sampler"])
def test_a_stored_ascend_case_is_compared(case, work):
    assert main(["ascend", "compare", "--data", case, "--result", f"{case}/golden.bin"]) == 0
