"""Put a volume's leading axes in the order that a format prescribes, and back again."""

from collections.abc import Iterable, Sequence
from typing import Any

from napari_interp._spatial.description import Axis
from napari_interp._spatial.volume import is_lazy

Order = Sequence[int | None]
"""For each leading axis of a file, slowest first, the volume's axis. None is an added axis of length 1."""


def in_slots(kinds: Sequence[str], slots: Sequence[str], preference: Iterable[int]) -> list[int | None]:
    """Return the volume's axis for each of a format's `slots`, which are named by kind, and then the rest.

    An axis with no slot of its own takes the first one that is free, in the order of `preference`.
    """
    owners = [kinds.index(kind) if kind in kinds else None for kind in slots]
    others = [axis for axis in preference if axis not in owners]
    filled = [others.pop(0) if owner is None and others else owner for owner in owners]
    return filled + others


def ome_slots(axes: Sequence[Axis]) -> tuple[Order, tuple[Axis, ...]]:
    """Return the volume's axes for OME's time and channel slots, and the two slots as a reader sees them."""
    kinds = ["channel" if axis.kind == "vector" else axis.kind for axis in axes]
    order = in_slots(kinds, ("time", "channel"), range(len(axes)))
    step = None if order[0] is None else axes[order[0]].step
    return order, (Axis("time", step), Axis("channel"))


def sliceable(data: Any) -> Any:
    """Wrap a lazy array in dask. A zarr array cannot be transposed, and slicing would read it."""
    if not is_lazy(data):
        return data
    import dask.array as da

    return da.asarray(data)


def _transposed(data: Any, leading: list[int]) -> Any:
    """Return a view with the leading axes in this order. A lazy array stays lazy."""
    return data if leading == sorted(leading) else sliceable(data).transpose(*leading, -3, -2, -1)


def in_file_order(data: Any, order: Order) -> Any:
    """Return a view with the leading axes in a file's order."""
    real = [axis for axis in order if axis is not None]
    data = _transposed(data, real)
    if len(real) == len(order):
        return data
    return sliceable(data)[tuple(None if axis is None else slice(None) for axis in order)]


def in_volume_order(data: Any, order: Order) -> Any:
    """Undo `in_file_order`."""
    real = [axis for axis in order if axis is not None]
    if len(real) < len(order):
        data = sliceable(data)[tuple(0 if axis is None else slice(None) for axis in order)]
    return _transposed(data, [real.index(axis) for axis in range(len(real))])
