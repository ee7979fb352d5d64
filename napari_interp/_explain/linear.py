"""An operation as a weighted sum of its input, which is what can be followed back from the outputs."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._core.arrays import Shape
from napari_interp._kernels.combined import Combined
from napari_interp._kernels.convolution import Convolution, separable_filter
from napari_interp._kernels.labelling import Voting
from napari_interp._kernels.levels import Levels
from napari_interp._kernels.median import Median
from napari_interp._kernels.operator import Operator, with_fill
from napari_interp._kernels.points import Points
from napari_interp._kernels.separable import Separable
from napari_interp._kernels.stencil import Stencil
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.scores import sampled_scores

_SINGLE = np.dtype(np.float32)
_OF_LABELS = "Labels are not summed. These are the weights of linear interpolation."


def stencil_of(operator: Any) -> Stencil:
    """Where a filter lays its kernel."""
    if isinstance(operator, Convolution | Median):
        return operator.stencil
    first: Any = operator.parts[0] if isinstance(operator, Combined) else operator
    stencil: Stencil = first.tables[0].rule.stencil
    return stencil


def is_nonlinear_filter(plan: Plan) -> bool:
    """Whether a plan is a median or a magnitude, whose weights depend on the voxels."""
    return isinstance(plan.operator, Median | Combined) and plan.kernel is None


def counting_taps(plan: Plan) -> Plan:
    """A filter's plan with a weight of 1 on every tap, and with one kernel."""
    stencil = stencil_of(plan.operator)
    ones = [np.ones(count) for count in stencil.kernel]
    operator = separable_filter(stencil, ones, _SINGLE, method="auto", backend="auto")
    return replace(plan, operator=operator, dtype=_SINGLE, description=plan.source.description, kernel=None)


def weights_alone(plan: Plan, item: Shape) -> tuple[Operator, str]:
    """The operator for one volume of a plan, with no fill and no bias.

    Where the plan is no weighted sum, another stands in for it, and a sentence says what its weights are.
    """
    caveat = ""
    if plan.gives_labels:
        plan, caveat = sampled_scores(plan), "These are the weights of each class's score."
    elif is_nonlinear_filter(plan):
        plan, caveat = (
            counting_taps(plan),
            "This filter's weights depend on the scan, so each tap counts as 1.",
        )
    operator: Any = replace(plan, finds_fill=False).job.operator_at(item)
    if isinstance(operator, Voting):
        operator, caveat = Separable(operator.tables, _SINGLE, "auto", operator.backend), _OF_LABELS
    elif isinstance(operator, Points) and operator.lookup.weighs_labels:
        operator, caveat = replace(operator, dtype=_SINGLE, votes=False, shapes=None), _OF_LABELS
    elif isinstance(operator, Levels):
        operator, caveat = Levels(operator.shape, operator.dtype, step=operator.step), "Clipping is left out."
    elif isinstance(operator, Convolution):
        operator = replace(operator, bias=None)
    elif isinstance(operator, Combined):
        operator = replace(operator, bias=0.0)
    return with_fill(operator, 0.0), caveat
