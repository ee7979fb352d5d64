"""Read NRRD and MetaImage files with damaged headers. It runs as a process of its own, as it may crash."""

import random
import re
import sys
from pathlib import Path

import numpy as np

from napari_interp import Volume
from napari_interp._io.files import load, save

WORDS = [
    *("", "0", "-1", "1", "2", "11", "1e308", "-1e-320", "nan", "inf", "4294967297", "9" * 400, "x" * 5000),
    *(
        "none",
        "(",
        "(1,0)",
        "(0,0,0)",
        "(nan,1,0)",
        '"',
        "\\",
        "\0",
        "\xb5",
        "\n",
        "\n\n",
        "%s",
        "%n",
        "LIST",
    ),
    *(
        "time",
        "list",
        "vector",
        "stub",
        "gzip",
        "bzip2",
        "hex",
        "text",
        "True",
        "MET_STRING",
        "a%d 0 999999999 1",
    ),
]
FIELDS = [
    *("byte skip: ", "line skip: ", "spacings: ", "axis mins: ", "centers: ", "units: ", "space units: "),
    *("measurement frame: ", "data file: ", "Segment0_Color:=", "Segment1_Layer:=", "napari_interp:="),
    *("Name = ", "HeaderSize = ", "ElementNumberOfChannels = ", "CompressedData = ", "BinaryData = "),
    *("ElementToIntensityFunctionSlope = ", "DistanceUnits = ", "ElementDataFile = "),
]


def originals(folder):
    """Yield the name, the header's lines and the remaining bytes of some good files."""
    plain = Volume(np.ones((2, 3, 4), "i2"), np.eye(4), description={"labels": [{"value": 1, "name": "a"}]})
    axes = [{"kind": "time", "step": 2}, {"kind": "vector", "vectors": "itk"}]
    rich = Volume(np.ones((2, 3, 2, 3, 4), "f4"), np.eye(4), description={"axes": axes, "space": "mni"})
    for index, volume in enumerate([plain, rich]):
        for suffix in (".nrrd", ".nhdr", ".mha", ".mhd"):
            save(volume, path := folder / f"{index}{suffix}")
            header, rest = re.match(rb"(?s)(.*?(?:\n\n|LOCAL\n|\.raw\n))(.*)", path.read_bytes()).groups()
            yield path, header.decode().splitlines(keepends=True), rest


def mutate(lines, rng):
    at = rng.randrange(len(lines))
    parts = re.split(r"([ ,()\n])", lines[at])
    parts[rng.randrange(len(parts))] = rng.choice(WORDS)
    added = rng.choice(FIELDS) + " ".join(rng.choices(WORDS, k=rng.randint(1, 5))) + "\n"
    lines[at] = rng.choice(["".join(parts), "".join(parts), added + lines[at], lines[at] * 2, ""])


def main(folder, rounds):
    rng, files, opened = random.Random(0), list(originals(folder)), 0
    for _ in range(rounds):
        path, lines, rest = rng.choice(files)
        lines = list(lines)
        for _ in range(rng.randint(1, 3)):
            mutate(lines, rng)
        path.write_bytes("".join(lines).encode("latin-1") + rest)
        try:
            load(path, kind="image")
            opened += 1
        except (ValueError, OSError, MemoryError) as error:
            # A mistake of ours would be passed on as "damaged", with itself as the cause.
            if isinstance(error.__cause__, LookupError | TypeError | AttributeError | ArithmeticError):
                raise
    (folder / "counts").write_text(f"{opened} {rounds - opened}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
