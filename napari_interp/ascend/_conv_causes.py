"""Name the bug behind a ConvBias result that is wrong."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.calls import bound
from napari_interp._diagnose.faults.examination import call_for, examine
from napari_interp.ascend._layouts import C0, blocks
from napari_interp.ascend._problem import BIAS, FMAP, WEIGHT, Problem
from napari_interp.functional import conv3d


def read_inputs(problem: Problem, folder: Path) -> list[Array]:
    """Read the map, the weight and the bias, with the padding of the input channels."""
    files = replace(problem, cin=blocks(problem.cin) * C0).files
    return [files[name].read(folder / name) for name in (FMAP, WEIGHT, BIAS)]


def cause_lines(problem: Problem, folder: Path, result: Array) -> Iterator[str]:
    """Hold a result without its padding channels against the convolution of the folder's files."""
    if not all((folder / name).exists() for name in (FMAP, WEIGHT, BIAS)):
        yield f"To have the cause named, put {FMAP}, {WEIGHT} and {BIAS} beside the golden file."
        return
    stencil = problem.stencil
    options = {"stride": stencil.stride, "padding": stencil.before, "dilation": stencil.dilation}
    findings = examine(*call_for(result, conv3d, bound(conv3d, read_inputs(problem, folder), options)))
    if findings.matched:
        yield "The result is the convolution of these files, so the golden file belongs to other data."
    else:
        yield from (*findings.cause_lines(), findings.region_line())
