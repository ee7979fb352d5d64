"""Values as JSON, and back. What JSON lacks is an object whose "$" names its kind, from a fixed table."""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from enum import Enum
from functools import cache
from typing import Any, get_type_hints

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from napari_interp._align.alignment import Alignment, Fit, Opened, Pair, Searched, Swapped
from napari_interp._align.fitting import ThinPlateSpline
from napari_interp._align.registration.report import RegisteredAffine, RegisteredChain, RegistrationReport
from napari_interp._gui.scenes.view import View
from napari_interp._gui.session import AlignRecord, BrushRecord, LayerRecord, WidgetRecord
from napari_interp._io.transforms.elastix import Added
from napari_interp._io.transforms.itk import BSpline
from napari_interp._recipes.steps import FromFile, FromLayer
from napari_interp._render.planes.brush import Brush
from napari_interp._render.planes.crosshair import CrosshairState
from napari_interp._render.planes.marks import Mark
from napari_interp._render.planes.plane import Plane
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.transforms import Affine, Chain, DisplacementField, ExtendedField
from napari_interp._spatial.volume import Volume

RECORDS: dict[str, type] = {
    "affine": Affine,
    "align": AlignRecord,
    "alignment": Alignment,
    "b-spline": BSpline,
    "brush": Brush,
    "brush in use": BrushRecord,
    "chain": Chain,
    "crosshair": CrosshairState,
    "extended field": ExtendedField,
    "field": DisplacementField,
    "fit": Fit,
    "form": WidgetRecord,
    "from file": FromFile,
    "from layer": FromLayer,
    "grid": Geometry,
    "landmark": Pair,
    "mark": Mark,
    "opened transform": Opened,
    "origin": LayerRecord,
    "plane": Plane,
    "registered affine": RegisteredAffine,
    "registered chain": RegisteredChain,
    "registration": Searched,
    "registration report": RegistrationReport,
    "sum": Added,
    "swapped": Swapped,
    "thin-plate spline": ThinPlateSpline,
    "view": View,
    "volume": Volume,
}
"""The only classes that a scene can make. Their names here and their fields are part of the format."""
_KINDS = {record: kind for kind, record in RECORDS.items()}
_LISTED_VALUES = 64
"""The most values of an array that are listed in the document."""


def encode(value: Any, other: Callable[[Any], Any]) -> Any:
    """Return plain data as JSON holds it. `other` is asked for text, large arrays and all else."""
    if isinstance(value, Enum | np.generic):
        return encode(value.value if isinstance(value, Enum) else value.item(), other)
    if isinstance(value, float) and not math.isfinite(value):
        return {"$": "number", "text": str(value)}
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, list | tuple | set):
        return [encode(item, other) for item in value]
    if isinstance(value, Mapping):
        items = [[encode(key, other), encode(item, other)] for key, item in value.items()]
        is_plain = all(isinstance(key, str) and key != "$" for key, _ in items)
        return dict(items) if is_plain else {"$": "table", "items": items}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        return encode(value.tolist(), other)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and 0 < value.size <= _LISTED_VALUES:
        return {"$": "array", "dtype": value.dtype.name, "values": encode(value.tolist(), other)}
    return other(value)


def decode(stored: Any, other: Callable[[dict[str, Any]], Any]) -> Any:
    """Undo `encode`. `other` is given each object of a kind that is not plain data."""
    if isinstance(stored, list):
        return [decode(item, other) for item in stored]
    if not isinstance(stored, dict):
        return stored
    match stored.get("$"):
        case None:
            return {key: decode(item, other) for key, item in stored.items()}
        case "number":
            return float(stored["text"])
        case "table":
            items = decode(stored["items"], other)
            return {tuple(key) if isinstance(key, list) else key: item for key, item in items}
        case "array":
            if (dtype := np.dtype(stored["dtype"])).kind not in "biuf":
                raise ValueError(f"it holds an array of {dtype}, which are not numbers")
            return np.array(decode(stored["values"], other), dtype)
    return other(stored)


def record_fields(record: Any) -> dict[str, Any]:
    """Return the kind and the fields of one of the RECORDS."""
    if type(record) not in _KINDS:
        raise TypeError(f"a scene cannot hold a {type(record).__name__}")
    # The only volume is a registration's mismatch, whose values need no description.
    names = ("data", "affine") if isinstance(record, Volume) else [field.name for field in fields(record)]
    return {"$": _KINDS[type(record)]} | {name: getattr(record, name) for name in names}


def make_record(kind: Any, values: dict[str, Any]) -> Any:
    """Make one of the RECORDS, once each value is of the type that its field declares."""
    if kind not in RECORDS:
        raise ValueError(f"it holds a {str(kind)[:60]!r}, which is no part of a scene")
    hints = get_type_hints(RECORDS[kind])
    given = {name: value for name, value in values.items() if name in hints}
    return RECORDS[kind](**{name: checked(name, value, hints[name]) for name, value in given.items()})


@cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    # pydantic takes no settings for a dataclass itself, but does for a list of them.
    return TypeAdapter(list[hint], config=ConfigDict(arbitrary_types_allowed=True))


def checked(name: str, value: Any, hint: Any) -> Any:
    """Return a value as this type, with tuples and sets in place of JSON's lists."""
    try:
        return _adapter(hint).validate_python([value])[0]
    except ValidationError as error:
        raise ValueError(f"its {name} is damaged: {error.errors()[0]['msg'].lower()}") from error
