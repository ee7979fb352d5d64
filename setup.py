"""Build the C loops with the package. Everything else is in pyproject.toml."""

import runpy
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

COMPILED = Path("napari_interp/_kernels/compiled")


class BuildWithLoops(build_py):
    def run(self):
        super().run()
        folder = COMPILED if self.editable_mode else self.build_lib / COMPILED
        try:
            runpy.run_path(str(COMPILED / "building.py"))["build"](folder)
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"The compiled loops were not built, so NumPy will compute: {error}", file=sys.stderr)


class ForOnePlatform(Distribution):
    def has_ext_modules(self):
        return True


class ForAnyPython(bdist_wheel):
    """The libraries do not use Python, so one wheel serves every version of it."""

    def get_tag(self):
        return "py3", "none", super().get_tag()[2]


setup(distclass=ForOnePlatform, cmdclass={"build_py": BuildWithLoops, "bdist_wheel": ForAnyPython})
