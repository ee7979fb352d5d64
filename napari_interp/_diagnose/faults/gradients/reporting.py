"""Take a backward pass's gradients apart, and put what was found of each together."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.calls import Call
from napari_interp._diagnose.faults.findings import Findings, Tap, WorstVoxel
from napari_interp._diagnose.faults.gradients import GradientCore, GridSlopes
from napari_interp._diagnose.faults.gradients.mistakes import most_mistakes
from napari_interp._diagnose.faults.regions import Region, find_region
from napari_interp._diagnose.faults.simulation import listed
from napari_interp._diagnose.given import as_tensor

_SHORTEST_TILE = 8
_USUAL_MISTAKES = 500
_TOO_LARGE = "Few mistakes are simulated on arrays this large. Try sides of about 20 voxels."


def each_gradient(output: Any, shapes: dict[str, Shape]) -> dict[str, Array]:
    """Give the gradients that a kernel computed, by the names of the arrays, which have these `shapes`."""
    due = f"({', '.join(f'grad_{name}' for name in shapes)})"
    remedy = f"give {due}, with None for any that was not computed"
    if output is not None and not isinstance(output, tuple | list):
        lone = as_tensor("output", output)
        fitting = [name for name, shape in shapes.items() if shape == lone.shape or len(shapes) == 1]
        if len(fitting) != 1:
            raise ValueError(
                f"output is one array, whose shape {lone.shape} does not tell which it is; {remedy}"
            )
        return {fitting[0]: lone}
    # PyTorch's own backward methods return a None for each option too.
    entries = [] if output is None else list(output)
    if any(entry is not None for entry in entries[len(shapes) :]) or len(entries) < min(len(shapes), 2):
        raise ValueError(f"output has {len(entries)} entries; {remedy}")
    found = {name: as_tensor(f"grad_{name}", one) for name, one in zip(shapes, entries) if one is not None}
    if not found:
        raise ValueError("output holds only None; call backward() first, on tensors that require a gradient")
    return found


def together(found: dict[str, Findings], lacking: list[str], expected: str) -> Findings:
    """Join the findings of each gradient. The fields of one voxel are those of the clearest wrong one."""
    gradients = {f"grad_{name}": findings for name, findings in found.items()}
    wrong = sorted((one for one in found.values() if not one.matched), key=lambda one: not one.instead)
    counts: dict[str, Any] = {"wrong": sum(one.wrong for one in wrong), "gradients": gradients}
    counts["voxels"] = sum(one.voxels for one in found.values())
    if wrong:
        causes = dict.fromkeys(cause for one in wrong for cause in one.causes if cause != "unknown")
        return replace(wrong[0], causes=tuple(causes) or ("unknown",), notes=(), **counts)
    untried = [f"grad_{name}, which was not given" for name in lacking]
    untried += dict.fromkeys(entry for one in found.values() for entry in one.untried)
    notes = tuple(dict.fromkeys(note for one in found.values() for note in one.notes))
    furthest = max(found.values(), key=lambda one: one.max_error)
    return replace(furthest, expected=expected, untried=tuple(untried), notes=notes, **counts)


def with_terms(worst: WorstVoxel, call: Call, voxel: Shape, count: int) -> WorstVoxel:
    """Add to a gradient's worst voxel those of its terms that weigh most."""
    if not isinstance(core := call.core, GradientCore):
        return worst
    weights = np.nan_to_num(core.weights_at(voxel))
    places = np.flatnonzero(weights)
    heaviest = np.sort(places[np.argsort(-np.abs(weights.flat[places] * core.given.flat[places]))[:count]])
    shown = [0, 1, *(2 + axis for axis in call.axes or range(3))]
    indices = np.transpose(np.unravel_index(heaviest, weights.shape))[:, shown]
    taps = tuple(
        Tap(", ".join(map(str, index)), float(core.given.flat[place]), float(weights.flat[place]))
        for index, place in zip(indices, heaviest)
    )
    is_transposed = "output_padding" in call.arguments
    summed = "the input" if is_transposed else "grad_output"
    lead = f"It sums {summed}" if taps else f"Nothing of {summed} reaches it"
    position: tuple[float, ...] = ()
    if isinstance(core, GridSlopes):
        position = tuple(np.ravel(core.forward.positions(np.array(voxel)[:, None]))[list(call.axes)].tolist())
        place = ", ".join(f"{at:.6g}" for at in position)
        slope = f"slope along {'xyz'[voxel[1]]} at ({place})"
        lead = f"It sums grad_output times the {slope}" if taps else f"The {slope} is 0"
    bias = float(core.bias[voxel[1]]) if hasattr(core, "bias") else 0.0
    return replace(worst, position=position, taps=taps, tap_count=len(places), bias=bias, lead=lead)


def region_of_gradient(call: Call, *errors: Any) -> Region:
    """Find the region as `find_region` does, but name only the causes that it proves of a gradient too."""
    region = find_region(*errors)
    # A stride or a scale factor makes a short period of its own, and a wrong sum may look like anything.
    is_proved = {"seam": (region.period or 0) >= _SHORTEST_TILE, "unwritten": region.value is not None}
    region = replace(region, causes=tuple(cause for cause in region.causes if is_proved.get(cause, True)))
    if not isinstance(call.core, GridSlopes):
        return region
    components = listed(["xyz"[component] for component in region.channels])
    text = f"{region.text.replace('C ', 'component ')}. The errors are in {components}"
    return replace(region, text=text, axes=region.axes.replace("C", ""))


def as_of_gradient(findings: Findings, call: Call) -> Findings:
    """Say if a gradient was too large to search, and call no grid's component a channel."""
    core = call.core
    is_large = (
        most_mistakes(core) < _USUAL_MISTAKES if isinstance(core, GradientCore) else call.source.size > 2**16
    )
    if findings.causes == ("unknown",) and is_large:
        findings = replace(findings, notes=(*findings.notes, _TOO_LARGE))
    return replace(findings, channels=1) if isinstance(core, GridSlopes) else findings
