"""How long a diagnosis takes, and how many real tools' outputs it explains."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from napari_interp import functional, testing
from napari_interp._bench.measuring import Lines, Scale, heading, row
from napari_interp._bench.real_tools import TOOLS, Tool
from napari_interp._bench.sample import given_scan, scan_and_mask
from napari_interp._core.arrays import Array
from napari_interp._diagnose import Diagnosis, diagnose
from napari_interp._spatial.deformations import make_transform
from napari_interp._spatial.warping import warp
from napari_interp.testing._asserting import Mismatch

_SIDE = 256
_DRAWS, _FIRST_SEED = 10, 2000
Question = tuple[str, Callable[[], Any], tuple[str, ...]]
"""A row's name, the call that gives its answer, and the causes that the answer must name first."""


def _asserted(output: Array, function: Callable[..., Array], *args: Any, **options: Any) -> Any:
    try:
        return testing.assert_matches(output, function, *args, **options)
    except Mismatch as error:
        return error.findings


def _with_tail(output: Array) -> Array:
    broken = output.copy()
    broken[..., -3:] = 0
    return broken


def _on_noise(scale: Scale) -> Iterator[Question]:
    x = scale.noise(1, 1, _SIDE, _SIDE, _SIDE)
    size = scale.shape(272, 240, 304)
    theta = np.array([[[0.9, -0.3, 0, 0], [0.3, 0.9, 0.1, 0], [0, -0.1, 1, 0]]], np.float32)
    grid = functional.affine_grid(theta, x.shape)
    weight = scale.noise(1, 1, 3, 3, 3)
    calls: list[tuple[Any, tuple[Any, ...], dict[str, Any], dict[str, Any]]] = [
        (functional.interpolate, (x, size), {}, {"align_corners": True}),
        (functional.grid_sample, (x, grid), {"grid": grid}, {"align_corners": True}),
        (functional.conv3d, (x, weight, None, 1, 1), {"weight": weight}, {"padding_mode": "reflect"}),
    ]
    for function, args, known, mistake in calls:
        name = function.__name__
        right = function(*args)
        wrong = function(*args, **mistake)
        cause = "padding" if "padding_mode" in mistake else "align_corners"
        yield f"assert_matches, {name}: right", partial(_asserted, right, function, *args), ()
        yield f"assert_matches, {name}: {cause}", partial(_asserted, wrong, function, *args), (cause,)
        bent = np.tanh(right)
        yield f"assert_matches, {name}: unknown", partial(_asserted, bent, function, *args), ("unknown",)
        yield f"diagnose, {name}: a match", partial(diagnose, x, wrong, **known), ()
        yield f"diagnose, {name}: unwritten", partial(diagnose, x, _with_tail(right), **known), ("unwritten",)
    unrelated = np.random.default_rng(1).random(x.shape, np.float32)
    yield "diagnose, unrelated noise", partial(diagnose, x, unrelated), ("unknown",)

    def flipped_and_resized(values: Array) -> Array:
        return functional.interpolate(values[..., ::-1], size)

    yield "identify, a flip and a resize", partial(testing.identify, flipped_and_resized, x.shape), ()


def _on_a_scan(scale: Scale) -> Iterator[Question]:
    scan, _ = scan_and_mask(scale, (_SIDE,) * 3 if not scale.quick else (2 * _SIDE,) * 3)
    x, margin = scan.data[None, None], scan.shape[0] // 10
    windowed = (x[:, :, margin:, margin:-margin, ::-1].clip(-160, 240) + 160) / np.float32(400)
    prepared = functional.interpolate(windowed, x.shape[2:])
    yield "diagnose, a CT cropped, flipped, windowed and resized", partial(diagnose, x, prepared), ()
    for name in ("linear", "spline"):
        turned = warp(scan, make_transform(scan, rotate=(25, 10, -8)), interpolation=name).data
        yield f"diagnose, a CT under an unknown affine, {name}", partial(diagnose, x, turned[None, None]), ()


def answers(scale: Scale) -> Lines:
    """Time each answer with its text, and so with the running of the code in that."""
    yield from heading(f"At {scale.text(_SIDE, _SIDE, _SIDE)}", "s")
    questions = (question for make in (_on_noise, _on_a_scan) for question in make(scale))
    for place, (name, ask, causes) in enumerate(questions):
        if scale.quick and place % 6:
            continue
        start, answer = time.perf_counter(), ask()
        text, seconds = answer.text, time.perf_counter() - start
        if answer.causes[:1] != causes or answer.matched != (not causes):
            raise ValueError(f"the answer to {name!r} is wrong, so timing it would mean nothing:\n{text}")
        yield row(name, f"{seconds:.1f}")


def _explains(diagnosis: Diagnosis, x: Array, expected: Array) -> bool:
    """Whether the first candidate matches, and its code in our names gives the tool's output."""
    if not diagnosis.matched or "candidate" in (code := diagnosis[0].code["napari-interp"]):
        return False
    scope = {"x": x}
    exec(code, scope)
    return bool(np.mean(np.abs(scope["y"] - expected) > 1e-3 * np.ptp(expected)) < 1e-3)


def _part_of(scan: Array, random: np.random.Generator) -> Array:
    margins = random.integers(0, np.array(scan.shape)[:, None] // 4, (3, 2))
    return scan[tuple(slice(low, n - high) for (low, high), n in zip(margins, scan.shape))].astype(np.float32)


def _scores(draw: Callable[..., Tool], scan: Array, seed: int) -> tuple[bool, ...]:
    random = np.random.default_rng(seed)
    noise = random.standard_normal(random.integers(14, 37, 3), np.float32)
    part, on_noise = _part_of(scan, random), draw(random, noise.shape)
    pairs = (noise, on_noise(noise)), (part, draw(random, part.shape)(part))
    blind = [
        _explains(diagnose(x[None, None], y[None, None]), x[None, None], y[None, None]) for x, y in pairs
    ]
    return (*blind, _explains(testing.identify(on_noise, noise.shape), *pairs[0]))


def score_on_tools(scale: Scale) -> Lines:
    """Draw each installed tool's arguments, a shape and a spacing at random, and count what is explained."""
    draws, scan = 1 if scale.quick else _DRAWS, given_scan(scale)[0].data
    yield from heading(f"Explained, of {draws}", "diagnose, on noise", "diagnose, on a CT", "identify")
    for name in ["MONAI Resize"] if scale.quick else TOOLS:
        module, draw = TOOLS[name]
        if not find_spec(module):
            yield row(name, *["not installed"] * 3)
            continue
        with warnings.catch_warnings(action="ignore"):
            scores = [_scores(draw, scan, seed) for seed in range(_FIRST_SEED, _FIRST_SEED + draws)]
        yield row(name, *np.sum(scores, axis=0))
