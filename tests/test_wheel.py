"""The wheel, built from a copy of the tree and used from outside the checkout."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXTRAS = ("zarr", "yaozarrs", "distributed", "torch")
COPYING_COMPILER = f"""
import pathlib, shutil, sys
library = pathlib.Path(sys.argv[sys.argv.index("-o") + 1])
shutil.copy(pathlib.Path({str(ROOT / "napari_interp/_kernels/compiled")!r}, library.name), library)
"""
"""Installing the checkout ran the real compiler with the same arguments, so its libraries are used again."""


def run(*command, cwd, **environment):
    done = subprocess.run(
        [*map(str, command)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def installed(folder, compiler):
    """`compiler` is a script that takes the place of ziglang."""
    (folder / "ziglang.py").write_text(compiler, encoding="utf-8")
    tree, site = folder / "tree", folder / "site"
    built = shutil.ignore_patterns("__pycache__", "*.so", "*.dll")
    shutil.copytree(ROOT / "napari_interp", tree / "napari_interp", ignore=built)
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tree)
    build = ["build", "--wheel", "--no-isolation", "--outdir", folder]
    run(sys.executable, "-m", *build, cwd=tree, PYTHONPATH=str(folder))
    options = ["--no-deps", "--no-index", "--no-compile", "--disable-pip-version-check"]
    run(sys.executable, "-m", "pip", "install", *options, "--target", site, *folder.glob("*.whl"), cwd=folder)
    return site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return installed(tmp_path_factory.mktemp("wheel"), COPYING_COMPILER)


def run_installed(site, folder, script, hidden=()):
    """A module that is None in sys.modules cannot be imported."""
    start = f"""
import sys
sys.modules.update(dict.fromkeys({hidden!r}))
import napari_interp as ni
assert ni.__file__.startswith({str(site)!r}), ni.__file__
"""
    return run(sys.executable, "-c", start + script, cwd=folder, PYTHONPATH=str(site))


def test_it_holds_every_module_and_nothing_else(site):
    def files(folder):
        found = (path for path in (folder / "napari_interp").rglob("*") if "__pycache__" not in path.parts)
        return {path.relative_to(folder).as_posix() for path in found if path.is_file()}

    assert files(site) == files(ROOT) > {"napari_interp/napari.yaml", "napari_interp/py.typed"}
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} <= {"napari_interp", "bin"}


def test_it_is_for_one_platform_and_any_python(site):
    (wheel,) = site.parent.glob("*.whl")
    assert "-py3-none-" in wheel.name
    assert not wheel.name.endswith("-any.whl")


def test_if_the_compiler_fails_the_package_still_installs_and_works(tmp_path):
    script = """
from napari_interp._cli.main import main
print(ni.functional.interpolate([[[0.0, 4]]], 4).ravel().tolist())
main(["--version"])
"""
    site = installed(tmp_path, "raise SystemExit(1)")
    lines = run_installed(site, site, script).splitlines()
    assert lines[0] == "[0.0, 1.0, 3.0, 4.0]"
    assert "was not built" in lines[2]


def test_the_metadata_suits_the_plugin_hub(site):
    (package,) = distributions(path=[str(site)])
    metadata = package.metadata
    assert metadata["Name"] == "napari-interp"
    assert "Framework :: napari" in metadata.get_all("Classifier")
    assert all(metadata[field] for field in ("Summary", "Author", "License-Expression", "Requires-Python"))
    assert metadata["Description-Content-Type"] == "text/markdown"
    assert package.read_text("licenses/LICENSE")
    assert {(entry.group, entry.name) for entry in package.entry_points} == {
        ("napari.manifest", "napari-interp"),
        ("console_scripts", "napari-interp"),
    }
    # A plugin must leave the choice of Qt binding to the user.
    always = [need.lower() for need in package.requires if "extra ==" not in need]
    assert not [need for need in always if need.startswith(("pyqt", "pyside", "napari[", *EXTRAS))]


def test_the_manifest_the_samples_and_the_command(site, tmp_path):
    script = """
from importlib.util import find_spec
from npe2 import PluginManifest
manifest = PluginManifest.from_distribution("napari-interp")
commands = {command.id: command.python_name for command in manifest.contributions.commands}
assert all(find_spec(name.split(":")[0]).origin.startswith(ni.__path__[0]) for name in commands.values())
from napari_interp._samples import volumes as samples
print(samples.phantom((8, 12, 16))[0].shape, samples.ramp().shape, samples.checkerboard().shape)
"""
    assert run_installed(site, tmp_path, script) == "(8, 12, 16) (4, 6, 8) (5, 7, 9)\n"
    command = shutil.which("napari-interp", path=site / "bin")
    info = run(command, "info", ROOT / "sample_data/phantom_dicom", cwd=tmp_path, PYTHONPATH=str(site))
    assert "8 x 100 x 120" in info


def test_without_the_extras_it_works_and_names_them(site, tmp_path):
    script = """
import numpy as np
from napari_interp._cli.main import main
sys.stderr = sys.stdout
ni.write(ni.Volume([[[0, -30]]], np.eye(4)), "a.nii")
assert main("resize a.nii b.nii --size 1 1 4".split()) == 0
assert ni.read("b.nii").data.ravel().tolist() == [0, -7.5, -22.5, -30]
for line in ["warp a.nii c.nii --twist 9", "filter a.nii d.nii"]:
    assert main(line.split()) == 0
assert main("filter a.nii f.nii --backend compiled".split()) == 0
assert main("convert a.nii e.zarr".split()) == 2
assert main("compare a.nii e.png --view pytorch".split()) == 2
from napari_interp._cli.cluster import connected
try:
    connected("unused").__enter__()
except ImportError as error:
    print(error)
"""
    lines = run_installed(site, tmp_path, script, EXTRAS).splitlines()
    assert len(lines) == 3, lines
    for line, extra in zip(lines, ("[zarr]", "[peers]", "[cluster]")):
        assert extra in line
    assert not list(tmp_path.glob("e.*"))
