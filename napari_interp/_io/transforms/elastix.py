"""elastix's TransformParameters files, each of which may name another as its initial transform."""

import filecmp
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arrays import Array
from napari_interp._io.errors import existing_path, reading
from napari_interp._io.transforms.itk import restated
from napari_interp._io.transforms.itk_files import CUT_SHORT, ItkEntry
from napari_interp._spatial.transforms import Affine, Transform, chained, checked_points

_MOST_FILES = 100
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
"""The values that these keys must have. With any other, a file's numbers mean something else."""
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


def _toml_parameters(text: str) -> Parameters:
    """Return each value as the words that elastix's own format would have for it."""
    parameters = {}
    for key, value in tomllib.loads(text).items():
        items = value if isinstance(value, list) else [value]
        parameters[key] = [str(item).lower() if isinstance(item, bool) else str(item) for item in items]
    return parameters


def _parameters(path: Path) -> Parameters:
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    if path.suffix.lower() == ".toml":
        return _toml_parameters(text)
    parameters: Parameters = {}
    for line in map(str.strip, text.splitlines()):
        if not line or line.startswith("//"):
            continue
        entry = re.fullmatch(r'\(\s*(\w+)((?:[^"()]++|"[^"]*+")*+)\)\s*(?://.*)?', line)
        if entry is None:
            raise ValueError(
                f"its line {line[:40]!r} is no elastix parameter, so it is damaged or {CUT_SHORT}"
            )
        key, words = entry.groups()
        if key in parameters:
            raise ValueError(f"it gives {key} twice; remove one")
        parameters[key] = [word.strip('"') for word in re.findall(r'"[^"]*"|[^\s"]+', words)]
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
    numbers = _numbers(parameters, "TransformParameters")
    kind = _word(parameters, "Transform", "unnamed transform")
    if kind not in _ITK_KINDS:
        raise ValueError(f"it holds elastix's {kind[:80]}, which is not read; {_REMEDY}")
    name = f"{_ITK_KINDS[kind]}_double_3_3"
    if kind.endswith("BSplineTransform"):
        order = _word(parameters, "BSplineTransformSplineOrder", "3")
        return restated(ItkEntry(f"{name}_{order}", numbers, _spline_grid(parameters)))
    if kind == "TranslationTransform":
        return restated(ItkEntry(name, numbers, np.zeros(0)))
    fixed = _numbers(parameters, "CenterOfRotationPoint", 3)
    if kind == "EulerTransform":
        fixed = np.append(fixed, _word(parameters, "ComputeZYX", "false") == "true")
    return restated(ItkEntry(name, numbers, fixed))


def _stage(name: str) -> int | None:
    """Return the number in a file's name. elastix numbers the files of a run, which share one folder."""
    numbered = re.fullmatch(r"TransformParameters\.(\d{1,9})\.(txt|toml)", name)
    return int(numbered[1]) if numbered else None


def _files_named(named: str, path: Path) -> list[Path]:
    """Return the other files that a name in `path` can mean, nearest first.

    The name starts from the folder where elastix ran, which is one above `path` or the current one.
    """
    folders = [*(path.parent.resolve() / path.name).parents, Path.cwd()]
    files = [folder / named.replace("\\", "/") for folder in folders]
    # Path.is_file would raise for a folder of another machine that is closed to this user.
    return [file for file in files if os.path.isfile(file) and not file.samefile(path)]  # noqa: PTH113


def _copy_beside(named: str, path: Path, found: list[Path]) -> Path | None:
    """Return the file of that name in the folder of `path`, if it is the one meant. Folders get moved."""
    beside = path.parent / PureWindowsPath(named).name
    if not beside.is_file() or beside.samefile(path):
        return None
    own, its = _stage(path.name), _stage(beside.name)
    if own is None or its is None:
        return beside if not found or found[0].samefile(beside) else None
    # A folder that holds a file named as `path` is either its own, or that of another run.
    is_displaced = bool(found) and not found[0].with_name(path.name).exists()
    return beside if its == own - 1 and not is_displaced else None


def _initial_file(path: Path, parameters: Parameters) -> Path | None:
    named = next((_word(parameters, key, "") for key in _INITIAL_KEYS if key in parameters), "")
    if named in ("", "NoInitialTransform"):
        return None
    found = _files_named(named, path)
    if beside := _copy_beside(named, path, found):
        return beside
    if not found:
        raise ValueError(
            f"its initial transform {named} is missing; work in the folder where elastix ran, or write "
            "that file's full path in its place"
        )
    rivals = [file for file in found[1:] if not filecmp.cmp(file, found[0], shallow=False)]
    if rivals and found[0] != Path.cwd() / named:
        raise ValueError(
            f"its initial transform {named} could be {found[0]} or {rivals[0]}; write the full path of the "
            "right one in its place"
        )
    return found[0]


def files_of_chain(path: Path) -> dict[Path, Parameters]:
    """Return the parameters of each file, from the one that was given back to the first."""
    chain: dict[Path, Parameters] = {}
    file: Path | None = path
    while file is not None:
        if any(map(file.samefile, chain)):
            raise ValueError(
                f"its chain of initial transforms loops back to {file.name}; end it with NoInitialTransform"
            )
        if len(chain) == _MOST_FILES:
            raise ValueError(f"its chain of initial transforms has over {_MOST_FILES} files; {_REMEDY}")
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
