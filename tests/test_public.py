"""What a user meets first: the public functions' definitions, documentation, errors and warnings."""

import ast
import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import napari_interp as ni
from napari_interp import ascend, functional, ndimage, testing
from tests.kernels.inputs import noise
from tests.names import own_names

PUBLIC = {
    name: getattr(module, name)
    for module in (ni, functional, ndimage, testing, ascend)
    for name in own_names(module)
}
SCAN = ni.Volume(noise(4, 5, 6), np.diag([2, 1, 1, 1]))


@pytest.mark.parametrize("name", PUBLIC)
def test_it_is_a_plain_definition_that_documents_everything(name):
    item = PUBLIC[name]
    module = ast.parse(Path(inspect.getsourcefile(item)).read_text(encoding="utf-8"))
    (definition,) = [node for node in module.body if getattr(node, "name", "") == name]
    assert inspect.isclass(item) or not definition.decorator_list
    text = inspect.getdoc(item)
    described = re.findall(r"(?m)^\**(\w+(?:, \w+)*)(?: : .*)?\n    \S", text)
    assert set(inspect.signature(item).parameters) <= set(", ".join(described).split(", "))
    assert ">>> " in text and not re.search(r"docs/|\.md\b", text)
    assert inspect.isclass(item) or name.startswith("write") or "\nReturns\n" in text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ni.resize(SCAN, spacing=2), r"^resize\(\) got an unexpected keyword argument 'spacing'"),
        (lambda: ni.warp(SCAN), r"^warp\(\) missing"),
        (lambda: ni.compare(ni.gaussian, SCAN), r"^gaussian\(\): missing .*'sigma'"),
        (lambda: ni.warp(SCAN, np.eye(4).tolist()), r"^transform holds bare numbers; give Affine\(matrix\)"),
    ],
)
def test_errors_use_the_names_that_were_typed(call, message):
    with pytest.raises(TypeError, match=message):
        call()


@pytest.mark.parametrize("name", ["rotate", "shift", "shear"])
def test_one_angle_or_distance_for_three_axes_is_refused(name):
    with pytest.raises(ValueError, match=f"{name} is 15, which names no axis; give three .* 0, 0, 15"):
        ni.make_transform(SCAN, **{name: 15})


@pytest.mark.parametrize("unused", [{"sigma": 9}, {"sigma": (2, 2, 3)}, {"axis": 1}, {"amount": 2}])
def test_an_argument_that_a_filter_does_not_use_is_refused(unused):
    with pytest.raises(ValueError, match=f"{next(iter(unused))} is .* the filter mean does not use"):
        ni.apply_filter(SCAN, "mean", **unused)
