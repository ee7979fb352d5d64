"""Look up a file's tags quickly. Most of them repeat from slice to slice, and each is converted only once."""

from functools import cache
from typing import Any

from pydicom.datadict import dictionary_VR, tag_for_keyword

_PLAIN = ("CS", "DA", "DS", "DT", "IS", "TM", "UI", "US")
"""The value representations whose meaning depends on no other tag, such as the character set."""
_ABSENT = object()

Converted = dict[tuple[Any, ...], Any]
"""The elements that pydicom has made of raw tags, which the files of one folder share."""


@cache
def _tag_of(keyword: str) -> int | None:
    return tag_for_keyword(keyword)


class Tags:
    """A stand-in for a pydicom data set, whose own look-ups take as long as reading the pixels."""

    def __init__(self, dataset: Any, converted: Converted) -> None:
        self._dataset, self._converted = dataset, converted
        self._elements = {int(tag): element for tag, element in dataset.items()}

    def __getitem__(self, tag: int) -> Any:
        """Return a tag's element, with its value converted."""
        element = self._elements[tag]
        if element.is_raw:
            element = self._elements[tag] = self._converted_from(tag, element)
        return element

    def _converted_from(self, tag: int, raw: Any) -> Any:
        is_plain = dictionary_VR(tag) in _PLAIN and raw.VR in (None, *_PLAIN)
        if not (is_plain and raw.value):
            return self._dataset[tag]
        key = tag, raw.VR, raw.is_little_endian, raw.value
        if key not in self._converted:
            self._converted[key] = self._dataset[tag]
        return self._converted[key]

    def get(self, keyword: str, default: Any = None) -> Any:
        tag = _tag_of(keyword)
        return self[tag].value if tag in self._elements else default

    def __getattr__(self, name: str) -> Any:
        value = self.get(name, _ABSENT)
        return getattr(self._dataset, name) if value is _ABSENT else value

    def __contains__(self, tag: str | int) -> bool:
        return (_tag_of(tag) if isinstance(tag, str) else tag) in self._elements
