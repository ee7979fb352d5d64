"""What lies at one point, as text."""

import math

import numpy as np

from napari_interp._core.arrays import Array, Shape, one_voxel
from napari_interp._core.padding import is_padding
from napari_interp._render.planes.scene import Scene, Source
from napari_interp._spatial.geometry import map_points
from napari_interp._spatial.orientation import reoriented

BETWEEN = "  |  "
_NAME_LETTERS = 24


def format_mm(length: float, finest_mm: float) -> str:
    """A length without its unit, to about a tenth of the finest step and to one decimal at least."""
    decimals = max(1, 1 - math.ceil(math.log10(finest_mm) - 0.3))
    return f"{length:z.{decimals}f}"


def format_value(value: float) -> str:
    """Write a value. Whole numbers keep every digit, and others four or more."""
    if math.isfinite(value) and abs(value) < 1e15 and (value == round(value) or abs(value) >= 1000):
        return str(round(value))
    return f"{value:.4g}"


def short_name(name: str) -> str:
    """Shorten a name in the middle, since a result differs from its source at the end."""
    name = " ".join(name.split())
    return name if len(name) <= _NAME_LETTERS else f"{name[:6]}…{name[7 - _NAME_LETTERS :]}"


def voxel_at(source: Source, point: Array) -> Shape | None:
    index = np.floor(map_points(source.geometry.world_to_index, point) + 0.5)
    is_inside = ((index >= 0) & (index < source.geometry.shape)).all()
    return tuple(index.astype(int).tolist()) if is_inside else None


def read_out(scene: Scene, point: Array) -> str:
    """Two lines: the subject's value, the labels and other images' values; the position and the voxel."""
    if (subject := scene.subject) is None:
        return ""
    sources = [shown.source for shown in reversed(scene.layers)]
    images = [one for one in sources if one.volume.kind == "image"]
    images.sort(key=lambda one: one is not subject)
    values = [_value(image, point) for image in images]
    if images and images[0].is_unit_assumed and values[0].endswith(images[0].unit):
        values[0] += " (assumed)"
    if len(images) > 1:
        values = [f"{short_name(image.name)}: {value}" for image, value in zip(images, values)]
    names = dict.fromkeys(_label(one, point) for one in sources if one.volume.kind == "labels")
    labels = ", ".join(filter(None, names)) or ("no label" if names else "")
    finest = subject.geometry.spacing.min()
    position = "  ".join(f"{letter} {format_mm(at, finest)}" for letter, at in zip("RAS", point.tolist()))
    lines = [*values[:1], labels, *values[1:]], [f"{position} mm", _index(subject, point)]
    return "\n".join(BETWEEN.join(filter(None, parts)) for parts in lines)


def _read(source: Source, voxel: Shape) -> Array:
    channels = (slice(None),) if source.channels else ()
    return np.asarray(source.volume.data[source.at + channels + one_voxel(voxel)]).ravel()


def _value(image: Source, point: Array) -> str:
    if (voxel := voxel_at(image, point)) is None:
        return "outside"
    values = _read(image, voxel)
    text = ", ".join(format_value(value) for value in values.tolist())
    if is_padding(values, image.volume.description.padding).any():
        return f"{text} (padding)"
    return f"{text} {image.unit}".strip()


def _label(mask: Source, point: Array) -> str:
    voxel = voxel_at(mask, point)
    if voxel is None or not (value := int(_read(mask, voxel)[0])):
        return ""
    for label in mask.volume.description.labels:
        if label.value == value and label.name and label.layer in (None, *mask.at[-1:]):
            return " ".join(label.name.split())
    return f"label {value}"


def _index(source: Source, point: Array) -> str:
    """Name the voxel at a point. Of a file's axes i, j and k, i runs fastest; an array's are reversed."""
    if source.is_moved:
        return "in the fixed scan"
    if (voxel := voxel_at(source, point)) is None:
        return ""
    if source.stored_orientation is None:
        return f"index {', '.join(map(str, voxel))}"
    to_stored = reoriented(source.geometry, source.stored_orientation).world_to_index @ source.geometry.affine
    k, j, i = np.rint(map_points(to_stored, voxel)).astype(int).tolist()
    return f"voxel i {i}  j {j}  k {k}{' in the file' if source.is_file else ''}"
