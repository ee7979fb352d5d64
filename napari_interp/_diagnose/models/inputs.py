"""The sizes of a model's inputs, from the model, from the user's words and from the user's tensors."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from napari_interp._core.arrays import Array, Shape
from napari_interp._core.errors import first_few
from napari_interp._diagnose.models.graph import ModelGraph

Dims = tuple[int | str, ...]
"""A shape as a model states it. A dynamic axis has its name, or "?" if it has none."""
_USUAL_NAMES = ("input", "x", "in", "inputs", "image")


def dims_of(stated: Any) -> Dims | None:
    """Give the shape in a type, or None if that does not say how many axes there are."""
    if not stated.tensor_type.HasField("shape"):
        return None
    return tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else str(dim.dim_param) or "?"
        for dim in stated.tensor_type.shape.dim
    )


def _fits(dims: Dims | None, shape: Shape) -> bool:
    if dims is None:
        return True
    return len(dims) == len(shape) and all(
        isinstance(dim, str) or dim == size for dim, size in zip(dims, shape)
    )


def _is_dynamic(dims: Dims | None) -> bool:
    return dims is None or any(isinstance(dim, str) for dim in dims)


def _stated(graph: ModelGraph) -> dict[str, Dims | None]:
    return {name: dims_of(one) for name, one in graph.inputs.items() if one.HasField("tensor_type")}


def saved_inputs(graph: ModelGraph, saved: Mapping[str, Array]) -> dict[str, str]:
    """Say which saved tensor is each of the model's inputs: the one of its name, or the first that fits."""
    stated = _stated(graph)
    chosen = {name: name for name in stated if name in saved}
    by_likelihood = sorted(saved, key=lambda name: name.lower() not in _USUAL_NAMES)
    for name, dims in stated.items():
        free = [one for one in by_likelihood if one not in chosen.values() and one not in graph.outputs]
        fitting = [one for one in free if _fits(dims, saved[one].shape)]
        if fitting:
            chosen.setdefault(name, fitting[0])
    if stated and not chosen:
        name, shapes = next(iter(stated)), [f"{one!r} is {values.shape}" for one, values in saved.items()]
        raise ValueError(
            f"no tensor fits the model's input {name!r} of shape {stated[name]}: {first_few(shapes, 4)}; "
            "save that input too"
        )
    return chosen


def _parsed(text: str) -> tuple[str, Shape]:
    name, _, numbers = text.rpartition("=")
    words = re.split(r"[,x\s]+", numbers.strip("()[], "))
    if not all(word.isascii() and word.isdecimal() and 0 < int(word) < 2**31 for word in words):
        raise ValueError(f"the shape {text!r} is not like 1,1,64,64 or INPUT=1,1,64,64 or AXIS=64")
    return name, tuple(map(int, words))


def input_shapes(
    graph: ModelGraph, texts: Sequence[str], tensors: Mapping[str, Array], flag: str
) -> tuple[dict[str, Shape], dict[str, int]]:
    """Give the shape of each input, and the size of each named axis. `flag` is where a user types `texts`."""
    stated = _stated(graph)
    axes = {dim for dims in stated.values() for dim in dims or () if isinstance(dim, str)} - {"?"}
    given, sizes = [(name, values.shape) for name, values in tensors.items()], {}
    unnamed = iter([name for name in stated if _is_dynamic(stated[name])] or stated)
    for name, shape in map(_parsed, texts):
        if name in axes and name not in stated and len(shape) == 1:
            sizes[name] = shape[0]
        elif (name := name or next(unnamed, "")) in stated:
            given.append((name, shape))
        else:
            known = first_few([*map(repr, stated), *map(repr, sorted(axes))])
            raise ValueError(
                f"the shape {shape} is for none of the model's inputs and axes, which are {known}"
            )
    shapes: dict[str, Shape] = {}
    for name, shape in given:
        dims = shapes.get(name) or _sized(stated[name], sizes)
        if not _fits(dims, shape):
            raise ValueError(f"the input {name!r} has shape {dims}, so it cannot be {shape}")
        shapes[name] = shape
        sizes |= {dim: size for dim, size in zip(dims or (), shape) if isinstance(dim, str) and dim != "?"}
    for name, dims in stated.items():
        shapes.setdefault(name, shape_in(graph.inputs[name], sizes) or ())
        if name not in dict(given) and _is_dynamic(left := _sized(dims, sizes)):
            raise ValueError(_no_size(name, left, flag))
    return shapes, sizes


def _sized(dims: Dims | None, sizes: Mapping[str, int]) -> Dims | None:
    return dims and tuple(sizes.get(dim, dim) if isinstance(dim, str) else dim for dim in dims)


def shape_in(stated: Any, sizes: Mapping[str, int]) -> Shape | None:
    """Give the shape in a type, if the size of every axis is known."""
    dims = _sized(dims_of(stated), sizes)
    return None if dims is None or _is_dynamic(dims) else tuple(map(int, dims))


def _no_size(name: str, dims: Dims | None, flag: str) -> str:
    if dims is None:
        return f"the input {name!r} has a dynamic shape; give its size, as in {flag} 1,1,64,64"
    dynamic = {axis: dim for axis, dim in enumerate(dims) if isinstance(dim, str)}
    axes = ", ".join(f"axis {axis}" + ("" if dim == "?" else f" ({dim!r})") for axis, dim in dynamic.items())
    example = ",".join(
        str((64 if axis > 1 else 1) if axis in dynamic else dim) for axis, dim in enumerate(dims)
    )
    prefix = f"{name}=" if str(name).isidentifier() else ""
    remedy = f"give one, as in {flag} {prefix}{example}"
    return f"the input {name!r} has a dynamic shape, with no size for {axes}; {remedy}"
