"""Convert the units that files name to millimetres and seconds."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Any

from napari_interp._io.contents import Notes
from napari_interp._io.errors import NOT_UTF_8, UNREADABLE
from napari_interp._spatial.description import Axis

# Nearly every file is in one of these two units, and loading pint takes longer than reading most scans.
_MICRON = ("um", "\N{GREEK SMALL LETTER MU}m", "\\u00b5m", "micron", "micrometer")
_COMMON_MM = {"mm": 1.0, "millimeter": 1.0} | dict.fromkeys(_MICRON, 1e-3)
# pint is asked about these names only. It would evaluate an expression, and it takes "px" for a 96th of an
# inch and "au" (arbitrary units) for the distance to the sun.
_LENGTH = re.compile(r"[a-z]{0,6}meter|[pncdk]?m|angstrom|inch|in")
_TIME = re.compile(r"[a-z]{0,6}second|[mun]?s(ec)?|min|minute|hr?|hour|d|day")
_NO_UNIT = ("", "none", "pixel", "pixels", "px", "voxel", "voxels", "?", "unknown", "reference frame")


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _plain_name(unit: object) -> str:
    """Return a unit's name in lower case and in the singular. "ms" is too short to be a plural."""
    name = unicodedata.normalize("NFKC", str(unit)).strip().lower()
    return name.removesuffix("s") if len(name) > 2 else name


def _converted(name: str, names: re.Pattern[str], to: str) -> float | None:
    """Ask pint how many of the unit `to` make one of another, if that is among the `names`."""
    if not names.fullmatch(name) or name not in _registry():
        return None
    # pint's chain of factors leaves an error in the last bit.
    return float(f"{_registry().Quantity(1, name).m_as(to):.12g}")


def mm_per(unit: object) -> float | None:
    """Return the millimetres in one `unit`, or None if it is no length, such as "pixel".

    Case is ignored, so "MM" and "Mm" are millimetres. ImageJ writes the micro sign as a literal escape.
    """
    name = _plain_name(unit).replace("metre", "meter")
    name = {"å": "angstrom", "inche": "inch"}.get(name, name)
    return _COMMON_MM.get(name) or _converted(name, _LENGTH, "mm")


def unknown_units_note(units: Iterable[object]) -> Notes:
    """Return a note that names the units that are no known length, other than pixels and the like."""
    names = dict.fromkeys(str(unit) for unit in units if mm_per(unit) is None)
    unknown = " and ".join(repr(name[:40]) for name in names if name.strip().lower() not in _NO_UNIT)
    cause = NOT_UTF_8 if UNREADABLE in unknown else "is no length that we know"
    return (f"its unit {unknown} {cause}",) if unknown else ()


def seconds_per(unit: object) -> float | None:
    """Return the seconds in one `unit`, or None if it is no time."""
    name = _plain_name(unit).replace("\N{GREEK SMALL LETTER MU}", "u")
    return 1.0 if name in ("s", "sec", "second") else _converted(name, _TIME, "s")


def time_axis(step: float | None, unit: object, start: float = 0.0) -> tuple[Axis, Notes]:
    """Return a time axis as a file gives it. With no unit, a step of 1 is only the format's default."""
    notes = (f"its time starts at {start:g}, which is not kept",) if start else ()
    if step is None or not 0 < step < math.inf or (not unit and step == 1):
        return Axis("time"), notes
    if not unit:
        return Axis("time", step), (*notes, f"its time step, {step:g}, has no unit, so seconds are assumed")
    if (seconds := seconds_per(unit)) is None:
        note = f"its time step, {step:g}, is in {unit!r}, which is no time; it is not kept"
        return Axis("time"), (*notes, note)
    return Axis("time", float(f"{step * seconds:.12g}")), notes
