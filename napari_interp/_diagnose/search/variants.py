"""The plain guesses that a search starts from, and the moves by which it varies their one convention."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, get_args

import numpy as np

from napari_interp._diagnose.convention import BOX, LINEAR, POOLED, PYTORCH_NEAREST, Convention, GridType
from napari_interp._diagnose.judging.scoring import Scorer
from napari_interp._diagnose.pipeline import EACH_VOLUME, WHOLE_TENSOR, Pipeline
from napari_interp._diagnose.search.catalogue import CUBICS, EDGES, LANCZOS, NEAREST, SINCS, SPLINES
from napari_interp._diagnose.tool_setup import Setup


def plain(setup: Setup, convention: Convention) -> Pipeline:
    """Make the resize, or the sampling at the setup's grid, that follows a convention and does no more."""
    if setup.grid is not None:
        return Pipeline(sampler=convention)
    return Pipeline().between(setup.lengths, setup.counts).following(convention)


def _plain_rules(setup: Setup) -> list[str]:
    """List ONNX's common rules. PyTorch's form of half_pixel differs only where an axis shrinks to 1."""
    to_one = any(count == 1 and length > 1 for length, count in zip(setup.lengths, setup.counts))
    return ["half_pixel", "asymmetric", "pytorch_half_pixel"] if to_one else ["half_pixel", "asymmetric"]


def rules_with_factors(setup: Setup) -> list[str]:
    """List the coordinate rules under which a factor is not the same as the size that it gives."""
    return [*_plain_rules(setup), "half_pixel_symmetric"]


def _rules(setup: Setup, has_factors: bool = False) -> list[str]:
    if setup.grid is not None:
        return ["faces", "centres"] if setup.theta is not None else ["faces", "centres", "voxels"]
    extra = "half_pixel_symmetric" if has_factors else "pytorch_corners"
    return [*_plain_rules(setup), "align_corners", extra]


def _has_component_order(setup: Setup) -> bool:
    return setup.grid is not None and setup.axes > 1 and setup.theta is None


def grid_readings(setup: Setup, as_flow: bool) -> Iterator[Pipeline]:
    """Give each way to read a theta or a grid, or to read a grid as displacements, with a linear kernel."""
    for rule, zyx in product(_rules(setup), (False, True) if _has_component_order(setup) else (False,)):
        units = ("voxels",) if rule == "voxels" else ("faces", "centres")
        identities: Any = units if as_flow or setup.theta is not None else ("",)
        for identity in identities:
            yield plain(setup, Convention("linear", rule, zyx=zyx, identity=identity))


def seeds(scorer: Scorer, as_flow: bool = False) -> Iterator[Pipeline]:
    """Give every kernel but the splines under every coordinate rule. Edge rules are varied later."""
    setup, nearest = scorer.setup, NEAREST["round_half_even"]
    if setup.grid is not None:
        # A grid may lie on ties throughout, where float32 decides every voxel.
        first = nearest, replace(nearest, arithmetic="pytorch"), LINEAR, CUBICS[0]
        for reading, edge, kernel in product(grid_readings(setup, as_flow), ("zeros", "border"), first):
            yield reading.following(reading.convention.with_kernel(kernel, edge=edge))
        return
    for rule in _rules(setup):
        edge = "exclude" if rule == "pytorch_corners" else "border"
        yield from kernels(scorer, plain(setup, Convention("linear", rule, edge)))
    yield from (plain(setup, POOLED), plain(setup, BOX))
    if setup.shrinks:
        yield plain(setup, replace(POOLED, antialias="erf"))


def _antialiasings(setup: Setup) -> tuple[str, ...]:
    if setup.grid is not None:
        return ("",)
    return ("", "widened", "gaussian", "erf") if setup.shrinks else ("", "widened")


def kernels(scorer: Scorer, guess: Pipeline) -> Iterator[Pipeline]:
    """Vary the kernel and the antialiasing."""
    others = [LINEAR, *CUBICS, *NEAREST.values()]
    if guess.axes:
        others.append(LANCZOS)
    unclipped = replace(guess, own_range=(), in_bytes=False)
    for kernel, antialias in product(others, _antialiasings(scorer.setup)):
        yield unclipped.following(guess.convention.with_kernel(kernel, antialias=antialias))


def long_kernels(scorer: Scorer, guess: Pipeline) -> Iterator[Pipeline]:
    """Vary a cubic or a blur into long kernels. They are slow, so they are tried only from near them."""
    old = guess.convention
    if old.kernel in ("lanczos", "sinc"):
        yield from (guess.varied(kernel=sinc.kernel, order=sinc.order) for sinc in SINCS)
    if old.kernel in ("cubic", "spline", "lanczos") or old.antialias == "gaussian":
        splines = SPLINES if old.kernel == "spline" else SPLINES[:1]
        edge = old.edge if old.edge in EDGES else "mirror"
        for spline, antialias in product(splines, _antialiasings(scorer.setup)):
            yield guess.following(old.with_kernel(spline, antialias=antialias, edge=edge))


def coordinates(scorer: Scorer, guess: Pipeline) -> Iterator[Pipeline]:
    """Vary the coordinate rule, and the order of a grid's components."""
    for rule in _rules(scorer.setup, bool(guess.factors)):
        yield guess.varied(coordinates=rule, arithmetic="")
    if _has_component_order(scorer.setup):
        yield guess.varied(zyx=not guess.convention.zyx)


def edges(scorer: Scorer, guess: Pipeline) -> Iterator[Pipeline]:
    """Vary the edge rule, with a fill of 0."""
    old, unfilled = guess.convention, guess.with_fill(0.0)
    clamp = "clamp_past_centres" if old.coordinates == "centres" else "clamp_past_faces"
    arithmetic = "" if old.arithmetic == "scipy" and not old.picks else old.arithmetic
    for edge in (*EDGES, "exclude" if guess.axes else clamp):
        yield unfilled.varied(edge=edge, arithmetic=arithmetic)
        if guess.axes and edge.startswith("scipy"):
            # SciPy's last position may overshoot the last voxel by a rounding, and so count as outside.
            yield unfilled.varied(edge=edge, arithmetic="scipy")


def details(scorer: Scorer, guess: Pipeline) -> Iterator[Pipeline]:
    """Vary the rounding errors that decide a voxel, the type of the grid, and the clipping."""
    setup = scorer.setup
    return _resize_details(setup, guess) if setup.grid is None else _grid_details(setup.grid.dtype, guess)


def _grid_details(dtype: np.dtype[Any], guess: Pipeline) -> Iterator[Pipeline]:
    old = guess.convention
    if old.kernel == "nearest":
        yield from (guess.varied(arithmetic=""), guess.varied(arithmetic="pytorch"))
    if old.grid_type or (dtype.name in get_args(GridType) and not old.identity):
        yield guess.varied(arithmetic="half")
    if dtype.itemsize > 2 and old.arithmetic != "half":
        yield from (guess.varied(grid_type=name) for name in get_args(GridType))


def _resize_details(setup: Setup, guess: Pipeline) -> Iterator[Pipeline]:
    old, (lows, highs) = guess.convention, setup.ranges
    if old.picks and old.edge == "border":
        yield guess.varied(arithmetic="onnxruntime")
        if (old.coordinates, old.rounding) in PYTORCH_NEAREST:
            yield guess.varied(arithmetic="pytorch")
    if old.kernel in ("cubic", "lanczos") and lows.min() >= 0 and highs.max() <= 255:
        yield replace(guess, own_range=(), in_bytes=True)
    if old.rounding == "round_prefer_ceil":
        yield guess.varied(arithmetic="scipy")
    if old.kernel == "spline" or (old.edge == "zeros" and old.kernel != "cubic"):
        yield replace(guess, own_range=EACH_VOLUME, in_bytes=False)
        if lows.size > 1:
            yield replace(guess, own_range=WHOLE_TENSOR, in_bytes=False)
