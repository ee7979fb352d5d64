import numpy as np
import pytest

from napari_interp.functional import interpolate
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
