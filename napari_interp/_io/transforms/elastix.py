"""elastix's TransformParameters files, each of which may name another as its initial transform."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._io.errors import existing_path, reading
from napari_interp._io.transforms.itk import restated
from napari_interp._io.transforms.itk_files import CUT_SHORT, Entry
from napari_interp._kernels.arrays import Array
from napari_interp._spatial.transforms import Affine, Transform, chained, checked_points

MOST_FILES = 100
_ITK_KINDS = {
    "TranslationTransform": "TranslationTransform",
    "EulerTransform": "Euler3DTransform",
    "SimilarityTransform": "Similarity3DTransform",
    "AffineTransform": "AffineTransform",
    "BSplineTransform": "BSplineTransform",
    "RecursiveBSplineTransform": "BSplineTransform",
}
"""The class of ITK that takes the same parameters as each of elastix's."""
_INITIAL_KEYS = ("InitialTransformParameterFileName", "InitialTransformParametersFileName")
_REQUIRED = {
    "FixedImageDimension": "3",
    "MovingImageDimension": "3",
    "UseDirectionCosines": "true",
    "UseCyclicTransform": "false",
    "UseBinaryFormatForTransformationParameters": "false",
}
"""A file with another value for one of these means something else by its numbers."""
_REMEDY = "have transformix write a field (-def all), and read that"

Parameters = dict[str, list[str]]


@dataclass(frozen=True, eq=False)
class Added:
    """elastix's "Add": both transforms are given the same point, and their displacements are summed."""

    initial: Transform
    own: Transform

    def __call__(self, points: ArrayLike) -> Array:
        given = checked_points(points)
        return self.initial(given) + self.own(given) - given


def _parameters(path: Path) -> Parameters:
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    if path.suffix.lower() == ".toml":
        table = {
            key: value if isinstance(value, list) else [value] for key, value in tomllib.loads(text).items()
        }
        return {
            key: [str(item).lower() if isinstance(item, bool) else str(item) for item in items]
            for key, items in table.items()
        }
    parameters: Parameters = {}
    for line in map(str.strip, text.splitlines()):
        if not line or line.startswith("//"):
            continue
        entry = re.fullmatch(r'\(\s*(\w+)((?:[^"()]++|"[^"]*+")*+)\)\s*(?://.*)?', line)
        if entry is None:
            raise ValueError(
                f"its line {line[:40]!r} is no elastix parameter, so it is damaged or {CUT_SHORT}"
            )
        if entry[1] in parameters:
            raise ValueError(f"it gives {entry[1]} twice; remove one")
        parameters[entry[1]] = [word.strip('"') for word in re.findall(r'"[^"]*"|[^\s"]+', entry[2])]
    return parameters


def _word(parameters: Parameters, key: str, default: str) -> str:
    return " ".join(parameters.get(key, [default]))


def _numbers(
    parameters: Parameters, key: str, count: int | None = None, default: ArrayLike | None = None
) -> Array:
    if key not in parameters and default is None:
        raise ValueError(f"it has no {key}; give a TransformParameters file that elastix wrote, or {_REMEDY}")
    numbers = np.array(parameters.get(key, default), np.float64).ravel()
    if count is not None and len(numbers) != count:
        raise ValueError(f"its {key} has {len(numbers)} numbers and needs {count}; export it again")
    return numbers


def _spline_grid(parameters: Parameters) -> Array:
    """Return ITK's fixed parameters. elastix lists a direction column by column, and ITK row by row."""
    size, origin, spacing = (_numbers(parameters, f"Grid{key}", 3) for key in ("Size", "Origin", "Spacing"))
    direction = _numbers(parameters, "GridDirection", 9, np.eye(3)).reshape(3, 3).T
    first = _numbers(parameters, "GridIndex", 3, np.zeros(3))
    return np.concatenate([size, origin + direction @ (spacing * first), spacing, direction.ravel()])


def _own_transform(parameters: Parameters) -> Transform:
    for key, needed in _REQUIRED.items():
        if (value := _word(parameters, key, needed)) != needed:
            raise ValueError(f"its {key} is {value[:20]}, and only {needed} is read; {_REMEDY}")
    numbers, kind = (
        _numbers(parameters, "TransformParameters"),
        _word(parameters, "Transform", "unnamed transform"),
    )
    if kind not in _ITK_KINDS:
        raise ValueError(f"it holds elastix's {kind[:80]}, which is not read; {_REMEDY}")
    name = f"{_ITK_KINDS[kind]}_double_3_3"
    if kind.endswith("BSplineTransform"):
        order = _word(parameters, "BSplineTransformSplineOrder", "3")
        return restated(Entry(f"{name}_{order}", numbers, _spline_grid(parameters)))
    if kind == "TranslationTransform":
        return restated(Entry(name, numbers, np.zeros(0)))
    fixed = _numbers(parameters, "CenterOfRotationPoint", 3)
    if kind == "EulerTransform":
        fixed = np.append(fixed, _word(parameters, "ComputeZYX", "false") == "true")
    return restated(Entry(name, numbers, fixed))


def _initial_file(path: Path, parameters: Parameters) -> Path | None:
    """elastix names it as on the machine where it ran. If it is not there, it is sought beside `path`."""
    named = next((_word(parameters, key, "") for key in _INITIAL_KEYS if key in parameters), "")
    if named in ("", "NoInitialTransform"):
        return None
    beside = path.parent / PureWindowsPath(named).name
    if (path.parent / named).is_file():
        return path.parent / named
    if beside.is_file() and not beside.samefile(path):
        return beside
    raise ValueError(f"its initial transform {named} is missing; put that file in the same folder")


def files_of_chain(path: Path) -> dict[Path, Parameters]:
    """Return the parameters of each file, from the one that was given back to the first."""
    chain: dict[Path, Parameters] = {}
    file: Path | None = path
    while file is not None:
        if any(map(file.samefile, chain)):
            raise ValueError(
                f"its chain of initial transforms loops back to {file.name}; end it with NoInitialTransform"
            )
        if len(chain) == MOST_FILES:
            raise ValueError(f"its chain of initial transforms has over {MOST_FILES} files; {_REMEDY}")
        with reading(existing_path(file)):
            chain[file] = _parameters(file)
            file = _initial_file(file, chain[file])
    return chain


def read(path: Path) -> Transform:
    steps: list[Transform] = []
    for file, parameters in reversed(files_of_chain(path).items()):
        with reading(file):
            own, how = _own_transform(parameters), _word(parameters, "HowToCombineTransforms", "Compose")
            if how not in ("Compose", "Add"):
                raise ValueError(f"its HowToCombineTransforms is {how[:20]}; give Compose or Add")
        steps = [_added(chained(steps), own)] if steps and how == "Add" else [*steps, own]
    return chained(steps)


def _added(initial: Transform, own: Transform) -> Transform:
    if isinstance(initial, Affine) and isinstance(own, Affine):
        return Affine(initial.matrix + own.matrix - np.eye(4))
    return Added(initial, own)
