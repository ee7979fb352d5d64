"""Resize and Upsample: their weights along each axis, and the calls of `interpolate` with the same."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import combinations
from typing import Any, get_args

import numpy as np
from scipy.sparse import csr_array

from napari_interp._core.arguments import one_of
from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._diagnose.convention import PYTORCH_NEAREST
from napari_interp._diagnose.models.node import Changes, Imitation, ModelNode, StandIn, one_or_all, torch_call
from napari_interp._kernels.coordinates import Coordinates, resize_map, snapped
from napari_interp._kernels.sampling import Sampling
from napari_interp._kernels.weights import sampled
from napari_interp.functional._interpolate import LINEAR_MODES, pytorch_nearest

RULE = "coordinate_transformation_mode"
_DEFAULTS = {
    "mode": "nearest",
    RULE: "half_pixel",
    "nearest_mode": "round_prefer_floor",
    "cubic_coeff_a": -0.75,
    "exclude_outside": 0,
    "antialias": 0,
    "keep_aspect_ratio_policy": "stretch",
    "extrapolation_value": 0.0,
}
_CHOICES = {
    "mode": ("nearest", "linear", "cubic"),
    RULE: (*get_args(Coordinates), "tf_half_pixel_for_nn", "tf_crop_and_resize"),
    "nearest_mode": ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    "keep_aspect_ratio_policy": ("stretch", "not_larger", "not_smaller"),
}
FIRST_OPSETS = {RULE: 11, "nearest_mode": 11, "sizes": 11, "exclude_outside": 11, "antialias": 18}
"""The opset that an attribute needs."""
_MOST_VOXELS = 2**21
_THIN = 4


@dataclass(frozen=True)
class ResizeLine:
    """All that decides the weights along one axis."""

    length: int
    count: int
    factor: float
    rule: str
    sampling: Sampling
    roi: tuple[float, float] = (0.0, 1.0)
    pytorch_type: DType | None = None
    """The type in which PyTorch works out the positions of a nearest resize. With none, they are exact."""

    @property
    def is_kept(self) -> bool:
        return self.count == self.length and self.factor == 1 and self.roi == (0, 1)

    @property
    def positions(self) -> Array:
        outputs = np.arange(self.count)
        if self.is_kept:
            return outputs.astype(np.float64)
        if self.pytorch_type is not None:
            mode = PYTORCH_NEAREST[self.rule, self.sampling.rounding]
            return pytorch_nearest(self.length, self.count, self.factor, mode, self.pytorch_type)
        if self.rule == "tf_half_pixel_for_nn":
            return snapped((outputs + 0.5) / self.factor)
        if self.rule == "tf_crop_and_resize":
            shares = np.linspace(*self.roi, self.count) if self.count > 1 else np.array([sum(self.roi) / 2])
            return snapped(shares * (self.length - 1))
        return resize_map(self.length, self.count, self.rule, self.factor).positions

    def resized(self, values: Array, axis: int) -> Array:
        """Resize one axis. Outputs that lie outside a crop's input are left for the caller to fill."""
        table = sampled(self.positions, self.length, self.sampling)
        starts = np.arange(self.count + 1) * table.index.shape[1]
        entries = table.weight.ravel().astype(values.dtype), table.index.ravel(), starts
        lines = np.moveaxis(values, axis, 0)
        result = csr_array(entries, (self.count, self.length)) @ lines.reshape(self.length, -1)
        return np.moveaxis(result.reshape(self.count, *lines.shape[1:]), 0, axis)

    @property
    def outside(self) -> Array:
        positions = self.positions
        return (self.rule == "tf_crop_and_resize") & ((positions < 0) | (positions > self.length - 1))


def settings(node: ModelNode) -> dict[str, Any]:
    """Give a node's attributes, with the defaults of those that it leaves out."""
    # Before opset 11 the specification does not say where samples lie, so these are ONNX Runtime's places.
    shrinks = any(scale < 1 for scale in node.attributes.get("scales", ()))
    old = {RULE: "asymmetric", "nearest_mode": "ceil" if shrinks else "floor"} if node.opset < 11 else {}
    return _DEFAULTS | old | dict(node.attributes)


def check(node: ModelNode) -> None:
    given, axes = settings(node), _axes(node)
    for name, choices in _CHOICES.items():
        one_of(name, given[name], choices)
    targets = [given[name] for name in ("scales", "sizes") if name in given]
    if len(targets) != 1 or len(targets[0]) != len(axes) or not all(0 < one < 2**31 for one in targets[0]):
        raise ValueError(f"it needs either scales or sizes, a positive one for each axis, and has {targets}")
    roi = given.get("roi", ())
    if given[RULE] == "tf_crop_and_resize" and (len(roi) != 2 * len(axes) or not np.isfinite(roi).all()):
        raise ValueError("tf_crop_and_resize needs a roi, with a start and an end for each axis")


def output_shape(node: ModelNode) -> Shape:
    counts = list(node.shapes[0])
    for axis, factor in _factors(node).items():
        # A scale is a float32, and so is this product in ONNX Runtime: 0.7 of 10 is then 7, as in PyTorch.
        by_scale = math.floor(np.float32(factor) * np.float32(counts[axis]))
        counts[axis] = by_scale if "scales" in node.attributes else math.floor(factor * counts[axis] + 0.5)
    return tuple(counts)


def _axes(node: ModelNode) -> list[int]:
    rank = len(node.shapes[0])
    return [axis % rank for axis in node.attributes.get("axes", range(rank))]


def _meant(number: float) -> float:
    """Give the simple number that was rounded to this float32, such as 0.7 or a third."""
    simple = float(Fraction(number).limit_denominator(1000))
    return simple if np.float32(simple) == np.float32(number) else number


def _factors(node: ModelNode) -> dict[int, float]:
    axes, given = _axes(node), settings(node)
    if "scales" in given:
        return dict(zip(axes, map(_meant, given["scales"])))
    ratios = [size / node.shapes[0][axis] for axis, size in zip(axes, given["sizes"])]
    common = {"not_larger": min(ratios), "not_smaller": max(ratios)}.get(given["keep_aspect_ratio_policy"])
    return {axis: common or ratio for axis, ratio in zip(axes, ratios)}


def lines_of(node: ModelNode) -> list[ResizeLine]:
    given, factors, axes = settings(node), _factors(node), _axes(node)
    kernel, rois = given["mode"], {}
    if given[RULE] == "tf_crop_and_resize":
        ends = list(map(_meant, given["roi"]))
        rois = dict(zip(axes, zip(ends, ends[len(axes) :])))
    lines = []
    for axis, (length, count) in enumerate(zip(node.shapes[0], node.output_shape)):
        factor, rounding = factors.get(axis, 1.0), given["nearest_mode"]
        if node.opset < 11 and "nearest_mode" not in node.attributes:
            rounding = "ceil" if factor < 1 else "floor"
        stretch = max(1 / factor, 1.0) if given["antialias"] and kernel != "nearest" else 1.0
        edge = "exclude" if given["exclude_outside"] else "border"
        sampling = Sampling(kernel, edge, rounding, given["cubic_coeff_a"], stretch)
        in_type = node.dtype if node.as_pytorch and kernel == "nearest" else None
        lines.append(
            ResizeLine(length, count, factor, given[RULE], sampling, rois.get(axis, (0, 1)), in_type)
        )
    return lines


def specified(node: ModelNode, inputs: Sequence[Array]) -> Array:
    values, lines = inputs[0], lines_of(node)
    for axis, line in enumerate(lines):
        if not line.is_kept:
            values = line.resized(values, axis)
    for axis, line in enumerate(lines):
        if line.outside.any():
            np.moveaxis(values, axis, 0)[line.outside] = settings(node)["extrapolation_value"]
    return values


@lru_cache(maxsize=32)
def _fingerprint(line: ResizeLine) -> Array:
    """Resize one line of random values, which come out the same only under the same weights."""
    return np.where(line.outside, np.inf, line.resized(np.random.default_rng(0).random(line.length), 0))


def _unequal_outputs(first: ModelNode, second: ModelNode) -> dict[int, Array]:
    """List the outputs that two nodes weigh differently, for each axis that has any."""
    pairs = enumerate(zip(lines_of(first), lines_of(second)))
    apart = {
        axis: np.flatnonzero(~np.isclose(_fingerprint(one), _fingerprint(other), rtol=0, atol=1e-6))
        for axis, (one, other) in pairs
        if one != other
    }
    return {axis: outputs for axis, outputs in apart.items() if len(outputs)}


def spatial_view(node: ModelNode) -> tuple[str, str, range] | None:
    """Give the code that turns x into what `interpolate` takes, the code back, and the spatial axes."""
    kept, rank = [line.is_kept for line in lines_of(node)], len(node.shapes[0])
    if 3 <= rank <= 5 and kept[0] and kept[1]:
        return "x", "", range(2, rank)
    if 3 <= rank <= 5 and kept[0] and kept[-1]:
        return "x.movedim(-1, 1)", ".movedim(1, -1)", range(1, rank - 1)
    if 2 <= rank <= 4 and kept[0]:
        return "x[None]", "[0]", range(1, rank)
    return ("x[None, None]", "[0, 0]", range(rank)) if rank <= 3 else None


def _styles(axes: int) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Give each set of options for `interpolate`, with the attributes that mean the same at any shape."""
    for (rule, rounding), mode in PYTORCH_NEAREST.items():
        yield {"mode": mode}, {"mode": "nearest", RULE: rule, "nearest_mode": rounding}
    kernels = {LINEAR_MODES[axes + 2]: "linear"} | ({"bicubic": "cubic"} if axes == 2 else {})
    for mode, kernel in kernels.items():
        for rule in ("half_pixel", "align_corners"):
            plain = {"mode": kernel, RULE: rule, "cubic_coeff_a": -0.75, "exclude_outside": 0, "antialias": 0}
            yield {"mode": mode, "align_corners": rule == "align_corners"}, plain
    for mode, kernel in kernels.items() if axes == 2 else ():
        wide = {
            "mode": kernel,
            RULE: "half_pixel",
            "cubic_coeff_a": -0.5,
            "exclude_outside": 1,
            "antialias": 1,
        }
        yield {"mode": mode, "align_corners": False, "antialias": True}, wide


def _targets(node: ModelNode, axes: range) -> Iterator[tuple[dict[str, Any], Changes]]:
    """Give the ways to ask PyTorch for the node's output shape, each with the node's input for the same."""
    lines, listed = lines_of(node), _axes(node)
    sizes = _target("sizes", [lines[axis].count for axis in listed])
    by_size = {"size": tuple(lines[axis].count for axis in axes)}, sizes
    if "sizes" in node.attributes:
        yield by_size
    # An exporter may have turned a factor such as 1.5 into sizes, which space the samples otherwise.
    guess = math.ceil(20 * max(lines[axis].count / lines[axis].length for axis in axes)) / 20
    for wanted in dict.fromkeys([tuple(line.factor for line in lines), (guess,) * len(lines)]):
        # PyTorch ignores a factor in some cases where it keeps or just doubles a length.
        whole = {axis: line.count / line.length for axis, line in enumerate(lines)}
        factors = [whole[axis] if whole[axis] in (1, 2) else factor for axis, factor in enumerate(wanted)]
        if all(math.floor(line.length * factor) == line.count for line, factor in zip(lines, factors)):
            scales = _target("scales", [factors[axis] for axis in listed])
            yield {"scale_factor": one_or_all([factors[axis] for axis in axes])}, scales
    if "sizes" not in node.attributes:
        yield by_size


def _fewest(node: ModelNode, attributes: Changes, target: Changes) -> Changes:
    """Give the fewest of these changes that weigh the node's input as all of them together do."""
    goal, given = node.changed({**attributes, **target}), settings(node)
    steps = [{name: value} for name, value in attributes.items() if given[name] != value or node.opset < 11]
    steps.append({name: value for name, value in target.items() if value or name in node.attributes})
    for count in range(len(steps)):
        for chosen in combinations(steps, count):
            changes = {name: value for step in chosen for name, value in step.items()}
            if not _unequal_outputs(node.changed(changes), goal):
                return changes
    return {name: value for step in steps for name, value in step.items()}


def imitations(node: ModelNode) -> Iterator[Imitation]:
    if (view := spatial_view(node)) is None:
        return
    source, back, axes = view
    for options, attributes in _styles(len(axes)):
        if options.get("antialias") and node.output_shape[axes[-1]] == 1:
            continue  # PyTorch then repeats the first row.
        for size, target in _targets(node, axes):
            exact = node.changed({**attributes, **target})
            rounded = replace(exact, as_pytorch=True)
            ties = " and ".join(f"{outputs_text(*one)}" for one in _unequal_outputs(exact, rounded).items())
            yield Imitation(
                torch_call("interpolate", source, **size, **options) + back,
                _fewest(node, attributes, target),
                rounded,
                (*size, *options.values()),
                ties and f"PyTorch rounds its positions, and so takes the next voxel at {ties}.",
            )


def outputs_text(axis: int, outputs: Array) -> str:
    listed = ", ".join(map(str, outputs[:4])) + (", ..." if len(outputs) > 4 else "")
    return f"{'index' if len(outputs) == 1 else 'indices'} {listed} of axis {axis}"


def stand_ins(node: ModelNode, random: np.random.Generator) -> Iterator[StandIn]:
    """Give the node with few channels. If that is still large, give one for each axis, thin on the others."""
    lines = lines_of(node)
    resized = [axis for axis, line in enumerate(lines) if not line.is_kept]
    versions = [_thinned(node, resized)]
    if max(math.prod(versions[0].shapes[0]), math.prod(versions[0].output_shape)) > _MOST_VOXELS:
        versions = [_thinned(node, [axis]) for axis in resized]
    for small in versions:
        if max(math.prod(small.shapes[0]), math.prod(small.output_shape)) <= 8 * _MOST_VOXELS:
            yield StandIn(small, [random.random(small.shapes[0])])


def _thinned(node: ModelNode, whole: Sequence[int]) -> ModelNode:
    """Shorten every axis but these. An axis that was resized is then doubled, so that it still is."""
    lines, listed = lines_of(node), _axes(node)
    for axis, line in enumerate(lines):
        if axis in whole:
            continue
        if line.is_kept:
            lines[axis] = replace(line, length=min(line.length, 2), count=min(line.length, 2))
        else:
            lines[axis] = replace(line, length=_THIN, count=2 * _THIN, factor=2.0)
    shape: Shape = tuple(line.length for line in lines)
    small = replace(node, shapes=(shape,), output_shape=tuple(line.count for line in lines))
    given = settings(node)
    if "axes" in given:
        # A negative axis crashes ONNX Runtime 1.22.
        small = small.changed({"axes": listed})
    if "scales" in given:
        scales = [old if axis in whole else lines[axis].factor for axis, old in zip(listed, given["scales"])]
        return small.changed({"scales": scales})
    if set(listed) <= set(whole):
        return small
    return small.changed(_target("sizes", [lines[axis].count for axis in listed]))


def changes_towards(node: ModelNode, found: Mapping[str, Any]) -> Changes:
    """Give the fewest changes that make a node do what a diagnosis has found, if attributes can."""
    is_known = found.get("kernel") in _CHOICES["mode"] and found.get("coordinates") in _CHOICES[RULE]
    if (
        not is_known
        or found["padding_mode"] not in ("border", "exclude")
        or found["size"] != node.output_shape[2:]
    ):
        return {}
    attributes = {
        "mode": found["kernel"],
        RULE: found["coordinates"],
        "nearest_mode": found.get("rounding", _DEFAULTS["nearest_mode"]),
        "cubic_coeff_a": found.get("cubic_a", _DEFAULTS["cubic_coeff_a"]),
        "exclude_outside": int(found["padding_mode"] == "exclude"),
        "antialias": int("antialias" in found),
    }
    name, values = (
        ("scales", (1.0, 1.0, *found["scale_factor"]))
        if found["scale_factor"]
        else ("sizes", node.output_shape)
    )
    return _fewest(node, attributes, _target(name, [values[axis] for axis in _axes(node)]))


def _target(name: str, values: list[Any]) -> Changes:
    """Give a node these sizes or scales, in place of whatever says its output's shape now."""
    return {"scales": None, "sizes": None, "keep_aspect_ratio_policy": None} | {name: values}
