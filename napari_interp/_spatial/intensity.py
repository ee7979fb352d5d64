"""Clip or normalise an image's values. Nothing else in the library rescales them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._core.arguments import numbers, one_of
from napari_interp._core.arrays import Array, is_clipped_in, is_float, is_wide_integer, native, working_dtype
from napari_interp._kernels.levels import Levels
from napari_interp._spatial.fills import shared_axes
from napari_interp._spatial.masks import checked_labels, geometry_of_mask
from napari_interp._spatial.plan import Plan, finished, make_plan, planner_for, with_new_meaning
from napari_interp._spatial.statistics import Statistics, statistics_of
from napari_interp._spatial.volume import Volume, geometry_of

Scaling = Literal["z_score", "range"]
_TAKEN_FOR_CHANNELS = (
    "Nothing says whether this volume's leading axis is channels or time, so each of its volumes is scaled "
    "by itself, as a channel is. For a time series, turn on share_scale."
)


def clip(
    volume: Volume, *, low: float | None = None, high: float | None = None, dtype: DTypeLike | None = None
) -> Volume:
    """Limit an image's values to a window. Those within it stay exactly as they are.

    Parameters
    ----------
    volume : Volume
        An image. NaN stays NaN. Voxels that its description marks as padding count as its lowest other value.
    low, high : float, optional
        The ends of the window, in the image's units. One of them may be left out.
    dtype : dtype, optional
        By default the image's own, or float32 if that holds only integers and an end is not one of them.

    Returns
    -------
    Volume
        An image on the same grid and in the same unit, which is lazy if `volume` is.

    Examples
    --------
    >>> clip(Volume(np.int16([[[-1024, 40, 1800]]]), np.eye(4)), low=-160, high=240).data.ravel()
    array([-160,   40,  240], dtype=int16)
    """
    return finished(plan_clip(**locals()))


@planner_for(clip)
def plan_clip(volume: Volume, low: Any, high: Any, dtype: Any) -> Plan:
    _check_image(volume, "clipping")
    if low is None and high is None:
        raise ValueError("there is no window to clip to; give low, high or both")
    low, high = _checked_window(low, high)
    own = native(volume.data.dtype)
    if dtype is None and (is_float(own) or _holds(own, low, high)):
        dtype = own
    return _plan(volume, dtype, low=low, high=high)


def normalise(
    volume: Volume,
    *,
    by: Scaling = "z_score",
    within: Volume | None = None,
    label: int | Sequence[int] | None = None,
    mean: float | None = None,
    std: float | None = None,
    low: float | None = None,
    high: float | None = None,
    share_scale: bool = False,
    dtype: DTypeLike | None = None,
) -> Volume:
    """Shift and scale an image's values: by numbers that are given, or by those of the scan or of its mask.

    Parameters
    ----------
    volume : Volume
        An image. Each channel is measured and scaled by itself, and the time points of a series together.
        A leading axis counts as channels unless the description says that it is time or a vector. If the
        description does not say what it is, there is a warning.
    by : {"z_score", "range"}
        What is measured, where no numbers are given. "z_score" gives a mean of 0 and a standard deviation
        (ddof=0) of 1, and "range" takes the lowest and highest values to 0 and 1. NaN, infinity and padding
        are left out. The voxels are read when `normalise` is called, in parts if they are lazy.
    within : Volume, optional
        Labels, on any grid. Only the voxels under them are measured, but all are scaled.
    label : int or several, optional
        The labels of `within` that count. By default all but 0 do.
    mean, std : float, optional
        Given together, they make the result `(value - mean) / std`.
    low, high : float, optional
        Given together, they are the values that become 0 and 1. Nothing is clipped.
    share_scale : bool
        Measure all channels together, and give them one shift and one scale.
    dtype : dtype, optional
        By default float32, but float64 keeps its type.

    Returns
    -------
    Volume
        An image with no unit, which is lazy if `volume` is. Voxels that were marked as padding count as
        the lowest other value.

    Raises
    ------
    ValueError
        If the voxels that are measured are all equal, or if there are none. A flat channel beside others
        becomes 0.

    Examples
    --------
    >>> scan = Volume(np.int16([[[10, 30, 70]]]), np.eye(4))
    >>> normalise(scan, within=Volume([[[1, 1, 0]]], scan.affine, "labels")).data.ravel()
    array([-1.,  1.,  5.], dtype=float32)
    >>> normalise(scan, low=10, high=50).data.ravel()
    array([0. , 0.5, 1.5], dtype=float32)
    """
    return finished(plan_normalise(**locals()))


@planner_for(normalise)
def plan_normalise(
    volume: Volume, by: str, within: Any, label: Any, share_scale: bool, dtype: Any, **numbers_given: Any
) -> Plan:
    _check_image(volume, "normalising")
    one_of("by", by, get_args(Scaling))
    given = {name: value for name, value in numbers_given.items() if value is not None}
    if given and (within is not None or label is not None):
        raise ValueError(
            f"nothing is measured when {' and '.join(given)} are given; leave out within and label"
        )
    if given:
        zero, step = _given_scale(given)
        return with_new_meaning(_plan(volume, dtype, zero=zero, step=step))
    zeros, steps = _measured_scales(volume, by, within, label, share_scale)
    plan = replace(_plan(volume, dtype), per_item={"zero": zeros, "step": steps})
    axes = zip(volume.description.axes, volume.shape)
    if not share_scale and any(axis.kind == "other" and length > 1 for axis, length in axes):
        plan = replace(plan, alerts=(*plan.alerts, _TAKEN_FOR_CHANNELS))
    return with_new_meaning(plan)


def _check_image(volume: Volume, doing: str) -> None:
    geometry_of(volume)
    if volume.kind == "labels":
        raise ValueError(f"{doing} would change the labels' values; read the volume as an image")


def _checked_window(low: Any, high: Any) -> tuple[float, float]:
    start = -math.inf if low is None else numbers("low", low, 1)[0]
    stop = math.inf if high is None else numbers("high", high, 1)[0]
    if start >= stop:
        raise ValueError(f"low is {low!r} and high is {high!r}; low must be below high")
    return start, stop


def _holds(dtype: np.dtype[Any], low: float, high: float) -> bool:
    """Whether a type of integers has every value that clipping to this window can give."""
    if dtype.kind == "b":
        return False
    ends = np.clip([np.iinfo(dtype).min, np.iinfo(dtype).max], low, high)
    return bool((ends == np.round(ends)).all()) and not is_clipped_in(ends, dtype)


def _given_scale(given: dict[str, Any]) -> tuple[float, float]:
    if given.keys() == {"mean", "std"}:
        return numbers("mean", given["mean"], 1)[0], numbers("std", given["std"], 1, above=0)[0]
    if given.keys() == {"low", "high"}:
        low, high = _checked_window(**given)
        return low, high - low
    raise ValueError(
        f"the numbers given are {' and '.join(given)}; give either mean and std, or low and high"
    )


def _measured_scales(
    volume: Volume, by: str, within: Volume | None, label: Any, share_scale: bool
) -> tuple[Array, Array]:
    """The value that becomes 0 and the difference that becomes 1, for each volume along the leading axes."""
    if within is None and label is not None:
        raise ValueError(f"label is {label!r}, but within is not given; give the mask as within")
    if within is not None:
        geometry_of_mask(within, "within")
    leading = volume.shape[:-3]
    shared = tuple(range(len(leading))) if share_scale else shared_axes(volume)
    channels = statistics_of(volume, within, None if label is None else checked_labels(label), shared)
    where = "the scan" if within is None else "the mask"
    if label is not None:
        where = f"label {label} of {where}"
    measured = [channel for channel in channels.flat if channel.count]
    if not measured:
        raise ValueError(f"{where} holds no voxel with a real value, so there is nothing to normalise by")
    if all(channel.low == channel.high for channel in measured):
        value = f"{measured[0].low:g}" if len(measured) == 1 else "the same as the rest of its channel"
        raise ValueError(f"every voxel of {where} is {value}, so there is no spread to normalise by")
    scales = np.reshape([_scale_of(channel, by) for channel in channels.flat], (*channels.shape, 2))
    return np.broadcast_to(scales[..., 0], leading), np.broadcast_to(scales[..., 1], leading)


def _scale_of(channel: Statistics, by: str) -> tuple[float, float]:
    if not channel.count:
        return 0.0, 1.0
    if channel.low == channel.high:
        return channel.low, 1.0
    return (channel.mean, channel.std) if by == "z_score" else (channel.low, channel.high - channel.low)


def _plan(volume: Volume, dtype: DTypeLike | None, **levels: Any) -> Plan:
    geometry, own = geometry_of(volume), np.dtype(volume.data.dtype)
    needs_double = is_wide_integer(own) or (dtype is not None and native(dtype) == np.float64)
    operator = Levels(geometry.shape, np.dtype(np.float64) if needs_double else working_dtype(own), **levels)
    plan = make_plan(volume, operator, geometry, dtype, None, uses_fill=False, blends=True)
    # Padding becomes the lowest real value even if that is above 0, or it would stretch the result's range.
    return replace(plan, finds_fill=volume.description.padding is not None, highest_fill=math.inf)
