"""Look up a file's tags quickly. Most of them repeat from slice to slice, and each is converted only once."""

from functools import cache
from typing import Any

from pydicom.datadict import dictionary_VR, tag_for_keyword

_PLAIN = ("CS", "DA", "DS", "DT", "IS", "TM", "UI", "US")
"""The value representations whose meaning depends on no other tag, such as the character set."""
_ABSENT = object()

Converted = dict[tuple[Any, ...], Any]
"""The values that pydicom has made of raw tags, which the files of one folder share."""


@cache
def _tag_of(keyword: str) -> int | None:
    return tag_for_keyword(keyword)


class Tags:
    """Stands in for a pydicom data set, whose own look-ups take as long as reading the pixels."""

    def __init__(self, dataset: Any, converted: Converted) -> None:
        self._dataset, self._converted = dataset, converted
        self._elements = {int(tag): element for tag, element in dataset.items()}
        self._values: dict[int, Any] = {}

    def get(self, keyword: str, default: Any = None) -> Any:
        tag = _tag_of(keyword)
        if tag not in self._elements:
            return default
        if tag not in self._values:
            self._values[tag] = self._value_of(tag)
        return self._values[tag]

    def _value_of(self, tag: int) -> Any:
        raw = self._elements[tag]
        if not (raw.is_raw and raw.value and dictionary_VR(tag) in _PLAIN and raw.VR in (None, *_PLAIN)):
            return self._dataset[tag].value
        key = tag, raw.VR, raw.is_little_endian, raw.value
        if key not in self._converted:
            self._converted[key] = self._dataset[tag].value
        return self._converted[key]

    def __getattr__(self, name: str) -> Any:
        value = self.get(name, _ABSENT)
        return getattr(self._dataset, name) if value is _ABSENT else value

    def __contains__(self, tag: str | int) -> bool:
        return (_tag_of(tag) if isinstance(tag, str) else tag) in self._elements

    def __getitem__(self, tag: str | int) -> Any:
        return self._dataset[tag]
