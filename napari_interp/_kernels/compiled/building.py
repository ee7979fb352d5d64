"""Build the C loops into libraries, with the compiler that the package ziglang holds.

`setup.py` runs this file before anything is installed, so it imports only the standard library.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent
REALS = {"float32": "float", "float64": "double"}
"""There is a library for each type that sums are formed in."""
INSTRUCTIONS = {
    "x86_64": {"baseline": "x86_64", "avx2": "x86_64+avx2+fma+f16c"},
    "aarch64": {"baseline": "baseline"},
}
"""For each architecture, the instruction sets that get libraries, with the compiler's name for each."""
_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
SYSTEMS = {"linux": "linux-gnu", "darwin": "macos.11.0", "win32": "windows-gnu"}
_FLAGS = (
    "-std=gnu23",
    "-O3",
    "-shared",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-strict-aliasing",
    "-fno-math-errno",
    "-Wall",
    "-Wextra",
    "-Wno-psabi",
    "-Wno-bitwise-instead-of-logical",
    "-Wno-parentheses",
    # The loops need no C runtime, and Windows' would take minutes to build.
    "-nostdlib",
    "-rtlib=compiler-rt",
    # With fused arithmetic, a result could depend on its place in a box.
    "-ffp-contract=off",
    # The compiler would pack addresses into vectors, only to take them out again.
    "-fno-slp-vectorize",
)


@cache
def checksum() -> int:
    """Identify the C. A library that was built from any other would misread its arguments."""
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(FOLDER.glob("c/*.[ch]"))))


def library_name(instructions: str, real: str, system: str = sys.platform) -> str:
    return f"{instructions}-{real}.{'dll' if system == 'win32' else 'so'}"


def compile_library(
    path: Path, target: str, processor: str, real: str, flags: Sequence[str] = ("-s",)
) -> None:
    """The compiler keeps its cache beside `path`, so that it needs no home folder."""
    command = [
        sys.executable,
        "-m",
        "ziglang",
        "cc",
        "-target",
        target,
        f"-mcpu={processor}",
        *_FLAGS,
        *flags,
    ]
    command += [f"-DREAL={REALS[real]}", f"-DSOURCES={checksum()}u", "-o", str(path)]
    caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(path.parent / "cache"))
    subprocess.run([*command, *sorted(FOLDER.glob("c/*.c"))], env=os.environ | caches, check=True)


def build(folder: Path, machine: str = "", system: str = sys.platform) -> None:
    """Replace the libraries in `folder`, by default with those for this computer."""
    for old in [*folder.glob("*.so"), *folder.glob("*.dll")]:
        old.unlink()
    machine = machine or _MACHINES.get(platform.machine().lower(), platform.machine())
    if machine not in INSTRUCTIONS or system not in SYSTEMS:
        raise OSError(f"there is no build for {system} on {machine}")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as threads:

        def make(instructions: str, real: str) -> None:
            path = Path(scratch, library_name(instructions, real, system))
            compile_library(path, f"{machine}-{SYSTEMS[system]}", INSTRUCTIONS[machine][instructions], real)
            shutil.copy(path, folder)

        for done in [threads.submit(make, name, real) for name in INSTRUCTIONS[machine] for real in REALS]:
            done.result()
