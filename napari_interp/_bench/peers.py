"""The same work in the other libraries. Set-up and conversions stay outside the call that is timed."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import fft, ndimage, signal

from napari_interp._core.arrays import Array, Shape
from napari_interp._core.telemetry import decline_telemetry
from napari_interp._core.threads import thread_count

NAMES = ("PyTorch", "ONNX Runtime", "SimpleITK", "SciPy")


@dataclass(frozen=True)
class Peer:
    """Another library's call, and how closely it must agree with ours before it is timed."""

    call: Callable[[], Any]
    tolerance: float = 1e-3
    """The largest difference from ours, as a share of the largest value."""
    agrees_at_edges: bool = True


Peers = dict[str, Peer | None]


def as_array(result: Any) -> Array:
    return sitk.GetArrayFromImage(result) if isinstance(result, sitk.Image) else np.asarray(result)


def in_torch(name: str, *arrays: Array, **options: Any) -> Peer | None:
    if not find_spec("torch"):
        return None
    import torch

    tensors = list(map(torch.from_numpy, arrays))
    return Peer(lambda: getattr(torch.nn.functional, name)(*tensors, **options))


def _onnx(operator: str, fed: list[Array], constants: list[Array | None], **attributes: Any) -> Peer | None:
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        return None
    decline_telemetry()
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    feed = {f"x{place}": array for place, array in enumerate(fed)}
    names = ["" if array is None else f"c{place}" for place, array in enumerate(constants)]
    graph = helper.make_graph(
        [helper.make_node(operator, [*feed, *names], ["y"], **attributes)],
        operator,
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape) for name, array in feed.items()],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for array, name in zip(constants, names) if array is not None],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    # Its threads would go on spinning while the next library is timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return Peer(lambda: session.run(None, feed)[0])


def resize(volume: Array, size: Shape) -> Peers:
    tensor, image = volume[None, None], sitk.GetImageFromArray(volume)
    ratio = (np.array(volume.shape) / size)[::-1]
    grid = size[::-1], sitk.Transform(), sitk.sitkLinear, ((ratio - 1) / 2).tolist(), ratio.tolist()
    return {
        "PyTorch": in_torch("interpolate", tensor, size=size, mode="trilinear"),
        "ONNX Runtime": _onnx("Resize", [tensor], [None, None, np.array([1, 1, *size])], mode="linear"),
        "SimpleITK": Peer(lambda: sitk.Resample(image, *grid)),
        "SciPy": Peer(lambda: ndimage.zoom(volume, 1 / ratio[::-1], order=1, mode="nearest", grid_mode=True)),
    }


def grid_sample(volume: Array, grid: Array, padding_mode: str) -> Peers:
    tensor = volume[None, None]
    return {
        "PyTorch": in_torch("grid_sample", tensor, grid, padding_mode=padding_mode, align_corners=False),
        "ONNX Runtime": _onnx("GridSample", [tensor, grid], [], mode="linear", padding_mode=padding_mode),
    }


def itk_affine(matrix: Array) -> Any:
    """Convert a matrix on an array's indices for SimpleITK, which counts the axes the other way round."""
    return sitk.AffineTransform(matrix[2::-1, 2::-1].ravel().tolist(), matrix[2::-1, 3].tolist())


def affine_warp(volume: Array, matrix: Array) -> Peers:
    """Return the peers' warps by a matrix that maps indices, in the array's order of axes."""
    image, transform = sitk.GetImageFromArray(volume), itk_affine(matrix)
    return {
        "SimpleITK": Peer(lambda: sitk.Resample(image, transform, sitk.sitkLinear), agrees_at_edges=False),
        "SciPy": Peer(lambda: ndimage.affine_transform(volume, matrix, order=1), agrees_at_edges=False),
    }


def gaussian(volume: Array, sigma: float) -> Peers:
    image = sitk.GetImageFromArray(volume)
    return {
        # Its recursive filter is its fastest, and only approximates a Gaussian.
        "SimpleITK": Peer(lambda: sitk.SmoothingRecursiveGaussian(image, sigma), tolerance=2e-2),
        "SciPy": Peer(lambda: ndimage.gaussian_filter(volume, sigma, mode="nearest")),
    }


def conv3d(tensor: Array, weight: Array) -> Peers:
    pad = weight.shape[-1] // 2
    peers: Peers = {"ONNX Runtime": _onnx("Conv", [tensor], [weight], pads=[pad] * 6)}
    if weight.shape[1] > 1 or pad <= 1:
        # With one channel and a wide kernel, PyTorch builds a patch matrix of more than 10 GB.
        peers["PyTorch"] = in_torch("conv3d", tensor, weight, padding=pad)
    if weight.shape[:2] == (1, 1):
        peers["SciPy"] = Peer(lambda: _scipy_fft(tensor[0, 0], weight[0, 0]))
    return peers


def _scipy_fft(volume: Array, kernel: Array) -> Array:
    with fft.set_workers(thread_count()):
        return signal.fftconvolve(volume, kernel[::-1, ::-1, ::-1], mode="same")
