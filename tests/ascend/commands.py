"""Run the ascend commands as a user does."""

from napari_interp._cli.main import main

# 21 to 19 channels, strided, dilated and padded: the output is 3 x 19 x 4 x 11 x 6.
GENERATOR = "3 21 7 11 13 19 2 3 3 2 1 2 1 2 3 1 2 2"
RUNNER = "3 7 2 11 13 16 19 2 3 3 2 1 2 1 2 3 1 2 2"
GOLDEN_SHAPE = (3, 4, 2, 11, 6, 16)


def ascend(capsys, line):
    """The exit status, stdout and stderr."""
    status = main(["ascend", *line.split()])
    return status, *capsys.readouterr()
