"""What a volume holds, in a few numbers and words, without reading all of a large one."""

import numpy as np

from napari_interp._core.errors import first_few
from napari_interp._core.sizes import format_shape
from napari_interp._core.values import glimpse, value_range
from napari_interp._spatial.description import Axis, Label
from napari_interp._spatial.geometry import SLIGHT_DEGREES, Geometry
from napari_interp._spatial.orientation import reoriented
from napari_interp._spatial.volume import Volume, geometry_of

_LISTED_LABELS = 5
_TOWARDS = {"R": "right", "L": "left", "A": "anterior", "P": "posterior", "S": "superior", "I": "inferior"}
_VECTORS = {"itk": "shifts in LPS mm", "ras": "shifts in RAS mm", "positions": "positions in RAS mm"}


def format_spacing(geometry: Geometry) -> str:
    unit, factor = ("mm", 1) if geometry.spacing.max() >= 0.01 else ("µm", 1000)
    return " x ".join(f"{step * factor:.6g}" for step in geometry.spacing) + f" {unit}"


def _format_axis(axis: Axis, length: int) -> str:
    if axis.kind == "time":
        apart = f", {axis.step:.6g} s apart" if axis.step else ""
        return f"time ({length} points{apart})"
    if axis.vectors:
        return f"vector ({_VECTORS[axis.vectors]})"
    return f"{'channel' if axis.kind == 'channel' else 'unnamed'} ({length})"


def _format_labels(labels: tuple[Label, ...]) -> str:
    listed = first_few([f"{label.value} {label.name}".strip() for label in labels], _LISTED_LABELS)
    # A name comes from a file, so it must not be able to steer a terminal.
    return "".join(letter if letter.isprintable() else " " for letter in listed)


def _meaning(volume: Volume) -> dict[str, str]:
    """The parts of the description that say something."""
    description = volume.description
    ends = dict.fromkeys(f"{end:.6g}" for end in description.padding or ())
    lines = {
        "axes": ", ".join(map(_format_axis, description.axes, volume.shape)),
        "space": "" if description.space == "scanner" else description.space,
        "padding": " to ".join(ends) + ", left out of the range" if ends else "",
        "labels": _format_labels(description.labels),
    }
    return {name: text for name, text in lines.items() if text}


def spelt_out(orientation: str) -> str:
    """An orientation in words, and in nibabel's letters, which run from the fastest axis to the slowest."""
    return f"{', '.join(_TOWARDS[letter] for letter in orientation)} (as i, j, k: {orientation[::-1]})"


def describe(volume: Volume, stored_orientation: str | None = None) -> dict[str, str]:
    """Summarise a volume, line by line. With `stored_orientation`, its axes are given as in its file."""
    geometry = geometry_of(volume)
    (values, complete) = glimpse(volume.data)
    geometry = reoriented(geometry, stored_orientation) if stored_orientation else geometry
    low, high = value_range(values, volume.description.effective_padding)
    unit = f" {volume.description.unit}" if volume.description.unit else ""
    orientation = geometry.orientation
    if geometry.tilt_degrees > SLIGHT_DEGREES:
        orientation += f", {geometry.tilt_degrees:.1f}° oblique"
    if geometry.shear_degrees > SLIGHT_DEGREES:
        orientation += f", {geometry.shear_degrees:.1f}° sheared"
    shape = format_shape(volume.shape[:-3] + geometry.shape)
    return {
        "shape": f"{shape}, {np.dtype(volume.data.dtype).name} {volume.kind}",
        "spacing": format_spacing(geometry),
        "orientation": orientation,
        "range": f"{low:.6g} to {high:.6g}{unit}" + ("" if complete else " (in a sample)"),
        **_meaning(volume),
    }
