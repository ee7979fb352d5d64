"""The vocabulary: the conventions to start from, and the ways to vary one."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from napari_interp._inspection.diagnosis.convention import PYTORCH_NEAREST, Convention, GridType
from napari_interp._inspection.diagnosis.scene import Scene
from napari_interp._inspection.diagnosis.splines import ORDERS
from napari_interp._kernels.sampling import ROUNDINGS

_NEAREST: list[dict[str, Any]] = [{"kernel": "nearest", "rounding": rule} for rule in ROUNDINGS]
_BLENDING: list[dict[str, Any]] = [
    {"kernel": "linear"},
    {"kernel": "cubic", "cubic_a": -0.75},
    {"kernel": "cubic", "cubic_a": -0.5},
]
_NO_KERNEL: dict[str, Any] = {"rounding": "", "cubic_a": 0.0, "order": 0, "antialias": "", "arithmetic": ""}
_EDGES = ("border", "zeros", "symmetric", "circular", "mirror", "scipy_constant", "scipy_wrap", "itk")
_GRID_TYPES: tuple[GridType, ...] = ("", "float16", "bfloat16")
_SKIMAGE_EDGES = _EDGES[:5]


def _plain_rules(scene: Scene) -> list[str]:
    to_one = any(count == 1 < length for length, count in zip(scene.lengths, scene.counts))
    return ["half_pixel", "asymmetric"] + ["pytorch_half_pixel"] * to_one


def rules_with_factors(scene: Scene) -> list[str]:
    """The coordinate rules under which a factor is not the same as the size that it gives."""
    return [*_plain_rules(scene), "half_pixel_symmetric"]


def _coordinates(scene: Scene, convention: Convention | None = None) -> list[str]:
    if scene.grid is not None:
        return ["faces", "centres", "voxels"]
    extra = "half_pixel_symmetric" if convention and convention.factors else "pytorch_corners"
    return [*_plain_rules(scene), "align_corners", extra]


def is_sensible(scene: Scene, one: Convention) -> bool:
    """False for a mixture that only repeats a simpler convention, or that no tool makes."""
    rule, narrow = one.coordinates, one.kernel in ("linear", "cubic")
    if (one.ties and not one.picks) or (one.arithmetic and one.coordinates == "voxels"):
        return False
    if one.kernel in ("pooled", "box"):
        return one == Convention(one.kernel, "half_pixel")
    if one.antialias == "gaussian":
        as_skimage = one.kernel in ("linear", "spline") or one.rounding == "round_prefer_ceil"
        return as_skimage and rule == "half_pixel" and one.edge in _SKIMAGE_EDGES and not one.factors
    if rule == "pytorch_corners":
        return narrow and one.antialias == "widened" and one.edge == "exclude" and not one.factors
    if one.kernel == "nearest" and scene.grid is None and one.edge not in ("border", "scipy_constant", "itk"):
        return False
    return not (
        (one.edge == "exclude" and not narrow)
        or (one.edge.startswith("clamp") and (one.kernel != "cubic" or rule == "voxels"))
        or (one.antialias == "widened" and not (narrow and one.edge in ("border", "exclude")))
        or (one.antialias == "widened" and not scene.shrinks and not one.factors)
        or (one.factors and rule == "align_corners" and not one.antialias)
        or (one.clip and (rule != "half_pixel" or one.edge not in _SKIMAGE_EDGES or one.factors))
    )


def seeds(scene: Scene) -> Iterator[Convention]:
    """Every kernel but the splines under every coordinate rule, with edges left for later."""
    if scene.grid is not None:
        orders = (False, True) if scene.axes > 1 else (False,)
        for rule, zyx, edge in product(_coordinates(scene), orders, ("zeros", "border")):
            # A grid may lie on ties throughout, where float32 decides every voxel.
            for kernel in (_NEAREST[0], {**_NEAREST[0], "arithmetic": "pytorch"}, *_BLENDING[:2]):
                yield Convention(coordinates=rule, edge=edge, zyx=zyx, **kernel)
        return
    for rule in _coordinates(scene):
        edge = "exclude" if rule == "pytorch_corners" else "border"
        yield from kernels(scene, Convention("linear", rule, edge))
    yield from (Convention("pooled", "half_pixel"), Convention("box", "half_pixel"))


def readings(scene: Scene) -> Iterator[Convention]:
    """Each way to read a grid, with a linear kernel."""
    return (one for one in seeds(scene) if one.kernel == "linear" and one.edge == "border")


def _filters(scene: Scene) -> tuple[str, ...]:
    if scene.grid is not None:
        return ("",)
    return ("", "widened", "gaussian") if scene.shrinks else ("", "widened")


def kernels(scene: Scene, one: Convention) -> Iterator[Convention]:
    for kernel, antialias in product(_BLENDING + _NEAREST, _filters(scene)):
        yield replace(one, **{**_NO_KERNEL, "clip": "", **kernel, "antialias": antialias})


def splines(scene: Scene, one: Convention) -> Iterator[Convention]:
    """They are dear to score, and lie near the cubics, so they are tried only from there."""
    orders = ORDERS if one.kernel == "spline" else ORDERS[:1]
    if one.kernel in ("cubic", "spline") or one.antialias == "gaussian":
        edge = one.edge if one.edge in _EDGES else "mirror"
        for order, antialias in product(orders, _filters(scene)):
            changes = {**_NO_KERNEL, "order": order, "antialias": antialias}
            yield replace(one, kernel="spline", edge=edge, **changes)


def coordinates(scene: Scene, one: Convention) -> Iterator[Convention]:
    for rule in _coordinates(scene, one):
        yield replace(one, coordinates=rule, arithmetic="")
    if scene.grid is not None and scene.axes > 1:
        yield replace(one, zyx=not one.zyx)


def edges(scene: Scene, one: Convention) -> Iterator[Convention]:
    clamp = "clamp_past_centres" if one.coordinates == "centres" else "clamp_past_faces"
    for edge in (*_EDGES, "exclude" if scene.grid is None else clamp):
        yield replace(
            one,
            edge=edge,
            fill=0.0,
            arithmetic="" if one.arithmetic == "scipy" and not one.picks else one.arithmetic,
        )
        if scene.grid is None and edge.startswith("scipy"):
            # SciPy's last position may overshoot the last voxel by a rounding, and so count as outside.
            yield replace(one, edge=edge, fill=0.0, arithmetic="scipy")


def details(scene: Scene, one: Convention) -> Iterator[Convention]:
    """Rounding errors that decide a voxel, a grid in a half type, and clipping."""
    if scene.grid is not None:
        if one.kernel == "nearest":
            yield from (replace(one, arithmetic=""), replace(one, arithmetic="pytorch"))
        if one.grid_type or scene.grid.dtype.name in _GRID_TYPES:
            yield replace(one, arithmetic="half")
        if scene.grid.dtype.itemsize > 2 and one.arithmetic != "half":
            yield from (replace(one, grid_type=name) for name in _GRID_TYPES)
        return
    if one.picks and one.edge == "border":
        yield replace(one, arithmetic="onnxruntime")
        if (one.coordinates, one.rounding) in PYTORCH_NEAREST:
            yield replace(one, arithmetic="pytorch")
    if one.rounding == "round_prefer_ceil":
        yield replace(one, arithmetic="scipy")
    if one.kernel == "spline" or (one.edge == "zeros" and one.kernel != "cubic"):
        yield replace(one, clip="volume")
        if np.prod(scene.shape[:2]) > 1:
            yield replace(one, clip="tensor")
