"""Describe a convention in words."""

from collections.abc import Iterator

from napari_interp._diagnose.convention import Convention, Precision
from napari_interp._diagnose.scene import Form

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
ANTIALIAS_WORDS = {
    "widened": "antialiased by a widened kernel",
    "gaussian": "antialiased by a Gaussian blur",
    "erf": "antialiased by a Gaussian blur with zeros padding",
}
_ARITHMETIC = {
    "pytorch": "positions in float32",
    "onnxruntime": "positions divided in float32",
    "half": "positions worked out in the grid's half type",
    "scipy": "positions with float64 rounding errors",
}
_CLIP = {
    "volume": "clipped to each volume's range",
    "tensor": "clipped to the input's range",
    "passes": "stored as bytes after each axis",
}
INTEGER_WORDS = {
    "half_even": "rounded to integers, ties to even",
    "half_away": "rounded to integers",
    "truncated": "truncated to integers",
}
_IDENTITIES = {"faces": "align_corners=False", "centres": "align_corners=True"}


def kernel_words(convention: Convention) -> str:
    return {
        "nearest": f"nearest ({_ROUNDINGS.get(convention.rounding)})",
        "linear": "linear",
        "cubic": f"cubic (a = {convention.cubic_a:g})",
        "spline": f"B-spline of order {convention.order}",
        "lanczos": f"Lanczos with {convention.order} lobes",
        "sinc": f"ITK's Lanczos with {convention.order} lobes",
        "pooled": "area (the plain mean of the voxels touched)",
        "box": "area (voxels weighed by their overlap)",
    }[convention.kernel]


def edge_words(edge: str, fill: float) -> str:
    if edge == "zeros" and fill != 0:
        return f"constant padding with fill {fill:g}"
    return _EDGES[edge].format(fill=fill)


def _sampling(form: Form, convention: Convention) -> Iterator[str]:
    """Give a phrase for each option of the sampling. A phrase may be empty."""
    yield _COORDINATES.get(convention.coordinates, f"{convention.coordinates} coordinates")
    if convention.factors:
        factors = [f"{factor:.7g}" for factor in convention.factors[3 - form.axes :]]
        yield f"scale factor {factors[0] if len(set(factors)) == 1 else ' x '.join(factors)}"
    if convention.ties:
        yield f"{sum(map(len, convention.ties))} of the ties broken the other way, as rounding errors do"
    if form.grid == "theta":
        yield f"theta made into a grid with {_IDENTITIES[convention.identity]}"
    elif convention.identity:
        built = _IDENTITIES.get(convention.identity)
        yield "grid added as a flow to each voxel's own place" + (f" under {built}" if built else "")
    if convention.zyx:
        yield f"grid components in {'zyx'[-form.axes :]} order"
    if convention.grid_type:
        yield f"grid rounded to {convention.grid_type}"
    yield ANTIALIAS_WORDS.get(convention.antialias, "")
    if not (convention.picks and convention.edge == "border" and not form.grid):
        yield edge_words(convention.edge, convention.fill)
    yield from (_ARITHMETIC.get(convention.arithmetic, ""), _CLIP.get(convention.clip, ""))


def storage_words(picks: bool, precision: Precision) -> Iterator[str]:
    """Give the phrases that say how the output was rounded and stored."""
    if precision.divisor != 1:
        yield f"values divided by {precision.divisor:.0f}"
    if precision.coarse:
        yield f"computed in {precision.rounded}"
    elif precision.integers:
        yield "" if picks else INTEGER_WORDS[precision.integers]
    elif precision.rounded != precision.stored:
        yield f"output rounded to {precision.rounded}"


def convention_words(form: Form, convention: Convention) -> Iterator[str]:
    yield kernel_words(convention)
    if convention.kernel in ("pooled", "box"):
        yield ANTIALIAS_WORDS.get(convention.antialias, "")
    else:
        yield from _sampling(form, convention)


def describe(form: Form, convention: Convention, precision: Precision) -> str:
    """Give a convention in words."""
    return ", ".join(
        filter(None, [*convention_words(form, convention), *storage_words(convention.picks, precision)])
    )
