"""Name the first node that diverges from PyTorch's tensors, or say what more to save."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._core.errors import first_few
from napari_interp._diagnose.models.graph import label_of
from napari_interp._diagnose.models.matching import MadeTensor, SavedTensor, TensorPairing, paired
from napari_interp._diagnose.models.shapes import ShapedModel
from napari_interp._diagnose.models.trials import NodeTrials, gain_text
from napari_interp._diagnose.models.verdicts import NodeVerdict
from napari_interp._diagnose.progress import Tick

_LOOK_AHEAD = 3
"""A saved tensor may hold what the next few nodes make of it, since a ReLU can work in place."""
_OF_TF32 = 3e-3
"""Below this share, a difference may come from the TensorFloat-32 in which PyTorch convolves on a GPU."""


@dataclass(frozen=True)
class Divergence:
    """What the saved tensors show. `place` is that of the first node that diverges, if it is known."""

    lines: tuple[str, ...]
    matched: bool = False
    place: int | None = None


def trace(
    model: ShapedModel,
    verdicts: Mapping[int, NodeVerdict],
    inputs: Mapping[str, Array],
    others: Mapping[str, Array],
    tick: Tick,
) -> Divergence:
    with np.errstate(all="ignore"):
        pairing = paired(model, inputs, others, tick)
        differing = sorted(pairing.differing(), key=lambda pair: pair[0].place)
        trials = NodeTrials(pairing, verdicts, inputs, tick)
        found = _first_fault(trials, *differing[0]) if differing else _without_difference(trials)
    notes = _notes(pairing, trials.explained + [saved for _, saved in differing])
    return Divergence((*found.lines, *notes), found.matched, found.place)


def _label(pairing: TensorPairing, place: int) -> str:
    return label_of(pairing.model.graph.nodes[place])


def _suspects(trials: NodeTrials, wanted: tuple[str, ...]) -> list[int]:
    """List the nodes on the way to these tensors that work on voxels, and that nothing has cleared."""
    pairing = trials.pairing
    doubted = {made.place for made in pairing.made.values()} - pairing.cleared
    return [place for place in pairing.model.graph.behind(wanted, trials.known) if place in doubted]


def _named(trials: NodeTrials, place: int, lines: list[str]) -> Divergence:
    heading = trials.verdicts[place].heading if place in trials.verdicts else _label(trials.pairing, place)
    return Divergence(
        (f"The first node that diverges is {heading}", *(f"  {one}" for one in lines)), place=place
    )


def _first_fault(trials: NodeTrials, made: MadeTensor, saved: SavedTensor) -> Divergence:
    """Explain the earliest tensor that differs."""
    pairing, place, suspects = trials.pairing, made.place, _suspects(trials, (made.name,))
    if pairing.folded.get(made.name) is saved:
        return _named(trials, place, [gain_text(saved)])
    wanted = [name for node in pairing.model.graph.nodes[place : place + _LOOK_AHEAD] for name in node.output]
    if found := trials.by_imitation(suspects, wanted) or trials.by_unfolding(suspects, wanted):
        return _named(trials, *found)
    difference = _difference(made, saved)
    if place in trials.verdicts and (lines := trials.by_diagnosis(trials.verdicts[place].node, saved)):
        return _named(trials, place, [difference, *lines])
    if len(suspects) == 1:
        advice = "Check its attributes and its weights, and that the PyTorch model was in eval mode."
        return _named(trials, place, [difference, advice])
    listed = first_few([_label(pairing, one) for one in suspects])
    lines = [
        f"The model has diverged by {_label(pairing, place)}, but these tensors do not show where it starts.",
        f"  {difference}",
        f"  No change of attributes{' that there was time to try' if trials.gave_up else ''} explains that.",
        f"  Save the outputs of more modules. The fault is in one of {listed}.",
    ]
    return Divergence(tuple(lines))


def _difference(made: MadeTensor, saved: SavedTensor) -> str:
    if made.shape != saved.values.shape:
        return f"Its output has shape {made.shape}, and {saved.name!r} has {saved.values.shape}."
    apart, spread = np.sqrt(np.mean(np.square(made.sample - saved.sample))), saved.sample.std()
    text = f"Its output is about {apart:.2g} (RMS) from {saved.name!r}, whose values vary by {spread:.2g}."
    if 0 < apart < _OF_TF32 * spread:
        text += " If the tensors came from a GPU, save them on the CPU, which rounds less."
    return text


def _without_difference(trials: NodeTrials) -> Divergence:
    """Conclude where no saved tensor is known to differ. One that was not matched still may."""
    pairing, outputs = trials.pairing, trials.pairing.model.graph.outputs
    if pairing.strays and (found := trials.by_imitation(_suspects(trials, outputs), outputs)):
        return _named(trials, *found)
    if all(name in pairing.equal for name in outputs):
        return Divergence(("No node diverges: the model's output equals PyTorch's.",), matched=True)
    wanted = first_few(
        [f"{name!r} {pairing.model.shape(name)}" for name in outputs if name not in pairing.equal], 3
    )
    advice = "" if pairing.failures else f" Save PyTorch's tensor for the model's output, {wanted}."
    if not pairing.cleared:
        return Divergence((f"No saved tensor could be compared.{advice}",))
    line = f"No node diverges as far as {_label(pairing, max(pairing.cleared))}. The rest is not checked."
    return Divergence((line + advice,), matched=not pairing.strays)


def _notes(pairing: TensorPairing, differing: list[SavedTensor]) -> Iterator[str]:
    groups = {
        "Equal to the model's": [saved for saved in pairing.saved if saved not in pairing.left_over],
        "Equal but for a gain and an offset, as with a folded BatchNorm": list(pairing.folded.values()),
        "Not matched": pairing.strays,
    }
    groups = {title: [one for one in group if one not in differing] for title, group in groups.items()}
    for title, group in {**groups, "Different": differing}.items():
        if group:
            yield f"{title}: {first_few([repr(saved.name) for saved in dict.fromkeys(group)])}."
    for place, reason in islice(pairing.failures.items(), 3):
        yield f"ONNX Runtime cannot run {_label(pairing, place)}: {reason}."
        output = pairing.model.graph.nodes[place].output[0]
        if place in pairing.model.nodes:
            yield "  It was computed by the specification."
        elif output in pairing.borrowed:
            yield f"  It was not checked, and the run went on from the saved {output!r}."
        else:
            yield f"  To check what follows it, save its output under the name {output!r}."
