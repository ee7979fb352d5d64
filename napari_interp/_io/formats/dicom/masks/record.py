"""A label's value and layer, kept in private tags. The standard has segments count from 1, with no gaps."""

from typing import Any

from napari_interp._io.formats.dicom.headers import private_value
from napari_interp._spatial.description import Label

_GROUP, _CREATOR = 0x0063, "napari-interp label 1"
"""The creator's name ends in the version of this record."""
_VALUE, _LAYER = 0x01, 0x02


def stand_in_name(value: int) -> str:
    """What a label with no name is called, since a segment must have one."""
    return f"Label {value}"


def record(label: Label, segment: Any) -> None:
    block = segment.private_block(_GROUP, _CREATOR, create=True)
    block.add_new(_VALUE, "LO", str(label.value))
    block.add_new(_LAYER, "LO", str(label.layer or 0))


def recorded(segments: dict[int, Any]) -> dict[int, tuple[int, int]]:
    """Return the value and the layer for each segment number, or nothing unless each segment has its own."""
    texts = {
        number: [private_value(segment, (_GROUP, place, _CREATOR)) for place in (_VALUE, _LAYER)]
        for number, segment in segments.items()
        if segment
    }
    places = {number: (int(value), int(layer)) for number, (value, layer) in texts.items() if value and layer}
    return places if len(set(places.values())) == len(segments) else {}
