"""Open a volume of a case, and tell a scan from a mask by its file, its place and its voxels."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from napari_interp._core.arrays import is_float
from napari_interp._core.threads import Progress
from napari_interp._io.contents import AskedKind, Contents
from napari_interp._io.files import Scan, load
from napari_interp._io.labels import with_kind
from napari_interp._recipes.replay import Made
from napari_interp._recipes.steps import FromFile, FromLayer
from napari_interp._spatial.description import Axis
from napari_interp._spatial.masks import MOST_LABELS, guess_kind, has_few_values, looks_like_mask
from napari_interp._spatial.volume import Volume, described, geometry_of, is_lazy

Role = Literal["scan", "mask", "probabilities"]
"""Probabilities are blended as a scan is, but like a mask they are never filtered, clipped or normalised."""

BY_VOXELS = "its voxels are those of a mask"
_SURELY_LABELS = 16
"""So few whole numbers are labels however they are scattered."""
_IGNORED = -1
"""The label of voxels that training is to pass over."""
_MANY_VALUES = 100
_ROUNDING = 1e-3


@dataclass(frozen=True, eq=False)
class CaseInput:
    """A volume of a case that has not been opened."""

    name: str
    origin: Path | Volume
    role: Literal["scan", "mask"]
    """What its name or its place says that it is."""
    is_settled: bool = False
    """Whether the user has said so, which counts for more than the look of its voxels."""
    leads: bool = False
    """Whether the user wants the case on its grid."""


@dataclass(frozen=True, eq=False)
class OpenInput:
    source: CaseInput
    scan: Scan
    made: Made
    role: Role
    why: str
    """What shows its role, if that is not the one that was expected."""

    @property
    def volume(self) -> Volume:
        return self.scan.volume


def opened(source: CaseInput, progress: Progress | None = None) -> OpenInput:
    scan, role, why = (_expected_mask if source.role == "mask" else _expected_scan)(source, progress)
    volume = scan.volume
    if isinstance(source.origin, Path):
        made = Made(FromFile(source.origin, volume.kind, orientation=None), volume)
    else:
        order = geometry_of(volume).orientation
        made = Made(FromLayer(source.name, volume.kind, volume.affine.tolist(), order), volume)
    return OpenInput(source, scan, made, role, why)


def _read(source: CaseInput, kind: AskedKind, progress: Progress | None) -> Scan:
    origin = source.origin
    if isinstance(origin, Path):
        return _with_channels(load(origin, kind=kind, progress=progress), origin)
    stated = origin.kind if origin.kind == "labels" else None
    contents = with_kind(
        Contents(origin.data, origin.affine, kind=stated, description=origin.description), kind
    )
    volume = Volume(contents.data, origin.affine, contents.kind or "image", description=contents.description)
    return Scan(volume, source.name, contents.notes)


def _with_channels(scan: Scan, path: Path) -> Scan:
    """In the Decathlon's folders a fourth axis holds channels, whatever the header calls it."""
    if len(scan.volume.shape) != 4 or path.absolute().parent.name not in ("imagesTr", "imagesTs"):
        return scan
    return replace(scan, volume=described(scan.volume, axes=(Axis("channel"),)))


def _expected_scan(source: CaseInput, progress: Progress | None) -> tuple[Scan, Role, str]:
    scan = _read(source, "auto", progress)
    volume = scan.volume
    if volume.kind == "labels":
        return scan, "mask", "its file says that it is a mask"
    labels = None if source.is_settled or volume.description.unit else _as_labels(source, scan, progress)
    if labels and _are_labels(labels.volume):
        return labels, "mask", BY_VOXELS
    return scan, "scan", ""


def _as_labels(source: CaseInput, scan: Scan, progress: Progress | None) -> Scan | None:
    """Return an image as labels, if it can be that. Those that were stored through a scale are rounded."""
    data = scan.volume.data
    if not is_float(data.dtype):
        return replace(scan, volume=replace(scan.volume, kind="labels"))
    with suppress(ValueError):
        if (is_lazy(data) or data[..., ::4, ::4, ::4].min() >= _IGNORED) and has_few_values(
            data, MOST_LABELS
        ):
            return _read(source, "labels", progress)
    return None


def _are_labels(volume: Volume) -> bool:
    data = volume.data
    if is_lazy(data):
        return guess_kind(data) == "labels"
    if data.min() in (0, _IGNORED) and data.max() < 256 and has_few_values(data, _SURELY_LABELS):
        return True
    return looks_like_mask(volume)


def _expected_mask(source: CaseInput, progress: Progress | None) -> tuple[Scan, Role, str]:
    try:
        labels = _read(source, "labels", progress)
    except ValueError:
        image = _read(source, "image", progress)
        if _are_probabilities(image.volume):
            return image, "probabilities", "it holds fractions from 0 to 1"
        if source.is_settled:
            raise
        return image, "scan", "it holds fractions, and labels are whole numbers"
    if source.is_settled or not _is_scattered(labels.volume):
        return labels, "mask", ""
    if has_few_values(labels.volume.data, _MANY_VALUES):
        note = "it is read as a mask, but its values are scattered as a scan's are"
        return replace(labels, own_notes=(*labels.own_notes, note)), "mask", ""
    image = _read(source, "auto", progress)
    if image.volume.kind == "labels":
        return labels, "mask", ""
    return image, "scan", "its voxels are those of a scan"


def _are_probabilities(volume: Volume) -> bool:
    data = volume.data
    return not is_lazy(data) and bool(data.min() >= -_ROUNDING and data.max() <= 1 + _ROUNDING)


def _is_scattered(volume: Volume) -> bool:
    """Say whether whole numbers are too many, and too seldom like their neighbours, to be surely labels."""
    data = volume.data
    if volume.description.labels or not (is_lazy(data) or int(data.max()) - int(data.min()) > _SURELY_LABELS):
        return False
    return guess_kind(data) == "image" and not has_few_values(data, _SURELY_LABELS)
