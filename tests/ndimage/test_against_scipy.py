"""`napari_interp.ndimage` against SciPy itself."""

import inspect
import itertools

import numpy as np
import pytest
import scipy.ndimage

from napari_interp import ndimage
from napari_interp.ndimage import _functions, _sampling
from tests.kernels.inputs import LAYOUTS, laid_out, noise, same, spoilt

OURS = ["affine_transform", "map_coordinates", "rotate", "shift", "zoom"]
MODES = ["constant", "grid-constant", "nearest", "mirror", "reflect", "grid-mirror", "wrap", "grid-wrap"]
RULES = [mode for mode in MODES if mode != "grid-mirror"]
"""The longest tests leave out "grid-mirror", which is another name for "reflect"."""
SHAPES = [(37,), (1,), (2, 19), (17, 23), (15, 18, 21), (3, 1, 20)]


@pytest.fixture
def never_scipy(monkeypatch):
    for name in OURS:
        monkeypatch.setattr(_functions, f"scipy_{name}", lambda *args, **keywords: pytest.fail("SciPy ran"))


def calls(shape, mode):
    """Each function, at positions with many ties and exact ends, and at others far outside."""
    rank, random = len(shape), np.random.default_rng(len(shape))
    # At none of these factors does SciPy's last position step past the last value.
    factors = (1.8, 0.6, 2)[:rank]
    yield "zoom", (factors,), {}
    if mode not in ("constant", "wrap"):
        yield "zoom", (factors[::-1],), {"grid_mode": True}
    yield "affine_transform", (np.eye(rank), 0.5), {}
    yield "affine_transform", ((0.7, -1.5, 3)[:rank], (-20, 9.5, 0.25)[:rank]), {}
    turn = np.eye(rank) + random.normal(0, 0.4, (rank, rank))
    yield "affine_transform", (turn, -2.3), {"output_shape": (9, 31, 20)[:rank]}
    yield "affine_transform", (np.eye(rank)[::-1] + np.cos(np.pi / 2), -0.5), {}
    yield "map_coordinates", (random.integers(-120, 160, (rank, 5, 40)) / 2,), {}
    yield "map_coordinates", (random.uniform(-30, 50, (rank, 7, 2, 3, 5)).astype(np.float32),), {}
    yield "shift", ((-0.5, 1, 0.3)[:rank],), {}
    yield "shift", ((40.5, -2.5, 0)[:rank],), {}
    if rank > 1:
        yield "rotate", (-33,), {}
        yield "rotate", (90, (0, -1), False), {}


def both(name, *args, **keywords):
    return (getattr(module, name)(*args, **keywords) for module in (ndimage, scipy.ndimage))


@pytest.mark.usefixtures("never_scipy", "each_backend")
@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize("mode", RULES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 2e-6)])
def test_floats_agree_on_our_engine(order, mode, dtype, tolerance):
    # Leaving out the prefilter only skips a step, whatever the type.
    prefilters = [True, False] if (order, dtype) == (3, "float64") else [True]
    for shape, prefilter in itertools.product(SHAPES, prefilters):
        data = noise(*shape, dtype=dtype)
        for name, args, more in calls(shape, mode):
            ours, theirs = both(
                name, data, *args, order=order, mode=mode, cval=1.3, prefilter=prefilter, **more
            )
            allowed = 0 if order == 0 else 4 * tolerance
            np.testing.assert_allclose(
                ours, theirs, 0, allowed, strict=True, err_msg=f"{name} {shape} {args}"
            )


@pytest.mark.usefixtures("never_scipy", "each_backend")
@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("mode", RULES)
@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_integers_are_equal_even_at_halves(order, mode, dtype):
    for shape in SHAPES:
        data = noise(*shape, dtype=dtype)
        sixths = "affine_transform", (np.eye(len(shape)) / 6,), {"output_shape": (40,) * len(shape)}
        for name, args, more in (*calls(shape, mode), sixths):
            same(*both(name, data, *args, order=order, mode=mode, cval=-2.5, **more))


@pytest.mark.usefixtures("never_scipy")
@pytest.mark.parametrize("mode", MODES)
def test_a_cubic_of_integers_differs_only_where_the_sum_is_a_half(mode):
    for shape in SHAPES:
        data = noise(*shape, dtype=np.uint8)
        for name, args, more in calls(shape, mode):
            ours, theirs = both(name, data, *args, mode=mode, cval=2.5, **more)
            exact = getattr(scipy.ndimage, name)(data, *args, mode=mode, cval=2.5, output=float, **more)
            clear = np.abs(exact % 1 - 0.5) > 1e-9
            same(ours[clear], theirs[clear])


@pytest.mark.usefixtures("never_scipy")
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("order", [0, 1, 3])
def test_any_memory_layout(layout, order):
    volume = laid_out(noise(15, 18, 21, dtype=np.float64), layout)
    for data in volume[3], volume:
        for name, args, more in calls(data.shape, "nearest"):
            np.testing.assert_allclose(
                *both(name, data, *args, order=order, mode="nearest", **more), 0, 1e-11
            )


@pytest.mark.usefixtures("never_scipy")
def test_the_output_may_be_the_input_or_another_type():
    data = noise(14, 15, 16, dtype=np.float64) * 100
    matrix = np.eye(4) + 0.1 * np.eye(4, k=1)
    for output in np.int8, "uint16", np.dtype(">i4"), int:
        same(*both("affine_transform", data, matrix, output=output, order=1))
    expected = scipy.ndimage.affine_transform(data, matrix, order=1)
    assert ndimage.affine_transform(data, matrix, output=data, order=1) is data
    np.testing.assert_allclose(data, expected, atol=1e-11)


@pytest.mark.usefixtures("never_scipy")
@pytest.mark.parametrize("order", [0, 1, 3])
def test_nan_outside_a_plane_of_a_volume_and_a_long_line(order):
    data, plane = noise(14, 15, 16, dtype=np.float64), [[0.5, 0.1], [0.9, -0.2], [0.1, 1]]
    results = both("affine_transform", data, plane, 1, (20, 21), order=order, cval=np.nan)
    np.testing.assert_allclose(*results, atol=1e-11)
    for shape in (100_000,), (2, 9000):
        np.testing.assert_allclose(*both("zoom", noise(*shape, dtype=float), 1.3, order=order), atol=1e-10)


@pytest.mark.usefixtures("never_scipy")
@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize(("dtype", "mode"), [("float64", "reflect"), ("int16", "grid-constant")])
def test_rotate_takes_any_rank_and_axes(order, dtype, mode, monkeypatch):
    monkeypatch.setattr(_sampling, "_STACKED_VOXELS", 500)
    data = noise(5, 2, 7, 15, dtype=dtype)
    for axes, angle in zip(itertools.permutations(range(-1, 3), 2), itertools.cycle([30, 180, -45, 0, 270])):
        ours, theirs = both("rotate", data, angle, axes, order=order, mode=mode, cval=3)
        np.testing.assert_allclose(ours, theirs, 0, 1e-11, strict=True, err_msg=f"{axes} {angle}")
        assert ours.flags.owndata and ours.flags.c_contiguous


@pytest.mark.usefixtures("never_scipy")
def test_rotate_keeps_planes_apart_and_fills_an_output():
    data = np.stack([noise(20, 30) * 1e6, np.zeros((20, 30), np.float32)], axis=-1)
    assert ndimage.rotate(data, 20, reshape=False, output=data) is data
    assert data[..., 0].any() and not data[..., 1].any()


@pytest.mark.parametrize(("name", "amount"), [("shift", 1), ("rotate", 90)])
def test_a_nan_under_a_weight_of_0_spreads_as_in_scipy(name, amount):
    data = noise(4, 5, 6)
    data[-1, -1, -1] = np.nan
    same(*both(name, data, amount, order=1))


def test_every_other_name_is_scipys():
    names = {name for name in dir(scipy.ndimage) if not name.startswith("_")}
    assert names <= set(dir(ndimage))
    assert (
        sorted(name for name in names if getattr(ndimage, name) is not getattr(scipy.ndimage, name)) == OURS
    )
    imported = {}
    exec("from napari_interp.ndimage import *", imported)
    assert imported.keys() - {"__builtins__"} == set(scipy.ndimage.__all__)
    assert (imported["label"], imported["shift"]) == (scipy.ndimage.label, ndimage.shift)
    with pytest.raises(AttributeError, match=r"module 'napari_interp\.ndimage' has no attribute 'blur'"):
        _ = ndimage.blur


@pytest.mark.parametrize("order", range(6))
def test_other_calls_give_exactly_what_scipy_gives(order):
    data = noise(9, 10, 11, dtype=np.float64)
    others = [spoilt(data), data > 0, data[None], data + 1j, data[:0]]
    for values in others if order in (0, 1, 3) else [data]:
        for name in "zoom", "shift":
            same(*both(name, values, 1.5, order=order))


@pytest.mark.parametrize(
    ("name", "amount", "options"),
    [
        *itertools.product(
            ["zoom", "shift", "rotate"], [2], [{"order": 7}, {"mode": "edge"}, {"output": np.empty(3)}]
        ),
        *(("zoom", factor, {}) for factor in [(1, 2), -1, np.nan]),
        *(("shift", distance, {}) for distance in [(1, 2), None, "1"]),
        *(("rotate", 10, {"axes": axes}) for axes in [(0, 3), (-4, 0), (0, 1, 2), (0, 0.5), 1, None]),
        *(("rotate", angle, {}) for angle in [(10, 20), "10"]),
    ],
)
def test_errors_are_scipys(name, amount, options):
    with pytest.raises((RuntimeError, ValueError, TypeError)) as theirs:
        getattr(scipy.ndimage, name)(noise(4, 5, 6), amount, **options)
    with pytest.raises(theirs.type) as ours:
        getattr(ndimage, name)(noise(4, 5, 6), amount, **options)
    assert str(ours.value) == str(theirs.value)


@pytest.mark.parametrize("name", OURS)
def test_the_signatures_are_scipys(name):
    ours, theirs = (
        inspect.signature(getattr(module, name)).parameters for module in (ndimage, scipy.ndimage)
    )
    assert [(p.name, p.kind, p.default) for p in ours.values()] == [
        (p.name, p.kind, p.default) for p in theirs.values()
    ]


@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize("dtype", ["float64", "float32", "uint8"])
def test_the_background_is_exactly_cval_and_the_result_owns_its_values(order, dtype):
    ours, theirs = both(
        "affine_transform", noise(9, 14, dtype=dtype), (0.9, 1.3), 2.7, order=order, cval=127.5
    )
    same(ours == theirs[-1, -1], theirs == theirs[-1, -1])
    assert ours.flags.owndata


@pytest.mark.parametrize("mode", ["constant", "grid-constant", "nearest"])
@pytest.mark.parametrize("order", [1, 3])
def test_a_coordinate_that_is_not_finite_gives_what_scipy_gives(order, mode):
    for bad in np.nan, np.inf:
        same(*both("map_coordinates", noise(4, 5), [[bad, 1.5], [1, 2]], order=order, mode=mode))


@pytest.mark.parametrize("order", range(6))
@pytest.mark.parametrize("mode", ["constant", "wrap"])
def test_zoom_keeps_the_last_value_where_scipy_steps_past_it(order, mode):
    same(ndimage.zoom(np.full(128, 10), 1.2, order=order, mode=mode), np.full(154, 10))
    for shape, dtype in itertools.product([(64,), (64, 3), (2, 3, 64), (2, 64, 3, 2)], [float, complex]):
        data = noise(*shape, dtype=float).astype(dtype)
        along = shape.index(64)
        factors = np.where(np.equal(shape, 64), 24 / 64, 1)
        ours, theirs = (one.swapaxes(0, along) for one in both("zoom", data, factors, order=order, mode=mode))
        np.testing.assert_allclose(ours[:-1], theirs[:-1], atol=1e-11)
        np.testing.assert_allclose(ours[-1], data.swapaxes(0, along)[-1], atol=1e-9)
