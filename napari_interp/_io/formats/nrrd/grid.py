"""Which axes of a NRRD lie in space, and where."""

from dataclasses import dataclass

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._io.contents import Notes
from napari_interp._io.formats import itk_images as itk
from napari_interp._io.formats.nrrd.header import Header
from napari_interp._io.formats.text_header.lines import bad_field
from napari_interp._io.units import mm_per, unknown_units_note

DOMAIN_KINDS = ("", "domain", "space", "time")
"""The kinds of axis along which samples are taken. Any other kind holds the parts of one sample."""
KIND_KEY = "napari_interp_kind"

_MOST_COORDINATES = 8
_SIGNS_TO_LPS = {"lps": (1, 1, 1), "ras": (-1, -1, 1), "las": (1, -1, 1)}
_NO_ORIENTATION = "it gives no orientation in the patient, so LPS is assumed, as in ITK"


@dataclass(frozen=True)
class AxisLayout:
    """The numbers of the file's axes, by the part that each plays in a volume."""

    spatial: list[int]
    """The two or three axes that lie in space, fastest first."""
    leading: list[int]
    """The other axes, in the volume's order. An axis that only says "scalar" is in neither list."""


def patient_space(header: Header) -> str | None:
    """Return "lps", "ras" or "las", whether or not the space has a time axis too."""
    name = header.space.removesuffix("t")
    return name if name in _SIGNS_TO_LPS else None


def directions(header: Header) -> list[Array | None]:
    """Return the step of each axis in the header's space, with zeros for the coordinates it lacks."""
    vectors = header.vectors("space directions") or [None] * len(header.sizes)
    lengths = {len(vector) for vector in vectors if vector is not None}
    misfits_space = patient_space(header) and lengths - {3, 4}
    if len(vectors) != len(header.sizes) or len(lengths) > 1 or misfits_space:
        expected = f"a vector in its space, or none, for each of {len(header.sizes)} axes"
        raise bad_field("space directions", header.fields["space directions"], expected)
    return [None if vector is None else _padded(vector) for vector in vectors]


def space_origin(header: Header) -> Array:
    vectors = header.vectors("space origin")
    if not vectors or vectors[0] is None:
        return np.zeros(_MOST_COORDINATES)
    if patient_space(header) and len(vectors[0]) < 3:
        raise bad_field("space origin", header.fields["space origin"], "a position in its space")
    return _padded(vectors[0])


def _padded(vector: Array) -> Array:
    return np.append(vector, np.zeros(_MOST_COORDINATES))[:_MOST_COORDINATES]


def layout_of(header: Header) -> AxisLayout:
    """Sort the axes. As in ITK, a voxel's components come first, and other leading axes slowest first."""
    kinds, vectors = header.words("kinds"), directions(header)
    domain = [axis for axis, kind in enumerate(kinds) if kind in DOMAIN_KINDS or vectors[axis] is not None]
    in_space = [vector is not None and bool(vector[:3].any()) for vector in vectors]
    in_time = [vector is not None and bool(vector[3:].any()) for vector in vectors]
    choices = [axis for axis in domain if in_space[axis] or not in_time[axis]]
    if len(choices) < 2:
        raise ValueError("fewer than two of its axes lie in space, so it holds no image; check its kinds")
    # Axes with a direction in space come first, and time comes last.
    choices.sort(key=lambda axis: (not in_space[axis], kinds[axis] == "time"))
    spatial = sorted(choices[:3])
    parts = [axis for axis in range(len(kinds)) if axis not in domain]
    first = sorted(parts, key=lambda axis: kinds[axis] == "list")[:1]
    others = [axis for axis in (*domain, *parts) if axis not in (*spatial, *first)]
    first = [axis for axis in first if kinds[axis] not in ("stub", "scalar") or header.sizes[axis] > 1]
    return AxisLayout(spatial, first + others[::-1])


def unit_names(header: Header, layout: AxisLayout) -> list[str]:
    """Return the three units of length, which ITK ignores, with "" where there is none."""
    if "space units" in header.fields:
        names = header.texts("space units")[:3]
    else:
        names = [*(header.texts("units")[axis] for axis in layout.spatial), ""][:3]
    return [name.strip("?") for name in names]


def _mm_per_unit(names: list[str]) -> Array:
    """Return the mm in each unit. One that is missing or unknown is taken to be like the others, or mm."""
    known = set(filter(None, map(mm_per, names)))
    default = known.pop() if len(known) == 1 else 1.0
    return np.array([mm_per(name) or default for name in names])


def steps_and_starts(header: Header) -> tuple[Array, Array]:
    """Return the step and the first sample of each axis that has no direction, with NaN where not given.

    The ends of an axis are the outer edges of its cells, unless its samples are centred on nodes.
    """
    lows, highs, steps = (header.numbers(name) for name in ("axis mins", "axis maxs", "spacings"))
    on_nodes = np.array(header.words("centers")) == "node"
    gaps = np.maximum(np.array(header.sizes) - on_nodes, 1)
    steps = np.where(np.isnan(steps) & (highs != lows), (highs - lows) / gaps, steps)
    return steps, lows + np.where(on_nodes, 0, np.nan_to_num(steps, nan=1) / 2)


def _normal(first: Array, second: Array) -> Array:
    """Return a step of length 1 across a slice. It points the way that its nearest LPS axis grows."""
    normal = np.cross(first, second)
    return normal / np.linalg.norm(normal) * np.sign(normal[np.abs(normal).argmax()])


def placement(header: Header, layout: AxisLayout) -> tuple[Array, tuple[int, ...], Notes]:
    """Return the affine in RAS mm, the spatial axes whose step is assumed, and notes."""
    signs = np.array(_SIGNS_TO_LPS[patient_space(header) or "lps"])
    units = unit_names(header, layout)
    factors, notes = _mm_per_unit(units), unknown_units_note(units)
    vectors, (steps, starts) = directions(header), steps_and_starts(header)
    axes, origin, assumed = np.eye(3), space_origin(header)[:3] * signs, {0, 1, 2}
    for index, axis in enumerate(layout.spatial):
        if (vector := vectors[axis]) is not None:
            axes[index] = vector[:3] * signs
            assumed.remove(index)
            continue
        if not np.isnan(steps[axis]):
            axes[index] *= steps[axis]
            assumed.remove(index)
        if not np.isnan(starts[axis]) and "space origin" not in header.fields:
            origin[index] = starts[axis]
    # Space units belong to the coordinates, and plain units to the axes.
    axes *= factors if "space units" in header.fields else factors[:, None]
    oriented = [vectors[axis] is not None for axis in layout.spatial]
    if 2 in assumed and all(oriented[:2]):
        axes[2] = _normal(axes[0], axes[1]) * factors[2]
    if not all(map(mm_per, filter(None, units))):
        assumed = {0, 1, 2}
    if not any(oriented) or not (patient_space(header) or KIND_KEY in header.pairs):
        notes = (_NO_ORIENTATION, *notes)
    return itk.ras_frame(axes, origin * factors), tuple(sorted(2 - index for index in assumed)), notes
