"""An answer as plain values by name, for programs."""

from dataclasses import asdict
from typing import Any

import numpy as np

from napari_interp._diagnose.convention import Convention
from napari_interp._diagnose.convolution import Convolving
from napari_interp._diagnose.pipeline import NO_LIMITS, AxisSteps, Pipeline
from napari_interp._diagnose.report.replay import Replay


def _kernel(convention: Convention) -> dict[str, Any]:
    details = {name: getattr(convention, name) for name in ("rounding", "cubic_a", "order", "antialias")}
    used = {name: value for name, value in details.items() if value}
    return {"kernel": convention.kernel, **used, "padding_mode": convention.edge}


def _axis(axis: AxisSteps, added: int) -> dict[str, Any]:
    start, step = axis.start_and_step
    rule = {} if axis.line else {"coordinates": axis.convention.coordinates}
    turning = {"source": axis.source - added, "flip": axis.flip}
    cuts = {"window": axis.window, "size": axis.count, "kept": (axis.after.start, axis.after.stop)}
    return {**turning, **cuts, **rule, "start": start, "step": step, **_kernel(axis.convention)}


def _with_steps(guess: Pipeline, added: int) -> dict[str, Any]:
    values = guess.values
    if guess.matrix:
        placing = {
            "operation": "warp",
            "matrix": np.array(guess.matrix)[added:, added:],
            **_kernel(guess.sampler),
        }
    else:
        placing = {"operation": "pipeline", "axes": [_axis(axis, added) for axis in guess.axes[added:]]}
    is_per_volume = len(values.gains) > 1
    return placing | {
        "fill": guess.fill,
        "gain": values.gains if is_per_volume else values.gains[0],
        "offset": values.offsets if is_per_volume else values.offsets[0],
        "scaling": asdict(values.scaling) if values.scaling else None,
        "clip_before": None if values.before == NO_LIMITS else values.before,
        "clip_after": None if values.after == NO_LIMITS else values.after,
    }


def settings_of(replay: Replay) -> dict[str, Any]:
    guess, shapes = replay.guess, replay.shapes
    if isinstance(guess, Convolving):
        placing = asdict(guess)
        arrays = {"weight": replay.weight, "bias": replay.bias}
        return {"operation": "convolution", "padding_mode": placing.pop("edge"), **placing, **arrays}
    if not guess.is_plain:
        return _with_steps(guess, shapes.absent)
    convention, rule = guess.convention, guess.convention.coordinates
    common = {"operation": "grid" if shapes.grid else "resize", **_kernel(convention), "fill": guess.fill}
    if not shapes.grid:
        factors = guess.factors and guess.factors[shapes.absent :]
        return common | {"coordinates": rule, "size": shapes.counts, "scale_factor": factors}
    return common | {
        "align_corners": None if rule == "voxels" else rule == "centres",
        "components": "zyx" if convention.zyx else "xyz",
        "is_flow": bool(convention.identity) and shapes.grid != "theta",
    }
