"""An answer as plain values by name, for programs."""

from dataclasses import asdict
from typing import Any

import numpy as np

from napari_interp._diagnose.convention import Convention
from napari_interp._diagnose.convolution import Convolving
from napari_interp._diagnose.pipeline import NO_LIMITS, Axis, Pipeline, Warping
from napari_interp._diagnose.prediction.axes import line_of
from napari_interp._diagnose.report.replay import Replay


def _kernel(convention: Convention) -> dict[str, Any]:
    details = {name: getattr(convention, name) for name in ("rounding", "cubic_a", "order", "antialias")}
    used = {name: value for name, value in details.items() if value}
    return {"kernel": convention.kernel, **used, "padding_mode": convention.edge}


def _axis(axis: Axis, added: int) -> dict[str, Any]:
    start, step = line_of(axis)
    rule = {} if axis.line else {"coordinates": axis.convention.coordinates}
    cuts = {"window": axis.window, "size": axis.count, "kept": (axis.first, axis.first + axis.size)}
    return {
        "source": axis.source - added,
        "flip": axis.flip,
        **cuts,
        **rule,
        "start": start,
        "step": step,
        **_kernel(axis.convention),
    }


def _pipeline(pipeline: Pipeline, added: int) -> dict[str, Any]:
    geometry, values = pipeline.geometry, pipeline.values
    if isinstance(geometry, Warping):
        matrix = np.array(geometry.matrix)[added:, added:]
        placing = {"operation": "warp", "matrix": matrix, **_kernel(geometry.convention)}
    else:
        placing = {"operation": "pipeline", "axes": [_axis(axis, added) for axis in geometry.axes[added:]]}
    gain, offset = (
        numbers[0] if len(numbers) == 1 else numbers for numbers in (values.gains, values.offsets)
    )
    clips = {
        f"clip_{when}": None if (limits := getattr(values, when)) == NO_LIMITS else limits
        for when in ("before", "after")
    }
    scaling = asdict(values.scaling) if values.scaling else None
    return {**placing, "fill": geometry.fill, "gain": gain, "offset": offset, "scaling": scaling, **clips}


def settings_of(replay: Replay) -> dict[str, Any]:
    guess, form = replay.guess, replay.form
    if isinstance(guess, Pipeline):
        return _pipeline(guess, 3 - form.axes)
    if isinstance(guess, Convolving):
        placing = asdict(guess)
        return {
            "operation": "convolution",
            "padding_mode": placing.pop("edge"),
            **placing,
            "weight": replay.weight,
            "bias": replay.bias,
        }
    common = {**_kernel(guess), "fill": guess.fill}
    if not form.grid:
        factors = guess.factors and guess.factors[-form.axes :]
        return {
            "operation": "resize",
            **common,
            "coordinates": guess.coordinates,
            "size": form.counts,
            "scale_factor": factors,
        }
    corners = None if guess.coordinates == "voxels" else guess.coordinates == "centres"
    is_flow = bool(guess.identity) and form.grid != "theta"
    return {
        "operation": "grid",
        **common,
        "align_corners": corners,
        "components": "zyx" if guess.zyx else "xyz",
        "is_flow": is_flow,
    }
