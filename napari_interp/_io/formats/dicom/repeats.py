"""Tell what the images that share a position are: time points, or channels such as echoes."""

from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import pairwise

import numpy as np
from pydicom.valuerep import DT

from napari_interp._io.contents import Notes
from napari_interp._io.formats.dicom.headers import B_VALUES, private_value
from napari_interp._io.formats.dicom.images import FRAME_CONTENT, Image, listed
from napari_interp._spatial.description import Axis

_CHANNEL_TAGS = (
    ("MREchoSequence", "EchoNumbers"),
    ("MREchoSequence", "EchoTime"),
    ("MREchoSequence", "EffectiveEchoTime"),
    ("MRImageFrameTypeSequence", "ImageType"),
    ("MRImageFrameTypeSequence", "FrameType"),
    ("MRImageFrameTypeSequence", "ComplexImageComponent"),
    ("CTImageFrameTypeSequence", "FrameType"),
    ("MRModifierSequence", "InversionTime"),
    ("MRModifierSequence", "InversionTimes"),
    ("MRTimingAndRelatedParametersSequence", "FlipAngle"),
    ("CTXRayDetailsSequence", "KVP"),
)
"""The functional group and the keyword of each tag that makes an image another contrast."""
_JITTER = 0.05
"""The share of a step by which a time point may be early or late."""


def _b_value(image: Image) -> float:
    """Return the diffusion weighting in s/mm2, or 0 if the tags give none."""
    private = (private_value(image.file.tags, tag) for tag in B_VALUES)
    for value in (image.value("MRDiffusionSequence", "DiffusionBValue"), *private):
        if not isinstance(value, bytes) and (numbers := listed(value)):
            return numbers[0] % 1e9  # GE adds this to some.
    return 0


def _is_diffusion(repeats: Sequence[Image]) -> bool:
    first = repeats[0]
    is_marked = "DIFFUSION" in (first.file.tags.get("ImageType") or ())
    is_weighted = first.number("MRDiffusionSequence", "DiffusionBValue", 0) > 0
    # Other sequences may keep some other constant in a private tag, so there it must vary.
    return is_marked or is_weighted or len(set(map(_b_value, repeats))) > 1


def _contrast(image: Image) -> str:
    return str([image.value(group, keyword) for group, keyword in _CHANNEL_TAGS])


def _date_and_time(image: Image) -> float:
    tags = image.file.tags
    text = image.value(FRAME_CONTENT, "FrameAcquisitionDateTime")
    if not text and tags.get("AcquisitionTime"):
        text = f"{tags.get('AcquisitionDate') or '20000101'}{tags.AcquisitionTime}".replace(":", "")
    try:
        moment = DT(str(text or tags.get("AcquisitionDateTime")))
    except ValueError:
        return np.nan
    return (datetime.combine(moment.date(), moment.time()) - datetime(2000, 1, 1)).total_seconds()


_CLOCKS: tuple[Callable[[Image], float], ...] = (
    lambda image: image.number(FRAME_CONTENT, "FrameReferenceTime", np.nan) / 1000,
    lambda image: image.number("TemporalPositionSequence", "TemporalPositionTimeOffset", np.nan),
    lambda image: (
        image.number("CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime", np.nan) / 1000
    ),
    lambda image: image.number("CardiacSynchronizationSequence", "TriggerTime", np.nan) / 1000,
    _date_and_time,
)
"""The ways in which tags give an image's time in seconds, best first. Each gives NaN without its tag."""


def _seconds(repeats: Sequence[Image]) -> list[float]:
    """Return the times from the first image by the best clock that runs forward, or nothing."""
    for clock in _CLOCKS:
        times = np.array([clock(image) for image in repeats])
        if np.isfinite(times).all() and (np.diff(times) > 0).all():
            return (times - times[0]).tolist()
    return []


def _time_axis(repeats: Sequence[Image], seconds: list[float]) -> tuple[Axis, Notes]:
    if not seconds:
        step = repeats[0].number(FRAME_CONTENT, "TemporalResolution", 0) / 1000
        return Axis("time", step if 0 < step < np.inf else None), ()
    step = seconds[-1] / (len(seconds) - 1)
    if np.abs(seconds - step * np.arange(len(seconds))).max() <= _JITTER * step:
        return Axis("time", float(f"{step:.6g}")), ()
    gaps = np.diff(seconds)
    note = (
        f"its time points are from {gaps.min():.4g} to {gaps.max():.4g} s apart, and their times are not kept"
    )
    return Axis("time"), (note,)


def _axis(repeats: Sequence[Image]) -> tuple[Axis, Notes]:
    if _is_diffusion(repeats):
        note = (
            "its diffusion b-values and gradient directions are not kept; for those, convert it with dcm2niix"
        )
        return Axis("channel"), (note,)
    contrasts = len(set(map(_contrast, repeats)))
    if contrasts == len(repeats):
        return Axis("channel"), ()
    if contrasts > 1:
        return Axis(), (f"its leading axis mixes time with {contrasts} echoes or image types",)
    seconds = _seconds(repeats)
    if seconds or repeats[0].acquisition() != repeats[-1].acquisition():
        return _time_axis(repeats, seconds)
    return Axis(), ()


def leading_axes(slices: list[list[Image]]) -> tuple[tuple[Axis, ...], Notes]:
    """Describe the leading axis of `Stack.images`, if there is one."""
    if len(slices[0]) == 1:
        return (), ()
    axis, notes = _axis(slices[0])
    if any(a.acquisition() == b.acquisition() for repeats in slices for a, b in pairwise(repeats)):
        notes += (
            "no time or echo tells its repeated slices apart, so they are ordered by instance number; "
            "some scanners jumble those, so check that each time point is one volume",
        )
    return (axis,), notes
