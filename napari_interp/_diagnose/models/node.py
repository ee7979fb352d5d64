"""A sampling node at its own shapes, and a PyTorch call that it could equal, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from napari_interp._core.arrays import Array, DType, Shape

Changes = Mapping[str, Any]
"""New values for a node's attributes. None removes one."""


@dataclass(frozen=True, eq=False)
class ModelNode:
    """A Resize, Upsample, GridSample, Conv or ConvTranspose."""

    place: int
    label: str
    op: str
    opset: int
    attributes: Mapping[str, Any]
    """Those that the node sets, and the values of a resize's inputs "roi", "scales" and "sizes"."""
    shapes: tuple[Shape, ...]
    """The shapes of the input, and of any grid, weight and bias."""
    output_shape: Shape
    dtype: DType
    as_pytorch: bool = False
    """Whether it is computed as PyTorch does, in the few cases where the specification differs."""

    def changed(self, changes: Changes, **fields: Any) -> "ModelNode":
        merged = {**self.attributes, **changes}
        return replace(
            self, attributes={key: one for key, one in merged.items() if one is not None}, **fields
        )


@dataclass(frozen=True, eq=False)
class Imitation:
    """A PyTorch call, with the fewest changes that make a node equal it."""

    call: str
    changes: Changes
    node: ModelNode
    """A node that computes what the call does."""
    style: tuple[Any, ...]
    """The call's options apart from its sizes. A model's nodes were often all made in one style."""
    caveat: str = ""
    """Where the call differs from the changed node all the same."""


@dataclass(frozen=True, eq=False)
class StandIn:
    """A node that is small enough to run, with random values for its inputs."""

    node: ModelNode
    inputs: Sequence[Array] = field(repr=False)


def one_or_all(values: Sequence[Any]) -> Any:
    """Give an argument for each axis as PyTorch's users write it."""
    return values[0] if len(set(values)) == 1 else tuple(values)


def torch_call(function: str, *arguments: str, **options: Any) -> str:
    keywords = (f"{name}={value!r}" for name, value in options.items() if value is not None)
    return f"torch.nn.functional.{function}({', '.join([*arguments, *keywords])})"
