"""Describe a convention: in words, and as the calls of other tools that follow it."""

from collections.abc import Iterator
from functools import partial

from napari_interp._inspection.diagnosis.convention import PYTORCH_NEAREST, Convention, Precision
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
_SCIPY_MODES = {
    "border": "nearest",
    "zeros": "grid-constant",
    "mirror": "mirror",
    "symmetric": "reflect",
    "circular": "grid-wrap",
    "scipy_constant": "constant",
    "scipy_wrap": "wrap",
}
_SKIMAGE_MODES = {
    "border": "edge",
    "zeros": "constant",
    "mirror": "reflect",
    "symmetric": "symmetric",
    "circular": "wrap",
}
_ITK_NAMES = {0: "sitkNearestNeighbor", 1: "sitkLinear", 3: "sitkBSpline"}


def _kernel(convention: Convention) -> str:
    return {
        "nearest": f"nearest ({_ROUNDINGS.get(convention.rounding)})",
        "linear": "linear",
        "cubic": f"cubic (a = {convention.cubic_a:g})",
        "spline": f"B-spline of order {convention.order}",
        "pooled": "area (the plain mean of the voxels touched)",
        "box": "area (voxels weighed by their overlap)",
    }[convention.kernel]


def _sampling(scene: Scene, convention: Convention) -> Iterator[str]:
    """Give a phrase for each option of the sampling. A phrase may be empty."""
    yield _COORDINATES.get(convention.coordinates, f"{convention.coordinates} coordinates")
    if convention.factors:
        factors = [f"{factor:.7g}" for factor in convention.factors[3 - scene.axes :]]
        yield f"scale factor {factors[0] if len(set(factors)) == 1 else ' x '.join(factors)}"
    if convention.ties:
        yield f"{sum(map(len, convention.ties))} of the ties broken the other way, as rounding errors do"
    if convention.zyx:
        yield f"grid components in {'zyx'[-scene.axes :]} order"
    if convention.grid_type:
        yield f"grid rounded to {convention.grid_type}"
    yield _ANTIALIAS.get(convention.antialias, "")
    if convention.edge == "zeros" and convention.fill != 0:
        yield f"constant padding with fill {convention.fill:g}"
    elif not (convention.picks and convention.edge == "border" and scene.grid is None):
        yield _EDGES[convention.edge].format(fill=convention.fill)
    yield from (_ARITHMETIC.get(convention.arithmetic, ""), _CLIP.get(convention.clip, ""))


def _storage(convention: Convention, precision: Precision) -> Iterator[str]:
    """Give the phrases that say how the output was rounded and stored."""
    if precision.divisor != 1:
        yield f"values divided by {precision.divisor:.0f}"
    if precision.coarse:
        yield f"computed in {precision.rounded}"
    elif precision.integers:
        yield "" if convention.picks else _INTEGERS[precision.integers]
    elif precision.rounded != precision.stored:
        yield f"output rounded to {precision.rounded}"


def describe(scene: Scene, convention: Convention, precision: Precision) -> str:
    """Give the convention in words, and after a colon any calls that follow it, with semicolons between."""
    sampling = () if convention.kernel in ("pooled", "box") else _sampling(scene, convention)
    words = ", ".join(filter(None, [_kernel(convention), *sampling, *_storage(convention, precision)]))
    calls = tool_calls(scene, convention)
    return f"{words}: {'; '.join(calls)}" if calls else words


def _call(name: str, **arguments: object) -> str:
    """Write out a call, without the arguments that are None."""
    given = (f"{key}={value!r}" for key, value in arguments.items() if value is not None)
    return f"{name}({', '.join(given)})"


def _scale_factors(scene: Scene, convention: Convention) -> tuple[float, ...] | None:
    """Give the factors of the axes that the user's arrays have, to seven digits."""
    factors = convention.factors
    return tuple(float(f"{factor:.7g}") for factor in factors[-scene.axes :]) if factors else None


def _spline_order(convention: Convention) -> int | None:
    """Give the `order` by which SciPy, scikit-image and ITK know this kernel, if they have it."""
    if convention.rounding == "round_prefer_ceil" and convention.arithmetic in ("", "scipy"):
        return 0
    return {"linear": 1, "spline": convention.order}.get(convention.kernel)


def _pytorch_resize(scene: Scene, convention: Convention) -> Iterator[str]:
    kernel, rule, edge = convention.kernel, convention.coordinates, convention.edge
    call = partial(_call, "PyTorch interpolate", scale_factor=_scale_factors(scene, convention))
    if kernel == "pooled":
        yield call(mode="area")
    elif convention.picks and edge == "border" and convention.arithmetic in ("", "pytorch"):
        if mode := PYTORCH_NEAREST.get((rule, convention.rounding)):
            yield call(mode=mode)
    elif kernel == "linear" or (kernel == "cubic" and scene.axes == 2):
        mode = {1: "", 2: "bi", 3: "tri"}[scene.axes] + kernel
        plain = edge == "border" and not convention.antialias and convention.cubic_a in (0, -0.75)
        if plain and rule in ("half_pixel", "align_corners"):
            yield call(mode=mode, align_corners=rule != "half_pixel")
        # With antialiasing PyTorch has another edge rule and cubic constant, even when nothing shrinks.
        widens = scene.axes == 2 and (convention.antialias == "widened" or not scene.shrinks)
        antialiased = widens and edge == "exclude" and convention.cubic_a in (0, -0.5)
        if antialiased and rule in ("half_pixel", "pytorch_corners"):
            yield call(mode=mode, align_corners=rule != "half_pixel", antialias=True)


def _onnx_resize(scene: Scene, convention: Convention) -> Iterator[str]:
    known = convention.kernel in ("nearest", "linear", "cubic") and convention.edge in ("border", "exclude")
    foreign = convention.antialias == "gaussian" or convention.coordinates == "pytorch_corners"
    rounds_alike = convention.arithmetic in ("", "onnxruntime") and convention.rounding != "round_half_even"
    if known and rounds_alike and not foreign:
        yield _call(
            "ONNX Resize",
            scales=_scale_factors(scene, convention),
            mode=convention.kernel,
            coordinate_transformation_mode=convention.coordinates,
            nearest_mode=convention.rounding or None,
            cubic_coeff_a=convention.cubic_a if convention.kernel == "cubic" else None,
            exclude_outside=1 if convention.edge == "exclude" else None,
            antialias=1 if convention.antialias else None,
        )


def _scipy_resize(scene: Scene, convention: Convention) -> Iterator[str]:
    order, cval = _spline_order(convention), convention.fill or None
    faces = convention.coordinates == "half_pixel"
    if convention.kernel == "box":
        yield "scikit-image resize_local_mean()"
    if order is None or convention.factors or convention.antialias == "widened":
        return
    zooms = (faces or convention.coordinates == "align_corners") and convention.edge in _SCIPY_MODES
    if zooms and not (convention.antialias or convention.clip):
        yield _call("SciPy zoom", order=order, mode=_SCIPY_MODES[convention.edge], cval=cval, grid_mode=faces)
    if faces and convention.edge in _SKIMAGE_MODES:
        yield _call(
            "scikit-image resize",
            order=order,
            mode=_SKIMAGE_MODES[convention.edge],
            cval=cval,
            anti_aliasing=bool(convention.antialias) if scene.shrinks else None,
            clip=bool(convention.clip) if order > 1 or convention.clip else None,
        )


def _itk(scene: Scene, convention: Convention) -> Iterator[str]:
    order, normalised = _spline_order(convention), convention.coordinates in ("faces", "centres")
    if convention.edge == "itk" and order in _ITK_NAMES and not normalised:
        yield f"SimpleITK Resample({_ITK_NAMES[order]}, defaultPixelValue={convention.fill:g})"


def _grid_sample(scene: Scene, convention: Convention) -> Iterator[str]:
    kernel, corners = convention.kernel, convention.coordinates == "centres"
    usual = convention.rounding in ("", "round_half_even") and convention.cubic_a in (0, -0.75)
    if convention.coordinates == "voxels" or kernel == "spline" or convention.fill != 0 or not usual:
        return
    paddings = {"zeros": "zeros", "border": "border", "mirror" if corners else "symmetric": "reflection"}
    padding = paddings.get(convention.edge)
    if padding and scene.axes > 1 and (kernel != "cubic" or scene.axes == 2):
        mode = {"linear": "bilinear", "cubic": "bicubic"}.get(kernel, kernel)
        yield _call("PyTorch grid_sample", mode=mode, padding_mode=padding, align_corners=corners)
    if convention.edge == ("clamp_past_centres" if corners else "clamp_past_faces"):
        padding = "border"
    if padding and convention.arithmetic != "half":
        yield _call("ONNX GridSample", mode=kernel, padding_mode=padding, align_corners=int(corners))


def _map_coordinates(scene: Scene, convention: Convention) -> Iterator[str]:
    order, mode = _spline_order(convention), _SCIPY_MODES.get(convention.edge)
    if convention.coordinates == "voxels" and order is not None and mode:
        yield _call("SciPy map_coordinates", order=order, mode=mode, cval=convention.fill or None)


def tool_calls(scene: Scene, convention: Convention) -> list[str]:
    """List the calls of other tools that follow a convention."""
    resizes = _pytorch_resize, _onnx_resize, _scipy_resize, _itk
    makers = resizes if scene.grid is None else (_grid_sample, _map_coordinates, _itk)
    return [call for maker in makers for call in maker(scene, convention)]
