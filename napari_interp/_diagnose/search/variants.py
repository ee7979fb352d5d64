"""The conventions that a search starts from, and the ways in which it varies them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from napari_interp._diagnose.convention import PYTORCH_NEAREST, Convention, GridType, KernelFamily
from napari_interp._diagnose.prediction.splines import SPLINE_ORDERS
from napari_interp._diagnose.scene import Scene
from napari_interp._kernels.sampling import ROUNDINGS

_NEAREST: list[dict[str, Any]] = [{"kernel": "nearest", "rounding": rule} for rule in ROUNDINGS]
_BLENDING: list[dict[str, Any]] = [
    {"kernel": "linear"},
    {"kernel": "cubic", "cubic_a": -0.75},
    {"kernel": "cubic", "cubic_a": -0.5},
]
_LANCZOS: list[dict[str, Any]] = [{"kernel": "lanczos", "order": 3}]
_NO_KERNEL: dict[str, Any] = {"rounding": "", "cubic_a": 0.0, "order": 0, "antialias": "", "arithmetic": ""}
_EDGES = ("border", "zeros", "symmetric", "circular", "mirror", "scipy_constant", "scipy_wrap", "itk")
_GRID_TYPES: tuple[GridType, ...] = ("", "float16", "bfloat16")
_SKIMAGE_EDGES = _EDGES[:5]


def _plain_rules(scene: Scene) -> list[str]:
    """List ONNX's common rules. PyTorch's form of half_pixel differs only where an axis shrinks to 1."""
    to_one = any(count == 1 and length > 1 for length, count in zip(scene.lengths, scene.counts))
    return ["half_pixel", "asymmetric", "pytorch_half_pixel"] if to_one else ["half_pixel", "asymmetric"]


def rules_with_factors(scene: Scene) -> list[str]:
    """List the coordinate rules under which a factor is not the same as the size that it gives."""
    return [*_plain_rules(scene), "half_pixel_symmetric"]


def _rules(scene: Scene, convention: Convention | None = None) -> list[str]:
    if scene.grid is not None:
        return ["faces", "centres"] if scene.theta is not None else ["faces", "centres", "voxels"]
    extra = "half_pixel_symmetric" if convention and convention.factors else "pytorch_corners"
    return [*_plain_rules(scene), "align_corners", extra]


def is_sensible(scene: Scene, convention: Convention) -> bool:
    """Reject a convention that only repeats a simpler one, or that no tool follows."""
    kernel, rule, edge = convention.kernel, convention.coordinates, convention.edge
    factors, antialias, narrow = (
        convention.factors,
        convention.antialias,
        kernel in ("linear", "cubic", "lanczos"),
    )
    if (convention.ties and not convention.picks) or (convention.arithmetic and rule == "voxels"):
        return False
    if convention.identity and (
        (convention.identity == "voxels") != (rule == "voxels") or convention.grid_type
    ):
        return False
    if kernel in ("pooled", "box"):
        return replace(convention, antialias="") == Convention(kernel, "half_pixel") and antialias in (
            "",
            "erf",
        )
    if convention.clip == "passes":
        return kernel != "nearest" and antialias in ("", "widened") and edge in ("border", "exclude")
    if antialias == "erf":
        return (
            kernel == "linear"
            and rule in ("half_pixel", "align_corners")
            and edge == "border"
            and not factors
        )
    as_skimage = rule == "half_pixel" and edge in _SKIMAGE_EDGES and not factors
    if antialias == "gaussian":
        return as_skimage and (kernel in ("linear", "spline") or convention.rounding == "round_prefer_ceil")
    if rule == "pytorch_corners":
        return narrow and antialias == "widened" and edge == "exclude" and not factors
    return not (
        (kernel == "nearest" and scene.grid is None and edge not in ("border", "scipy_constant", "itk"))
        or (edge == "exclude" and not narrow)
        or (edge.startswith("clamp") and (kernel != "cubic" or rule == "voxels"))
        or (antialias == "widened" and not (narrow and edge in ("border", "exclude")))
        or (antialias == "widened" and not scene.shrinks and not factors)
        or (factors and rule == "align_corners" and not antialias)
        or (convention.clip and not as_skimage)
    )


def _readings(scene: Scene, flows: bool) -> Iterator[dict[str, Any]]:
    """Give each way to read a theta or a grid, or with `flows` each way to read a grid as displacements."""
    orders = (False, True) if scene.axes > 1 and scene.theta is None else (False,)
    for rule, zyx in product(_rules(scene), orders):
        identities = ("voxels",) if rule == "voxels" else ("faces", "centres")
        for identity in identities if flows or scene.theta is not None else ("",):
            yield {"coordinates": rule, "zyx": zyx, "identity": identity}


def seeds(scene: Scene, flows: bool = False) -> Iterator[Convention]:
    """Give every kernel but the splines under every coordinate rule. Edge rules are varied later."""
    if scene.grid is not None:
        for reading, edge in product(_readings(scene, flows), ("zeros", "border")):
            # A grid may lie on ties throughout, where float32 decides every voxel.
            for kernel in (_NEAREST[0], {**_NEAREST[0], "arithmetic": "pytorch"}, *_BLENDING[:2]):
                yield Convention(edge=edge, **reading, **kernel)
        return
    for rule in _rules(scene):
        edge = "exclude" if rule == "pytorch_corners" else "border"
        yield from kernels(scene, Convention("linear", rule, edge))
    yield from (Convention("pooled", "half_pixel"), Convention("box", "half_pixel"))
    if scene.shrinks:
        yield Convention("pooled", "half_pixel", antialias="erf")


def readings(scene: Scene, flows: bool) -> list[Convention]:
    """List each way to read a grid, with a linear kernel."""
    return [seed for seed in seeds(scene, flows) if seed.kernel == "linear" and seed.edge == "border"]


def _antialiasings(scene: Scene) -> tuple[str, ...]:
    if scene.grid is not None:
        return ("",)
    return ("", "widened", "gaussian", "erf") if scene.shrinks else ("", "widened")


def kernels(scene: Scene, convention: Convention) -> Iterator[Convention]:
    """Vary the kernel and the antialiasing."""
    lanczos = _LANCZOS if scene.grid is None else []
    for kernel, antialias in product(_BLENDING + _NEAREST + lanczos, _antialiasings(scene)):
        yield replace(convention, **{**_NO_KERNEL, "clip": "", **kernel, "antialias": antialias})


def splines(scene: Scene, convention: Convention) -> Iterator[Convention]:
    """Vary a cubic or a blur into long kernels. They are slow, so they are tried only from near them."""
    orders = SPLINE_ORDERS if convention.kernel == "spline" else SPLINE_ORDERS[:1]
    if convention.kernel in ("lanczos", "sinc"):
        families: tuple[KernelFamily, ...] = ("lanczos", "sinc")
        yield from (
            replace(convention, kernel=kernel, order=order)
            for kernel, order in product(families, range(2, 6))
        )
    if convention.kernel in ("cubic", "spline", "lanczos") or convention.antialias == "gaussian":
        edge = convention.edge if convention.edge in _EDGES else "mirror"
        for order, antialias in product(orders, _antialiasings(scene)):
            changes = {**_NO_KERNEL, "order": order, "antialias": antialias}
            yield replace(convention, kernel="spline", edge=edge, **changes)


def coordinates(scene: Scene, convention: Convention) -> Iterator[Convention]:
    """Vary the coordinate rule, and the order of a grid's components."""
    for rule in _rules(scene, convention):
        yield replace(convention, coordinates=rule, arithmetic="")
    if scene.grid is not None and scene.axes > 1 and scene.theta is None:
        yield replace(convention, zyx=not convention.zyx)


def edges(scene: Scene, convention: Convention) -> Iterator[Convention]:
    """Vary the edge rule, with a fill of 0."""
    clamp = "clamp_past_centres" if convention.coordinates == "centres" else "clamp_past_faces"
    arithmetic = "" if convention.arithmetic == "scipy" and not convention.picks else convention.arithmetic
    for edge in (*_EDGES, "exclude" if scene.grid is None else clamp):
        yield replace(convention, edge=edge, fill=0.0, arithmetic=arithmetic)
        if scene.grid is None and edge.startswith("scipy"):
            # SciPy's last position may overshoot the last voxel by a rounding, and so count as outside.
            yield replace(convention, edge=edge, fill=0.0, arithmetic="scipy")


def details(scene: Scene, convention: Convention) -> Iterator[Convention]:
    """Vary the rounding errors that decide a voxel, the type of the grid, and the clipping."""
    if scene.grid is not None:
        if convention.kernel == "nearest":
            yield from (replace(convention, arithmetic=""), replace(convention, arithmetic="pytorch"))
        if convention.grid_type or (scene.grid.dtype.name in _GRID_TYPES and not convention.identity):
            yield replace(convention, arithmetic="half")
        if scene.grid.dtype.itemsize > 2 and convention.arithmetic != "half":
            yield from (replace(convention, grid_type=name) for name in _GRID_TYPES)
        return
    if convention.picks and convention.edge == "border":
        yield replace(convention, arithmetic="onnxruntime")
        if (convention.coordinates, convention.rounding) in PYTORCH_NEAREST:
            yield replace(convention, arithmetic="pytorch")
    if (
        convention.kernel in ("cubic", "lanczos")
        and scene.ranges[0].min() >= 0
        and scene.ranges[1].max() <= 255
    ):
        yield replace(convention, clip="passes")
    if convention.rounding == "round_prefer_ceil":
        yield replace(convention, arithmetic="scipy")
    if convention.kernel == "spline" or (convention.edge == "zeros" and convention.kernel != "cubic"):
        yield replace(convention, clip="volume")
        if np.prod(scene.shape[:2]) > 1:
            yield replace(convention, clip="tensor")
