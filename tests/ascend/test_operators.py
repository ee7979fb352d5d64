import pickle
import tracemalloc

import numpy as np
import pytest

from napari_interp.ascend import AclnnError, grid_sampler_3d, upsample_trilinear_3d

DTYPES = ("float16", "bfloat16", "float32", "float64")
# Half a rounding step for the half types, which are compared with an unrounded reference.
RTOL = {"float16": 2**-11, "bfloat16": 2**-8, "float32": 0, "float64": 0}


def normal(shape, dtype="float32"):
    return np.random.default_rng(0).normal(size=shape).astype(dtype)


def assert_close(out, expected):
    atol = 1e-12 if out.dtype.name == "float64" else 1e-5
    np.testing.assert_allclose(out.astype(np.float64), expected, rtol=RTOL[out.dtype.name], atol=atol)


def sampler(dtype="float32", **changes):
    call = {"input": normal((2, 4, 3, 4, 5), dtype), "grid": normal((2, 2, 3, 6, 3), dtype)}
    call |= {"interpolation_mode": 0, "padding_mode": 0, "align_corners": False}
    return call | {"out": np.full((2, 4, 2, 3, 6), np.nan, dtype)} | changes


def upsampler(dtype="float32", **changes):
    call = {"input": normal((2, 3, 3, 4, 5), dtype), "output_size": (5, 6, 3), "align_corners": False}
    call |= {"scales_d": 0, "scales_h": 0, "scales_w": 0}
    return call | {"out": np.full((2, 3, 5, 6, 3), np.nan, dtype)} | changes


def test_the_published_example_runs_only_in_the_second_phase():
    grid = np.array([-1.0, -1, 0, -1, 1, -1, -1, 0, 0, 0, 1, 0]).reshape(1, 1, 2, 2, 3)
    source, out = np.zeros((1, 1, 1, 3, 3)), np.full((1, 1, 1, 2, 2), -1.0)
    executor = grid_sampler_3d(source, grid, 0, 0, False, out)
    assert (out == -1).all()
    source.flat = range(1, 10)
    executor.run()
    assert out.ravel().tolist() == [0.25, 0.875, 2, 4]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize(("padding", "padding_name"), list(enumerate(["zeros", "border", "reflection"])))
@pytest.mark.parametrize(("mode", "mode_name"), list(enumerate(["bilinear", "nearest"])))
def test_sampler_against_pytorch(mode, mode_name, padding, padding_name, corners, dtype):
    torch = pytest.importorskip("torch")
    call = sampler(dtype, interpolation_mode=mode, padding_mode=padding, align_corners=corners)
    grid_sampler_3d(**call).run()
    source, grid = (torch.from_numpy(call[name].astype(np.float64)) for name in ("input", "grid"))
    assert_close(call["out"], torch.nn.functional.grid_sample(source, grid, mode_name, padding_name, corners))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize("scales", [(0, 0, 0), (1.9, 1.7, 0.7), (1.9, -1, 0), (0, 1.7, 0.7)])
def test_upsampler_against_pytorch(scales, corners, dtype):
    torch = pytest.importorskip("torch")
    call = upsampler(dtype, align_corners=corners, **dict(zip(("scales_d", "scales_h", "scales_w"), scales)))
    upsample_trilinear_3d(**call).run()
    source, given = torch.from_numpy(call["input"].astype(np.float64)), scales if min(scales) > 0 else ()
    assert_close(call["out"], torch.ops.aten.upsample_trilinear3d(source, (5, 6, 3), corners, *given))


def test_a_scale_sets_the_step_unless_corners_are_aligned():
    ramp, out = np.arange(2.0).reshape(1, 1, 1, 1, 2), np.empty((1, 1, 1, 1, 3))
    upsample_trilinear_3d(ramp, (1, 1, 3), False, 1, 1, 1.6, out).run()
    np.testing.assert_allclose(out.ravel(), [0, 1.5 / 1.6 - 0.5, 1])
    upsample_trilinear_3d(ramp, (1, 1, 3), True, 9, 9, 9, out).run()
    np.testing.assert_allclose(out.ravel(), [0, 0.5, 1])


@pytest.mark.parametrize("scales", [(0, 0, 1.5), (1, -1, 1.5), (0, 9, 9), (np.nan, 1, 1.5), (0, 0, np.inf)])
def test_one_scale_that_is_not_positive_leaves_every_step_to_the_sizes(scales):
    ramp, out = np.arange(7.0).reshape(1, 1, 1, 1, 7), np.empty((1, 1, 1, 1, 10))
    upsample_trilinear_3d(ramp, (1, 1, 10), False, *scales, out).run()
    np.testing.assert_allclose(out.ravel(), [0, 0.55, 1.25, 1.95, 2.65, 3.35, 4.05, 4.75, 5.45, 6])


def unaligned(array):
    shifted = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    shifted[...] = array
    return shifted


OPERATORS = pytest.mark.parametrize(
    ("operator", "arguments"), [(grid_sampler_3d, sampler), (upsample_trilinear_3d, upsampler)]
)
STORAGE = {
    "ND": lambda array: array.copy(),
    "NDHWC": lambda array: np.moveaxis(array, 1, -1).copy(),
    "strided": lambda array: array.repeat(2, axis=4)[..., ::2],
    "reversed": lambda array: array[::-1, :, ::-1].copy()[::-1, :, ::-1],
    "fortran": np.asfortranarray,
    "big-endian": lambda array: array.astype(">f4"),
    "unaligned": unaligned,
}


@OPERATORS
@pytest.mark.parametrize("storage", STORAGE)
def test_any_storage_gives_the_same_values(operator, arguments, storage):
    plain, call = arguments(), arguments(format=storage if storage.startswith("ND") else "NCDHW")
    for name in {"input", "out"} if storage == "NDHWC" else {"input", "grid", "out"} & call.keys():
        call[name] = STORAGE[storage](call[name])
    operator(**plain).run()
    operator(**call).run()
    assert_close(call["out"], np.moveaxis(plain["out"], 1, -1) if storage == "NDHWC" else plain["out"])


def test_the_gaps_of_a_strided_out_are_left_alone():
    buffer = np.full((2, 3, 5, 6, 6), 99, np.float32)
    upsample_trilinear_3d(**upsampler(out=buffer[..., ::2])).run()
    assert (buffer[..., 1::2] == 99).all()
    assert (buffer[..., ::2] < 9).all()


@pytest.mark.parametrize(("batch", "channels"), [(0, 3), (2, 0)])
def test_empty_tensors_need_no_workspace(batch, channels):
    source, out = np.ones((batch, channels, 2, 2, 2)), np.ones((batch, channels, 1, 2, 3))
    for executor in (
        grid_sampler_3d(source, np.ones((batch, 1, 2, 3, 3)), 0, 0, False, out),
        grid_sampler_3d(
            np.ones((1, 1, 0, 2, 2)), np.ones((1, 0, 2, 3, 3)), 0, 0, 0, np.ones((1, 1, 0, 2, 3))
        ),
        upsample_trilinear_3d(np.ones((0, 3, 2, 2, 2)), (1, 2, 3), False, 0, 0, 0, np.ones((0, 3, 1, 2, 3))),
    ):
        executor.run()
        assert executor.workspace_size == 0


@pytest.mark.parametrize("format", ["NCDHW", "NDHWC"])
@pytest.mark.parametrize("batch", [0, 2])
@pytest.mark.parametrize("axis", [1, 2, 3, 4])
def test_the_upsampler_refuses_any_empty_axis_but_the_batch(axis, batch, format):
    source = np.ones((batch, 2, 2, 2, 2)).take([], axis)
    out = np.ones((batch, 2, 2, 2, source.shape[4]) if format == "NDHWC" else (*source.shape[:2], 2, 2, 2))
    call = upsampler(input=source, output_size=(2, 2, 2), out=out, format=format)
    assert_invalid(upsample_trilinear_3d, call, "only the batch may be empty")


@pytest.mark.parametrize(
    ("product", "samples", "upsamples"),
    [
        ("Ascend 950PR", "1111", "1110"),
        ("Ascend 950DT", "1111", "1110"),
        ("Atlas A3", "1111", "1111"),
        ("Atlas A2", "1111", "1111"),
        ("Atlas training series", "1011", "1011"),
        ("Atlas inference series", "0000", "1010"),
        ("Atlas 200I/500 A2", "0000", "0000"),
    ],
)
def test_the_dtype_table(product, samples, upsamples):
    def accepted(operator, call):
        try:
            operator(**call, product=product)
        except AclnnError as error:
            assert error.code == 161002
            assert product in str(error)
            return "0"
        return "1"

    assert "".join(accepted(grid_sampler_3d, sampler(dtype)) for dtype in DTYPES) == samples
    assert "".join(accepted(upsample_trilinear_3d, upsampler(dtype)) for dtype in DTYPES) == upsamples


@OPERATORS
def test_missing_arguments_are_161001(operator, arguments):
    for name in {"input", "grid", "output_size", "out"} & arguments().keys():
        with pytest.raises(AclnnError, match=f"161001 .ACLNN_ERR_PARAM_NULLPTR.: {name} is None") as caught:
            operator(**arguments(**{name: None}, format="bad"))
        assert pickle.loads(pickle.dumps(caught.value)).code == 161001


def assert_invalid(operator, call, cause):
    with pytest.raises(AclnnError, match=cause) as caught:
        operator(**call)
    assert caught.value.code == 161002


@OPERATORS
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"dtype": "float16", "out": normal((1,) * 5)}, "out has dtype float32 and input float16"),
        ({"input": np.ones((1,) * 5, np.int32)}, "input has dtype int32"),
        ({"input": normal((2, 3, 4, 5))}, "5 axes"),
        ({"out": normal((2, 3, 1, 1, 1))}, "out has shape .* it must be"),
        ({"out": [0.0]}, "out is a list"),
        ({"out": np.broadcast_to(np.float32(0), (1,) * 5)}, "read-only"),
        ({"format": "NCHW"}, "format is 'NCHW'"),
        ({"align_corners": "False"}, "True or False"),
    ],
)
def test_both_refuse(operator, arguments, changes, cause):
    assert_invalid(operator, arguments(**changes), cause)


@OPERATORS
def test_both_refuse_an_aliased_out_and_an_input_without_voxels(operator, arguments):
    source = arguments()["input"]
    assert_invalid(operator, arguments(input=source, out=source[::-1]), "shares memory")
    assert_invalid(operator, arguments(input=source[:, :, :0]), "no voxel")
    with pytest.raises(ValueError, match="product is 'A2'; choose one of"):
        operator(**arguments(product="A2"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"interpolation_mode": 2}, r"0 \(bilinear\), 1 \(nearest\)"),
        ({"interpolation_mode": "nearest"}, "interpolation_mode is 'nearest'"),
        ({"padding_mode": -1}, "padding_mode is -1"),
        ({"padding_mode": 3}, "padding_mode is 3"),
        ({"grid": normal((2, 2, 3, 6, 2))}, "grid has shape"),
        ({"grid": normal((1, 2, 3, 6, 3))}, "grid has shape"),
        ({"grid": normal((2, 2, 3, 6, 3), "float64")}, "grid has dtype float64"),
        ({"format": "NDHWC"}, "C = 5"),
        (
            {"format": "NDHWC", "input": normal((2, 3, 3, 3, 4)), "interpolation_mode": 1},
            "has float32, nearest",
        ),
        ({"format": "NDHWC", "dtype": "float16", "input": normal((2, 3, 3, 3, 4), "f2")}, "has float16"),
    ],
)
def test_sampler_refuses(changes, cause):
    assert_invalid(grid_sampler_3d, sampler(**changes), cause)


def test_the_voxel_limit():
    grid_sampler_3d(**sampler(input=np.broadcast_to(np.float32(0), (2, 4, 1, 1, 2**31 - 2))))
    huge = np.broadcast_to(np.float32(0), (2, 4, 1, 1, 2**31 - 1))
    assert_invalid(grid_sampler_3d, sampler(input=huge), "below 2147483647")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        *(({"output_size": size}, "three positive") for size in (5, (5, 6), (5, 0, 3), (5.5, 6, 3))),
        ({"scales_h": 2.0}, "scales_h is 2.0, which turns 4 voxels into 8, but output_size has 6"),
        *(({"scales_w": scale}, "scales_w .* finite") for scale in (np.inf, 1e308, 10**400, "2")),
    ],
)
def test_upsampler_refuses(changes, cause):
    assert_invalid(
        upsample_trilinear_3d, upsampler(scales_d=1.9, scales_h=1.7, scales_w=0.7) | changes, cause
    )


@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
def test_only_the_inference_series_refuses_infinities(infinity):
    call = upsampler()
    call["input"][1, 2, 0, 1, :2] = np.nan, infinity
    upsample_trilinear_3d(**call)
    assert_invalid(upsample_trilinear_3d, call | {"product": "Atlas inference series"}, "infinity")


@pytest.mark.parametrize(("dtype", "format"), [("f4", "NCDHW"), ("f2", "NCDHW"), ("f4", "NDHWC")])
@pytest.mark.parametrize(("batch", "size"), [(1, (3, 4, 5)), (6, (16, 16, 16)), (1, (48, 48, 64))])
def test_the_workspace_covers_what_a_run_allocates(batch, size, dtype, format):
    source, out = (
        normal((batch, *space, 4) if format == "NDHWC" else (batch, 4, *space), dtype)
        for space in ((20, 30, 40), size)
    )
    for executor in (
        grid_sampler_3d(source, normal((batch, *size, 3), dtype), 0, 0, False, out, format=format),
        upsample_trilinear_3d(source, size, False, 0, 0, 0, out, format=format),
    ):
        executor.run()  # Compiling is no part of the workspace.
        tracemalloc.start()
        executor.run()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak <= executor.workspace_size < 2**26
