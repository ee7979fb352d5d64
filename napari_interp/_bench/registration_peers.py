"""greedy and elastix, as their manuals suggest. Each reads two files, and writes its transform."""

import importlib
import io
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from napari_interp._core.threads import thread_count
from napari_interp._io.transforms.reading import load_transform
from napari_interp._spatial.transforms import Transform, chained

Registrar = Callable[[Path, Path, str], Callable[[], Transform]]
"""A function that registers two files by a kind, and returns a function that reads what it found."""


def _greedy(fixed: Path, moving: Path, kind: str) -> Callable[[], Transform]:
    matrix, field = fixed.with_name("greedy.mat"), fixed.with_name("greedy.nii")

    def run(options: str) -> None:
        command = f'-d 3 -V 0 -threads {thread_count()} -i "{fixed}" "{moving}" -n 100x50x10 {options}'
        importlib.import_module("picsl_greedy").Greedy3D().execute(command, out=io.StringIO())

    if kind == "rigid":
        run(f'-a -dof 6 -m NMI -ia-image-centers -search 1000 45 20 -o "{matrix}"')
        return lambda: load_transform(matrix, convention="ras")[0]
    run(f'-a -dof 12 -m WNCC 2x2x2 -ia-image-centers -o "{matrix}"')
    run(f'-sv -m WNCC 2x2x2 -it "{matrix}" -o "{field}"')
    return lambda: chained([load_transform(field)[0], load_transform(matrix, convention="ras")[0]])


def _elastix(fixed: Path, moving: Path, kind: str) -> Callable[[], Transform]:
    itk = importlib.import_module("itk")
    stages = ["rigid"] if kind == "rigid" else ["rigid", "affine", "bspline"]
    settings = itk.ParameterObject.New()
    for stage in stages:
        settings.AddParameterMap(settings.GetDefaultParameterMap(stage))
    settings.SetParameter(0, "AutomaticTransformInitialization", "true")
    settings.SetParameter("WriteResultImage", "false")
    images = (itk.imread(str(path), itk.F) for path in (fixed, moving))
    itk.elastix_registration_method(*images, parameter_object=settings, output_directory=str(fixed.parent))
    return lambda: load_transform(fixed.with_name(f"TransformParameters.{len(stages) - 1}.txt"))[0]


def installed() -> dict[str, Registrar]:
    """Give the peers that are installed, having loaded them, since ITK takes many seconds to."""
    found: dict[str, Registrar] = {}
    if find_spec("picsl_greedy"):
        importlib.import_module("picsl_greedy")
        found["greedy"] = _greedy
    if find_spec("itk") and hasattr(itk := importlib.import_module("itk"), "elastix_registration_method"):
        itk.ElastixRegistrationMethod, itk.ImageFileReader  # noqa: B018
        found["elastix"] = _elastix
    return found
