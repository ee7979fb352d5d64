"""A plain resize or grid sampler as calls of PyTorch, ONNX Runtime, SciPy, scikit-image and SimpleITK."""

import json
from collections.abc import Iterator
from typing import Any

from napari_interp._diagnose.code.snippet import (
    Snippet,
    as_floats,
    call,
    each_volume,
    literal,
    setting_y,
    spellings,
    without_none,
)
from napari_interp._diagnose.convention import PYTORCH_NEAREST, Convention
from napari_interp._diagnose.pipeline import Pipeline
from napari_interp._diagnose.tool_setup import Shapes
from napari_interp._kernels.edges import NUMPY_PADDINGS, SCIPY_MODES, edge_of

MODULES = {
    "PyTorch": ("torch",),
    "ONNX Runtime": ("onnx", "onnxruntime"),
    "SciPy": ("scipy",),
    "scikit-image": ("skimage",),
    "SimpleITK": ("SimpleITK",),
}
"""The modules that must be installed for a tool's code to be run."""
_GRID_MODES: dict[tuple[str, float], str] = {
    ("linear", 0): "bilinear",
    ("nearest", 0): "nearest",
    ("cubic", -0.75): "bicubic",
    ("spline", 3): "spline",
}
MODE_PREFIXES = {1: "", 2: "bi", 3: "tri"}
_ITK_NAMES: dict[int | None, str] = {0: "sitkNearestNeighbor", 1: "sitkLinear", 3: "sitkBSpline"}


def spline_order(convention: Convention) -> int | None:
    """Give the `order` by which SciPy, scikit-image and ITK know this kernel, if they have it."""
    if convention.rounding == "round_prefer_ceil" and convention.arithmetic in ("", "scipy"):
        return 0
    return {"linear": 1, "spline": convention.order}.get(convention.kernel)


def targets(shapes: Shapes, guess: Pipeline) -> list[dict[str, Any]]:
    """Give the ways to ask for the size of a resize's result."""
    if not guess.factors:
        return [{"size": shapes.counts}]
    return [{"scale_factor": factors} for factors in spellings(guess.factors[shapes.absent :])]


def pytorch_options(shapes: Shapes, convention: Convention) -> Iterator[dict[str, Any]]:
    """Give the options with which PyTorch's `interpolate` may follow a convention."""
    kernel = convention.kernel
    rule = convention.coordinates
    edge = convention.edge
    if kernel == "pooled" and not convention.antialias:
        yield {"mode": "area"}
    elif convention.picks and edge == "border" and convention.arithmetic in ("", "pytorch"):
        if mode := PYTORCH_NEAREST.get((rule, convention.rounding)):
            yield {"mode": mode}
    elif kernel == "linear" or (kernel in ("cubic", "lanczos") and shapes.axes == 2):
        mode = kernel if kernel == "lanczos" else MODE_PREFIXES[shapes.axes] + kernel
        plain = edge == "border" and not convention.antialias and convention.cubic_a in (0, -0.75)
        if plain and rule in ("half_pixel", "align_corners") and kernel != "lanczos":
            yield {"mode": mode, "align_corners": rule != "half_pixel"}
        # With antialiasing PyTorch has another edge rule and cubic constant, even when nothing shrinks.
        widens = shapes.axes == 2 and (convention.antialias == "widened" or not shapes.shrinks)
        has_its_kernel = convention.cubic_a in (0, -0.5) and convention.order in (0, 3)
        if widens and has_its_kernel and edge == "exclude" and rule in ("half_pixel", "pytorch_corners"):
            yield {"mode": mode, "align_corners": rule != "half_pixel", "antialias": True}


def _pytorch_resize(shapes: Shapes, guess: Pipeline) -> Iterator[str]:
    source = f"torch.tensor({'x' if guess.in_bytes else as_floats(shapes)})"
    for options in pytorch_options(shapes, guess.convention):
        for target in targets(shapes, guess):
            yield setting_y("torch.nn.functional.interpolate", source, **target, **options)


def _onnx(node: str, names: str, attributes: dict[str, Any], feeds: dict[str, str], types: str) -> str:
    listed = ", ".join(f"{key}={json.dumps(value)}" for key, value in without_none(attributes).items())
    graph = f"g ({types}) => (float[] y) {{y = {node}<{listed}>({names})}}"
    model = f'<ir_version: 9, opset_import: ["": 20]> {graph}'
    inputs = ", ".join(f"{name!r}: {code}" for name, code in feeds.items())
    session = "onnxruntime.InferenceSession(model.SerializeToString(), providers=['CPUExecutionProvider'])"
    return f"model = onnx.parser.parse_model({model!r})\ny = {session}.run(None, {{{inputs}}})[0]"


def _onnx_resize(shapes: Shapes, guess: Pipeline) -> Iterator[str]:
    convention = guess.convention
    known = convention.kernel in ("nearest", "linear", "cubic") and convention.edge in ("border", "exclude")
    foreign = convention.antialias not in ("", "widened") or convention.coordinates == "pytorch_corners"
    rounds_alike = convention.arithmetic in ("", "onnxruntime") and convention.rounding != "round_half_even"
    if not (known and rounds_alike) or foreign or guess.own_range or guess.in_bytes:
        return
    attributes = {
        "mode": convention.kernel,
        "coordinate_transformation_mode": convention.coordinates,
        "nearest_mode": convention.rounding or None,
        "cubic_coeff_a": float(convention.cubic_a) if convention.kernel == "cubic" else None,
        "exclude_outside": 1 if convention.edge == "exclude" else None,
        "antialias": 1 if convention.antialias else None,
    }
    source = {"x": "x" if shapes.dtype == "float32" else "x.astype('float32')"}
    for target in targets(shapes, guess):
        if "size" in target:
            sizes = {"sizes": f"np.array({literal([*shapes.leading, *shapes.counts])})"}
            yield _onnx("Resize", 'x, "", "", sizes', attributes, source | sizes, "float[] x, int64[] sizes")
        else:
            scales = {"scales": f"np.float32({literal([1, 1, *target['scale_factor']])})"}
            yield _onnx("Resize", 'x, "", scales', attributes, source | scales, "float[] x, float[] scales")


def scipy_options(convention: Convention, fill: Any) -> dict[str, Any] | None:
    """Give the options with which SciPy samples as a convention does, if it can."""
    order, mode = spline_order(convention), SCIPY_MODES.get(convention.edge)
    if order is None or not mode or convention.antialias or convention.grid_type:
        return None
    return {"order": order, "mode": mode, "cval": fill or None}


def _v(shapes: Shapes) -> str:
    """Write a volume for SciPy and ITK, which take no half types."""
    return "v.astype('float32')" if shapes.dtype.itemsize == 2 and shapes.dtype.kind not in "iu" else "v"


def zoom_code(shapes: Shapes, guess: Pipeline, module: str = "scipy") -> Iterator[str]:
    """Write a resize as a `zoom` with SciPy's arguments, if it is one."""
    options = scipy_options(guess.convention, guess.fill)
    rule = guess.convention.coordinates
    has_more = guess.factors or guess.own_range or guess.in_bytes
    if options and rule in ("half_pixel", "align_corners") and not has_more:
        zoom = f"np.divide({literal(shapes.counts)}, v.shape)"
        options["grid_mode"] = rule == "half_pixel"
        yield each_volume(shapes, call(f"{module}.ndimage.zoom", _v(shapes), zoom, **options))


def _skimage_resize(shapes: Shapes, guess: Pipeline) -> Iterator[str]:
    convention, options = guess.convention, dict[str, Any]()
    order, mode = spline_order(convention), NUMPY_PADDINGS.get(convention.edge)
    name = "skimage.transform.resize_local_mean" if convention.kernel == "box" else "skimage.transform.resize"
    if convention.kernel != "box":
        is_resize = convention.coordinates == "half_pixel" and convention.antialias in ("", "gaussian")
        if order is None or not mode or not is_resize or guess.factors:
            return
        options = {
            "order": order,
            "mode": mode,
            "cval": guess.fill or None,
            "anti_aliasing": bool(convention.antialias) if shapes.shrinks else None,
            "clip": bool(guess.own_range) if order > 1 or convention.edge == "zeros" else None,
        }
    for preserve_range in (None,) if shapes.dtype.kind == "f" else (True, False):
        yield each_volume(shapes, call(name, "v", shapes.counts, **options, preserve_range=preserve_range))


def _itk_resample(shapes: Shapes, guess: Pipeline, transform: str, **geometry: Any) -> Iterator[str]:
    convention = guess.convention
    is_lanczos = (convention.kernel, convention.order) == ("sinc", 5)
    name = "sitkLanczosWindowedSinc" if is_lanczos else _ITK_NAMES.get(spline_order(convention))
    if name and convention.edge == "itk" and not convention.antialias and shapes.axes > 1:
        given = f"sitk.GetImageFromArray({_v(shapes)})", shapes.counts[::-1], transform, f"sitk.{name}"
        resample = call("sitk.Resample", *given, **geometry, defaultPixelValue=guess.fill)
        yield each_volume(shapes, f"sitk.GetArrayFromImage({resample})")


def _itk_resize(shapes: Shapes, guess: Pipeline) -> Iterator[str]:
    origin, spacing = zip(*(axis.start_and_step for axis in reversed(guess.axes[shapes.absent :])))
    return _itk_resample(shapes, guess, "sitk.Transform()", outputOrigin=origin, outputSpacing=spacing)


def grid_code(convention: Convention, name: str = "grid") -> str:
    """Write the grid with its components in x, y, z order, and rounded as the tool rounded it."""
    code = f"{name}[..., ::-1]" if convention.zyx else name
    return f"{code}.astype({convention.grid_type!r}).astype('float32')" if convention.grid_type else code


def own_places(shapes: Shapes) -> str:
    """Write the x, y, z of each voxel of the output."""
    return f"np.moveaxis(np.indices({literal(shapes.counts)})[::-1], 0, -1)"


def grid_options(guess: Pipeline) -> dict[str, Any] | None:
    """Give the options with which our `grid_sample` samples as a guess does, if it can."""
    convention = guess.sampler
    mode = _GRID_MODES.get((convention.kernel, convention.order or convention.cubic_a))
    corners, padding = convention.coordinates == "centres", convention.edge
    if padding.startswith("clamp"):
        padding = "border"
    elif padding == edge_of("reflection", corners):
        padding = "reflection"
    rounding = None if convention.rounding in ("", "round_half_even") else convention.rounding
    options = {"mode": mode, "padding_mode": padding, "align_corners": corners}
    return options | without_none({"fill": guess.fill or None, "rounding": rounding}) if mode else None


def _common_grid_options(shapes: Shapes, guess: Pipeline) -> dict[str, Any] | None:
    """Give the options of `grid_sample`, if PyTorch and ONNX have them too and can read the grid."""
    convention, options = guess.sampler, grid_options(guess)
    is_flow = convention.identity and shapes.grid != "theta"
    if not options or is_flow or convention.coordinates == "voxels":
        return None
    if "fill" in options or "rounding" in options or options["mode"] == "spline":
        return None
    return options if options["padding_mode"] in ("zeros", "border", "reflection") else None


def _pytorch_grid(shapes: Shapes, guess: Pipeline) -> Iterator[str]:
    convention, options = guess.sampler, _common_grid_options(shapes, guess)
    has_kernel = shapes.axes == 2 or (shapes.axes == 3 and convention.kernel != "cubic")
    if not options or not has_kernel or convention.edge.startswith("clamp"):
        return
    source = "x" if convention.arithmetic == "half" and shapes.dtype == "float16" else as_floats(shapes)
    points = f"{grid_code(convention)}.copy()" if convention.zyx else grid_code(convention)
    lines = [f"source = torch.tensor({source})", f"points = torch.tensor({points}).to(source.dtype)"]
    if shapes.grid == "theta":
        size, aligned = (*shapes.leading, *shapes.counts), convention.identity == "centres"
        made = call("torch.nn.functional.affine_grid", "points", size, align_corners=aligned)
        lines.append(f"points = {made}")
    yield "\n".join([*lines, setting_y("torch.nn.functional.grid_sample", "source", "points", **options)])


def _onnx_grid(shapes: Shapes, guess: Pipeline) -> Iterator[str]:
    convention, options = guess.sampler, _common_grid_options(shapes, guess)
    if options and convention.arithmetic != "half" and shapes.grid != "theta":
        attributes = options | {"mode": convention.kernel, "align_corners": int(options["align_corners"])}
        feeds = {"x": "x.astype('float32')", "grid": f"{grid_code(convention)}.astype('float32')"}
        yield _onnx("GridSample", "x, grid", attributes, feeds, "float[] x, float[] grid")


def map_coordinates_code(shapes: Shapes, guess: Pipeline, module: str = "scipy") -> Iterator[str]:
    """Write a grid sampler as a `map_coordinates` with SciPy's arguments, if it is one."""
    convention = guess.sampler
    options = scipy_options(guess.sampler, guess.fill)
    if options and convention.coordinates == "voxels":
        at = f"np.moveaxis({'g' if convention.zyx or shapes.axes == 1 else 'g[..., ::-1]'}, -1, 0)"
        if convention.identity:
            at += f" + np.indices({literal(shapes.counts)})"
        yield each_volume(shapes, call(f"{module}.ndimage.map_coordinates", _v(shapes), at, **options))


def _itk_field(shapes: Shapes, guess: Pipeline) -> Iterator[str]:
    if guess.sampler.coordinates == "voxels":
        shifts = f"{grid_code(guess.sampler, 'g')}.astype('float64')"
        if not guess.sampler.identity:
            shifts += f" - {own_places(shapes)}"
        field = f"sitk.DisplacementFieldTransform(sitk.GetImageFromArray({shifts}, isVector=True))"
        yield from _itk_resample(shapes, guess, field)


_RESIZES = {
    "PyTorch": _pytorch_resize,
    "ONNX Runtime": _onnx_resize,
    "SciPy": zoom_code,
    "scikit-image": _skimage_resize,
    "SimpleITK": _itk_resize,
}
_GRID_SAMPLERS = {
    "PyTorch": _pytorch_grid,
    "ONNX Runtime": _onnx_grid,
    "SciPy": map_coordinates_code,
    "SimpleITK": _itk_field,
}


def snippets_of_others(shapes: Shapes, guess: Pipeline) -> list[Snippet]:
    """List the calls of other tools that may do what a plain guess does. None of them has been run."""
    writers: dict[str, Any] = _GRID_SAMPLERS if shapes.grid else _RESIZES
    return [
        Snippet(tool, code.splitlines()) for tool, write in writers.items() for code in write(shapes, guess)
    ]
