"""The kernels and edge rules that tools use, and which combinations of them are worth trying."""

from itertools import product

from napari_interp._diagnose.convention import COPY, Convention, KernelFamily
from napari_interp._diagnose.pipeline import Pipeline
from napari_interp._diagnose.tool_setup import Setup
from napari_interp._kernels.sampling import ROUNDINGS

NEAREST = {rounding: Convention("nearest", rounding=rounding) for rounding in ROUNDINGS}
CUBICS = [Convention("cubic", cubic_a=a) for a in (-0.75, -0.5)]
SPLINES = [Convention("spline", order=order) for order in (3, 2, 4, 5)]
"""The commonest order comes first."""
LANCZOS = Convention("lanczos", order=3)
_SINC_FAMILIES: tuple[KernelFamily, ...] = ("lanczos", "sinc")
SINCS = [Convention(kernel, order=lobes) for kernel, lobes in product(_SINC_FAMILIES, range(2, 6))]
EDGES = ("border", "zeros", "symmetric", "circular", "mirror", "scipy_constant", "scipy_wrap", "itk")
_SKIMAGE_EDGES = EDGES[:5]
_WIDENED_KERNELS, _WIDENED_EDGES = ("linear", "cubic", "lanczos"), ("border", "exclude")
"""Tools that antialias by widening a kernel do so only with these."""


def suits_a_resize(convention: Convention) -> bool:
    """Whether a resize's kernel, edge rule and antialiasing go together, and repeat no simpler ones."""
    kernel = convention.kernel
    edge = convention.edge
    antialias = convention.antialias
    if kernel == "pooled":
        return convention.is_area and antialias in ("", "erf")
    if kernel == "box":
        return not antialias and edge in _WIDENED_EDGES
    if antialias == "gaussian":
        return edge != "exclude"
    if kernel == "nearest":
        return antialias != "widened" and edge in ("border", "itk", "scipy_constant")
    return kernel != "spline" or (edge != "exclude" and antialias != "widened")


def _suits_a_grid(convention: Convention) -> bool:
    is_in_voxels = convention.coordinates == "voxels"
    if convention.arithmetic and is_in_voxels:
        return False
    if convention.identity and (convention.grid_type or (convention.identity == "voxels") != is_in_voxels):
        return False
    # Only ONNX's cubic GridSample clamps its positions.
    return not convention.edge.startswith("clamp") or (convention.kernel == "cubic" and not is_in_voxels)


def _antialiases_as_a_tool(setup: Setup, guess: Pipeline) -> bool:
    """Whether a resize's antialiasing comes with the options of the tools that have it."""
    convention = guess.convention
    kernel, edge = convention.kernel, convention.edge
    if convention.antialias == "widened":
        may_shrink = setup.shrinks or bool(guess.factors)
        return may_shrink and kernel in _WIDENED_KERNELS and edge in _WIDENED_EDGES
    if convention.antialias == "erf":
        is_monais = convention.coordinates in ("half_pixel", "align_corners") and not guess.factors
        return is_monais and kernel == "linear" and edge == "border"
    return _is_skimages(guess) and (kernel in ("linear", "spline") or convention.rounding == COPY.rounding)


def _is_skimages(guess: Pipeline) -> bool:
    convention = guess.convention
    return convention.coordinates == "half_pixel" and convention.edge in _SKIMAGE_EDGES and not guess.factors


def is_offered(setup: Setup, guess: Pipeline) -> bool:
    """Whether some tool may offer a plain guess as one call, and it does not only repeat a simpler one."""
    convention = guess.convention
    kernel = convention.kernel
    rule = convention.coordinates
    edge = convention.edge
    if not guess.axes:
        return _suits_a_grid(convention)
    if not suits_a_resize(convention) or (guess.tie_count and not convention.picks):
        return False
    if kernel in ("pooled", "box"):
        return convention.is_area and not guess.factors
    if guess.in_bytes:
        return kernel != "nearest" and convention.antialias in ("", "widened") and edge in _WIDENED_EDGES
    if rule == "pytorch_corners":
        return convention.antialias == "widened" and edge == "exclude" and not guess.factors
    if convention.antialias and not _antialiases_as_a_tool(setup, guess):
        return False
    if rule == "align_corners" and guess.factors and not convention.antialias:
        # With the corners aligned, a factor changes only the width of a kernel.
        return False
    if edge == "exclude" and kernel not in _WIDENED_KERNELS:
        return False
    return _is_skimages(guess) or not guess.own_range
