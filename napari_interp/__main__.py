"""`python -m napari_interp` is the `napari-interp` command."""

import sys

from napari_interp._cli.main import run_program

if __name__ == "__main__":
    sys.exit(run_program())
