"""Run the code for an answer on random values, and keep only what reproduces it."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from itertools import starmap
from math import prod
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, is_float
from napari_interp._core.telemetry import decline_telemetry
from napari_interp._diagnose.code.others import MODULES, snippets_of_others
from napari_interp._diagnose.code.ours import our_lines
from napari_interp._diagnose.code.snippet import OURS, Snippet
from napari_interp._diagnose.code.steps import whole_line
from napari_interp._diagnose.convention import eps_of
from napari_interp._diagnose.given import as_array
from napari_interp._diagnose.pipeline import Pipeline
from napari_interp._diagnose.report.replay import Replay
from napari_interp._diagnose.tool_setup import Shapes

_FALLBACK = "y = candidate.apply(x{})  # No call of ours does this. `candidate` is diagnose's entry for it."
_SMALL = 2**17
"""On a larger volume other libraries are slow, and their code is run on thin ones."""
_THIN, _GRID_SIDES = 3, (12, 13, 14)
_X = re.compile(r"(?<!')\bx\b")


@dataclass(frozen=True, eq=False)
class _CodeCheck:
    """Random arrays on which an answer's code is checked against the answer itself."""

    replay: Replay

    @cached_property
    def names(self) -> dict[str, Any]:
        replay, random = self.replay, np.random.default_rng(0)
        shapes, (low, high) = replay.shapes, replay.range
        values = random.random((*shapes.leading, *shapes.lengths), np.float32)
        values *= (high - low) or 1.0
        values += low
        source = (values if is_float(shapes.dtype) else np.rint(values)).astype(shapes.dtype, copy=False)
        x = source[(0,) * replay.added]
        return {"x": x, "grid": self._grid(random), "weight": replay.weight, "bias": replay.bias}

    def _grid(self, random: np.random.Generator) -> Array | None:
        shapes, guess = self.replay.shapes, self.replay.guess
        if not (shapes.grid and isinstance(guess, Pipeline)):
            return None
        if shapes.grid == "theta":
            identity = np.eye(shapes.axes, shapes.axes + 1)
            points = identity + random.uniform(-0.3, 0.3, (shapes.leading[0], *identity.shape))
        else:
            points = random.uniform(-1.3, 1.3, (shapes.leading[0], *shapes.counts, shapes.axes))
        if guess.sampler.coordinates == "voxels":
            lengths = np.array(shapes.lengths if guess.sampler.zyx else shapes.lengths[::-1])
            points = 2 * points if guess.sampler.identity else (points + 1) * lengths / 2
        return points.astype(self.replay.grid_dtype)

    @cached_property
    def _expected(self) -> list[tuple[Any, Array]]:
        return self.replay.some_results(self.names["x"], self.names["grid"])

    def is_reproduced_by(self, snippet: Snippet) -> bool:
        scope = dict(self.names)
        for layout in reversed(self.replay.layouts):
            scope[layout.name] = layout.from_usual(scope[layout.name])
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                exec(_for_user(snippet, self.replay), scope)
            result = as_array("y", scope["y"])
        except Exception:
            # Whatever a library has against a call, it is not one to print.
            return False
        shapes, leading = self.replay.shapes, self.replay.output_leading
        if result.shape != (*leading, *shapes.counts)[self.replay.added :]:
            return False
        result = result.reshape(*leading, *shapes.in_3d(shapes.counts))
        return all(self._is_near(site.of(result), values) for site, values in self._expected)

    def _is_near(self, result: Array, expected: Array) -> bool:
        """Whether a result is as expected, allowing for float32 positions and for the last rounding."""
        precision, expected = self.replay.precision, expected.astype(np.float64)
        finite = expected[np.isfinite(expected)] if np.isfinite(expected).any() else np.zeros(1)
        spread, largest = np.ptp(finite), np.abs(finite).max()
        allowed = (1e-4 + 4e-7 * sum(self.replay.shapes.lengths)) * spread + 1e-5 * largest
        if precision.integers:
            allowed += 2 if precision.coarse else 1
        elif precision.rounds:
            allowed += 4 * eps_of(precision.rounded) * largest
        if isinstance(guess := self.replay.guess, Pipeline) and guess.values.integers:
            # A sample near a tie may be made whole the other way.
            allowed += max(map(abs, guess.values.gains))
        return bool(np.allclose(result.astype(np.float64), expected, 0, allowed, equal_nan=True))


def _our_snippets(replay: Replay) -> Iterator[Snippet]:
    """Give our ways to write an answer, each with the lines that convert the values as the tool did."""
    shapes, precision, first, last = replay.shapes, replay.precision, [], []
    if precision.divisor != 1:
        first.append(f"x = np.maximum(x / {precision.divisor:.0f}, -1)")
        shapes = replace(shapes, dtype=np.dtype(np.float64))
    if precision.integers and not replay.guess.keeps_values:
        last.append(whole_line(precision.integers))
        if precision.stored.kind in "iu":
            limits = np.iinfo(precision.stored)
            last.append(f"y = np.clip(y, {limits.min}, {limits.max}).astype({precision.stored.name!r})")
    for lines in our_lines(shapes, replay.guess, replay.bias is not None):
        yield Snippet(OURS, (*first, *lines, *last))


def _for_user(snippet: Snippet, replay: Replay) -> str:
    """Write a snippet so that it takes the arrays as the user has them."""
    lines = (*(layout.line for layout in replay.layouts), *snippet.lines)
    added, dropped = (", ".join([word] * replay.added) for word in ("None", "0"))
    if replay.added:
        # The user's own x stays as it is. In the text of an ONNX model, x is the model's own name.
        renamed = (line if line.startswith("model = ") else _X.sub("batch", line) for line in lines)
        lines = (f"batch = x[{added}]", *renamed, f"y = y[{dropped}]")
    return replace(snippet, lines=lines).text


def _smaller(replay: Replay, guess: Pipeline) -> list[tuple[Shapes, Pipeline]]:
    """Give a plain guess as it is if it is small. Or else give thin ones, each with one axis as it is."""
    shapes = replay.shapes
    if prod(shapes.leading) * max(prod(shapes.lengths), prod(shapes.counts)) <= _SMALL:
        return [(shapes, guess)]
    few = replace(shapes, leading=(1, min(shapes.leading[1], 2)))
    if shapes.grid:
        lengths, counts = (tuple(map(min, sides, _GRID_SIDES)) for sides in (shapes.lengths, shapes.counts))
        return [(replace(few, lengths=lengths, counts=counts), guess)]
    thin, versions = shapes.in_3d((_THIN,) * shapes.axes), []
    for place in range(shapes.absent, 3):
        one = guess.between(thin, thin).with_axis(place, guess.axes[place])
        lengths, counts = zip(*((axis.length, axis.count) for axis in one.axes[shapes.absent :]))
        versions.append((replace(few, lengths=lengths, counts=counts), one))
    return versions


def _our_code(replay: Replay, check: _CodeCheck) -> str:
    for snippet, tried in zip(_our_snippets(replay), _our_snippets(check.replay)):
        if check.is_reproduced_by(tried):
            return _for_user(snippet, replay)
    return _FALLBACK.format(", grid" if replay.shapes.grid else "")


def checked_code(replay: Replay) -> dict[str, str]:
    """Give the code of each installed tool that reproduces an answer, ours first."""
    guess = replay.guess
    if not (isinstance(guess, Pipeline) and guess.is_plain):
        return {OURS: _our_code(replay, _CodeCheck(replay))}
    small = _smaller(replay, guess)
    checks = [_CodeCheck(replace(replay, shapes=shapes, guess=version)) for shapes, version in small]
    # Our own code runs at the full size, unless its text holds no size.
    is_first_enough = replay.shapes.grid or small[0][0] is replay.shapes
    code = {OURS: _our_code(replay, checks[0] if is_first_enough else _CodeCheck(replay))}
    decline_telemetry()
    for snippet, *versions in zip(*starmap(snippets_of_others, [(replay.shapes, guess), *small])):
        if snippet.tool in code or not all(map(find_spec, MODULES[snippet.tool])):
            continue
        if all(check.is_reproduced_by(version) for check, version in zip(checks, versions)):
            code[snippet.tool] = _for_user(snippet, replay)
    return code
