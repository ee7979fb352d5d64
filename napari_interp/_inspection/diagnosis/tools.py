"""The calls of other tools that follow a convention."""

from collections.abc import Iterator

from napari_interp._inspection.diagnosis.convention import PYTORCH_NEAREST, Convention
from napari_interp._inspection.diagnosis.scene import Scene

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


def _call(name: str, **arguments: object) -> str:
    given = (f"{key}={value!r}" for key, value in arguments.items() if value is not None)
    return f"{name}({', '.join(given)})"


def _scale(scene: Scene, one: Convention) -> tuple[float, ...] | None:
    return one.factors and tuple(float(f"{factor:.7g}") for factor in one.factors[3 - scene.axes :])


def _spline_order(one: Convention) -> int | None:
    if one.kernel == "nearest":
        return 0 if one.rounding == "round_prefer_ceil" and one.arithmetic in ("", "scipy") else None
    return {"linear": 1, "spline": one.order}.get(one.kernel)


def _pytorch_options(scene: Scene, one: Convention) -> dict[str, object] | None:
    if one.kernel == "pooled":
        return {"mode": "area"}
    if one.picks and one.edge == "border" and one.arithmetic in ("", "pytorch"):
        mode = PYTORCH_NEAREST.get((one.coordinates, one.rounding))
        return {"mode": mode} if mode else None
    if one.kernel != "linear" and (one.kernel, scene.axes) != ("cubic", 2):
        return None
    corners = one.coordinates != "half_pixel"
    options: dict[str, object] = {
        "mode": ("", "bi", "tri")[scene.axes - 1] + one.kernel,
        "align_corners": corners,
    }
    if (one.edge, one.antialias) == ("border", "") and one.cubic_a in (0, -0.75):
        return options if one.coordinates in ("half_pixel", "align_corners") else None
    widens = scene.axes == 2 and (one.antialias == "widened" or not scene.shrinks)
    if widens and one.edge == "exclude" and one.cubic_a in (0, -0.5):
        return options | {"antialias": True} if one.coordinates in ("half_pixel", "pytorch_corners") else None
    return None


def _pytorch_resize(scene: Scene, one: Convention) -> Iterator[str]:
    if options := _pytorch_options(scene, one):
        yield _call("PyTorch interpolate", scale_factor=_scale(scene, one), **options)


def _onnx_resize(scene: Scene, one: Convention) -> Iterator[str]:
    known = one.kernel in ("nearest", "linear", "cubic") and one.edge in ("border", "exclude")
    foreign = one.antialias == "gaussian" or one.coordinates == "pytorch_corners"
    if known and not foreign and one.arithmetic in ("", "onnxruntime") and one.rounding != "round_half_even":
        yield _call(
            "ONNX Resize",
            scales=_scale(scene, one),
            mode=one.kernel,
            coordinate_transformation_mode=one.coordinates,
            nearest_mode=one.rounding or None,
            cubic_coeff_a=one.cubic_a if one.kernel == "cubic" else None,
            exclude_outside=1 if one.edge == "exclude" else None,
            antialias=1 if one.antialias else None,
        )


def _scipy_resize(scene: Scene, one: Convention) -> Iterator[str]:
    order, cval, faces = _spline_order(one), one.fill or None, one.coordinates == "half_pixel"
    if one.kernel == "box":
        yield "scikit-image resize_local_mean()"
    if order is None or one.factors or one.antialias == "widened":
        return
    zooms = (faces or one.coordinates == "align_corners") and one.edge in _SCIPY_MODES
    if zooms and not (one.antialias or one.clip):
        yield _call("SciPy zoom", order=order, mode=_SCIPY_MODES[one.edge], cval=cval, grid_mode=faces)
    if faces and one.edge in _SKIMAGE_MODES:
        yield _call(
            "scikit-image resize",
            order=order,
            mode=_SKIMAGE_MODES[one.edge],
            cval=cval,
            anti_aliasing=bool(one.antialias) if scene.shrinks else None,
            clip=bool(one.clip) if order > 1 or one.clip else None,
        )


def _itk(scene: Scene, one: Convention) -> Iterator[str]:
    order = _spline_order(one)
    if one.edge == "itk" and order in _ITK_NAMES and one.coordinates not in ("faces", "centres"):
        yield f"SimpleITK Resample({_ITK_NAMES[order]}, defaultPixelValue={one.fill:g})"


def _grid_sample(scene: Scene, one: Convention) -> Iterator[str]:
    corners = one.coordinates == "centres"
    clamp = "clamp_past_centres" if corners else "clamp_past_faces"
    paddings = {"zeros": "zeros", "border": "border", "mirror" if corners else "symmetric": "reflection"}
    plain = one.rounding in ("", "round_half_even") and one.cubic_a in (0, -0.75) and one.fill == 0
    if one.coordinates == "voxels" or one.kernel == "spline" or not plain:
        return
    if (padding := paddings.get(one.edge)) and scene.axes > 1 and (one.kernel != "cubic" or scene.axes == 2):
        mode = {"linear": "bilinear", "cubic": "bicubic"}.get(one.kernel, one.kernel)
        yield _call("PyTorch grid_sample", mode=mode, padding_mode=padding, align_corners=corners)
    if one.arithmetic != "half" and (padding := {**paddings, clamp: "border"}.get(one.edge)):
        yield _call("ONNX GridSample", mode=one.kernel, padding_mode=padding, align_corners=int(corners))


def _map_coordinates(scene: Scene, one: Convention) -> Iterator[str]:
    order = _spline_order(one)
    if one.coordinates == "voxels" and order is not None and one.edge in _SCIPY_MODES:
        yield _call("SciPy map_coordinates", order=order, mode=_SCIPY_MODES[one.edge], cval=one.fill or None)


def calls(scene: Scene, one: Convention) -> list[str]:
    resizes = _pytorch_resize, _onnx_resize, _scipy_resize, _itk
    makers = resizes if scene.grid is None else (_grid_sample, _map_coordinates, _itk)
    return [call for maker in makers for call in maker(scene, one)]
