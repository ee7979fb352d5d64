"""Take the folders above those that were given out of a message, since they may be named after a patient."""

import os
import re
from collections.abc import Iterable
from pathlib import Path


def without_folders(text: str, folders: Iterable[Path]) -> str:
    """Count each path in a text from the deepest folder that holds it, among `folders` and those above."""
    spellings = {spelling for folder in folders for spelling in (folder, Path(os.path.realpath(folder)))}
    above = {str(one) for folder in spellings for one in (folder, *folder.parents) if one.name}
    if not above:
        return text
    longest_first = "|".join(map(re.escape, sorted(above, key=len, reverse=True)))
    pattern = rf"(?<![\w.])(?:{longest_first})(?:(?P<separator>[/\\])|(?=[:;,)'\"]|\.?$|\.? ))"
    return re.sub(pattern, lambda match: "" if match["separator"] else ".", text)
