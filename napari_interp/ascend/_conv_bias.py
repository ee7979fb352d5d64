"""The files of the ConvBias example: make them, convolve them, and check a dump against them."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_interp._kernels.arrays import Array, Shape, dtype_named
from napari_interp._kernels.checks import check_memory
from napari_interp.ascend._bin import PathLike, Stored, file_size
from napari_interp.ascend._comparison import Comparison
from napari_interp.ascend._layouts import C0, blocks, pad_channels, to_fractal_z_3d, to_ndc1hwc0
from napari_interp.ascend._problem import BIAS, FILES, FMAP, GOLDEN, WEIGHT, Problem, parse_either
from napari_interp.functional import conv3d

_COPIES = 8
"""The float32 arrays of a file's size that are alive at once, at most, when every value is wrong."""


@dataclass(frozen=True, eq=False)
class ConvBiasView:
    """(N, C, D, H, W) arrays, float32 but for the mask. Padding channels appear only if one is wrong."""

    input: Array
    golden: Array
    result: Array
    error: Array
    """result - golden."""
    wrong: Array
    report: str
    worst: Shape
    """The worst wrong (n, c, d, h, w), or the largest error if none is wrong."""


def is_conv_bias_folder(path: PathLike) -> bool:
    return all((Path(path).expanduser() / name).is_file() for name in FILES)


def generate(problem: Problem, seed: int) -> dict[str, Array]:
    """Each file's name and its array, in the file's layout and dtype."""
    if seed < 0:
        raise ValueError(f"seed is {seed}; give a whole number of at least 0")
    _check_memory(problem, FILES)
    random, files = np.random.default_rng(seed), problem.files
    fmap, weight = (
        random.standard_normal(files[name].shape, np.float32).astype(dtype_named(problem.dtype))
        for name in (FMAP, WEIGHT)
    )
    bias = random.uniform(-0.1, 0.1, problem.cout).astype(files[BIAS].dtype)
    golden = to_ndc1hwc0(_convolve(problem, fmap, weight, bias)).astype(np.float32)
    return {FMAP: to_ndc1hwc0(fmap), WEIGHT: to_fractal_z_3d(weight), BIAS: bias, GOLDEN: golden}


def compare(problem: Problem, folder: Path, dump: Path | None) -> tuple[Comparison, list[str]]:
    """Compare a dump, or else our convolution of the files, with golden. Also gives warnings."""
    _check_files(problem, folder, FILES if dump is None else (GOLDEN,))
    whole_blocks = replace(problem, cin=blocks(problem.cin) * C0).files
    padded = replace(problem, cout=blocks(problem.cout) * C0).files[GOLDEN]
    if dump is not None:
        return _compare_dump(problem, dump, padded, folder)
    fmap, weight, bias = (whole_blocks[name].read(folder / name) for name in (FMAP, WEIGHT, BIAS))
    result = pad_channels(_convolve(problem, fmap, weight, bias), 1).astype(np.float32)
    return Comparison.of(problem, result, padded.read(folder / GOLDEN)), []


def load_conv_bias(
    folder: PathLike, arguments: str, *, dump: PathLike | None = None, dtype: str = "float16"
) -> ConvBiasView:
    """A folder for the viewer. `dtype` goes with the runner's arguments; the generator's name their own."""
    problem, data = parse_either(arguments, dtype), Path(folder).expanduser()
    _check_files(problem, data, (FMAP, GOLDEN))
    found, warnings = compare(problem, data, Path(dump).expanduser() if dump else None)
    kept = slice(None if found.wrong[:, problem.cout :].any() else problem.cout)
    golden, result, error, wrong = (
        a[:, kept] for a in (found.golden, found.result, found.error, found.wrong)
    )
    worst = found.worst[0] if found.count else np.unravel_index(np.abs(error).argmax(), error.shape)
    notes = [f"Warning: {text}" for text in (*warnings, problem.l1_warning) if text]
    fmap = problem.files[FMAP].read(data / FMAP).astype(np.float32)
    report = "\n".join([found.report, *notes])
    return ConvBiasView(fmap, golden, result, error, wrong, report, tuple(map(int, worst)))


def _convolve(problem: Problem, fmap: Array, weight: Array, bias: Array) -> Array:
    stencil = problem.stencil
    # The matrix form is BLAS on either back end, and this one has no compiler to load.
    return conv3d(
        fmap, weight, bias, stencil.stride, stencil.before, stencil.dilation, method="matrix", backend="numpy"
    )


def _check_memory(problem: Problem, names: Collection[str]) -> None:
    values = sum(math.prod(problem.files[name].shape_on_disk) for name in names)
    check_memory((_COPIES, values), np.float32, "working on this case", "use a smaller batch or size")


def _check_files(problem: Problem, folder: Path, needed: Collection[str]) -> None:
    """Files that are not needed are checked too if they are there, since they show up wrong arguments."""
    if missing := [name for name in needed if not (folder / name).exists()]:
        raise FileNotFoundError(
            f"found no {', '.join(missing)} in {folder}; choose the folder that the generator wrote"
        )
    other = _other_half(problem)
    for name, stored in problem.files.items():
        if (path := folder / name).exists():
            # The two half types are the same size, so only the bias tells them apart.
            if name == BIAS and file_size(path) == other.files[BIAS].nbytes:
                stored.check(
                    path, f"that is the bias of {other.dtype} data, so set the dtype to {other.dtype}"
                )
            stored.check(path, "give the arguments that the data was generated with")
    _check_memory(problem, needed)


def _other_half(problem: Problem) -> Problem:
    return replace(problem, dtype="bfloat16" if problem.dtype == "float16" else "float16")


def _compare_dump(problem: Problem, dump: Path, padded: Stored, folder: Path) -> tuple[Comparison, list[str]]:
    """The device writes the half type. A dump of golden's size was widened on the host."""
    widened = file_size(dump) == padded.nbytes
    if not widened:
        as_written = replace(problem.files[GOLDEN], dtype=problem.dtype)
        as_written.check(dump, "dump the whole output buffer, with its padding channels")
    golden = padded.read(folder / GOLDEN)
    values = (padded if widened else replace(padded, dtype=problem.dtype)).read(dump)
    found = Comparison.of(problem, values.astype(np.float32, copy=False), golden)
    if widened:
        return found, [f"{dump} has twice the bytes of a {problem.dtype} result, so it was read as float32"]
    other = _other_half(problem)
    if found.wrong[0].any() and _agrees(other, values[:1].view(dtype_named(other.dtype)), golden[:1]):
        return found, [f"{dump} seems to hold {other.dtype}, not {problem.dtype}: read so, batch 0 agrees"]
    return found, []


def _agrees(problem: Problem, values: Array, golden: Array) -> bool:
    return Comparison.of(problem, values.astype(np.float32), golden).count == 0
