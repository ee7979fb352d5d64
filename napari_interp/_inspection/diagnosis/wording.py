"""A convention in words."""

from collections.abc import Iterator

from napari_interp._inspection.diagnosis.convention import Convention
from napari_interp._inspection.diagnosis.precision import Precision
from napari_interp._inspection.diagnosis.scene import Scene

_COORDINATES = {
    "pytorch_corners": "the step of align_corners with the offset of half_pixel",
    "faces": "grid from -1 to 1 with align_corners=False",
    "centres": "grid from -1 to 1 with align_corners=True",
    "voxels": "grid in voxel units",
}
_ROUNDINGS = {
    "round_half_even": "ties to even",
    "round_prefer_ceil": "ties round up",
    "round_prefer_floor": "ties round down",
    "floor": "floor",
    "ceil": "ceil",
}
_EDGES = {
    "border": "border padding",
    "zeros": "zeros padding",
    "mirror": "reflection about the end voxels' centres",
    "symmetric": "reflection about the outer faces",
    "circular": "circular padding",
    "exclude": "taps outside excluded",
    "itk": "border padding to the outer faces and {fill:g} beyond",
    "scipy_constant": "{fill:g} beyond the end voxels' centres",
    "scipy_wrap": "wrapping with the end voxels overlaid",
    "clamp_past_centres": "border padding with positions clamped to the end voxels' centres",
    "clamp_past_faces": "border padding with positions clamped once past the outer faces",
}
_ANTIALIAS = {"widened": "antialiased by a widened kernel", "gaussian": "antialiased by a Gaussian blur"}
_ARITHMETIC = {
    "pytorch": "positions in float32",
    "onnxruntime": "positions divided in float32",
    "half": "positions worked out in the grid's half type",
    "scipy": "positions with float64 rounding errors",
}
_CLIP = {"volume": "clipped to each volume's range", "tensor": "clipped to the input's range"}
_INTEGERS = {
    "half_even": "rounded to integers, ties to even",
    "half_away": "rounded to integers",
    "truncated": "truncated to integers",
}


def _kernel(one: Convention) -> str:
    return {
        "nearest": f"nearest ({_ROUNDINGS.get(one.rounding)})",
        "linear": "linear",
        "cubic": f"cubic (a = {one.cubic_a:g})",
        "spline": f"B-spline of order {one.order}",
        "pooled": "area (the plain mean of the voxels touched)",
        "box": "area (voxels weighed by their overlap)",
    }[one.kernel]


def _sampling(scene: Scene, one: Convention) -> Iterator[str]:
    yield _COORDINATES.get(one.coordinates, f"{one.coordinates} coordinates")
    if one.factors:
        factors = [f"{factor:.7g}" for factor in one.factors[3 - scene.axes :]]
        yield f"scale factor {factors[0] if len(set(factors)) == 1 else ' x '.join(factors)}"
    if one.ties:
        yield f"{sum(map(len, one.ties))} of the ties broken the other way, as rounding errors do"
    if one.zyx:
        yield f"grid components in {'zyx'[-scene.axes :]} order"
    if one.grid_type:
        yield f"grid rounded to {one.grid_type}"
    yield _ANTIALIAS.get(one.antialias, "")
    if one.edge == "zeros" and one.fill != 0:
        yield f"constant padding with fill {one.fill:g}"
    elif not (one.picks and one.edge == "border" and scene.grid is None):
        yield _EDGES[one.edge].format(fill=one.fill)
    yield from (_ARITHMETIC.get(one.arithmetic, ""), _CLIP.get(one.clip, ""))


def _storage(one: Convention, precision: Precision) -> Iterator[str]:
    if precision.divisor != 1:
        yield f"values divided by {precision.divisor:.0f}"
    if precision.coarse:
        yield f"computed in {precision.rounded}"
    elif precision.integers:
        yield "" if one.picks else _INTEGERS[precision.integers]
    elif precision.rounded != precision.stored:
        yield f"output rounded to {precision.rounded}"


def summary(scene: Scene, one: Convention, precision: Precision) -> str:
    sampling = () if one.kernel in ("pooled", "box") else _sampling(scene, one)
    return ", ".join(filter(None, [_kernel(one), *sampling, *_storage(one, precision)]))
