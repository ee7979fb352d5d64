"""A convention as calls of PyTorch, ONNX Runtime, SciPy, scikit-image and SimpleITK."""

from collections.abc import Iterator
from typing import Any

from napari_interp._diagnose.code.snippet import (
    SCIPY_MODES,
    Code,
    Snippet,
    as_floats,
    call,
    each_volume,
    literal,
    setting_y,
    spellings,
)
from napari_interp._diagnose.convention import PYTORCH_NEAREST, Convention
from napari_interp._diagnose.scene import Form
from napari_interp._kernels.coordinates import resize_map

MODULES = {
    "PyTorch": ("torch",),
    "ONNX Runtime": ("onnx", "onnxruntime"),
    "SciPy": ("scipy",),
    "scikit-image": ("skimage",),
    "SimpleITK": ("SimpleITK",),
}
"""These must be installed for a tool's code to be run."""
_SKIMAGE_MODES = {
    "border": "edge",
    "zeros": "constant",
    "mirror": "reflect",
    "symmetric": "symmetric",
    "circular": "wrap",
}
_ITK_NAMES: dict[int | None, str] = {0: "sitkNearestNeighbor", 1: "sitkLinear", 3: "sitkBSpline"}


def spline_order(convention: Convention) -> int | None:
    """Give the `order` by which SciPy, scikit-image and ITK know this kernel, if they have it."""
    if convention.rounding == "round_prefer_ceil" and convention.arithmetic in ("", "scipy"):
        return 0
    return {"linear": 1, "spline": convention.order}.get(convention.kernel)


def targets(form: Form, convention: Convention) -> list[dict[str, Any]]:
    """Give the ways to ask for the output's size."""
    if not convention.factors:
        return [{"size": form.counts}]
    return [{"scale_factor": factors} for factors in spellings(convention.factors[-form.axes :])]


def pytorch_options(form: Form, convention: Convention) -> Iterator[dict[str, Any]]:
    """Give the options with which PyTorch's `interpolate` may follow a convention."""
    kernel, rule, edge = convention.kernel, convention.coordinates, convention.edge
    if kernel == "pooled" and not convention.antialias:
        yield {"mode": "area"}
    elif convention.picks and edge == "border" and convention.arithmetic in ("", "pytorch"):
        if mode := PYTORCH_NEAREST.get((rule, convention.rounding)):
            yield {"mode": mode}
    elif kernel == "linear" or (kernel in ("cubic", "lanczos") and form.axes == 2):
        mode = kernel if kernel == "lanczos" else {1: "", 2: "bi", 3: "tri"}[form.axes] + kernel
        plain = edge == "border" and not convention.antialias and convention.cubic_a in (0, -0.75)
        if plain and rule in ("half_pixel", "align_corners") and kernel != "lanczos":
            yield {"mode": mode, "align_corners": rule != "half_pixel"}
        # With antialiasing PyTorch has another edge rule and cubic constant, even when nothing shrinks.
        widens = form.axes == 2 and (convention.antialias == "widened" or not form.shrinks)
        antialiased = (
            widens and edge == "exclude" and convention.cubic_a in (0, -0.5) and convention.order in (0, 3)
        )
        if antialiased and rule in ("half_pixel", "pytorch_corners"):
            yield {"mode": mode, "align_corners": rule != "half_pixel", "antialias": True}


def _pytorch_resize(form: Form, convention: Convention) -> Iterator[Snippet]:
    source = f"torch.tensor({'x' if convention.clip == 'passes' else as_floats(form)})"
    for options in pytorch_options(form, convention):
        for target in targets(form, convention):
            yield Snippet(
                "PyTorch", (setting_y("torch.nn.functional.interpolate", source, **target, **options),)
            )


def _onnx(node: str, names: str, attributes: dict[str, Any], feeds: dict[str, str], types: str) -> Snippet:
    listed = ", ".join(
        f"{key}={value!r}".replace("'", '"') for key, value in attributes.items() if value is not None
    )
    graph = f"g ({types}) => (float[] y) {{y = {node}<{listed}>({names})}}"
    model = f'<ir_version: 9, opset_import: ["": 20]> {graph}'
    inputs = ", ".join(f"{name!r}: {code}" for name, code in feeds.items())
    session = "onnxruntime.InferenceSession(model.SerializeToString(), providers=['CPUExecutionProvider'])"
    return Snippet(
        "ONNX Runtime",
        (f"model = onnx.parser.parse_model({model!r})", f"y = {session}.run(None, {{{inputs}}})[0]"),
    )


def _onnx_resize(form: Form, convention: Convention) -> Iterator[Snippet]:
    known = convention.kernel in ("nearest", "linear", "cubic") and convention.edge in ("border", "exclude")
    foreign = convention.antialias not in ("", "widened") or convention.coordinates == "pytorch_corners"
    rounds_alike = convention.arithmetic in ("", "onnxruntime") and convention.rounding != "round_half_even"
    if not (known and rounds_alike) or foreign or convention.clip:
        return
    attributes = {
        "mode": convention.kernel,
        "coordinate_transformation_mode": convention.coordinates,
        "nearest_mode": convention.rounding or None,
        "cubic_coeff_a": float(convention.cubic_a) if convention.kernel == "cubic" else None,
        "exclude_outside": 1 if convention.edge == "exclude" else None,
        "antialias": 1 if convention.antialias else None,
    }
    source = {"x": "x" if form.dtype == "float32" else "x.astype('float32')"}
    for target in targets(form, convention):
        if "size" in target:
            sizes = {"sizes": f"np.array({literal([*form.leading, *form.counts])})"}
            yield _onnx("Resize", 'x, "", "", sizes', attributes, source | sizes, "float[] x, int64[] sizes")
        else:
            scales = {"scales": f"np.float32({literal([1, 1, *target['scale_factor']])})"}
            yield _onnx("Resize", 'x, "", scales', attributes, source | scales, "float[] x, float[] scales")


def zoom_call(name: str, form: Form, convention: Convention) -> str | None:
    """Write a convention as a `zoom` with SciPy's arguments, if it is one."""
    order, faces = spline_order(convention), convention.coordinates == "half_pixel"
    is_zoom = (faces or convention.coordinates == "align_corners") and convention.edge in SCIPY_MODES
    if order is None or not is_zoom or convention.factors or convention.antialias or convention.clip:
        return None
    zoom, mode = f"np.divide({literal(form.counts)}, v.shape)", SCIPY_MODES[convention.edge]
    return each_volume(
        form,
        call(name, _v(form), zoom, order=order, mode=mode, cval=convention.fill or None, grid_mode=faces),
    )


def _v(form: Form) -> str:
    """SciPy and ITK take no half types."""
    return "v.astype('float32')" if form.dtype.itemsize == 2 and form.dtype.kind not in "iu" else "v"


def _scipy_resize(form: Form, convention: Convention) -> Iterator[Snippet]:
    if line := zoom_call("scipy.ndimage.zoom", form, convention):
        yield Snippet("SciPy", (line,))


def _skimage_resize(form: Form, convention: Convention) -> Iterator[Snippet]:
    order = spline_order(convention)
    is_resize = convention.coordinates == "half_pixel" and convention.edge in _SKIMAGE_MODES
    for preserve_range in (None,) if form.dtype.kind == "f" else (True, False):
        if convention.kernel == "box":
            resize = call(
                "skimage.transform.resize_local_mean", "v", form.counts, preserve_range=preserve_range
            )
        elif (
            is_resize
            and order is not None
            and not convention.factors
            and convention.antialias in ("", "gaussian")
        ):
            resize = call(
                "skimage.transform.resize",
                "v",
                form.counts,
                order=order,
                mode=_SKIMAGE_MODES[convention.edge],
                cval=convention.fill or None,
                anti_aliasing=bool(convention.antialias) if form.shrinks else None,
                clip=bool(convention.clip) if order > 1 or convention.edge == "zeros" else None,
                preserve_range=preserve_range,
            )
        else:
            return
        yield Snippet("scikit-image", (each_volume(form, resize),))


def _itk_interpolator(convention: Convention) -> Code | None:
    is_lanczos = (convention.kernel, convention.order) == ("sinc", 5)
    name = "sitkLanczosWindowedSinc" if is_lanczos else _ITK_NAMES.get(spline_order(convention))
    return Code(f"sitk.{name}") if name and convention.edge == "itk" and not convention.antialias else None


def _itk_resample(form: Form, convention: Convention, transform: str, **geometry: Any) -> str:
    image, interpolator = f"sitk.GetImageFromArray({_v(form)})", _itk_interpolator(convention)
    resample = call(
        "sitk.Resample",
        image,
        form.counts[::-1],
        transform,
        interpolator,
        **geometry,
        defaultPixelValue=convention.fill,
    )
    return each_volume(form, f"sitk.GetArrayFromImage({resample})")


def _itk_resize(form: Form, convention: Convention) -> Iterator[Snippet]:
    if _itk_interpolator(convention) and form.axes > 1:
        factors = (convention.factors or (None,) * 3)[-form.axes :]
        lines = [
            resize_map(n, m, convention.coordinates, f) for n, m, f in zip(form.lengths, form.counts, factors)
        ][::-1]
        origin, spacing = tuple(line.offset for line in lines), tuple(line.scale for line in lines)
        yield Snippet(
            "SimpleITK",
            (
                _itk_resample(
                    form, convention, "sitk.Transform()", outputOrigin=origin, outputSpacing=spacing
                ),
            ),
        )


def _grid_sample(form: Form, convention: Convention) -> Iterator[Snippet]:
    kernel, corners = convention.kernel, convention.coordinates == "centres"
    usual = convention.rounding in ("", "round_half_even") and convention.cubic_a in (0, -0.75)
    is_flow = convention.identity and form.grid != "theta"
    if (
        convention.coordinates == "voxels"
        or kernel == "spline"
        or convention.fill != 0
        or not usual
        or is_flow
    ):
        return
    paddings = {"zeros": "zeros", "border": "border", "mirror" if corners else "symmetric": "reflection"}
    padding, points = paddings.get(convention.edge), grid_code(convention)
    if padding and form.axes > 1 and (kernel != "cubic" or form.axes == 2):
        mode = {"linear": "bilinear", "cubic": "bicubic"}.get(kernel, kernel)
        source = "x" if convention.arithmetic == "half" and form.dtype == "float16" else as_floats(form)
        lines = [
            f"source = torch.tensor({source})",
            f"points = torch.tensor({points}{'.copy()' * convention.zyx}).to(source.dtype)",
        ]
        if form.grid == "theta":
            size = (*form.leading, *form.counts)
            aligned = convention.identity == "centres"
            made = call("torch.nn.functional.affine_grid", "points", size, align_corners=aligned)
            lines.append(f"points = {made}")
        sample = call(
            "torch.nn.functional.grid_sample",
            "source",
            "points",
            mode=mode,
            padding_mode=padding,
            align_corners=corners,
        )
        yield Snippet("PyTorch", (*lines, f"y = {sample}"))
    if convention.edge == ("clamp_past_centres" if corners else "clamp_past_faces"):
        padding = "border"
    if padding and convention.arithmetic != "half" and form.grid != "theta":
        attributes = {"mode": kernel, "padding_mode": padding, "align_corners": int(corners)}
        feeds = {"x": "x.astype('float32')", "grid": f"{points}.astype('float32')"}
        yield _onnx("GridSample", "x, grid", attributes, feeds, "float[] x, float[] grid")


def grid_code(convention: Convention) -> str:
    """Write the grid with its components in x, y, z order, and rounded as the tool rounded it."""
    rounded = f".astype({convention.grid_type!r}).astype('float32')" if convention.grid_type else ""
    return "grid" + "[..., ::-1]" * convention.zyx + rounded


def map_coordinates_call(name: str, form: Form, convention: Convention) -> str | None:
    """Write a convention as a `map_coordinates` with SciPy's arguments, if it is one."""
    order, mode = spline_order(convention), SCIPY_MODES.get(convention.edge)
    if convention.coordinates != "voxels" or order is None or not mode or convention.grid_type:
        return None
    at = f"np.moveaxis(g{'[..., ::-1]' * (not convention.zyx and form.axes > 1)}, -1, 0)"
    at += f" + np.indices({literal(form.counts)})" * bool(convention.identity)
    return each_volume(form, call(name, _v(form), at, order=order, mode=mode, cval=convention.fill or None))


def _map_coordinates(form: Form, convention: Convention) -> Iterator[Snippet]:
    if line := map_coordinates_call("scipy.ndimage.map_coordinates", form, convention):
        yield Snippet("SciPy", (line,))


def _itk_field(form: Form, convention: Convention) -> Iterator[Snippet]:
    if _itk_interpolator(convention) and convention.coordinates == "voxels" and form.axes > 1:
        shifts = "g" + "[..., ::-1]" * convention.zyx + ".astype('float64')"
        shifts += f" - np.moveaxis(np.indices({literal(form.counts)})[::-1], 0, -1)" * (
            not convention.identity
        )
        field = f"sitk.DisplacementFieldTransform(sitk.GetImageFromArray({shifts}, isVector=True))"
        yield Snippet("SimpleITK", (_itk_resample(form, convention, field),))


def snippets_of_others(form: Form, convention: Convention) -> list[Snippet]:
    """List the calls of other tools that may follow a convention. None of them has been run."""
    resizes = _pytorch_resize, _onnx_resize, _scipy_resize, _skimage_resize, _itk_resize
    makers = (_grid_sample, _map_coordinates, _itk_field) if form.grid else resizes
    return [snippet for maker in makers for snippet in maker(form, convention)]
