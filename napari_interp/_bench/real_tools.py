"""Other tools' transforms with their default settings, each drawn at random as a function of one volume."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape

Random = np.random.Generator
Tool = Callable[[Array], Array]


def _spacing(random: Random) -> Array:
    """Draw a scan's spacing in mm. A third have thick slices."""
    pixel = random.uniform(0.6, 1.5)
    return np.round([pixel * random.choice([1, random.uniform(1, 2), random.uniform(2, 4)]), pixel, pixel], 2)


def _new_spacing(random: Random, spacing: Array) -> Array:
    return np.round(spacing * random.uniform(0.6, 1.8, 3), 1)


def _size(random: Random, shape: Shape) -> list[int]:
    return [max(round(length * random.uniform(0.45, 1.6)), 2) for length in shape]


def _monai(name: str, random: Random, shape: Shape, **options: Any) -> Tool:
    monai, spacing = importlib.import_module("monai"), _spacing(random)
    turn = np.radians(random.uniform(-17, 17, 3)).tolist()
    arguments = {
        "Spacing": {"pixdim": _new_spacing(random, spacing).tolist()},
        "Zoom": {"zoom": round(random.uniform(0.6, 1.5), 2)},
        "Resize": {"spatial_size": _size(random, shape)},
        "Rotate": {"angle": turn},
        "Affine": {
            "rotate_params": turn,
            "scale_params": random.uniform(0.9, 1.1, 3).tolist(),
            "translate_params": random.uniform(-2, 2, 3).tolist(),
            "image_only": True,
        },
    }
    transform = getattr(monai.transforms, name)(**arguments[name], **options)
    affine = np.diag([*spacing, 1])
    return lambda volume: transform(monai.data.MetaTensor(volume[None], affine=affine)).numpy()[0]


def _torchio(name: str, random: Random, shape: Shape, image: str = "ScalarImage", **options: Any) -> Tool:
    torchio = importlib.import_module("torchio")
    spacing = _spacing(random)
    ranges = [(0.9, 1.1), (-10.0, 10.0), (-2.0, 2.0)]
    arguments: dict[str, list[Any]] = {
        "Resample": [tuple(_new_spacing(random, spacing).tolist())],
        "Resize": [_size(random, shape)],
        "Affine": [tuple(random.uniform(low, high, 3).tolist()) for low, high in ranges],
    }
    transform = getattr(torchio, name)(*arguments[name], **options)
    make = getattr(torchio, image)
    affine = np.diag([*spacing, 1])
    return lambda volume: transform(make(tensor=volume[None].copy(), affine=affine)).numpy()[0]


def _nnunet(random: Random, shape: Shape) -> Tool:
    """Draw nnU-Net's default: a spline, with slices copied along an axis over three times as coarse."""
    resampling = importlib.import_module("nnunetv2.preprocessing.resampling.default_resampling")
    old = _spacing(random) * (random.choice([1, 3]), 1, 1)
    new = _new_spacing(random, old)
    size = resampling.compute_new_shape(shape, old, new)
    resample = resampling.resample_data_or_seg_to_shape
    return lambda volume: resample(volume[None], size, old, new, False, 3, 0, None)[0]


TOOLS: dict[str, tuple[str, Callable[[Random, Shape], Tool]]] = {
    "MONAI Spacing": ("monai", partial(_monai, "Spacing")),
    "MONAI Spacing, nearest": ("monai", partial(_monai, "Spacing", mode="nearest")),
    "MONAI Zoom": ("monai", partial(_monai, "Zoom")),
    "MONAI Resize": ("monai", partial(_monai, "Resize")),
    "MONAI Resize, antialiased": ("monai", partial(_monai, "Resize", anti_aliasing=True)),
    "MONAI Rotate": ("monai", partial(_monai, "Rotate")),
    "MONAI Affine": ("monai", partial(_monai, "Affine")),
    "TorchIO Resample": ("torchio", partial(_torchio, "Resample")),
    "TorchIO Resample, labels": ("torchio", partial(_torchio, "Resample", image="LabelMap")),
    "TorchIO Resample, B-spline": ("torchio", partial(_torchio, "Resample", image_interpolation="bspline")),
    "TorchIO Resize": ("torchio", partial(_torchio, "Resize")),
    "TorchIO Affine": ("torchio", partial(_torchio, "Affine")),
    "TorchIO Affine, labels": ("torchio", partial(_torchio, "Affine", image="LabelMap")),
    "nnU-Net": ("nnunetv2", _nnunet),
}
"""For each, the module that it needs, and the function that draws it for a shape."""
