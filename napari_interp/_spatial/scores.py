"""`argmax=True`: a volume of class scores goes in, and labels come out."""

from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._core.arrays import native
from napari_interp._kernels.labelling import BestClass
from napari_interp._kernels.operator import with_fill
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.plan import Plan, make_plan
from napari_interp._spatial.volume import Volume


def checked_classes(scores: Volume) -> int:
    if scores.kind == "labels":
        raise ValueError(
            "argmax turns class scores into labels, and this volume is labels; read it as an image"
        )
    if len(scores.shape) < 4 or scores.shape[-4] < 2:
        raise ValueError(
            "argmax needs the scores of two or more classes on the axis before the last three, "
            f"and the volume has shape {scores.shape}; give (classes, D, H, W)"
        )
    return scores.shape[-4]


def labels_plan(
    scores: Volume, operator: BestClass, target: Geometry, dtype: DTypeLike | None, fill: float | None
) -> Plan:
    """Plan the best class. The fill adds the same to every class, so the scores' minimum is not sought."""
    wanted = operator.traits.dtype if dtype is None else native(dtype)
    if wanted.kind not in "iu" or np.iinfo(wanted).max < operator.classes - 1:
        raise ValueError(
            f"dtype is {wanted}, and argmax gives labels up to {operator.classes - 1}; "
            "leave it out, or choose an integer type that holds them"
        )
    plan = make_plan(scores, operator, target, wanted, fill, uses_fill=False, blends=True)
    return replace(plan, description=replace(plan.description, unit=None), gives_labels=True)


def sampled_scores(plan: Plan) -> Plan:
    """The plan of the scores among which a plan with `argmax` chooses."""
    assert isinstance(plan.operator, BestClass)
    sampler = with_fill(plan.operator.sampler, plan.operator.fill)
    description = plan.source.description
    return replace(
        plan, operator=sampler, dtype=sampler.traits.dtype, description=description, gives_labels=False
    )
