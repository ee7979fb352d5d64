import inspect
import warnings

import numpy as np
import pytest

from napari_interp.functional import affine_grid, conv3d, grid_sample, interpolate
from tests import references
from tests.kernels.inputs import BACKENDS, close, noise, row, same, spoilt

corners = pytest.mark.parametrize("align_corners", [False, True])


@pytest.fixture(params=[(b, m) for b in BACKENDS for m in ("gather", "matrix")], ids="-".join)
def form(request):
    return dict(zip(("backend", "method"), request.param))


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (range(4), {"size": 8}, [0, 0.25, 0.75, 1.25, 1.75, 2.25, 2.75, 3]),
        (range(5), {"scale_factor": 0.5}, [0.5, 2.5]),
        (range(5), {"size": 2}, [0.75, 3.25]),
        ([1, 2, 3], {"scale_factor": 1.3}, [1, 2, 3]),
        (range(6), {"size": 2}, [1, 4]),
        (range(6), {"size": 2, "mode": "nearest-exact"}, [1, 4]),
        (range(6), {"size": 2, "mode": "nearest"}, [0, 3]),
        (range(10), {"size": 1}, [4.5]),
        ([900, 0, 0, 0, 900, 0], {"size": 2}, [0, 900]),
        ([900, 0, 0, 0, 900, 0], {"size": 2, "mode": "area"}, [300, 300]),
        ([np.nan] + [1] * 7, {"size": 16}, [np.nan] * 3 + [1] * 13),
    ],
)
def test_hand_worked_rows(values, options, expected, form):
    close(interpolate(row(values)[0, 0], **{"mode": "linear"} | options, **form).ravel(), expected, 1e-12)


@corners
@pytest.mark.parametrize(
    ("shape", "size"),
    [((3, 4, 5), (7, 3, 11)), ((1, 6, 1), (3, 1, 2)), ((2, 3, 40), (2, 3, 90)), ((9, 2, 70), (3, 3, 70))],
)
@pytest.mark.parametrize("prepare", [np.copy, spoilt])
def test_against_the_slow_loop(prepare, shape, size, align_corners, form):
    source = prepare(noise(1, 2, *shape, dtype=float))
    found = interpolate(source, size, align_corners=align_corners, **form)
    close(found, references.resize(source, size, align_corners), 1e-12)


@pytest.mark.parametrize(
    ("mode", "axes", "options"),
    [
        *((mode, axes, {}) for mode in ("nearest", "nearest-exact", "area") for axes in (1, 3)),
        *(
            (mode, axes, {"align_corners": aligned, "antialias": antialias})
            for mode, axes in (("linear", 1), ("bilinear", 2), ("bicubic", 2), ("trilinear", 3))
            for aligned in (False, True)
            for antialias in ((False, True) if axes == 2 else (False,))
        ),
        ("lanczos", 2, {"antialias": True}),
    ],
)
def test_against_pytorch(mode, axes, options, form):
    torch = pytest.importorskip("torch")
    source = noise(2, 2, *(7, 12, 23)[-axes:])
    for name, target in [
        ("size", (15, 5, 70)),
        ("size", (2, 31, 6)),
        ("scale_factor", (0.6, 2.3, 0.37)),
        ("scale_factor", (2, 0.5, 1.7)),
    ]:
        arguments = {name: target[-axes:], "mode": mode, **options}
        expected = torch.nn.functional.interpolate(torch.tensor(source), **arguments)
        close(interpolate(source, **arguments, **form), expected.numpy(), 2e-5)


@pytest.mark.parametrize(
    ("mode", "antialias", "attributes"),
    [
        ("tricubic", False, {"mode": "cubic"}),
        ("tricubic", True, {"mode": "cubic", "antialias": 1, "cubic_coeff_a": -0.5, "exclude_outside": 1}),
        ("trilinear", True, {"mode": "linear", "antialias": 1, "exclude_outside": 1}),
    ],
)
def test_against_onnx(mode, antialias, attributes, form):
    onnx = pytest.importorskip("onnx")
    from onnx.reference import ReferenceEvaluator

    source, size = noise(7, 3, 9), (3, 5, 4)
    node = onnx.helper.make_node("Resize", ["x", "", "", "size"], ["y"], **attributes)
    (expected,) = ReferenceEvaluator(node).run(None, {"x": source, "size": np.array(size)})
    close(interpolate(source[None, None], size, mode=mode, antialias=antialias, **form)[0, 0], expected)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "trilinear", "tricubic", "area"])
def test_an_axis_that_keeps_its_length_is_copied(mode, form):
    source = spoilt(noise(1, 1, 3, 4, 5))
    same(interpolate(source, scale_factor=1.1, mode=mode, **form), source)


@pytest.mark.parametrize("options", [{"mode": "tricubic"}, {"mode": "area"}, {"antialias": True}])
def test_a_nan_reaches_the_outputs_that_an_impulse_does(options, form):
    impulse = np.zeros((1, 1, 12, 13, 40))
    impulse[..., 5, 6, 20] = 1
    found, response = (
        interpolate(source, (5, 30, 70), **options, **form)
        for source in (np.where(impulse, np.nan, 0), impulse)
    )
    assert response.any()
    same(np.isnan(found), response != 0)


@pytest.mark.parametrize(
    "arguments",
    [
        (None, 0.5, "bilinear", False, True, True),
        (None, 0.5, "bilinear", None, False, True),
        (None, (1.7, 0.4), "lanczos", None, True, True),
        ((5, 9), None, "nearest", None, None, False),
    ],
)
def test_arguments_are_in_pytorchs_order(arguments):
    torch = pytest.importorskip("torch")
    source = noise(2, 2, 7, 13)
    close(interpolate(source, *arguments), torch.nn.functional.interpolate(torch.tensor(source), *arguments))


def test_the_other_functions_take_pytorchs_positional_calls():
    torch = pytest.importorskip("torch")
    source, theta = noise(2, 2, 4, 5, 6), noise(2, 3, 4)
    for function, arrays, options in [
        (affine_grid, [theta], [source.shape, None]),
        (grid_sample, [source, noise(2, 3, 2, 4, 3)], ["bilinear", "reflection", None]),
        (conv3d, [source, noise(4, 1, 2, 3, 2)], [None, [2], [1], [1], 2]),
    ]:
        with warnings.catch_warnings(action="ignore"):
            expected = getattr(torch.nn.functional, function.__name__)(*map(torch.tensor, arrays), *options)
        close(function(*arrays, *options), expected, 1e-5)


def test_lanczos_on_a_volume_is_pytorchs_on_one_plane_after_another():
    torch = pytest.importorskip("torch")
    source, options = noise(1, 1, 9, 7, 13), {"mode": "lanczos", "antialias": True}
    planes = torch.nn.functional.interpolate(torch.tensor(source[0]), (11, 5), **options)
    expected = torch.nn.functional.interpolate(planes.transpose(1, 2), (4, 5), **options).transpose(1, 2)
    close(interpolate(source, (4, 11, 5), **options)[0], expected)


@pytest.mark.parametrize("options", [{}, {"antialias": True, "align_corners": True}])
def test_lanczos_refuses_what_pytorchs_refuses(options):
    with pytest.raises(ValueError, match="lanczos"):
        interpolate(noise(1, 1, 7, 13), 5, mode="lanczos", **options)


@pytest.mark.parametrize(("axes", "mode"), [(1, "linear"), (2, "bilinear"), (3, "trilinear")])
def test_the_signatures_defaults_may_be_passed(axes, mode):
    source = noise(1, 1, *(4, 5, 6)[:axes])
    defaults = {name: one.default for name, one in inspect.signature(interpolate).parameters.items()}
    same(interpolate(**defaults | {"input": source, "size": 9}), interpolate(source, 9, mode=mode))
