"""`bench`: the benchmark's tables, on this machine."""

import argparse
import pkgutil
import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from napari_interp._cli.flags import add_command, add_path
from napari_interp._core.arguments import one_of
from napari_interp._core.threads import thread_count

# Each section's module and function are given by name, since importing the peers takes seconds.
_SECTIONS = {
    "scans": "scans:on_scans",
    "masks": "masks:masks",
    "commands": "commands:commands",
    "run": "batch:data_set",
    "scores": "scoring:scores",
    "registration": "registration:registration",
    "cliffs": "cliffs:cliffs",
    "ndimage": "drop_in:against_scipy",
    "peers": "speed:against_peers",
    "gradients": "gradients:gradients",
    "methods": "speed:methods",
    "ladder": "speed:ladder",
    "windows": "speed:window_sweep",
    "previews": "budgets:previews",
    "planes": "viewer:planes",
    "window": "viewer:window",
    "labels": "viewer:labels",
    "memory": "scaling:memory",
    "growth": "scaling:growth",
    "loading": "budgets:loading",
    "diagnosis": "debugging:answers",
    "tools": "debugging:score_on_tools",
    "start-up": "budgets:start_up",
    "large": "large:out_of_core",
}


def add_commands(commands: Any) -> None:
    summary = "time this machine against the installed peers"
    description = "Check that outputs agree, then print timings as Markdown tables. It takes some minutes."
    parser = add_command(commands, "bench", summary, "", "peers previews", "large", description=description)
    text = (
        f"Any of: {', '.join(_SECTIONS)}. cliffs looks for types that are unusually slow, and ladder times "
        "ever faster forms of one resize. Default: all but large, which needs 10 GB of disk here."
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=text)
    text = "The CT and its mask, for the sections that time real work. Default: the phantom."
    add_path(parser, "--scan", ("IMAGE", "MASK"), text, nargs=2)
    text = (
        "Two scans for the section registration, then their truth: a CSV file with a heading and six columns "
        "of LPS mm, or a mask of each. With no truth they must be aligned already, and one is moved. Repeat "
        "it for more pairs."
    )
    add_path(parser, "--pair", "FILE", text, nargs="+", action="append", default=[])
    parser.add_argument("--quick", action="store_true", help="Tiny sizes, only to see that it runs.")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from napari_interp._bench.measuring import Scale

    for name in args.sections:
        one_of("the section", name, _SECTIONS)
    installed = []
    for package in (
        "numpy",
        "torch",
        "onnxruntime",
        "SimpleITK",
        "scipy",
        "vtk",
        "picsl-greedy",
        "itk-elastix",
    ):
        with suppress(PackageNotFoundError):
            installed.append(f"{package} {version(package)}")
    print(
        f"{platform.machine()}, {thread_count()} threads, Python {platform.python_version()}, "
        f"{', '.join(installed)}"
    )
    for name in args.sections or [name for name in _SECTIONS if name != "large"]:
        print(f"\n## {name}\n")
        section = pkgutil.resolve_name(f"napari_interp._bench.{_SECTIONS[name]}")
        for line in section(Scale(args.quick, args.scan, args.pair)):
            print(line, flush=True)
    return 0
