"""Find layers that look overlaid but are not, because their frames differ."""

from typing import Any

from napari_interp._gui.layers import is_voxels
from napari_interp._gui.placement import frame_of, same_frame


def shown_volumes(layers: Any) -> list[Any]:
    return [layer for layer in layers if is_voxels(layer) and layer.visible and layer.ndim >= 3]


def mismatch(layers: Any) -> tuple[Any, Any] | None:
    """A visible layer whose frame is not that of the lowest visible one, and that one."""
    shown = shown_volumes(layers)
    return next(
        ((layer, shown[0]) for layer in shown[1:] if not same_frame(frame_of(layer), frame_of(shown[0]))),
        None,
    )


def frame_notice(layer: Any, reference: Any) -> str:
    return (
        f"'{layer.name}' is tilted against '{reference.name}', so the two do not overlay truly. "
        f"Resample puts a copy of '{layer.name}' on the other's grid."
    )
