"""The verdict on one node: the PyTorch call that it equals, and whether ONNX Runtime computes it rightly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape, is_float
from napari_interp._diagnose.convention import eps_of
from napari_interp._diagnose.models import convolutions, resizes
from napari_interp._diagnose.models.node import Changes, Imitation, ModelNode, StandIn
from napari_interp._diagnose.models.runtime import CannotRunError, run_alone
from napari_interp._diagnose.models.shapes import KINDS

FOLLOWS, DEPARTS, CANNOT_RUN, NOT_RUN = "follows", "departs", "cannot run", "not run"


@dataclass(frozen=True, eq=False)
class NodeVerdict:
    node: ModelNode
    imitations: Sequence[Imitation]
    """The nearest come first."""
    runtime: str
    """One of the four words above."""
    runtime_line: str

    @property
    def equal(self) -> Imitation | None:
        return next((one for one in self.imitations if not one.changes), None)

    @property
    def is_sound(self) -> bool:
        return self.in_pytorch == "equal" and self.runtime == FOLLOWS

    @property
    def in_pytorch(self) -> str:
        if self.equal is None:
            return "no call"
        return "nearly" if self.equal.caveat else "equal"

    @property
    def heading(self) -> str:
        return f"{self.node.label}: {self.node.shapes[0]} to {self.node.output_shape}"

    def lines(self) -> Iterator[str]:
        yield self.heading
        yield from (f"  {line}" for line in (*self._pytorch_lines(), self.runtime_line))

    def _pytorch_lines(self) -> Iterator[str]:
        node, equal = self.node, self.equal
        if equal:
            yield f"{'Nearly equals' if equal.caveat else 'Equals'} {equal.call}"
            yield from filter(None, [equal.caveat])
            return
        yield "No PyTorch call equals it."
        if not self.imitations:
            yield "No attribute can change that, since PyTorch does not sample along these axes."
        for place, one in enumerate(_worth_offering(node, self.imitations)):
            shape = (
                "" if one.node.output_shape == node.output_shape else f", of shape {one.node.output_shape}"
            )
            verb = "Or change" if place else "Change"
            yield f"{verb} {changes_text(node, one.changes)}, and it equals this{shape}:"
            yield from (f"  {line}" for line in (one.call, one.caveat) if line)
        if KINDS[node.op] is convolutions and (steps := convolutions.in_two_steps(node)):
            yield "As it is, it takes PyTorch two steps:"
            yield f"  {steps}"


def _departure(node: ModelNode, other: ModelNode) -> tuple[bool, bool, bool]:
    """Say how much more than its padding or its positions a node would lose by becoming another."""
    before, after = (KINDS[node.op].settings(one) for one in (node, other))
    has_new_kernel, has_new_dilation = (before.get(name) != after.get(name) for name in ("mode", "dilations"))
    return has_new_kernel, has_new_dilation, node.output_shape != other.output_shape


def ranked(node: ModelNode) -> list[Imitation]:
    """List a node's imitations: those that it equals, and then those that change it least."""

    def cost(one: Imitation) -> tuple[int, ...]:
        departure = _departure(node, one.node)
        if one.changes:
            return 1, *departure, sum(value is not None for value in one.changes.values())
        return 0, bool(one.caveat), *departure

    return sorted(KINDS[node.op].imitations(node), key=cost)


def _worth_offering(node: ModelNode, imitations: Sequence[Imitation]) -> list[Imitation]:
    """Give the nearest imitation, and for a resize one more in another style but with the same kernel."""
    offered = list(imitations[:1])
    for one in imitations[1:] if KINDS[node.op] is resizes else ():
        is_another = one.style[1:] != offered[0].style[1:] and one.changes != offered[0].changes
        is_near = len(one.changes) <= max(len(offered[0].changes), 2 if "nearest_mode" in one.changes else 1)
        if is_another and is_near and not any(_departure(node, one.node)):
            return [*offered, one]
    return offered


def changes_text(node: ModelNode, changes: Changes) -> str:
    given, parts = KINDS[node.op].settings(node), []
    for name, value in changes.items():
        if value is not None:
            parts.append(
                f"{name} from {given[name]!r} to {value!r}" if name in given else f"{name} to {value!r}"
            )
    removed = [name for name, value in changes.items() if value is None]
    text = " and ".join(parts) + (f" (in place of {' and '.join(removed)})" if removed else "")
    needed = max(resizes.FIRST_OPSETS.get(name, 0) for name in changes)
    return f"the opset to {needed} or later, and {text}" if node.opset < needed else text


def allowed_error(expected: Array, dtype: DType) -> float:
    """Give the largest difference that rounding explains, in sums of this type and in float32 positions."""
    finite = expected if np.isfinite(expected).all() else expected[np.isfinite(expected)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    rounding = max(1e-5, 8 * eps_of(dtype)) if is_float(dtype) else 0.0
    return (1e-4 + 4e-7 * sum(expected.shape[2:])) * (high - low) + rounding * max(-low, high)


def _where(wrong: Array) -> str:
    """Name the planes that hold the wrong values, if they are few and hold them all."""
    places, left = [], wrong.copy()
    for axis in range(wrong.ndim):
        planes = np.moveaxis(wrong, axis, 0).reshape(wrong.shape[axis], -1).mean(axis=1) > 0.9
        if planes.any() and planes.mean() < 0.5:
            places.append(resizes.outputs_text(axis, np.flatnonzero(planes)))
            np.moveaxis(left, axis, 0)[planes] = False
    if left.any():
        return f"in {100 * wrong.mean():.2g}% of the outputs".replace("1e+02", "100")
    return f"at {' and '.join(places)}"


def _difference(stand_in: StandIn, own_shape: Shape) -> str:
    """Say how ONNX Runtime's result differs from the specification's, if it does."""
    node = stand_in.node
    is_whole = not is_float(node.dtype)
    source, *others = stand_in.inputs
    inputs = [(source * 100 if is_whole else source).astype(node.dtype)]
    inputs += [values.astype(np.float32 if is_whole else node.dtype) for values in others]
    result = run_alone(node, inputs)
    expected = KINDS[node.op].specified(node, [values.astype(np.float64) for values in inputs])
    if result.shape != expected.shape:
        shape = np.add(own_shape, result.shape) - expected.shape
        return f"its output has shape {tuple(shape.tolist())}"
    errors = np.abs(result - expected)
    wrong = ~(errors <= allowed_error(expected, node.dtype) + is_whole)
    if not wrong.any():
        return ""
    return f"by up to {errors.max():.2g} on values from 0 to {100 if is_whole else 1}, {_where(wrong)}"


def _in_runtime(node: ModelNode) -> tuple[str, str]:
    stand_ins = list(KINDS[node.op].stand_ins(node, np.random.default_rng(0)))
    if not stand_ins:
        return NOT_RUN, "ONNX Runtime was not tried, since the node is too large."
    try:
        difference = next(filter(None, (_difference(one, node.output_shape) for one in stand_ins)), "")
    except CannotRunError as error:
        return CANNOT_RUN, f"ONNX Runtime cannot run it: {error}."
    if difference:
        return DEPARTS, f"ONNX Runtime departs from the specification: {difference}."
    if KINDS[node.op] is resizes and node.opset < 11:
        return (
            FOLLOWS,
            "Before opset 11 the specification leaves the positions open. These are ONNX Runtime's.",
        )
    return FOLLOWS, "ONNX Runtime follows the specification."


def verdict_on(node: ModelNode) -> NodeVerdict:
    return NodeVerdict(node, ranked(node), *_in_runtime(node))
