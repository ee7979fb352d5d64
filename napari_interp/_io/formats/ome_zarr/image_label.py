"""OME-Zarr's `image-label`, which marks a mask and holds its labels' colours and names."""

from typing import Any

from napari_interp._spatial.description import Label, colour_from

_NAME_KEYS = ("name", "label-name", "class")
"""The keys under which programs keep a label's name, which the standard leaves open. We write the first."""


def _by_value(entries: Any) -> dict[int, dict[str, Any]]:
    return {int(entry["label-value"]): entry for entry in entries or ()}


def labels_in(image_label: dict[str, Any]) -> tuple[Label, ...]:
    colours, properties = (_by_value(image_label.get(key)) for key in ("colors", "properties"))
    labels = []
    for value in colours | properties:
        name = next(filter(None, map(properties.get(value, {}).get, _NAME_KEYS)), "")
        rgba = colours.get(value, {}).get("rgba")
        colour = colour_from([part / 255 for part in rgba[:3]]) if rgba else None
        labels.append(Label(value, str(name), colour))
    return tuple(labels)


def image_label_of(labels: tuple[Label, ...]) -> dict[str, Any]:
    colours = [
        {"label-value": label.value, "rgba": [*bytes.fromhex(label.colour[1:]), 255]}
        for label in labels
        if label.colour
    ]
    properties = [{"label-value": label.value, "name": label.name} for label in labels]
    return {key: entries for key, entries in (("colors", colours), ("properties", properties)) if entries}
