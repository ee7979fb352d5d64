"""Commands as text for the user's shell: a POSIX one or, on Windows, both cmd.exe and PowerShell."""

import re
import shlex
import sys

_PLAIN = re.compile(r"[A-Za-z0-9_./\\:-]+")
# Double quotes are the only ones that the two Windows shells share. Inside them PowerShell still reads
# variables, backticks and curly quotes, and cmd.exe reads %NAME%.
_READ_BY_A_SHELL = re.compile(r'[\x00-\x1f"`\u201c-\u201e]|\$[\w$?^:({]|%[^\W\d][\w()]*(?::[^%]*)?%')


def on_windows() -> bool:
    return sys.platform == "win32"


def _windows_word(word: str) -> str:
    if _PLAIN.fullmatch(word):
        return word
    if special := _READ_BY_A_SHELL.search(word):
        raise ValueError(
            f"{word!r} holds {special[0]!r}, which cannot be quoted for both cmd.exe and PowerShell; "
            "rename it, or use Copy as Python"
        )
    # A backslash just before the closing quote would escape it.
    backslashes = word[len(word.rstrip("\\")) :]
    return f'"{word}{backslashes}"'


def script(commands: list[list[str]]) -> str:
    """A line for each list of words."""
    if on_windows():
        # Windows PowerShell has no &&, and cmd.exe does not let it end a line.
        return "\n".join(" ".join(map(_windows_word, words)) for words in commands)
    return " &&\n".join(map(shlex.join, commands))
