"""Conv and ConvTranspose: where their padding lies, and the PyTorch calls that put it there."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_interp._core.arguments import one_of
from napari_interp._core.arrays import Array, Shape, view_of
from napari_interp._diagnose.models.node import Changes, Imitation, ModelNode, StandIn, one_or_all, torch_call
from napari_interp.functional import conv3d, conv_transpose3d
from napari_interp.functional._tensors import as_5d

_SAME = ("SAME_UPPER", "SAME_LOWER")
_MOST_VOXELS, _WIDEST_STRIDE = 2**22, 64


@dataclass(frozen=True)
class ConvLine:
    """One spatial axis. A Conv adds `before` and `after` voxels, and a ConvTranspose cuts them off."""

    is_transposed: bool
    length: int
    kernel: int
    stride: int
    dilation: int
    before: int = 0
    after: int = 0
    """For a ConvTranspose this is less its output_padding, so it can be negative."""

    @property
    def span(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    @property
    def count(self) -> int:
        if self.is_transposed:
            return self.stride * (self.length - 1) + self.span - self.before - self.after
        return (self.length + self.before + self.after - self.span) // self.stride + 1

    @property
    def effect(self) -> Shape:
        """What decides the result. Padding after the last window is never read."""
        return self.before, self.count, self.dilation if self.kernel > 1 else 1

    def in_pytorch(self, padding: int) -> "ConvLine":
        """Give the line under PyTorch's `padding`, with the output_padding that best keeps its count."""
        even = replace(self, before=padding, after=padding)
        extra = np.clip(self.count - even.count, 0, max(self.stride, self.dilation) - 1)
        return replace(even, after=padding - int(extra)) if self.is_transposed else even


def settings(node: ModelNode) -> dict[str, Any]:
    axes = len(node.shapes[0]) - 2
    defaults = {"strides": [1] * axes, "dilations": [1] * axes, "pads": [0] * 2 * axes}
    return {"auto_pad": "NOTSET", "group": 1, "output_padding": [0] * axes, **defaults, **node.attributes}


def check(node: ModelNode) -> None:
    given, (source, weight, *bias) = settings(node), node.shapes
    one_of("auto_pad", given["auto_pad"], ("NOTSET", "VALID", *_SAME))
    groups, axes = given["group"], len(source) - 2
    if axes < 1 or len(weight) != len(source) or groups < 1 or weight[0] % groups:
        raise ValueError(
            f"a weight of shape {weight} in {groups} groups does not fit an input of shape {source}"
        )
    takes, gives = weight[1] * groups, weight[0]
    if node.op == "ConvTranspose":
        takes, gives = gives, takes
    if source[1] != takes or bias not in ([], [(gives,)]):
        raise ValueError(
            f"its weight takes {takes} channels and gives {gives}, but its inputs are {node.shapes}"
        )
    if tuple(given.get("kernel_shape", weight[2:])) != weight[2:]:
        raise ValueError(f"kernel_shape is {given['kernel_shape']}, but its weight has shape {weight}")
    for name, count, least in (
        ("strides", axes, 1),
        ("dilations", axes, 1),
        ("pads", 2 * axes, 0),
        ("output_padding", axes, 0),
    ):
        if len(given[name]) != count or min(given[name]) < least:
            raise ValueError(f"{name} is {given[name]}; it must be {count} numbers of {least} or more")


def lines_of(node: ModelNode) -> list[ConvLine]:
    given, is_transposed = settings(node), node.op == "ConvTranspose"
    lengths, auto_pad = node.shapes[0][2:], given["auto_pad"]
    lines = []
    for axis, sizes in enumerate(zip(lengths, node.shapes[1][2:], given["strides"], given["dilations"])):
        line, extra = ConvLine(is_transposed, *sizes), given["output_padding"][axis]
        before, after = (0, 0) if auto_pad == "VALID" else given["pads"][axis :: len(lengths)]
        if "output_shape" in given:
            before, after = _halves(line.count + extra - given["output_shape"][axis - len(lengths)], auto_pad)
        elif auto_pad in _SAME and is_transposed:
            before, after = _halves(line.count + extra - line.length * line.stride, auto_pad)
        elif auto_pad in _SAME:
            last_start = (line.length - 1) // line.stride * line.stride
            before, after = _halves(max(last_start + line.span - line.length, 0), auto_pad)
        lines.append(replace(line, before=before, after=after - extra))
    return lines


def _halves(total: int, auto_pad: str) -> tuple[int, int]:
    # The specification does not say how to share a negative total. ONNX Runtime adds it all at the end.
    if total < 0:
        return 0, total
    half = total // 2
    return (half, total - half) if auto_pad == "SAME_UPPER" else (total - half, half)


def output_shape(node: ModelNode) -> Shape:
    source, weight = node.shapes[:2]
    channels = weight[1] * settings(node)["group"] if node.op == "ConvTranspose" else weight[0]
    return source[0], channels, *(line.count for line in lines_of(node))


def specified(node: ModelNode, inputs: Sequence[Array]) -> Array:
    source, weight, *bias = inputs
    lines = lines_of(node)
    flat = [ConvLine(False, 1, 1, 1, 1)] * (3 - len(lines)) + lines
    options: dict[str, Any] = {
        "stride": [line.stride for line in flat],
        "dilation": [line.dilation for line in flat],
        "groups": settings(node)["group"],
    }
    if node.op == "Conv":
        padded = np.pad(as_5d(source), [(0, 0), (0, 0), *((line.before, line.after) for line in flat)])
        result = conv3d(padded, as_5d(weight), **options)
    else:
        full = conv_transpose3d(as_5d(source), as_5d(weight), **options)
        full = np.pad(full, [(0, 0), (0, 0), *((0, max(-line.after, 0)) for line in flat)])
        result = view_of(full, tuple(slice(line.before, line.before + line.count) for line in flat))
    if bias:
        result = result + bias[0].reshape(-1, 1, 1, 1)
    return result.reshape(*result.shape[:2], *(line.count for line in lines))


def _call(node: ModelNode, lines: Sequence[ConvLine], source: str = "x") -> str:
    def unless(default: int, values: Sequence[int]) -> Any:
        return None if set(values) == {default} else one_or_all(values)

    is_transposed = node.op == "ConvTranspose"
    is_same = not is_transposed and any(line.before != line.after for line in lines)
    return torch_call(
        f"conv{'_transpose' if is_transposed else ''}{len(lines)}d",
        *(source, "weight", "bias")[: len(node.shapes)],
        stride=unless(1, [line.stride for line in lines]),
        padding="same" if is_same else unless(0, [line.before for line in lines]),
        output_padding=None if is_same else unless(0, [line.before - line.after for line in lines]),
        dilation=unless(1, [line.dilation for line in lines]),
        groups=unless(1, [settings(node)["group"]]),
    )


def in_two_steps(node: ModelNode) -> str:
    """Write a node that is no single call as a call with a pad before it, or with a crop after it."""
    lines = lines_of(node)
    if node.op == "Conv":
        sides = tuple(side for line in reversed(lines) for side in (line.before, line.after))
        return _call(node, [line.in_pytorch(0) for line in lines], torch_call("pad", "x", repr(sides)))
    if any(-line.after >= max(line.stride, line.dilation) for line in lines):
        return ""
    cuts = ", ".join(f"{line.before}:{line.before + line.count}" for line in lines)
    return (
        f"{_call(node, [replace(line, before=0, after=min(line.after, 0)) for line in lines])}[..., {cuts}]"
    )


def _keeping_count(line: ConvLine, dilation: int) -> list[ConvLine]:
    """List the paddings with which PyTorch gives a line's count, under this dilation."""
    other = replace(line, dilation=dilation)
    other = replace(other, after=other.after + other.span - line.span)
    middle, reach = (other.before + other.after) // 2, min(line.stride, _WIDEST_STRIDE)
    near = map(other.in_pytorch, range(max(middle - reach, 0), middle + reach + 1))
    return [one for one in near if one.count == line.count]


def _paddings(lines: Sequence[ConvLine]) -> Iterator[list[ConvLine]]:
    """Pad the lines as PyTorch can: from the node's own start, and then in ways that keep its shape."""
    yield [line.in_pytorch(line.before) for line in lines]
    for dilation in (None, 1, 2):
        fitting = [_keeping_count(line, dilation or line.dilation) for line in lines]
        if all(fitting):
            yield from ([ways[end] for ways in fitting] for end in (0, -1))
    if all(not line.is_transposed and line.stride == 1 and line.count == line.length for line in lines):
        yield [replace(line, before=(line.span - 1) // 2, after=line.span // 2) for line in lines]


def _fewest(node: ModelNode, goal: Sequence[ConvLine]) -> Changes:
    given, dilations = settings(node), [line.dilation for line in goal]
    first = {} if dilations == list(given["dilations"]) else {"dilations": dilations}
    automatic = [{"auto_pad": name} for name in _SAME if given["auto_pad"] in _SAME]
    for changes in ({}, *({**first, **one} for one in ({}, *automatic))):
        if [line.effect for line in lines_of(node.changed(changes))] == [line.effect for line in goal]:
            return changes
    ends = [line.after + extra for line, extra in zip(goal, given["output_padding"])]
    explicit: dict[str, Any] = {"pads": [line.before for line in goal] + ends}
    if min(ends) < 0:
        extras = [line.before - line.after for line in goal]
        explicit = {"pads": [line.before for line in goal] * 2, "output_padding": extras}
    if given["auto_pad"] != "NOTSET":
        explicit["auto_pad"] = "NOTSET"
    return first | explicit | ({"output_shape": None} if "output_shape" in given else {})


def imitations(node: ModelNode) -> Iterator[Imitation]:
    for lines in dict.fromkeys(map(tuple, _paddings(lines_of(node)))):
        if min(line.count for line in lines) > 0:
            other = node.changed(changes := _fewest(node, lines))
            style = tuple((line.kernel, line.stride, line.dilation, line.before) for line in lines)
            yield Imitation(
                _call(node, lines), changes, replace(other, output_shape=output_shape(other)), style
            )


def stand_ins(node: ModelNode, random: np.random.Generator) -> Iterator[StandIn]:
    """Give the node with few channels. Whole strides are cut from each axis, which keeps its padding."""
    lines, given = lines_of(node), settings(node)
    groups = min(given["group"], 2)
    lengths, counts = [], []
    for line in lines:
        step = 1 if line.is_transposed else line.stride
        enough = (line.span + line.before + abs(line.after)) // (line.stride // step) + 2 * step + 8
        short = replace(line, length=line.length - max(line.length - enough, 0) // step * step)
        lengths.append(short.length)
        counts.append(short.count)
    first, second, *kernel = node.shapes[1]
    weight = (groups * min(first // given["group"], 2), min(second, 2), *kernel)
    channels = (
        (weight[0], weight[1] * groups) if node.op == "ConvTranspose" else (weight[1] * groups, weight[0])
    )
    shapes = ((1, channels[0], *lengths), weight, (channels[1],))[: len(node.shapes)]
    changes = {"group": groups, "output_shape": counts if "output_shape" in given else None}
    margins = [line.before + abs(line.after) for line in lines]
    if math.prod(max(sides) + margin for *sides, margin in zip(lengths, counts, margins)) <= _MOST_VOXELS:
        small = node.changed(changes, shapes=shapes, output_shape=(1, channels[1], *counts))
        source, *others = (random.random(shape) for shape in shapes)
        # The weights are scaled so that the outputs are about as large as the inputs.
        yield StandIn(small, [source, *((values - 0.5) / math.sqrt(math.prod(kernel)) for values in others)])
