"""What a NIfTI header says of its voxels: their intent, their time step, their space and their labels."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np

from napari_interp._core.arrays import Shape
from napari_interp._io.contents import Contents, Notes
from napari_interp._io.formats.leading import Order, in_slots
from napari_interp._io.formats.nifti.label_table import is_label_table, labels_in
from napari_interp._io.formats.nifti.placing import FORM_CODES, mm_per_unit
from napari_interp._io.units import time_axis
from napari_interp._spatial.description import Axis, Description, Space, Vectors

SIGNATURE = b"napari-interp"
"""The header's description in a volume that we wrote."""
LABEL_INTENTS = (1002, 1003)
"""The intents of labels, and of labels that are indices into the NeuroNames list."""
_RAS_SHIFTS, _ITK_VECTORS, _TIME_SERIES = 1006, 1007, 2001
_CIFTI_INTENTS = range(3000, 3100)
_SPM_POSITIONS = b"Mapping"
_SPM_DESCRIPTIONS = (b"Deformation", b"Inverse Deformation")
_TIME_UNIT_BITS = 0b111000
_TIME_UNITS = {8: "s", 16: "ms", 24: "us"}
_SPECTRAL_UNITS = {32: "Hz", 40: "ppm", 48: "rad/s"}


def _has_vectors(header: Any) -> bool:
    """Say whether the header marks vectors. SPM's Segment tool does so by the description alone."""
    if header["intent_code"] == 0:
        return bool(header["dim"][0] == 5 and header["descrip"].item() in _SPM_DESCRIPTIONS)
    return header["intent_code"] in (_RAS_SHIFTS, _ITK_VECTORS)


def stated_vectors(header: Any) -> Vectors | None:
    """Return what the header says that a voxel's three values are, if it says."""
    intent, name = int(header["intent_code"]), header["intent_name"].item()
    # On a grid in another unit, the vectors may be in that unit or in mm.
    if not _has_vectors(header) or mm_per_unit(header) != 1:
        return None
    # NiftyReg uses ITK's code too, and tells its kinds of field apart by a parameter.
    if name.startswith(b"NREG_TRANS"):
        kinds: dict[float, Vectors] = {0: "positions", 1: "ras"}
        return kinds.get(float(header["intent_p1"]))
    if intent == 0 or (intent == _ITK_VECTORS and name.startswith(_SPM_POSITIONS)):
        return "positions"
    return "ras" if intent == _RAS_SHIFTS else "itk"


def _fourth_axis(header: Any) -> tuple[Axis, Notes]:
    """Describe the fourth axis. Programs put anything there, so only a unit or a step makes it time."""
    # A float32 is printed with the fewest digits that identify it, which gives back the step as it was typed.
    code, step = int(header["xyzt_units"]) & _TIME_UNIT_BITS, float(str(header["pixdim"][4]))
    if code in _SPECTRAL_UNITS:
        note = f"its fourth axis has steps of {step:g} {_SPECTRAL_UNITS[code]}, which are not kept"
        return Axis("channel"), (note,)
    if code in _TIME_UNITS or header["intent_code"] == _TIME_SERIES or (step > 0 and step != 1):
        return time_axis(step, _TIME_UNITS.get(code), float(header["toffset"]))
    return Axis(), ()


def _axes(header: Any, leading: Shape) -> tuple[tuple[Axis, ...], Notes]:
    """Return the axes after the third, slowest first, as `leading` gives their lengths."""
    lengths = leading[::-1]
    fourth, notes = _fourth_axis(header)
    axes = [fourth, Axis("channel"), Axis(), Axis()][: len(lengths)]
    # Vectors belong on the fifth axis, but are found on the fourth too.
    place = min(len(lengths), 2) - 1
    if lengths and _has_vectors(header):
        # ITK marks a colour image as it does a field, but a field needs negative numbers.
        is_unsigned = header.get_data_dtype().kind == "u" and not header["scl_inter"] < 0
        vectors = stated_vectors(header) if lengths[place] == 3 and not is_unsigned else None
        axes[place] = Axis("vector", vectors=vectors) if vectors else Axis("channel")
    is_time_unused = not lengths or lengths[0] == 1 or axes[0] is not fourth
    return tuple(axes[::-1]), () if is_time_unused else notes


def _unkept_intent(header: Any, leading: Shape) -> Notes:
    intent = int(header["intent_code"])
    if intent in _CIFTI_INTENTS:
        raise ValueError("it is CIFTI, not a volume; take its volume out with wb_command -cifti-separate")
    # ITK gives its code to any image with several channels.
    is_plain_vector = _has_vectors(header) and (stated_vectors(header) or 3 not in leading)
    if intent in (0, _TIME_SERIES, *LABEL_INTENTS) or is_plain_vector:
        return ()
    name = header.get_value_label("intent_code").strip("<>")
    return (f"its intent ({intent}, {name}) is not kept; its values are read as plain numbers",)


def description_in(header: Any, extensions: Sequence[bytes], leading: Shape) -> tuple[Description, Notes]:
    axes, notes = _axes(header, leading)
    codes = [int(header[name]) for name in ("sform_code", "qform_code") if header[name] in FORM_CODES]
    space: Space = get_args(Space)[codes[0] - 1] if codes else "scanner"
    labels = next(map(labels_in, filter(is_label_table, extensions)), ())
    if labels is None:
        notes += ("its table of label names is damaged, and is not read",)
    return Description(axes, space=space, labels=labels or ()), notes + _unkept_intent(header, leading)


def with_gradients_noted(contents: Contents, path: Path) -> Contents:
    """Make the fourth axis a channel if the files beside a series show that it is diffusion-weighted."""
    stem = re.sub(r"\.(nii|hdr|img)(\.gz)?$", "", path.name, flags=re.IGNORECASE)
    beside = [name for name in (f"{stem}.bvec", f"{stem}.bval") if path.with_name(name).is_file()]
    axes = contents.description.axes
    if not beside or not axes:
        return contents
    note = f"its diffusion gradients ({' and '.join(beside)}) are not kept, and no operation turns them"
    return contents.described(axes=(*axes[:-1], Axis("channel"))).noting(note)


def file_order(axes: Sequence[Axis]) -> Order:
    """Put time on the fourth axis and vectors on the fifth. The other axes keep their order around them."""
    fastest_first = in_slots([axis.kind for axis in axes], ("time", "vector"), reversed(range(len(axes))))
    while fastest_first and fastest_first[-1] is None:
        fastest_first.pop()
    return fastest_first[::-1]


def describe_in(header: Any, description: Description, order: Order, is_mask: bool) -> None:
    """Set the header's fields for everything but the labels' names."""
    axes = [Axis() if index is None else description.axes[index] for index in reversed(order)]
    fourth, fifth = [*axes, Axis(), Axis()][:2]
    if fourth.kind == "time":
        header.set_xyzt_units("mm", "sec")
        with np.errstate(over="ignore"):
            header["pixdim"][4] = fourth.step or 0
    if fifth.vectors:
        header["intent_code"] = _RAS_SHIFTS if fifth.vectors == "ras" else _ITK_VECTORS
        header["intent_name"] = _SPM_POSITIONS if fifth.vectors == "positions" else b""
    elif is_mask:
        header["intent_code"] = LABEL_INTENTS[0]
    for name in ("sform_code", "qform_code"):
        if header[name]:
            header[name] = FORM_CODES[get_args(Space).index(description.space)]
