"""Run the code for an answer on random values, and keep only what reproduces it."""

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from itertools import starmap
from math import prod
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, is_float
from napari_interp._diagnose.code.others import MODULES, snippets_of_others
from napari_interp._diagnose.code.ours import convention_lines, convolution_lines
from napari_interp._diagnose.code.snippet import OURS, Snippet
from napari_interp._diagnose.code.steps import pipeline_lines, whole_line
from napari_interp._diagnose.convention import Convention, eps_of
from napari_interp._diagnose.convolution import Convolving
from napari_interp._diagnose.given import as_array
from napari_interp._diagnose.report.replay import Replay
from napari_interp._diagnose.scene import Form

_FALLBACK = "y = candidate.apply(x{})  # No call of ours does this. `candidate` is diagnose's entry for it."
_SMALL = 2**17
"""On a larger volume other libraries are slow, and their code is run on thin ones."""
_THIN = 3
_X = re.compile(r"(?<!')\bx\b")


@dataclass(frozen=True, eq=False)
class _Run:
    """Random arrays for an answer, and what it makes of them."""

    replay: Replay

    @cached_property
    def names(self) -> dict[str, Any]:
        replay, random = self.replay, np.random.default_rng(0)
        form, (low, high) = replay.form, replay.range
        values = random.random((*form.leading, *form.lengths), np.float32)
        values *= (high - low) or 1.0
        values += low
        source = (
            values.astype(form.dtype, copy=False)
            if is_float(form.dtype)
            else np.rint(values).astype(form.dtype)
        )
        return {
            "x": replay.as_given(source),
            "grid": self._grid(random),
            "weight": replay.weight,
            "bias": replay.bias,
        }

    def _grid(self, random: np.random.Generator) -> Array | None:
        form, guess = self.replay.form, self.replay.guess
        if not (form.grid and isinstance(guess, Convention)):
            return None
        if form.grid == "theta":
            identity = np.eye(form.axes, form.axes + 1)
            points = identity + random.uniform(-0.3, 0.3, (form.leading[0], *identity.shape))
        else:
            points = random.uniform(-1.3, 1.3, (form.leading[0], *form.counts, form.axes))
        if guess.coordinates == "voxels":
            lengths = np.array(form.lengths if guess.zyx else form.lengths[::-1])
            points = 2 * points if guess.identity else (points + 1) * lengths / 2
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
                exec(snippet.text, scope)
            result = as_array("y", scope["y"])
        except Exception:
            # Whatever a library has against a call, it is not one to print.
            return False
        form, leading = self.replay.form, self.replay.output_leading
        if result.shape != (*leading, *form.counts)[self.replay.added :]:
            return False
        result = result.reshape(*leading, *(1,) * (3 - form.axes), *form.counts)
        return all(self._is_near(site.of(result), values) for site, values in self._expected)

    def _is_near(self, result: Array, expected: Array) -> bool:
        """Allow for float32 positions on a long axis, and for the last rounding."""
        precision, expected = self.replay.precision, expected.astype(np.float64)
        finite = expected[np.isfinite(expected)] if np.isfinite(expected).any() else np.zeros(1)
        allowed = (1e-4 + 4e-7 * sum(self.replay.form.lengths)) * np.ptp(finite) + 1e-5 * np.abs(finite).max()
        if precision.integers:
            allowed += 1 + precision.coarse
        elif precision.rounds:
            allowed += 4 * eps_of(precision.rounded) * np.abs(finite).max()
        allowed += self.replay.step
        return bool(np.allclose(result.astype(np.float64), expected, 0, allowed, equal_nan=True))


def _our_snippets(replay: Replay) -> Iterator[Snippet]:
    form, guess, precision = replay.form, replay.guess, replay.precision
    first = [f"x = np.maximum(x / {precision.divisor:.0f}, -1)"] * (precision.divisor != 1)
    form = replace(form, dtype=np.dtype(np.float64)) if first else form
    if isinstance(guess, Convolving):
        ways = convolution_lines(form, guess, replay.bias is not None)
    else:
        ways = convention_lines(form, guess) if isinstance(guess, Convention) else pipeline_lines(form, guess)
    last = [whole_line(precision.integers)] if precision.integers and not replay.picks else []
    if last and precision.stored.kind in "iu":
        limits = np.iinfo(precision.stored)
        last.append(f"y = np.clip(y, {limits.min}, {limits.max}).astype({precision.stored.name!r})")
    yield from (Snippet(OURS, (*first, *lines, *last)) for lines in ways)


def _for_user(snippet: Snippet, replay: Replay) -> Snippet:
    """Make a snippet take the arrays as the user has them."""
    lines = (*(layout.line for layout in replay.layouts), *snippet.lines)
    added, dropped = (", ".join([word] * replay.added) for word in ("None", "0"))
    if replay.added:
        # The user's own x stays as it is. In the text of an ONNX model, x is the model's own name.
        renamed = (line if line.startswith("model = ") else _X.sub("batch", line) for line in lines)
        lines = (f"batch = x[{added}]", *renamed, f"y = y[{dropped}]")
    return replace(snippet, lines=lines)


def _smaller(replay: Replay) -> list[Replay]:
    """Give the answer itself if it is small. Or else give thin ones, each with one axis as it is."""
    form, guess = replay.form, replay.guess
    voxels = prod(form.leading) * max(prod(form.lengths), prod(form.counts))
    if voxels <= _SMALL or not isinstance(guess, Convention):
        return [replay]
    few = replace(replay, form=replace(form, leading=(1, min(form.leading[1], 2))))
    if form.grid:
        return [replace(few, form=_with_sides(few.form, lambda axis, side: min(side, 12 + axis)))]
    return [_thin(few, guess, kept) for kept in range(form.axes)]


def _with_sides(form: Form, new_side: Callable[[int, int], int]) -> Form:
    lengths, counts = (tuple(starmap(new_side, enumerate(shape))) for shape in (form.lengths, form.counts))
    return replace(form, lengths=lengths, counts=counts)


def _thin(replay: Replay, guess: Convention, kept: int) -> Replay:
    own = kept + 3 - replay.form.axes
    factors = guess.factors and tuple(factor if k == own else 1.0 for k, factor in enumerate(guess.factors))
    ties = guess.ties and tuple(pairs if k == own else () for k, pairs in enumerate(guess.ties))
    form = _with_sides(replay.form, lambda axis, side: side if axis == kept else _THIN)
    return replace(replay, form=form, guess=replace(guess, factors=factors, ties=ties))


def _other_snippets(replay: Replay) -> list[Snippet]:
    return snippets_of_others(replay.form, replay.guess) if isinstance(replay.guess, Convention) else []


def checked_code(replay: Replay) -> dict[str, str]:
    """Give the code of each installed tool that reproduces an answer, ours first."""
    small = _smaller(replay)
    # Our own code runs at the full size, unless its text holds no size.
    ours = _Run(small[0] if replay.form.grid else replay)
    code = {OURS: _FALLBACK.format(", grid" if replay.form.grid else "")}
    for snippet, tried in zip(_our_snippets(replay), _our_snippets(ours.replay)):
        if ours.is_reproduced_by(_for_user(tried, replay)):
            code[OURS] = _for_user(snippet, replay).text
            break
    runs = [ours if one is ours.replay else _Run(one) for one in small]
    for snippet, *versions in zip(_other_snippets(replay), *map(_other_snippets, small)):
        if snippet.tool in code or not all(map(find_spec, MODULES[snippet.tool])):
            continue
        if all(run.is_reproduced_by(_for_user(version, replay)) for run, version in zip(runs, versions)):
            code[snippet.tool] = _for_user(snippet, replay).text
    return code
