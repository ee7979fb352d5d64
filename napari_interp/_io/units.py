"""Convert the length units that files name to millimetres."""

import re
import unicodedata
from functools import cache
from typing import Any

# Nearly every file is in one of these two units, and loading pint takes longer than reading most scans.
_MILLIMETRE = ("mm", "millimeter")
_MICRON = ("um", "\N{GREEK SMALL LETTER MU}m", "\\u00b5m", "micron", "micrometer")
# pint is asked about these names only. It would evaluate an expression, and it takes "px" for a 96th of an
# inch and "au" (arbitrary units) for the distance to the sun.
_LENGTH = re.compile(r"[a-z]{0,6}meter|[pncdk]?m|angstrom|inch|in")


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def mm_per(unit: object) -> float | None:
    """Return the millimetres in one `unit`, or None if it is no length, such as "pixel".

    Case is ignored, so "MM" and "Mm" are millimetres. ImageJ writes the micro sign as a literal escape.
    """
    name = unicodedata.normalize("NFKC", str(unit)).strip().lower().replace("metre", "meter")
    if len(name) > 2:
        name = name.removesuffix("s")
    name = {"å": "angstrom", "inche": "inch"}.get(name, name)
    if name in _MILLIMETRE:
        return 1.0
    if name in _MICRON:
        return 1e-3
    if not _LENGTH.fullmatch(name) or name not in _registry():
        return None
    # pint's chain of factors leaves an error in the last bit.
    return float(f"{_registry().Quantity(1, name).m_as('mm'):.12g}")
