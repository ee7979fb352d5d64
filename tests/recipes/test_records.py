"""The records agree with the functions and the manifest, and steps run."""

import inspect
import shlex
from pathlib import Path

import npe2
import numpy as np
import pytest
import SimpleITK as sitk

import napari_interp as ni
from napari_interp._cli.main import make_parser
from napari_interp._io.recognition import format_by_name
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.steps import FromFile, FromLayer
from napari_interp._spatial.plan import PLANNERS, finished
from tests.cli.running import AFFINE, CT, MASK
from tests.kernels.inputs import close, same
from tests.recipes.building import step

each_operation = pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
OFFERED = npe2.PluginManifest.from_distribution("napari-interp").contributions


@pytest.mark.parametrize(
    "operation", [one for one in OPERATIONS.values() if not one.registers], ids=lambda one: one.name
)
def test_every_keyword_is_an_option_with_the_functions_default(operation):
    assert operation.functions[0] in PLANNERS
    for function in reversed(operation.functions):
        parameters = inspect.signature(function).parameters.values()
        keywords = {one.name: one.default for one in parameters if one.kind is one.KEYWORD_ONLY}
        assert keywords.keys() <= operation.options.keys()
    for name, default in keywords.items():
        assert operation.options[name].default == (None if default is inspect.Parameter.empty else default)


def test_a_registration_offers_every_argument_of_register():
    options = OPERATIONS["register"].options
    assert inspect.signature(ni.register).parameters.keys() <= options.keys()
    assert (options["kind"].default, options["kind"].choices) == ("rigid", ("rigid", "affine", "deformable"))


@each_operation
def test_a_form_names_only_options_and_the_manifest_has_its_widget(operation):
    listed = [name for mode in operation.modes.values() for name in (*mode.options, *mode.settings)]
    listed += [name for _, names in operation.sections for name in names]
    assert set(listed) <= operation.options.keys()
    assert operation.widget in [widget.display_name for widget in OFFERED.widgets]


@each_operation
def test_the_examples_in_its_help_are_accepted(operation):
    assert operation.examples
    for example in operation.examples:
        assert make_parser().parse_args([operation.name, *shlex.split(example)]).output


def test_the_manifest_offers_only_suffixes_that_have_a_format():
    suffixes = [suffix for writer in OFFERED.writers for suffix in writer.filename_extensions]
    assert suffixes and all(format_by_name(Path(f"a{suffix}")) for suffix in suffixes)
    patterns = OFFERED.readers[0].filename_patterns
    assert all(any(Path(f"a{suffix}").match(pattern) for pattern in patterns) for suffix in suffixes)


@pytest.fixture
def chain(tmp_path):
    """A recipe with every kind of setting, and what the library gives for it."""
    ni.write(ct := ni.Volume(CT, AFFINE), tmp_path / "ct.nrrd")
    ni.write(mask := ni.Volume(MASK, AFFINE, "labels"), tmp_path / "mask.nrrd")
    scan = FromFile(tmp_path / "ct.nrrd", "image", orientation=None)
    labels = FromFile(tmp_path / "mask.nrrd", "labels", orientation="RAS")
    sitk.WriteTransform(sitk.TranslationTransform(3, (1, -0.5, 0.5)), shift := tmp_path / "shift.tfm")
    cut = step("crop", scan, {"around": labels, "label": 7, "margin": (1.0, 0.0, 2.0)})
    moved = step("warp", cut, {"transform": [shift], "rotate": (0, 0, 5), "like": scan, "fill": -np.inf})
    recipe = step("filter", moved, {"kernel": "1 2 1", "padding": "valid"})
    expected = ni.crop(ct, around=mask, label=7, margin=(1, 0, 2))
    transforms = [ni.make_transform(ct, rotate=(0, 0, 5)), ni.read_transform(shift)]
    expected = ni.warp(expected, transforms, like=ct, fill=-np.inf)
    return recipe, ni.convolve(expected, [1, 2, 1], padding="valid")


def test_a_chain_runs(chain):
    recipe, expected = chain
    same(finished(recipe.plan({})).data, expected.data)
    close(finished(recipe.plan({})).affine, expected.affine)


def test_a_step_on_a_layer_cannot_be_run_without_the_viewer():
    recipe = step("resize", FromLayer('a "b"', "image", np.eye(4).tolist(), "RAS"), {"scale": 2.0})
    with pytest.raises(ValueError, match="no file holds the layer"):
        finished(recipe.plan({}))
