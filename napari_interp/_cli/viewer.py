"""`view`, which is also what the command does alone."""

import argparse
import os
import subprocess
import sys
from typing import Any

from napari_interp._cli.flags import add_command, add_path
from napari_interp._io.errors import existing_path
from napari_interp._samples.ahead import start_phantom

_WITHOUT_A_WINDOW = (
    "`napari-interp compare sample_data/phantom_ct.nii.gz modes.png` draws Compare modes as a picture"
)
_TRY_QT = "from qtpy.QtWidgets import QApplication; QApplication([])"


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "view", "open the viewer", "ct.nii.gz mask.nii.gz", "work.scene", "--demo")
    add_path(parser, "files", "FILE", "Volumes to open, or a scene.", nargs="*")
    text = "Show Compare modes, on the first FILE or else the phantom."
    parser.add_argument("--demo", action="store_true", help=text)
    parser.set_defaults(run=run)


def _check_display() -> None:
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise OSError(
            f"there is no display for the viewer. Use a desktop or `ssh -X`; with none, {_WITHOUT_A_WINDOW}"
        )
    # Qt aborts the process when it cannot start, so it is tried in another one.
    trial = subprocess.run([sys.executable, "-c", _TRY_QT], capture_output=True, text=True, check=False)
    if "QtBindingsNotFoundError" in trial.stderr and ".so" not in trial.stderr:
        raise ImportError("the viewer needs a Qt binding; install napari-interp with the extra [all]")
    if trial.returncode:
        raise OSError(
            "Qt cannot open a window. Check the display, "
            "and on Linux that Qt's system packages, such as libxcb-cursor0 and libegl1, are installed; "
            f"or, with no window, {_WITHOUT_A_WINDOW}"
        )


def run(args: argparse.Namespace) -> int:
    paths = [existing_path(path) for path in args.files]
    if args.demo and not paths:
        start_phantom()
    _check_display()
    from napari_interp._gui.launch import launch

    launch(paths, args.demo)
    return 0
