"""Remake docs/images: `python docs/make_pictures.py [MODULE ...]`. The screenshots need a display.

That of the report needs Chromium, and those of the abdomen download the real CT sample.
"""

import argparse
import importlib
from pathlib import Path

DOCS = Path(__file__).resolve().parent
MODULES = (
    "abdomen",
    "coordinates",
    "counts",
    "data_sets",
    "diagnosis",
    "gradients",
    "guides",
    "onnx_model",
    "performance",
    "report",
    "scenes",
    "scoring",
    "viewer",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", metavar="MODULE", help=f"Default: {', '.join(MODULES)}.")
    names = parser.parse_args().modules or list(MODULES)
    if unknown := [name for name in names if name not in MODULES]:
        parser.error(f"there is no module {unknown[0]}; choose from {', '.join(MODULES)}")
    for name in names:
        print(name, flush=True)
        importlib.import_module(f"pictures.{name}").make(DOCS / "images")


if __name__ == "__main__":
    main()
