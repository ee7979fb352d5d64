"""Rules about the source itself that the linters do not hold."""

import re
from collections import Counter
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "napari_interp"


def test_no_two_classes_share_a_name():
    texts = [path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.py")]
    names = Counter(name for text in texts for name in re.findall(r"(?m)^class (\w+)", text))
    assert "Volume" in names
    assert [name for name, count in names.items() if count > 1] == []
