"""Order the images that share a position, and tell what they are: time points, or channels such as echoes."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from pydicom.valuerep import DT

from napari_interp._core.arrays import Array
from napari_interp._io.contents import Notes
from napari_interp._io.formats.dicom.headers import B_VALUES, ORDER_KEYWORDS, private_value
from napari_interp._io.formats.dicom.images import FRAME_CONTENT, ByPosition, DicomImage, listed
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
_CARDIAC = "CardiacSynchronizationSequence"
_JITTER = 0.05
"""The share of a step by which a time point may be early or late."""
_DAY = 86_400
_LONGEST_PAUSE = 18 * 3600
"""A longer pause, in seconds, between the images of one day is taken to be the clock passing midnight."""

_Clock = Callable[[DicomImage], float]


def _b_value(image: DicomImage) -> float:
    """Return the diffusion weighting in s/mm2, or 0 if the tags give none."""
    private = (private_value(image.file.tags, tag) for tag in B_VALUES)
    for value in (image.value("MRDiffusionSequence", "DiffusionBValue"), *private):
        if not isinstance(value, bytes) and (numbers := listed(value)):
            return numbers[0] % 1e9  # GE adds this to some.
    return 0


def _is_diffusion(repeats: Sequence[DicomImage]) -> bool:
    first = repeats[0]
    is_marked = first.file.has_type("DIFFUSION")
    is_weighted = first.number("MRDiffusionSequence", "DiffusionBValue", 0) > 0
    # Other sequences may keep some other constant in a private tag, so there it must vary.
    return is_marked or is_weighted or len(set(map(_b_value, repeats))) > 1


def _contrast(image: DicomImage) -> str:
    return str([image.value(group, keyword) for group, keyword in _CHANNEL_TAGS])


def _moment(text: Any) -> float:
    """Return a DICOM date and time in seconds, or NaN if it is absent or malformed."""
    if not text:
        return np.nan
    try:
        moment = DT(str(text))
    except ValueError:
        return np.nan
    return (datetime.combine(moment.date(), moment.time()) - datetime(2000, 1, 1)).total_seconds()


def _file_moment(image: DicomImage, event: str) -> float:
    """Return the time of a file's "Acquisition" or "Content" in seconds. Its date may be missing."""
    tags = image.file.tags
    if not (time := tags.get(f"{event}Time")):
        return _moment(tags.get(f"{event}DateTime") if event == "Acquisition" else None)
    date = str(tags.get(f"{event}Date") or "20000101")
    return _moment(date.replace(".", "") + str(time).replace(":", ""))


def _acquired(image: DicomImage) -> float:
    return _file_moment(image, "Acquisition")


def _created(image: DicomImage) -> float:
    return _file_moment(image, "Content")


_CLOCKS: tuple[_Clock, ...] = (
    lambda image: image.number(FRAME_CONTENT, "FrameReferenceTime", np.nan) / 1000,
    lambda image: image.number("TemporalPositionSequence", "TemporalPositionTimeOffset", np.nan),
    lambda image: image.number(_CARDIAC, "NominalCardiacTriggerDelayTime", np.nan) / 1000,
    lambda image: image.number(_CARDIAC, "TriggerTime", np.nan) / 1000,
    lambda image: _moment(image.value(FRAME_CONTENT, "FrameAcquisitionDateTime")),
    lambda image: _moment(image.value(FRAME_CONTENT, "FrameReferenceDateTime")),
    lambda image: _moment(image.file.tags.get("AcquisitionDateTime")),
    _acquired,
)
"""The ways in which tags give an image's time in seconds, best first. Each gives NaN without its tag."""


def _times(repeats: Sequence[DicomImage], clock: _Clock) -> Array:
    """Return the images' times by one clock, or zeros if any image lacks it."""
    times = np.array([clock(image) for image in repeats])
    if not np.isfinite(times).all():
        return np.zeros(len(times))
    ordered = np.sort(times)
    pauses = np.diff(ordered)
    # A date is often missing, or stays that on which the scan began.
    if clock in (_acquired, _created) and np.ptp(times // _DAY) == 0 and pauses.max() > _LONGEST_PAUSE:
        times[times <= ordered[pauses.argmax()]] += _DAY
    return times


def _keys(repeats: Sequence[DicomImage]) -> list[tuple[Any, ...]]:
    """Return, for each image at one position, what the tags say of its place in the acquisition."""
    acquired = _times(repeats, _acquired)
    others = np.column_stack([_times(repeats, clock) for clock in _CLOCKS[:-1]]).tolist()
    return [
        (
            image.number(FRAME_CONTENT, "TemporalPositionIndex", 0),
            *(listed(image.file.tags.get(keyword)) for keyword in ORDER_KEYWORDS),
            time,
            str(image.file.tags.get("ImageType") or ""),
            listed(image.value(FRAME_CONTENT, "DimensionIndexValues")),
            other_times,
            listed(image.file.tags.get("TimeSlotVector"))[image.frame : image.frame + 1],
            image.number(_CARDIAC, "NominalPercentageOfCardiacPhase", 0),
            listed(image.file.tags.get("ImageIndex")),
        )
        for image, time, other_times in zip(repeats, acquired, others)
    ]


def _sorted(repeats: Sequence[DicomImage]) -> list[DicomImage]:
    """Sort the images at one position. Content Time comes late, as it may be that of the reconstruction."""
    numbers = [(listed(image.file.tags.get("InstanceNumber")), image.frame) for image in repeats]
    keys = dict(zip(repeats, zip(_keys(repeats), _times(repeats, _created), numbers)))
    return sorted(repeats, key=lambda image: keys[image])


def _weighting(image: DicomImage) -> str:
    return f"{_contrast(image)} {_b_value(image)}"


def in_order(slices: ByPosition) -> ByPosition:
    """Order the images at each position by time, with the contrasts in the same order at all of them."""
    slices = [_sorted(repeats) for repeats in slices]
    wanted = [_weighting(image) for image in slices[0]]
    if len(set(wanted)) == 1:
        return slices
    for repeats in slices[1:]:
        waiting: dict[str, list[DicomImage]] = {}
        for image in repeats:
            waiting.setdefault(_weighting(image), []).append(image)
        if {weighting: len(images) for weighting, images in waiting.items()} == Counter(wanted):
            repeats[:] = [waiting[weighting].pop(0) for weighting in wanted]
    return slices


def _are_told_apart(repeats: Sequence[DicomImage]) -> bool:
    keys = [str(key) for key in zip(_keys(repeats), _times(repeats, _created))]
    if len(set(keys)) == len(repeats):
        return True
    return len(set(zip(keys, map(_weighting, repeats)))) == len(repeats)


def _seconds(repeats: Sequence[DicomImage], clocks: Sequence[_Clock]) -> list[float]:
    """Return the times from the first image by the best clock that runs forward, or nothing."""
    for clock in clocks:
        times = _times(repeats, clock)
        if (np.diff(times) > 0).all():
            return (times - times[0]).tolist()
    return []


def _time_axis(repeats: Sequence[DicomImage], seconds: list[float]) -> tuple[Axis, Notes]:
    if not seconds:
        step = repeats[0].number(FRAME_CONTENT, "TemporalResolution", 0) / 1000
        return Axis("time", step if 0 < step < np.inf else None), ()
    step = seconds[-1] / (len(seconds) - 1)
    if np.abs(seconds - step * np.arange(len(seconds))).max() <= _JITTER * step:
        return Axis("time", float(f"{step:.6g}")), ()
    gaps = np.diff(seconds)
    apart = f"from {gaps.min():.4g} to {gaps.max():.4g} s apart"
    return Axis("time"), (f"its time points are {apart}, and their times are not kept",)


def _axis(repeats: Sequence[DicomImage]) -> tuple[Axis, Notes]:
    if _is_diffusion(repeats):
        lost = "its diffusion b-values and gradient directions are not kept"
        return Axis("channel"), (f"{lost}; for those, convert it with dcm2niix",)
    contrasts = len(set(map(_contrast, repeats)))
    if contrasts == len(repeats):
        return Axis("channel"), ()
    if contrasts > 1:
        return Axis(), (f"its leading axis mixes time with {contrasts} echoes or image types",)
    keys = _keys(repeats)
    is_numbered = keys[0] != keys[-1]
    seconds = _seconds(repeats, _CLOCKS if is_numbered else [_created])
    if seconds or is_numbered:
        return _time_axis(repeats, seconds)
    return Axis(), ()


def leading_axes(slices: ByPosition) -> tuple[tuple[Axis, ...], Notes]:
    """Describe the leading axis of `Stack.images`, if there is one."""
    if len(slices[0]) == 1:
        return (), ()
    axis, notes = _axis(slices[0])
    if not all(map(_are_told_apart, slices)):
        notes += (
            "no time or echo tells its repeated slices apart, so they are ordered by instance number; "
            "some scanners jumble those, so check that each time point is one volume",
        )
    return (axis,), notes
