"""Check the C loops: build them for the other platforms, and run the kernels' tests under the sanitizers.

python .ci/check_loops.py cross       compile and link every library that another platform would get
python .ci/check_loops.py sanitizers  needs Linux, and gcc for the address sanitizer's runtime
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from napari_interp._kernels.compiled import building

ROOT = Path(__file__).resolve().parents[1]
_UNDEFINED = (
    "alignment,array-bounds,bool,builtin,float-cast-overflow,integer-divide-by-zero,null,"
    "pointer-overflow,shift-base,shift-exponent,signed-integer-overflow,unreachable"
)
# zig drops the address sanitizer, so these go straight to its clang. Undefined behaviour ends the process.
_SANITIZERS = (
    f"-fsanitize=address,{_UNDEFINED}",
    f"-fsanitize-trap={_UNDEFINED}",
    "-mllvm",
    "-asan-instrumentation-with-call-threshold=0",
    "-O1",
)
_TESTS = ("compiled", "vector_paths", "job", "types", "sequence", "backward")


def cross(folder):
    for system, name in building.SYSTEMS.items():
        for machine, sets in building.INSTRUCTIONS.items():
            if (system, machine) == (sys.platform, platform.machine()):
                continue
            # The types take turns, since what differs between platforms does not depend on them.
            for (instructions, processor), real in zip(sets.items(), building.REALS):
                path = folder / building.library_name(instructions, real, system)
                building.compile_library(path, f"{machine}-{name}", processor, real, ["-s", "-Werror"])
                print(f"built {path.name} for {machine}-{name}", flush=True)


def sanitizers(folder):
    """A copy of the package gets the sanitized libraries, under the name of every instruction set."""
    for name in ("napari_interp", "tests"):
        # Other tests may be writing bytecode meanwhile.
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    machine, flags = platform.machine(), [word for flag in _SANITIZERS for word in ("-Xclang", flag)]
    sets = building.INSTRUCTIONS[machine]
    for real in building.REALS:
        built = folder / f"{real}.so"
        building.compile_library(built, f"{machine}-linux-gnu", [*sets.values()][-1], real, flags)
        for instructions in sets:
            shutil.copy(
                built, folder / building.FOLDER.relative_to(ROOT) / building.library_name(instructions, real)
            )
    runtimes = (
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True)
        for name in ("libasan.so", "libstdc++.so")
    )
    variables = {"LD_PRELOAD": " ".join(map(str.strip, runtimes)), "ASAN_OPTIONS": "detect_leaks=0"}
    tests = [f"tests/kernels/test_{name}.py" for name in _TESTS]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--capture=sys",
        "-k",
        "not numpy and not baseline",
        *tests,
    ]
    subprocess.run(command, cwd=folder, env=os.environ | variables, check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"cross": cross, "sanitizers": sanitizers}[sys.argv[1]](Path(scratch))
