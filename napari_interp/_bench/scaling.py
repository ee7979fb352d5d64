"""How much memory a large volume takes, and whether its time grows any faster than its size."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from napari_interp._bench.budgets import SCAN, usual_plans
from napari_interp._bench.measuring import Lines, Scale, heading, peak_bytes, row
from napari_interp._bench.sample import class_scores, many_labels, scan_and_mask, smooth_field
from napari_interp._bench.works import ROTATION, SHAPE
from napari_interp._core.arrays import Shape
from napari_interp._spatial.deformations import make_transform
from napari_interp._spatial.filtering import plan_convolve
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.resizing import plan_resample, plan_resize, resize
from napari_interp._spatial.warping import plan_warp

TENFOLD = (280, 548, 548)


def _plans(scale: Scale, shape: Shape) -> dict[str, Callable[..., Plan]]:
    """Return planners that take `backend`. The scores are half as long on each axis, as a network's are."""
    scan, mask = scan_and_mask(scale, shape)
    turn = make_transform(scan, rotate=ROTATION)
    kernel = np.random.default_rng(0).random((7, 7, 7))
    scores = resize(class_scores(scale), size=[n // 2 for n in scan.shape])
    return {
        **usual_plans(scan),
        "7x7x7 kernel": partial(plan_convolve, scan, kernel),
        "to 1 mm, spline": partial(plan_resample, scan, spacing=1, interpolation="spline"),
        "mask to 1 mm, shape": partial(plan_resample, mask, spacing=1),
        "the same, its labels cut in six": partial(plan_resample, many_labels(mask), spacing=1),
        f"{len(scores.data)} scores doubled, to labels": partial(plan_resize, scores, scale=2, argmax=True),
        "warp, cubic": partial(plan_warp, scan, turn, interpolation="cubic"),
        "warp, spline": partial(plan_warp, scan, turn, interpolation="spline"),
        "warp by a field": partial(plan_warp, scan, smooth_field(scale, scan)),
    }


def _megabytes_beyond(plan: Plan) -> str:
    peak, result = peak_bytes(plan.run)
    return f"{(peak - result.data.nbytes) / 1e6:.0f}"


def memory(scale: Scale) -> Lines:
    yield from heading(f"Beyond input and output at {scale.text(*SCAN)}, MB", "Default", "NumPy alone")
    for name, planner in _plans(scale, SCAN).items():
        yield row(name, *(_megabytes_beyond(planner(backend=backend)) for backend in ("auto", "numpy")))


def growth(scale: Scale) -> Lines:
    yield from heading("ns per output voxel", scale.text(*SHAPE), scale.text(*TENFOLD), "Large / small")
    columns = [_plans(scale, shape) for shape in (SHAPE, TENFOLD)]
    for name in columns[0]:
        plans = [column[name]() for column in columns]
        plans[0].run()
        times = scale.race(*(plan.run for plan in plans))
        small, large = (seconds / math.prod(plan.shape) * 1e9 for seconds, plan in zip(times, plans))
        yield row(name, f"{small:.2f}", f"{large:.2f}", f"{large / small:.2f}")
