"""Other tools, each as a function from a tensor (and a grid) to a tensor."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage


def per_volume(function):
    def run(x, grid=None):
        extra = [()] * len(x) if grid is None else [(points,) for points in grid]
        return np.array([[function(volume, *more) for volume in item] for item, more in zip(x, extra)])

    return run


def torch_resize(**options):
    def run(x):
        torch = pytest.importorskip("torch")
        return torch.nn.functional.interpolate(torch.from_numpy(x), **options).numpy()

    return run


def torch_grid(**options):
    def run(x, grid):
        torch = pytest.importorskip("torch")
        return torch.nn.functional.grid_sample(torch.from_numpy(x), torch.from_numpy(grid), **options).numpy()

    return run


def run_onnx(operator, names, feeds, attributes, reference=False):
    onnxruntime = pytest.importorskip("onnxruntime")
    from onnx import helper
    from onnx.reference import ReferenceEvaluator

    kinds = {name: helper.np_dtype_to_tensor_dtype(value.dtype) for name, value in feeds.items()}
    graph = helper.make_graph(
        [helper.make_node(operator, names, ["y"], **attributes)],
        operator,
        [helper.make_tensor_value_info(name, kinds[name], value.shape) for name, value in feeds.items()],
        [helper.make_tensor_value_info("y", kinds["x"], None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    if reference:
        return ReferenceEvaluator(model).run(None, feeds)[0]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0]


def onnx_resize(sizes=None, scales=None, reference=False, **attributes):
    def run(x):
        if sizes is None:
            names, feeds = ["x", "", "scales"], {"scales": np.array([1, 1, *scales], np.float32)}
        else:
            names, feeds = ["x", "", "", "sizes"], {"sizes": np.array([*x.shape[:2], *sizes], np.int64)}
        return run_onnx("Resize", names, {"x": x, **feeds}, attributes, reference)

    return run


def onnx_grid(reference=False, **attributes):
    return lambda x, grid: run_onnx(
        "GridSample", ["x", "grid"], {"x": x, "grid": grid}, attributes, reference
    )


def scipy_zoom(zoom, **options):
    return per_volume(lambda volume: ndimage.zoom(volume, zoom, **options))


def scipy_map(**options):
    """The grid holds voxel indices, slowest axis first."""
    return per_volume(lambda volume, at: ndimage.map_coordinates(volume, np.moveaxis(at, -1, 0), **options))


def skimage(name, *arguments, **options):
    from skimage import transform

    return per_volume(lambda volume: getattr(transform, name)(volume, *arguments, **options))


def itk_resample(size, spacing, interpolator, origin=(0, 0, 0), fill=0.0):
    """The input has spacing 1 and origin 0. Triples are slowest axis first."""

    def run(volume):
        image = sitk.GetImageFromArray(volume)
        geometry = {"outputOrigin": origin[::-1], "outputSpacing": spacing[::-1], "defaultPixelValue": fill}
        return sitk.GetArrayFromImage(
            sitk.Resample(image, size[::-1], sitk.Transform(), interpolator, **geometry)
        )

    return per_volume(run)


def itk_map(interpolator, fill=0.0):
    """The grid holds voxel indices, slowest axis first."""

    def run(volume, at):
        shift = (at - np.moveaxis(np.indices(at.shape[:-1]), 0, -1))[..., ::-1].astype(np.float64)
        field = sitk.DisplacementFieldTransform(sitk.GetImageFromArray(shift, isVector=True))
        image = sitk.GetImageFromArray(volume)
        out = sitk.Resample(image, at.shape[-2::-1], field, interpolator, defaultPixelValue=fill)
        return sitk.GetArrayFromImage(out)

    return per_volume(run)
