"""conv2d, the transposed convolution and the gradients of a convolution."""

import numpy as np
import pytest

from napari_interp._core import threads
from napari_interp.functional import conv2d, conv3d, conv3d_backward, conv_transpose3d
from tests.kernels.inputs import BACKENDS, close, noise, row, same

backends = pytest.mark.parametrize("backend", BACKENDS)


def random_layers(count, axes):
    """Give the input, weight, bias and options of convolutions with all kinds of stride and dilation."""
    random = np.random.default_rng(count)
    for seed in range(count):
        groups, cin, cout = random.integers(1, 4, 3).tolist()
        kernel, stride, dilation = (tuple(random.integers(1, 5, axes).tolist()) for _ in range(3))
        padding = tuple(random.integers(0, 4, axes).tolist())
        shape = (np.array(kernel) - 1) * dilation + random.integers(4, 9, axes)
        source = noise(2, groups * cin, *shape, dtype=float, seed=seed)
        weight = noise(groups * cout, cin, *kernel, dtype=float, seed=seed + 1)
        options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
        yield source, weight, noise(groups * cout, dtype=float), options


def in_pytorch(torch, source, weight, bias, padding_mode, options):
    if padding_mode != "zeros":
        sides = np.repeat(options["padding"][::-1], 2).tolist()
        source, options = torch.nn.functional.pad(source, sides, padding_mode), options | {"padding": 0}
    return (torch.conv3d if weight.ndim == 5 else torch.conv2d)(source, weight, bias, **options)


@backends
@pytest.mark.parametrize("padding_mode", ["zeros", "reflect", "replicate", "circular"])
def test_the_gradients_against_pytorch(padding_mode, backend):
    torch = pytest.importorskip("torch")
    for *arrays, options in random_layers(8, 3):
        tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
        output = in_pytorch(torch, *tensors, padding_mode, options)
        gradient = noise(*output.shape, dtype=float)
        output.backward(torch.tensor(gradient))
        results = conv3d_backward(gradient, *arrays, **options, padding_mode=padding_mode, backend=backend)
        for result, tensor in zip(results, tensors):
            close(result, tensor.grad.numpy(), 1e-10)


@backends
@pytest.mark.parametrize("method", ["auto", "direct", "matrix", "separable", "fft"])
def test_the_gradients_are_the_transposes_of_the_forward_call(method, backend):
    source, weight = noise(1, 4, 5, 20, dtype=float), np.ones((3, 1, 2, 4, 3)) * noise(3, dtype=float)
    options = {"padding": "same", "padding_mode": "symmetric", "dilation": (1, 2, 1)}
    gradient = noise(3, 4, 5, 20, dtype=float, seed=1)
    of_input, of_weight, _ = conv3d_backward(
        gradient, source, weight, **options, method=method, backend=backend
    )
    other_input, other_weight = noise(*source.shape, dtype=float, seed=2), noise(*weight.shape, dtype=float)
    assert np.vdot(of_input, other_input) == pytest.approx(
        np.vdot(gradient, conv3d(other_input, weight, **options))
    )
    assert np.vdot(of_weight, other_weight) == pytest.approx(
        np.vdot(gradient, conv3d(source, other_weight, **options))
    )


@backends
def test_the_transposed_convolution_against_pytorch(backend):
    torch = pytest.importorskip("torch")
    for number, (source, weight, _, options) in enumerate(random_layers(16, 3)):
        source = noise(2, len(weight), 7, 8, 9, dtype=float)
        bias = noise(weight.shape[1] * options["groups"], dtype=float)
        limits = np.maximum(options["stride"], options["dilation"])
        options["output_padding"] = tuple((number % limits).tolist())
        expected = torch.conv_transpose3d(*map(torch.tensor, (source, weight, bias)), **options)
        close(conv_transpose3d(source, weight, bias, **options, backend=backend), expected.numpy(), 1e-11)


@backends
@pytest.mark.parametrize("padding_mode", ["zeros", "reflect", "replicate", "circular"])
def test_conv2d_against_pytorch(padding_mode, backend):
    torch = pytest.importorskip("torch")
    for *arrays, options in random_layers(6, 2):
        expected = in_pytorch(torch, *map(torch.tensor, arrays), padding_mode, options).numpy()
        close(conv2d(*arrays, **options, padding_mode=padding_mode, backend=backend), expected, 1e-11)
        close(conv2d(arrays[0][0], *arrays[1:], **options, padding_mode=padding_mode), expected[0], 1e-11)


@backends
def test_a_transposed_convolution_worked_by_hand(backend):
    def transposed(values, **options):
        return conv_transpose3d(row(values), row([1.0, 2, 3]), **options, backend=backend).ravel()

    close(transposed([1.0, 10], stride=(1, 1, 2)), [1, 2, 13, 20, 30])
    close(
        transposed([1.0, 10], stride=(1, 1, 4), padding=(0, 0, 1), output_padding=(0, 0, 1)),
        [2, 3, 0, 10, 20, 30],
    )
    close(transposed([np.nan, 10], stride=(1, 1, 4)), [np.nan, np.nan, np.nan, 0, 10, 20, 30])


def test_each_gradient_has_its_arrays_type():
    source, weight = (noise(1, 2, 3, 4, 5) * 9).astype(np.int16), noise(3, 2, 1, 2, 3).astype(np.float16)
    results = conv3d_backward(np.ones((1, 3, 3, 3, 3)), source, weight)
    assert [result.dtype for result in results] == [np.float32, np.float16, np.float16]
    assert conv_transpose3d(noise(3, 2, 2, 2).astype(np.float16), weight).dtype == np.float16


def test_an_empty_batch_gives_gradients_of_zero():
    of_input, *others = conv3d_backward(np.ones((0, 3, 3, 3, 3)), noise(0, 2, 3, 4, 5), noise(3, 2, 1, 2, 3))
    assert of_input.shape == (0, 2, 3, 4, 5)
    close(others[0], np.zeros((3, 2, 1, 2, 3)))
    close(others[1], np.zeros(3))


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    source, weight, results = noise(2, 2, 20, 40, 50), noise(2, 2, 3, 3, 3), []
    for cores in (1, 5):
        monkeypatch.setattr(
            threads.os, "sched_getaffinity", lambda _, cores=cores: range(cores), raising=False
        )
        results.append(conv3d_backward(source, source, weight, padding=1))
    for one, other in zip(*results):
        same(one, other)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: conv2d(noise(1, 1, 4, 5), noise(1, 1, 3, 3, 3)), r"give \(Cout, Cin / groups, Kh, Kw\)"),
        (lambda: conv2d(noise(1, 1, 4, 5), noise(1, 1, 3, 7)), "spans 3 x 7 voxels"),
        (lambda: conv2d(noise(1, 1, 4, 5), noise(1, 1, 3, 3), stride=(1, 1, 1)), "one number or 2"),
        (
            lambda: conv_transpose3d(noise(1, 2, 3, 4, 5), noise(3, 2, 2, 2, 2)),
            "input has 2 channels.* takes 3",
        ),
        (lambda: conv_transpose3d(row([1]), row([1]), stride=2, output_padding=2), "less than the stride"),
        (lambda: conv_transpose3d(row([1]), row([1]), padding=1), "cuts away all"),
        (lambda: conv3d_backward(row([1, 2]), row([1, 2]), row([1, 2])), r"gives \(1, 1, 1, 1, 1\)"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_transposed_convolution_that_cannot_fit_is_refused_at_once():
    with pytest.raises(MemoryError, match="stride"):
        conv_transpose3d(noise(1, 1, 9, 9, 9), row([1]), stride=1000)
