"""Put a volume's leading axes in the order that a format prescribes, and back again."""

from collections.abc import Sequence
from typing import Any

from napari_interp._spatial.description import Axis
from napari_interp._spatial.volume import is_lazy

Order = Sequence[int | None]
"""For each leading axis of a file, slowest first, the volume's axis. None is an added axis of length 1."""


def slotted(axes: Sequence[Axis]) -> list[int | None]:
    """Return the volume's axis for a format's time slot, then for its channel slot, then for any others.

    An axis with no slot of its own takes the first one that is free.
    """
    kinds = ["channel" if axis.kind == "vector" else axis.kind for axis in axes]
    slots = [kinds.index(kind) if kind in kinds else None for kind in ("time", "channel")]
    homeless = [index for index in range(len(axes)) if index not in slots]
    slots = [homeless.pop(0) if slot is None and homeless else slot for slot in slots]
    return slots + homeless


def time_and_channel(axes: Sequence[Axis], slots: Order) -> tuple[Axis, Axis]:
    """Return the first two slots as a reader will see them, whichever axes were put there."""
    return Axis("time", None if slots[0] is None else axes[slots[0]].step), Axis("channel")


def sliceable(data: Any) -> Any:
    """A zarr array cannot be transposed, and would be read by slicing."""
    if not is_lazy(data):
        return data
    import dask.array as da

    return da.asarray(data)


def transposed(data: Any, axes: Sequence[int]) -> Any:
    """Return a view with the axes in this order. A lazy array stays lazy."""
    return data if list(axes) == sorted(axes) else sliceable(data).transpose(*axes)


def in_file_order(data: Any, order: Order) -> Any:
    real = [axis for axis in order if axis is not None]
    data = transposed(data, [*real, *range(len(real), len(real) + 3)])
    if len(real) == len(order):
        return data
    return sliceable(data)[tuple(None if axis is None else slice(None) for axis in order)]


def in_volume_order(data: Any, order: Order) -> Any:
    """Undo `in_file_order`."""
    real = [axis for axis in order if axis is not None]
    if len(real) < len(order):
        data = sliceable(data)[tuple(0 if axis is None else slice(None) for axis in order)]
    return transposed(data, [*map(real.index, range(len(real))), *range(len(real), len(real) + 3)])
