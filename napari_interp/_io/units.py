"""Length units as files spell them."""

import unicodedata

_MM_PER_UNIT = {
    **dict.fromkeys(("pm", "picometer"), 1e-9),
    **dict.fromkeys(("å", "angstrom"), 1e-7),
    **dict.fromkeys(("nm", "nanometer"), 1e-6),
    **dict.fromkeys(("um", "\N{GREEK SMALL LETTER MU}m", "\\u00b5m", "micron", "micrometer"), 1e-3),
    **dict.fromkeys(("mm", "millimeter"), 1.0),
    **dict.fromkeys(("cm", "centimeter"), 10.0),
    **dict.fromkeys(("in", "inch", "inche"), 25.4),
    **dict.fromkeys(("m", "meter"), 1000.0),
}


def mm_per(unit: object) -> float | None:
    """None for what is no length, such as "pixel". ImageJ writes the micro sign as a literal escape."""
    name = unicodedata.normalize("NFKC", str(unit)).strip().lower().replace("metre", "meter")
    return _MM_PER_UNIT.get(name.removesuffix("s") if len(name) > 2 else name)
