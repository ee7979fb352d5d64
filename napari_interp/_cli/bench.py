"""`bench`."""

from typing import Any


def add_commands(commands: Any) -> None:
    commands.add_parser("bench")
