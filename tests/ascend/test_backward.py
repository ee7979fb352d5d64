"""The contracts of the two backward operators, and their values against PyTorch's autograd."""

import itertools
import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from napari_interp.ascend import AclnnError, grid_sampler_3d_backward, upsample_trilinear_3d_backward
from tests.ascend.gradients import MODES, PADDINGS, sampler_gradients, upsampler_gradient
from tests.ascend.test_operators import DTYPES, STORAGE, assert_close, assert_invalid, normal

INPUT, OUTPUT, GRID = (2, 3, 3, 4, 5), (2, 3, 5, 6, 3), (2, 5, 6, 3, 3)
SCALES = ("scales_d", "scales_h", "scales_w")


def sampler(dtype="float32", **changes):
    call = {"grad_output": normal(OUTPUT, dtype), "input": normal(INPUT, dtype), "grid": normal(GRID, dtype)}
    call |= {"interpolation_mode": 0, "padding_mode": 0, "align_corners": False, "output_mask": (True, True)}
    return call | {"input_grad": np.full(INPUT, 7, dtype), "grid_grad": np.full(GRID, 7, dtype)} | changes


def upsampler(dtype="float32", **changes):
    call = {"grad_out": normal(OUTPUT, dtype), "output_size": OUTPUT[2:], "input_size": INPUT}
    call |= {"align_corners": False, **dict.fromkeys(SCALES, 0)}
    return call | {"grad_input": np.full(INPUT, 7, dtype)} | changes


OPERATORS = pytest.mark.parametrize(
    ("operator", "arguments"),
    [(grid_sampler_3d_backward, sampler), (upsample_trilinear_3d_backward, upsampler)],
)


def tensors_of(call):
    return [name for name, value in call.items() if isinstance(value, np.ndarray)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_sampler_against_autograd(dtype):
    for mode, padding, corners in itertools.product(range(2), range(3), (False, True)):
        call = sampler(dtype, interpolation_mode=mode, padding_mode=padding, align_corners=corners)
        grid_sampler_3d_backward(*call.values()).run()
        inputs = (call[name].astype(np.float64) for name in ("grad_output", "input", "grid"))
        expected = sampler_gradients(*inputs, MODES[mode], PADDINGS[padding], corners)
        assert_close(call["input_grad"], expected[0])
        assert_close(call["grid_grad"], expected[1])


@pytest.mark.parametrize("dtype", DTYPES)
def test_upsampler_against_autograd(dtype):
    for scales, corners in itertools.product([(0, 0, 0), (1.9, 1.7, 0.7), (0, 1.7, 0.7)], (False, True)):
        call = upsampler(dtype, align_corners=corners, **dict(zip(SCALES, scales)))
        upsample_trilinear_3d_backward(*call.values()).run()
        gradient, used = call["grad_out"].astype(np.float64), scales if min(scales) > 0 else ()
        assert_close(call["grad_input"], upsampler_gradient(gradient, INPUT, corners, *used))


@pytest.mark.parametrize("mask", [None, *itertools.product((False, True), repeat=2), np.array([1, 0])])
def test_only_the_second_phase_reads_and_it_fills_only_what_the_mask_asks_for(mask):
    whole, call = sampler(), sampler(output_mask=mask, grad_output=np.zeros(OUTPUT, np.float32))
    grid_sampler_3d_backward(**whole).run()
    executor = grid_sampler_3d_backward(**call)
    assert (call["input_grad"] == 7).all() and (call["grid_grad"] == 7).all()
    call["grad_output"][...] = whole["grad_output"]
    executor.run()
    executor.run()
    for name, is_wanted in zip(("input_grad", "grid_grad"), (0, 0) if mask is None else mask):
        np.testing.assert_array_equal(call[name], whole[name] if is_wanted else 7)


@OPERATORS
@pytest.mark.parametrize("storage", STORAGE)
def test_any_storage_gives_the_same_values(operator, arguments, storage):
    plain, call = arguments(), arguments(format=storage if storage.startswith("ND") else "NCDHW")
    stored = [name for name in tensors_of(call) if storage != "NDHWC" or not name.startswith("grid")]
    call |= {name: STORAGE[storage](call[name]) for name in stored}
    operator(**plain).run()
    operator(**call).run()
    for name in tensors_of(call):
        assert_close(call[name], STORAGE[storage](plain[name]) if name in stored else plain[name])


def test_with_no_samples_the_gradients_are_zero():
    no_points = {name: normal((2, 0, 6, 3, 3)) for name in ("grid", "grid_grad")}
    no_channels = {name: normal((2, 0, 3, 4, 5)) for name in ("input", "input_grad")}
    for call in (
        sampler(grad_output=normal((2, 3, 0, 6, 3)), **no_points),
        sampler(grad_output=normal((2, 0, 5, 6, 3)), **no_channels),
    ):
        executor = grid_sampler_3d_backward(**call)
        executor.run()
        assert (executor.workspace_size, call["input_grad"].any(), call["grid_grad"].any()) == (
            0,
            False,
            False,
        )
    call = upsampler(grad_out=normal(OUTPUT)[:0], input_size=(0, *INPUT[1:]), grad_input=normal(INPUT)[:0])
    assert upsample_trilinear_3d_backward(**call).workspace_size == 0


@pytest.mark.parametrize(
    ("product", "samples", "upsamples"),
    [
        ("Ascend 950PR", "1111", "0000"),
        ("Ascend 950DT", "1111", "0000"),
        ("Atlas A3", "1111", "1111"),
        ("Atlas A2", "1111", "1111"),
        ("Atlas training series", "1011", "1011"),
        ("Atlas inference series", "0000", "1111"),
        ("Atlas 200I/500 A2", "0000", "0000"),
    ],
)
def test_the_dtype_table(product, samples, upsamples):
    rows = (
        (grid_sampler_3d_backward, sampler, samples),
        (upsample_trilinear_3d_backward, upsampler, upsamples),
    )
    for operator, arguments, row in rows:
        for dtype, is_taken in zip(DTYPES, map(int, row)):
            if is_taken:
                assert operator(**arguments(dtype, product=product)).workspace_size > 0
            else:
                assert_invalid(operator, arguments(dtype, product=product), f"Backward .*on {product}")


@OPERATORS
def test_every_tensor_is_required_and_checked(operator, arguments):
    plain = arguments()
    for name in [*tensors_of(plain), *{"input_size", "output_size"} & plain.keys()]:
        with pytest.raises(AclnnError, match=f"{name} is None") as caught:
            operator(**arguments(**{name: None}))
        assert caught.value.code == 161001
    for name in tensors_of(plain):
        assert_invalid(operator, plain | {name: plain[name].astype("f2")}, "dtype .* must be equal")
        assert_invalid(operator, plain | {name: plain[name][0]}, f"{name} .* 5 axes")
        assert_invalid(operator, plain | {name: plain[name][..., 1:]}, "has shape .* it must be")


def test_an_output_that_the_mask_leaves_out_is_still_required():
    with pytest.raises(AclnnError, match=r"161001 .* grid_grad is None"):
        grid_sampler_3d_backward(**sampler(output_mask=(True, False), grid_grad=None))


SHARED = normal((2 * 3 * 5 * 6 * 3,))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"interpolation_mode": 2}, "interpolation_mode is 2"),
        ({"padding_mode": 3}, "padding_mode is 3"),
        *(
            ({"output_mask": mask}, "output_mask.* give True or False")
            for mask in (True, [True], "no", (1, 2))
        ),
        ({"dtype": "float64", "format": "NDHWC"}, "NDHWC takes no float64"),
        ({"input": normal((2, 3, 0, 4, 5))}, "no voxel"),
        ({"grid_grad": np.broadcast_to(np.float32(0), GRID)}, "grid_grad is read-only"),
        ({"input_grad": SHARED[:360].reshape(INPUT), "grid_grad": SHARED.reshape(GRID)}, "shares memory"),
    ],
)
def test_sampler_refuses(changes, cause):
    assert_invalid(grid_sampler_3d_backward, sampler(**changes), cause)


def vast(input_size, output_size):
    """A call whose tensors take no memory."""
    shapes = {"grad_out": input_size[:2] + output_size, "grad_input": input_size}
    tensors = {name: as_strided(normal(1), shape, (0,) * 5) for name, shape in shapes.items()}
    return tensors | {"input_size": input_size, "output_size": output_size}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        *(
            ({"input_size": size}, "five integers")
            for size in (INPUT[2:], (2, 3, 0, 4, 5), (2.0, 3, 3, 4, 5))
        ),
        ({"input_size": (2, 4, 3, 4, 5)}, r"grad_out has shape .* must be \(2, 4, 5, 6, 3\)"),
        ({"output_size": (5, 0, 3)}, "three positive"),
        (dict(zip(SCALES, (1.9, 2.0, 0.7))), "turns 4 voxels into 8"),
        (vast((1, 1, 1, 1, 2**20 + 1), (1, 1, 2)), r"at most 2\^20"),
        (vast((1, 1, 1, 1, 2), (2**20 + 1, 1, 2)), r"at most 2\^20"),
        (vast((1, 1, 1, 2**16, 2**15), (1, 1, 1)), r"H \* W is 2147483648"),
        (vast((2**10, 2, 1, 1, 1), (2**10, 2**10, 1)), r"N \* C \* Do \* Ho is 2147483648"),
        (vast((1, 4, 2**10, 2**10, 2**10), (2**10,) * 3), r"64\.0 GiB"),
    ],
)
def test_upsampler_refuses(changes, cause):
    assert_invalid(upsample_trilinear_3d_backward, upsampler(**changes), cause)


def test_an_axis_may_be_as_long_as_the_limit():
    assert (
        upsample_trilinear_3d_backward(**upsampler(**vast((1, 2**20, 1, 1, 1), (1, 1, 2)))).workspace_size > 0
    )


@pytest.mark.usefixtures("each_backend")
@pytest.mark.parametrize(("dtype", "format"), [("f4", "NCDHW"), ("f2", "NDHWC")])
@pytest.mark.parametrize(("batch", "size"), [(3, (3, 4, 5)), (1, (8, 24, 32))])
def test_the_workspace_covers_what_a_run_allocates(batch, size, dtype, format):
    shape, grid = (batch, 4, 20, 30, 40), normal((batch, *size, 3), dtype)
    source, gradient = (
        STORAGE[format if format == "NDHWC" else "ND"](normal((batch, 4, *space), dtype))
        for space in (shape[2:], size)
    )
    grads = np.empty_like(source), np.empty_like(grid)
    for executor in (
        grid_sampler_3d_backward(gradient, source, grid, 0, 0, False, (True, True), *grads, format=format),
        upsample_trilinear_3d_backward(gradient, size, shape, False, 0, 0, 0, grads[0], format=format),
    ):
        executor.run()  # Loading the loops is no part of the workspace.
        tracemalloc.start()
        executor.run()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak <= executor.workspace_size < 2**26
