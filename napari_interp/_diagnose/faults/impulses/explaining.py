"""Add to the findings on a kernel what impulses show of it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.calls import Call
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.findings import Findings, Tap, WorstVoxel
from napari_interp._diagnose.faults.impulses import blending, correlating, ends
from napari_interp._diagnose.faults.impulses.responses import Response, Run, Statement, noise_of, why_no_taps
from napari_interp._diagnose.faults.sampler import GridPlacing, Sampler

_LISTED_TAPS = 8
_NO_TAPS = "The taps that it shows on impulses do not account for its output on random input."


def explained(findings: Findings, call: Call, output: Array, run: Run, right: Run) -> Findings:
    """Probe the kernel that gave this output of five axes. `right` runs the call itself on another input."""
    if reason := why_no_taps(run, call, output):
        return replace(findings, evidence=f"{findings.evidence} {reason}")
    if words := _mixing(run, call):
        evidence = "An input that is 0 everywhere else shows that."
        return replace(findings, causes=("channel_order",), instead=(words,), evidence=evidence)
    response = Response.of(run, right, call, output)
    if not response.is_verified:
        return replace(findings, evidence=f"{findings.evidence} {_NO_TAPS}")
    if findings.worst:
        findings = replace(findings, worst=_with_used_taps(findings.worst, response))
    # An error that is barely more than rounding fits any statement.
    if np.abs(response.used - response.due).max() < 8 * response.noise:
        return findings
    if (statement := next(_statements(response, findings.causes), None)) is None:
        return findings
    tested = "" if statement.rows.all() else f" on {statement.rows.sum():,} voxels away from the edges"
    evidence = f"Impulses show that{tested}. The taps that they show reproduce the output for random input."
    return replace(findings, causes=statement.causes, instead=(statement.words,), evidence=evidence)


def _mixing(run: Run, call: Call) -> str:
    """Say whether the first or last item, or a sampler's channel, reaches most of another's output."""
    names = ("item",) if isinstance(call.core, Convolver) else ("item", "channel")
    leading, offset = call.source.shape[: len(names)], run(0 * call.source)
    for lit in ((0,) * len(names), tuple(length - 1 for length in leading)):
        source = np.zeros_like(call.source)
        source[lit] = call.source[lit]
        is_reached = np.abs(run(source) - offset) > noise_of(call.dtype) * np.abs(offset).max()
        # A kernel that only reads past the end of its own part reaches a few voxels of the next.
        shares = is_reached.reshape(*leading, -1).mean(axis=-1)
        shares[lit] = 0
        if shares.max() > 0.5:
            reader = np.unravel_index(shares.argmax(), leading)
            to, of = (", ".join(f"{name} {at}" for name, at in zip(names, place)) for place in (reader, lit))
            return f"the output of {to} reads the input of {of}"
    return ""


def _statements(response: Response, proved: tuple[str, ...]) -> Iterator[Statement]:
    """Give the statements that hold, the most exact first. `proved` is what the errors' place has shown."""
    core = response.call.core
    yield from ends.by_clamps(response)
    if isinstance(core, Sampler) and core.kernel != "nearest":
        yield from blending.by_axes(response, core)
        yield from blending.by_corners(response, core)
    if isinstance(core, Convolver):
        yield from correlating.by_places(response, core)
        yield from correlating.by_weights(response, core)
    if proved[0] in ("unknown", "padding"):
        placing = core.placing if isinstance(core, Sampler) else None
        if isinstance(placing, GridPlacing):
            yield from ends.by_distance(response, placing)
        yield from ends.by_faces(response, isinstance(placing, GridPlacing))


def _with_used_taps(worst: WorstVoxel, response: Response) -> WorstVoxel:
    """List the input voxels whose weights in the worst output are furthest off."""
    row = int(np.ravel_multi_index(worst.index, response.call.expected.shape))
    used, due, values = response.used[row], response.due[row], response.read_by(row)
    errors = np.abs(used - due).ravel()
    furthest = np.sort(np.argsort(-errors)[:_LISTED_TAPS])
    taps = []
    for voxel in zip(*np.unravel_index(furthest[errors[furthest] > response.noise], used.shape)):
        channel = f"c{voxel[0]}: " if len(used) > 1 else ""
        text = channel + ", ".join(map(str, response.base.own(voxel[1:])))
        taps.append(Tap(text, float(values[voxel]), float(used[voxel]), float(due[voxel])))
    return replace(worst, used=tuple(taps))
