"""What a volume's voxels mean, beyond where they lie."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal, Self, get_args

from napari_interp._core.arguments import numbers, one_of
from napari_interp._core.padding import FIELD_PADDING, Padding

AxisKind = Literal["time", "channel", "vector", "other"]
Vectors = Literal["itk", "ras", "positions"]
Space = Literal["scanner", "aligned", "talairach", "mni", "template"]
"""NIfTI's five coordinate spaces, in the order of their codes."""


@dataclass(frozen=True)
class Axis:
    """One of the axes before the three spatial ones."""

    kind: AxisKind = "other"
    step: float | None = None
    """The seconds from one time point to the next, if they are known."""
    vectors: Vectors | None = None
    """What a vector's three components are: a shift in LPS mm ("itk") or RAS mm, or a position in RAS mm."""

    def __post_init__(self) -> None:
        one_of("an axis's kind", self.kind, get_args(AxisKind))
        if self.step is not None:
            if self.kind != "time":
                raise ValueError(f"a {self.kind} axis has the step {self.step!r}, but only time has one")
            object.__setattr__(self, "step", numbers("the time step", self.step, 1, above=0)[0])
        if self.kind == "vector":
            one_of("a vector axis's vectors", self.vectors, get_args(Vectors))
        elif self.vectors is not None:
            raise ValueError(f"a {self.kind} axis has the vectors {self.vectors!r}; make its kind 'vector'")

    def as_plain(self) -> dict[str, Any]:
        return _set_fields(self)


@dataclass(frozen=True)
class Label:
    """The name and the colour of one value of a mask."""

    value: int
    name: str = ""
    colour: str | None = None
    """The colour, as "#rrggbb"."""
    layer: int | None = None
    """Where labels overlap, the index of this one's volume along the axis before the spatial ones."""

    def __post_init__(self) -> None:
        for name in ("value",) if self.layer is None else ("value", "layer"):
            number = getattr(self, name)
            if not hasattr(number, "__index__"):
                raise TypeError(f"a label's {name} is {number!r}; give a whole number")
            object.__setattr__(self, name, int(number))
        if not isinstance(self.name, str):
            raise TypeError(f"the name of label {self.value} is {self.name!r}; give a str")
        if self.colour is not None:
            if not re.fullmatch("#[0-9a-fA-F]{6}", str(self.colour)):
                raise ValueError(f"the colour of label {self.value} is {self.colour!r}; give '#rrggbb'")
            object.__setattr__(self, "colour", self.colour.lower())

    @property
    def rgb(self) -> tuple[float, ...] | None:
        """The colour's red, green and blue, from 0 to 1."""
        return None if self.colour is None else tuple(part / 255 for part in bytes.fromhex(self.colour[1:]))


def colour_from(rgb: Sequence[float]) -> str:
    """Return "#rrggbb" for red, green and blue from 0 to 1."""
    return "#" + bytes(round(255 * min(max(part, 0), 1)) for part in numbers("a colour", rgb)).hex()


@dataclass(frozen=True)
class Description:
    """What a file says about its voxels. It holds nothing about the patient, and no geometry."""

    axes: tuple[Axis, ...] = ()
    """The meaning of each leading axis."""
    unit: str | None = None
    """The unit of the values, such as "HU", "Bq/ml" or "Gy"."""
    space: Space = "scanner"
    """The space in which the affine's millimetres lie."""
    padding: tuple[float, float] | None = None
    """The lowest and the highest of the values that mark a voxel as lying outside what was scanned."""
    labels: tuple[Label, ...] = ()

    def __post_init__(self) -> None:
        one_of("space", self.space, get_args(Space))
        if not (self.unit is None or (isinstance(self.unit, str) and self.unit and self.unit.isprintable())):
            raise TypeError(f"unit is {self.unit!r}; give a name such as 'HU', or None")
        if self.padding is not None:
            object.__setattr__(self, "padding", tuple(sorted(numbers("padding", self.padding, 2))))
        object.__setattr__(self, "axes", tuple(_records("axes", self.axes, Axis)))
        labels = {(one.layer or 0, one.value): one for one in _records("labels", self.labels, Label)}
        object.__setattr__(self, "labels", tuple(labels[key] for key in sorted(labels)))

    @classmethod
    def from_plain(cls, plain: "Description | Mapping[str, Any]") -> Self:
        """Make a description from what `as_plain` gives, or from as much of that as a user cares to type."""
        return _record("description", plain, cls)

    def as_plain(self) -> dict[str, Any]:
        """Return the fields that say something, as JSON values."""
        says_axes = any(axis != Axis() for axis in self.axes)
        plain = {
            "axes": [axis.as_plain() for axis in self.axes] if says_axes else None,
            "unit": self.unit,
            "space": None if self.space == "scanner" else self.space,
            "padding": self.padding and list(self.padding),
            "labels": [_set_fields(label) for label in self.labels],
        }
        return {name: value for name, value in plain.items() if value}

    def fitted(self, leading: Sequence[int]) -> Self:
        """Return the description for an array with these leading lengths, dropping axes that do not fit."""
        axes = self.axes if len(self.axes) == len(leading) else (Axis(),) * len(leading)
        axes = tuple(
            Axis("channel") if axis.kind == "vector" and length != 3 else axis
            for axis, length in zip(axes, leading)
        )
        return self if axes == self.axes else replace(self, axes=axes)

    @property
    def is_field(self) -> bool:
        return any(axis.kind == "vector" for axis in self.axes)

    @property
    def effective_padding(self) -> Padding | None:
        """The values to leave out of blends and ranges: the declared padding, or else a field's marks."""
        return self.padding or (FIELD_PADDING if self.is_field else None)


def _set_fields(record: Axis | Label) -> dict[str, Any]:
    return {name: value for name, value in asdict(record).items() if value not in (None, "")}


def _record(name: str, given: Any, kind: type[Any]) -> Any:
    """Return a record that is given as itself, or as a mapping of its fields."""
    if isinstance(given, kind):
        return given
    known = [field.name for field in fields(kind)]
    if not isinstance(given, Mapping) or given.keys() - known or (kind is Label and "value" not in given):
        raise TypeError(f"{name} holds {given!r}; give a dict with keys from {', '.join(known)}")
    return kind(**given)


def _records(name: str, given: Any, kind: type[Any]) -> list[Any]:
    if not isinstance(given, list | tuple):
        raise TypeError(f"{name} is {given!r}; give a list with a dict for each")
    return [_record(name, one, kind) for one in given]
