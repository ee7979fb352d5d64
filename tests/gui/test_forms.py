"""What every form derives from its record."""

from dataclasses import replace

import numpy as np
import pytest

import napari_interp as ni
from napari_interp._explain.compare.planning import VIEWS
from napari_interp._recipes.operations import OPERATIONS
from tests.gui.driving import assert_same_volume, organs, scan, volume_of

COMPARE = "Compare modes"


def each_choice(form):
    """Set each entry of each list and each tick in turn, in every mode that needs no file or layer."""
    for mode in form.by.choices:
        form.by.value = mode
        if form.missing:
            continue
        for name, option in form.declared.items():
            if (option.choices or option.kind is bool) and form._is_on(name):
                control = form.controls[name]
                before = control.value
                for choice in control.choices if option.choices else (True, False):
                    control.value = choice
                    yield mode, name, choice
                control.value = before


def use_a_separable_kernel(form):
    """Whether a typed kernel suits a method depends on its numbers."""
    if "kernel" in form.controls:
        form.set({"kernel": "1 2 1\n2 4 2\n1 2 1"})


@pytest.mark.parametrize(
    ("name", "kind"),
    [("Warp", "image"), ("Warp", "labels"), ("Resize", "image"), ("Resize", "labels"), ("Filter", "image")],
)
def test_no_choice_that_an_operation_offers_fails(gui, name, kind):
    gui.add(ni.Volume(scan().data.astype("int16"), scan().affine, kind))
    widget, tried = gui[name], 0
    widget.live.value = False
    use_a_separable_kernel(widget.form)
    for choice in each_choice(widget.form):
        assert widget.snapshots()[0].planned()[1].shape, choice
        tried += 1
    assert tried > 20


@pytest.mark.parametrize(("operation", "view"), [(name, view) for name in VIEWS for view in VIEWS[name]])
def test_no_choice_that_a_comparison_offers_fails(gui, operation, view):
    from napari_interp._gui.preview.panels import compute_panels

    if view == "pytorch":
        pytest.importorskip("torch")
    gui.add(scan())
    widget, tried = gui[COMPARE], 0
    widget.live.value = False
    widget.operation.value, widget.view.value = operation, view
    form = widget.operations[operation]
    if operation == "filter":
        # PyTorch cannot reflect further than the volume is long.
        form.set({"sigma": 1})
        use_a_separable_kernel(form)
    for choice in each_choice(form):
        assert compute_panels(widget.snapshot(), None).rows, choice
        tried += 1
    assert tried > 10


def test_a_view_drops_the_choices_that_it_cannot_show_and_the_next_brings_them_back(gui):
    gui.add(scan())
    widget = gui[COMPARE]
    form = widget.operations["filter"]
    widget.operation.value, form.by.value = "filter", "laplacian"
    widget.view.value = "matrix"
    gui.wait()
    assert form.by.choices == ("gaussian", "mean", "sobel")
    assert form.settings()["name"] == "gaussian" and "matrix - gather" in gui.names
    widget.view.value = "modes"
    assert "laplacian" in form.by.choices


def test_an_option_keeps_its_value_while_a_view_sets_it(gui):
    gui.add(scan())
    widget = gui[COMPARE]
    widget.live.value, widget.view.value = False, "precision"
    form = widget.operations["warp"]
    form.set({"padding_mode": "border"})
    widget.view.value = "modes"
    assert "padding_mode" not in form.settings()
    widget.view.value = "precision"
    assert form.settings()["padding_mode"] == "border"


def test_resize_can_straighten_a_scan_with_its_mask(gui):
    turned = scan().affine @ ni.make_transform(scan(), rotate=(0, 0, 20)).matrix
    source = gui.add(scan(affine=turned))
    gui["Resize"].mask.value = gui.add(ni.Volume(organs().data, turned, "labels"), "organs")
    gui["Resize"].source.value = source
    gui.set("Resize", "spacing", spacing=2, straighten=True)
    assert "scan, straightened at 2 mm (preview)" in gui.names
    expected = ni.resample(volume_of(source), spacing=2, straighten=True)
    assert_same_volume(volume_of(gui.apply("Resize")), expected, 1e-4)
    np.testing.assert_allclose(
        volume_of(gui.layers["organs, straightened at 2 mm"]).affine, expected.affine, atol=1e-9
    )


def test_the_choices_follow_the_kind_of_the_source(gui):
    image, mask, widget = gui.add(scan()), gui.add(organs(), "organs"), gui["Warp"]
    widget.source.value = image
    assert widget.form.controls["interpolation"].choices == ("auto", "linear", "nearest", "cubic", "spline")
    gui.set("Warp", interpolation="cubic")
    widget.source.value = mask
    assert widget.form.controls["interpolation"].choices == ("auto", "nearest", "vote", "shape")
    assert widget.form.settings()["interpolation"] == "auto"


def test_only_the_back_ends_that_are_installed_are_offered(gui, monkeypatch):
    assert gui["Warp"].form.controls["backend"].choices == ("auto", "numpy", "compiled")
    monkeypatch.setattr("napari_interp._recipes.options.installed_backends", lambda: ("numpy",))
    assert gui["Resize"].form.controls["backend"].choices == ("auto", "numpy")


def test_a_control_that_cannot_matter_is_hidden_and_gives_no_setting(gui):
    gui.add(scan())
    form = gui["Filter"].form
    gui.set("Filter", "median", fill="7", method="matrix")
    assert not {"fill", "method"} & form.settings().keys()
    assert not form.controls["fill"].native.isVisibleTo(form.native)
    gui.set("Filter", "mean", padding_mode="zeros")
    assert form.settings()["fill"] == 7 and form.controls["fill"].native.isVisibleTo(form.native)
    gui.set("Filter", padding_mode="border")
    # A scan's own padding is read as the fill, under any edge rule.
    gui["Filter"].source.value = gui.add(replace(scan(), description={"padding": (1, 1)}), "padded")
    assert form.settings()["fill"] == 7


def test_a_record_without_modes_gets_a_plain_form(gui):
    from napari_interp._gui.forms.form import Form

    form = Form(gui.viewer, [replace(OPERATIONS["crop"], modes={})])
    form.set({"size": 4})
    assert form.settings()["size"] == (4, 4, 4) and form.operation.name == "crop"
    assert form[0].native.isHidden()


def test_iterating_naparis_proxy_gives_the_layers_themselves(gui):
    """The widgets rely on this, since a proxy of a layer fails `is`."""
    from napari_interp._gui.layers.view import active_layer

    layer, proxy = gui.add(scan()), gui["Crop"].viewer
    assert proxy is not gui.viewer
    assert active_layer(proxy) is layer and next(iter(proxy.layers)) is layer
