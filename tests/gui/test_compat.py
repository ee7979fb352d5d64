"""The plugin in a napari that has renamed the private names that we use."""

import ast
import inspect
import pkgutil
import sys
from pathlib import Path

import numpy as np
import pytest

import napari_interp as ni
from tests.gui.driving import WIDGETS, on_screen, pump, scan

pytestmark = pytest.mark.unstyled

_SLICING = "napari.layers._scalar_field._slice"
_COLOURS = "napari.utils.colormaps:DirectLabelColormap"
HIDDEN = {
    "the outer names": [
        "napari.window:Window._qt_viewer",
        "napari._qt.dialogs.confirm_close_dialog",
        _SLICING,
        f"{_COLOURS}._array_map",
    ],
    "the scene": [
        "napari._vispy.canvas:VispyCanvas.central_widget",
        f"{_SLICING}:_ScalarFieldSliceRequest._project_thick_slice",
        f"{_COLOURS}._num_unique_colors",
    ],
    "the inner names": [
        "vispy.scene:Widget._widgets",
        "napari._vispy.canvas:VispyCanvas.layer_to_visual",
        f"{_COLOURS}._values_mapping_to_minimum_values_set",
    ],
}
"""A name is reached through others, so it is hidden while those are still there."""


class Hidden:
    """Stands for an attribute of a class or of its objects, which everyone but the plugin can still use."""

    def __init__(self, owner, name):
        self._name, self._of_class = name, inspect.getattr_static(owner, name, None)

    def __get__(self, instance, owner):
        if sys._getframe(1).f_globals["__name__"].startswith("napari_interp"):
            raise AttributeError(self._name)
        return (
            vars(instance)[self._name] if self._of_class is None else self._of_class.__get__(instance, owner)
        )

    def __set__(self, instance, value):
        vars(instance)[self._name] = value


def hide(monkeypatch, names):
    from napari_interp._gui import compat
    from napari_interp._gui.preview import slices

    # The first preview wraps napari's slicing, once for all, so that is done and then undone here.
    slices.draw_from_stand_ins()
    request = pkgutil.resolve_name(f"{_SLICING}:_ScalarFieldSliceRequest")
    monkeypatch.setattr(request, "_project_thick_slice", request._project_thick_slice.__wrapped__)
    for name in names:
        if ":" in name:
            path, attribute = name.rsplit(".", 1)
            owner = pkgutil.resolve_name(path)
            monkeypatch.setattr(owner, attribute, Hidden(owner, attribute), raising=False)
        else:
            monkeypatch.setitem(sys.modules, name, None)
    compat.substitute_when_slicing(lambda data: data)


@pytest.mark.parametrize("hidden", HIDDEN)
def test_the_widgets_work_without_naparis_private_names(shown, monkeypatch, hidden):
    hide(monkeypatch, HIDDEN[hidden])
    docks = len(shown.viewer.window.dock_widgets)
    [shown[name] for name in WIDGETS]
    is_docked = len(shown.viewer.window.dock_widgets) > docks + len(WIDGETS)
    assert is_docked == (hidden == "the outer names")
    shown.add(scan()).contrast_limits = (0, 200)
    shown.wait(), pump(), shown.wait()
    for pane in shown["Planes"].panes.values():
        middle = pane.grab().toImage().pixelColor(pane.width() // 2 + 3, pane.height() // 2 + 3)
        assert pane.isVisible() and middle.value() > 0

    assert shown["Planes"].in_3d.is_on == (hidden == "the inner names")
    shown.viewer.dims.ndisplay = 2
    shown.set("Filter", "mean")
    shown.viewer.dims.set_current_step(0, 4)
    expected = ni.apply_filter(scan(), "mean").data
    np.testing.assert_allclose(on_screen(shown.layers[-1]), expected[4], atol=1e-3)
    np.testing.assert_allclose(shown.apply("Filter").data, expected, atol=1e-3)

    shown["Compare modes"].operation.value = "resize"
    shown.wait()
    cells = shown["Compare modes"].grid.layers.values()
    assert len(cells) == 4 and shown.viewer.canvas.grid.enabled
    assert {layer.name_overlay.visible for layer in cells} == {hidden != "the inner names"}
    shown.press("Compare modes", "Clear")

    red = {"labels": [{"value": 1, "colour": "#ff0000"}]}
    mask = shown.add(ni.Volume(np.ones((6, 10, 12), np.int32), scan().affine, "labels", description=red))
    assert mask.get_color(1).tolist() == [1, 0, 0, 1]
    shown.undock("Planes")
    assert len(shown.viewer.window.dock_widgets) == docks + len(WIDGETS) - 1


def is_private(name):
    return name.startswith("_") and (name == "__wrapped__" or not name.endswith("__"))


def foreign_names(tree, defined):
    """The private names that a module takes from outside the plugin, and any import of vispy."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and is_private(node.attr):
            is_on_self = ast.unparse(node.value) in ("self", "super()")
            if not (is_on_self and node.attr in defined):
                yield ast.unparse(node)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            if node.value.isidentifier() and len(node.value) > 1 and is_private(node.value):
                yield node.value
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                if parts[0] == "vispy" or (parts[0] != "napari_interp" and any(map(is_private, parts))):
                    yield ".".join(parts)


def test_only_one_module_uses_private_names():
    trees = {
        path.relative_to(Path(ni.__file__).parent).as_posix(): ast.parse(path.read_text(encoding="utf-8"))
        for path in Path(ni.__file__).with_name("_gui").rglob("*.py")
    }
    compat = trees.pop("_gui/compat.py")
    nodes = [node for tree in trees.values() for node in ast.walk(tree)]
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    defined |= {
        node.attr for node in nodes if isinstance(node, ast.Attribute) and type(node.ctx) is ast.Store
    }
    assert {"_qt_viewer", "_widgets", "vispy.scene.visuals.Image"} <= set(foreign_names(compat, defined))
    found = {(path, name) for path, tree in trees.items() for name in foreign_names(tree, defined)}
    # These are the ends of the names of two files, and of three of napari's public keywords.
    endings = "_fixed", "_moving", "_cycle", "_colormap", "_contrast_limits"
    assert {(path, name) for path, name in found if name not in endings} == set()
