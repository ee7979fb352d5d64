"""The files of the ConvBias example: make them, convolve them, and say where a result is wrong."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from napari_interp._core.arrays import Array, Shape, dtype_named, view_of
from napari_interp._diagnose.faults.examination import examine_call
from napari_interp._diagnose.faults.regions import counts_along_axes
from napari_interp.ascend._bin import GOLDEN_ITSELF, PathLike, StoredTensor, check_case_memory, file_size
from napari_interp.ascend._layouts import C0, blocks, pad_channels, to_fractal_z_3d, to_ndc1hwc0
from napari_interp.ascend._problem import BIAS, FILES, FMAP, GOLDEN, WEIGHT, Problem, parse_either
from napari_interp.functional import conv3d

_NO_DUMP = (
    f"No kernel was tested: {GOLDEN} was compared with the convolution of {FMAP}, {WEIGHT} and {BIAS} "
    "on this computer. To test a kernel, give its output as the result."
)
_LISTED = 5
_GATHERED_SHARE, _GATHERED_DENSITY = 0.9, 4
"""Errors gather in a region that holds this share of them, this many times as densely as the rest."""
_COPIES = 8
"""At most this many float32 arrays of a file's size exist at once, which is when every value is wrong."""


@dataclass(frozen=True, eq=False)
class GoldenCheck:
    """A ConvBias result checked against the golden values: each value's error, and whether it is wrong.

    The arrays are (N, C, D, H, W) and keep the padding channels, which are compared too.
    """

    problem: Problem
    result: Array
    golden: Array
    error: Array
    wrong: Array
    remarks: tuple[str, ...] = ()
    """Lines that name the bug in a dump, or say that no kernel's dump was compared."""

    @classmethod
    def of(cls, problem: Problem, result: Array, golden: Array) -> Self:
        error, wrong = np.zeros_like(golden), np.empty(golden.shape, bool)
        for item in range(len(golden)):
            with np.errstate(invalid="ignore", over="ignore"):
                # Equal infinities agree: golden itself overflows where the half type does.
                np.subtract(result[item], golden[item], out=error[item], where=result[item] != golden[item])
                # Asked this way round, a NaN is wrong.
                wrong[item] = ~(np.abs(error[item]) <= _rtol(problem) * _scale(golden[item]))
        return cls(problem, result, golden, error, wrong)

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.wrong))

    @cached_property
    def worst(self) -> list[Shape]:
        """The wrong positions that miss by the most tolerances, NaN first."""
        with np.errstate(invalid="ignore"):
            misses = np.abs(self.error[self.wrong]) / _scale(self.golden[self.wrong])
        places, positions = np.flatnonzero(self.wrong), []
        for _ in range(min(_LISTED, self.count)):
            first = misses.argmax()
            misses[first] = -1
            positions.append(tuple(map(int, np.unravel_index(places[first], self.wrong.shape))))
        return positions

    @property
    def report(self) -> str:
        if not self.count:
            return "\n".join(["Compare success.", *self.remarks])
        return "\n".join([f"Compare failed. Error count: {self.count}", *self._details(), *self.remarks])

    def _details(self) -> Iterator[str]:
        rule = f"|result - golden| <= max(1, |golden|) / {1 / _rtol(self.problem):.0f}"
        yield f"Compared {self.wrong.size} values; a right one has {rule}."
        yield "Worst positions (n, c, d, h, w):"
        for at in self.worst:
            yield f"  {at}: result {self.result[at]:.6g}, golden {self.golden[at]:.6g}"
        for name, values in (("result", self.result), ("golden file", self.golden)):
            if count := np.count_nonzero(np.isnan(values)):
                yield f"NaN in the {name}: {count}. A NaN is always wrong."
        cout = self.problem.cout
        real = self.wrong[:, :cout]
        if padding := self.count - np.count_nonzero(real):
            yield f"Wrong values in the padding (c from {cout}), which should be zero: {padding}."
        if real.any():
            counts = counts_along_axes(real)
            wrong_rows = zip("ncdhw", map(np.flatnonzero, counts))
            spans = (f"{name} {_span(rows[0], rows[-1])}" for name, rows in wrong_rows)
            yield f"The errors span {', '.join(spans)}."
            gatherings = list(_gatherings(real, counts, self.problem))
            yield from gatherings or ["They show no pattern in where they lie."]


@dataclass(frozen=True, eq=False)
class ConvBiasView:
    """What the viewer shows of a ConvBias folder.

    The arrays are (N, C, D, H, W), and float32 but for the mask `wrong`. The output's padding channels are
    included only if one of them is wrong.
    """

    input: Array
    golden: Array
    result: Array
    error: Array
    """The result minus the golden values."""
    wrong: Array
    report: str
    worst: Shape
    """The (n, c, d, h, w) of the worst wrong value, or of the largest error if none is wrong."""


def is_conv_bias_folder(path: PathLike) -> bool:
    return all((Path(path).expanduser() / name).is_file() for name in FILES)


def generate(problem: Problem, seed: int) -> dict[str, Array]:
    """Make random data and its golden result, as an array for each file name, in the file's layout."""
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


def check_result(problem: Problem, folder: Path, dump: Path | None) -> tuple[GoldenCheck, list[str]]:
    """Check a dump against the golden file, or else our convolution of the files, and list any warnings."""
    _check_files(problem, folder, FILES if dump is None else (GOLDEN,))
    padded = replace(problem, cout=blocks(problem.cout) * C0).files[GOLDEN]
    if dump is None:
        result = pad_channels(_convolve(problem, *_read_inputs(problem, folder)), 1).astype(np.float32)
        return replace(GoldenCheck.of(problem, result, padded.read(folder / GOLDEN)), remarks=(_NO_DUMP,)), []
    check, warnings = _compare_dump(problem, dump, padded, folder)
    if dump.resolve() == (folder / GOLDEN).resolve():
        check = replace(check, remarks=(GOLDEN_ITSELF,))
    elif check.wrong[:, : problem.cout].any():
        check = replace(check, remarks=_cause_lines(problem, folder, check.result[:, : problem.cout]))
    return check, warnings


def load_conv_bias(
    folder: PathLike, arguments: str, *, dump: PathLike | None = None, dtype: str = "float16"
) -> ConvBiasView:
    """Read and check a folder for the viewer. `dtype` is used only with the runner's arguments."""
    problem, data = parse_either(arguments, dtype), Path(folder).expanduser()
    _check_files(problem, data, (FMAP, GOLDEN))
    check, warnings = check_result(problem, data, Path(dump).expanduser() if dump else None)
    padding_is_wrong = check.wrong[:, problem.cout :].any()
    kept = np.s_[:] if padding_is_wrong else np.s_[:, : problem.cout]
    arrays = check.golden, check.result, check.error, check.wrong
    golden, result, error, wrong = (array[kept] for array in arrays)
    worst = check.worst[0] if check.count else np.unravel_index(np.abs(error).argmax(), error.shape)
    notes = [f"Warning: {text}" for text in (*warnings, problem.l1_warning) if text]
    fmap = problem.files[FMAP].read(data / FMAP).astype(np.float32)
    report = "\n".join([check.report, *notes])
    return ConvBiasView(fmap, golden, result, error, wrong, report, tuple(map(int, worst)))


def _read_inputs(problem: Problem, folder: Path) -> list[Array]:
    """Read the map, the weight and the bias, with the padding of the input channels."""
    files = replace(problem, cin=blocks(problem.cin) * C0).files
    return [files[name].read(folder / name) for name in (FMAP, WEIGHT, BIAS)]


def _convolve(problem: Problem, fmap: Array, weight: Array, bias: Array) -> Array:
    # The matrix form is BLAS on either back end, and this one has no compiler to load.
    return conv3d(fmap, weight, bias, **problem.options, method="matrix", backend="numpy")


def _cause_lines(problem: Problem, folder: Path, result: Array) -> tuple[str, ...]:
    """Name the bug in a result without its padding channels, from the convolution of the folder's files."""
    if not all((folder / name).exists() for name in (FMAP, WEIGHT, BIAS)):
        return (f"To have the cause named, put {FMAP}, {WEIGHT} and {BIAS} beside the golden file.",)
    findings = examine_call(result, conv3d, _read_inputs(problem, folder), problem.options)
    if findings.matched:
        return ("The result is the convolution of these files, so the golden file belongs to other data.",)
    return (*findings.cause_lines(), findings.region_line())


def _check_memory(problem: Problem, names: Collection[str]) -> None:
    values = sum(math.prod(problem.files[name].shape_on_disk) for name in names)
    check_case_memory((_COPIES, values), np.float32)


def _check_files(problem: Problem, folder: Path, needed: Collection[str]) -> None:
    """Check the size of every file that is there, since even one not needed can reveal wrong arguments."""
    if missing := [name for name in needed if not (folder / name).exists()]:
        raise FileNotFoundError(
            f"found no {', '.join(missing)} in {folder}; choose the folder that the generator wrote"
        )
    other = _other_half(problem)
    for name, stored in problem.files.items():
        if (path := folder / name).exists():
            # The two half types are the same size, so only the bias tells them apart.
            if name == BIAS and file_size(path) == other.files[BIAS].nbytes:
                remedy = f"that is the bias of {other.dtype} data, so set the dtype to {other.dtype}"
                stored.check(path, remedy)
            stored.check(path, "give the arguments that the data was generated with")
    _check_memory(problem, needed)


def _other_half(problem: Problem) -> Problem:
    return replace(problem, dtype="bfloat16" if problem.dtype == "float16" else "float16")


def _compare_dump(
    problem: Problem, dump: Path, padded: StoredTensor, folder: Path
) -> tuple[GoldenCheck, list[str]]:
    """Check a dump in the half type, as the device writes it, or one that the host widened to float32."""
    widened = file_size(dump) == padded.nbytes
    if not widened:
        as_written = replace(problem.files[GOLDEN], dtype=problem.dtype)
        as_written.check(dump, "dump the whole output buffer, with its padding channels")
    golden = padded.read(folder / GOLDEN)
    values = (padded if widened else replace(padded, dtype=problem.dtype)).read(dump)
    check = GoldenCheck.of(problem, values.astype(np.float32, copy=False), golden)
    if widened:
        return check, [f"{dump} has twice the bytes of a {problem.dtype} result, so it was read as float32"]
    other = _other_half(problem)
    if check.wrong[0].any():
        reread = values[:1].view(dtype_named(other.dtype)).astype(np.float32)
        if not GoldenCheck.of(other, reread, golden[:1]).count:
            warning = f"{dump} seems to hold {other.dtype}, not {problem.dtype}: read so, batch 0 agrees"
            return check, [warning]
    return check, []


def _rtol(problem: Problem) -> float:
    """Give the runner's relative tolerance, or 1/128 for bfloat16.

    One step of bfloat16 can be that large, and two right sums may round a step apart.
    """
    return 1 / 128 if problem.products >= 2048 or problem.dtype == "bfloat16" else 1 / 256


def _scale(golden: Array) -> Array:
    """Give what the tolerance is relative to. An infinite golden value must not allow every error."""
    return np.clip(np.abs(golden), 1, np.finfo(np.float32).max)


def _span(first: int, last: int) -> str:
    return f"{first}" if first == last else f"{first} to {last}"


def _gatherings(wrong: Array, counts: list[Array], problem: Problem) -> Iterator[str]:
    """Give a sentence for each region in which the errors gather. `counts` has them along each axis."""
    total = counts[0].sum()
    for place, inside, room in _regions(wrong, counts, problem):
        if not 0 < room < wrong.size or inside < _GATHERED_SHARE * total:
            continue
        if inside / room > _GATHERED_DENSITY * (total - inside) / (wrong.size - room):
            yield f"They gather {place}: {inside} of {total}, in {room / wrong.size:.1%} of the output."


def _regions(wrong: Array, counts: list[Array], problem: Problem) -> Iterator[tuple[str, int, int]]:
    """Give the worst channel block, the worst batch and the edges, each as (words, errors, size)."""
    by_batch, by_channel = counts[:2]
    by_block = np.add.reduceat(by_channel, range(0, problem.cout, C0))
    block = int(by_block.argmax())
    first, stop = block * C0, min((block + 1) * C0, problem.cout)
    channels = _span(first, stop - 1)
    yield f"in channel block {block} (c {channels})", by_block[block], wrong[:, first:stop].size
    yield f"in batch {by_batch.argmax()}", by_batch.max(), wrong[0].size
    interior = view_of(wrong, _interior(problem))
    yield "at the edges", by_batch.sum() - np.count_nonzero(interior), wrong.size - interior.size


def _interior(problem: Problem) -> Iterator[slice]:
    """Give for each axis the outputs that are not outermost and read no padding.

    An axis that is all edge says nothing about where errors gather, so it is kept whole.
    """
    stencil = problem.stencil
    for axis, count in enumerate(stencil.shape):
        last_start = stencil.input_shape[axis] - stencil.spans[axis]
        inner = [i for i, start in enumerate(stencil.starts(axis)) if 0 <= start <= last_start]
        inner = [i for i in inner if 0 < i < count - 1]
        yield slice(inner[0], inner[-1] + 1) if inner else slice(None)
