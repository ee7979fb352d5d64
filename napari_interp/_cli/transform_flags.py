"""`--transform` as the users of ANTs and FSL type it."""

import argparse
import re
from pathlib import Path
from typing import Any

from napari_interp._io.transforms.reading import needs_images

_BRACKETED = re.compile(r"\[\s*(?P<file>.+?)\s*(,\s*(?P<inverted>[01])\s*)?\]")


def with_transforms_settled(settings: dict[str, Any], args: argparse.Namespace) -> dict[str, Any]:
    if "transform" not in settings:
        return settings
    return _with_fsl_images(_without_brackets(settings), args)


def _without_brackets(settings: dict[str, Any]) -> dict[str, Any]:
    """Turn ANTs' `[FILE,1]` into the file and its number in `invert`. Spaces may part it into words."""
    files: list[Path] = []
    invert, text = list(settings.get("invert", ())), ""
    for word in settings["transform"]:
        text = f"{text} {word}" if text else str(word)
        if not text.startswith("[") or Path(text).exists():
            files.append(word)
            text = ""
        elif bracketed := _BRACKETED.fullmatch(text):
            files.append(Path(bracketed["file"]).expanduser())
            if bracketed["inverted"] == "1":
                invert.append(len(files))
            text = ""
    if text:
        raise ValueError(f"the transform {text} is no file, and lacks the ] of [FILE,1]")
    return settings | {"transform": files} | ({"invert": invert} if invert else {})


def _with_fsl_images(settings: dict[str, Any], args: argparse.Namespace) -> dict[str, Any]:
    """As FSL's own commands do, take its two images to be the input and the reference."""
    is_named = "moving" in settings or "fixed" in settings
    numbers = [
        number
        for number, path in enumerate(settings["transform"], 1)
        if needs_images(path, "fsl" if is_named else settings.get("convention"))
    ]
    if not numbers:
        return settings
    # An inverted transform takes its -ref image back onto its -in image.
    is_inverted = numbers[0] in settings.get("invert", ())
    of_input, of_like, flag = ("fixed", "moving", "-in") if is_inverted else ("moving", "fixed", "-ref")
    if args.like is None and of_like not in settings:
        raise ValueError(
            f"a transform from FSL depends on both of its images; give its {flag} image as --like"
        )
    return {of_input: args.input, of_like: args.like} | settings
