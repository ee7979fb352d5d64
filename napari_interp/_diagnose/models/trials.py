"""Find out what PyTorch did at a node, by trying its calls in the node's place until its values come out."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, islice, product, zip_longest

from napari_interp._core.arrays import Array
from napari_interp._core.errors import EXPECTED
from napari_interp._diagnose.investigation import investigate
from napari_interp._diagnose.models import convolutions, resizes
from napari_interp._diagnose.models.execution import ModelRun, Substitute, by_specification
from napari_interp._diagnose.models.matching import FOLDING, SavedTensor, TensorPairing
from napari_interp._diagnose.models.node import Imitation, ModelNode
from napari_interp._diagnose.models.shapes import KINDS
from napari_interp._diagnose.models.verdicts import DEPARTS, NodeVerdict, changes_text
from napari_interp._diagnose.progress import Tick

_MOST_TRIALS, _MOST_SECONDS = 300, 60
Swap = Mapping[int, Imitation]
"""The imitations to try in the places of some nodes."""


@dataclass(eq=False)
class NodeTrials:
    """Runs parts of a model again, from the tensors that are known to be right."""

    pairing: TensorPairing
    verdicts: Mapping[int, NodeVerdict]
    inputs: Mapping[str, Array]
    tick: Tick
    gave_up: bool = False
    explained: list[SavedTensor] = field(default_factory=list)
    """The saved tensors that a trial has shown to differ from the model's."""

    @cached_property
    def known(self) -> dict[str, Array]:
        pairing = self.pairing
        right = {
            name: saved.values.astype(pairing.made[name].dtype, copy=False)
            for name, (saved, *_) in pairing.equal.items()
            if name in pairing.made and saved.is_telling
        }
        return {**right, **pairing.borrowed, **self.inputs}

    def by_imitation(self, suspects: list[int], wanted: Sequence[str]) -> tuple[int, list[str]] | None:
        """Give the first suspect that must change for a saved tensor to come out, and the words for that."""
        deadline, swaps = time.monotonic() + _MOST_SECONDS, self._swaps(suspects)
        for swap in islice(swaps, _MOST_TRIALS):
            substitutes = {place: by_specification(one.node) for place, one in swap.items()}
            if saved := self._reproduced(substitutes, wanted):
                self.explained.append(saved)
                return min(swap), list(self._remedy(swap, saved))
            if time.monotonic() > deadline:
                break
        self.gave_up = next(swaps, None) is not None
        return None

    def by_unfolding(self, suspects: list[int], wanted: Sequence[str]) -> tuple[int, list[str]] | None:
        """Find a convolution whose gain or offset looked like a folded BatchNorm, and is a fault."""
        for name, folded in self.pairing.folded.items():
            made = self.pairing.made[name]
            theirs = _giving(folded.values.astype(made.dtype, copy=False))
            if made.place in suspects and self._reproduced({made.place: theirs}, wanted):
                self.explained.append(folded)
                return made.place, [gain_text(folded)]
        return None

    def _swaps(self, suspects: list[int]) -> Iterator[Swap]:
        """Give what to try, the likeliest first: one node or all in one style, and then any two samplers."""
        verdicts = [self.verdicts[place] for place in suspects if place in self.verdicts]
        samplers = [one for one in verdicts if KINDS[one.node.op] is not convolutions]
        for group in (samplers, [one for one in verdicts if one not in samplers]):
            alone = [[{one.node.place: way} for way in _other_ways(one)] for one in group]
            for turn in zip_longest(*alone, _in_one_style(group)):
                yield from filter(None, turn)
        for first, second in combinations(samplers, 2):
            for ways in product(_other_ways(first), _other_ways(second)):
                yield dict(zip((first.node.place, second.node.place), ways))

    def _reproduced(self, substitutes: Mapping[int, Substitute], wanted: Sequence[str]) -> SavedTensor | None:
        """Run the model with these substitutes, and give the first saved tensor that is right only now."""
        pairing = self.pairing
        run = ModelRun(pairing.model, dict(self.known), self.tick, substitutes)
        for place, name in run.towards(wanted):
            if place >= max(substitutes) and name in pairing.made and name in run.values:
                values, op = run.values[name], pairing.model.graph.nodes[place].op_type
                may_be_folded = op in FOLDING and not pairing.made[name].is_still(values)
                for saved in pairing.strays:
                    if saved.equals(values) or (may_be_folded and saved.becomes(values)):
                        return saved
        return None

    def _remedy(self, swap: Swap, saved: SavedTensor) -> Iterator[str]:
        for place, one in sorted(swap.items()):
            verdict = self.verdicts[place]
            if place != min(swap):
                yield f"Later, {verdict.node.label} diverges too."
            yield f"PyTorch did {one.call}"
            if one.changes:
                yield f"Change {changes_text(verdict.node, one.changes)}."
            else:
                yield "No attribute is wrong."
                yield one.caveat or verdict.runtime_line
        calls = "those calls" if len(swap) > 1 else "that call"
        yield f"With {calls} put in, the model reproduces the saved tensor {saved.name!r}."

    def by_diagnosis(self, node: ModelNode, saved: SavedTensor) -> list[str]:
        """Search for what turned a node's input into a saved tensor, among all that `diagnose` knows."""
        if node.op == "ConvTranspose":
            return []
        source, *others = self._inputs_of(node)
        # Two channels of one item are enough to tell.
        few, output = slice(2), saved.values[:1]
        if node.op == "Conv":
            few = slice(None) if convolutions.settings(node)["group"] > 1 else few
            arrays = {name: values[few] for name, values in zip(("weight", "bias"), others)}
        else:
            source, arrays = source[:, few], {"grid": others[0][:1]} if others else {}
        with suppress(*EXPECTED, IndexError):
            best = investigate(source[:1], output[:, few], **arrays, progress=self.tick)[0]
            if best.matches:
                changes = resizes.changes_towards(node, best.settings) if KINDS[node.op] is resizes else {}
                remedy = [f"Change {changes_text(node, changes)}."] if changes else []
                return [f"PyTorch did this: {best.words}.", *remedy]
        return []

    def _inputs_of(self, node: ModelNode) -> list[Array]:
        model = self.pairing.model
        names = model.graph.nodes[node.place].input[: len(node.shapes)]
        run = ModelRun(model, dict(self.known), self.tick)
        for _ in run.towards(names):
            pass
        return [run.values[name] if name in run.values else model.graph.weight(name) for name in names]


def gain_text(saved: SavedTensor) -> str:
    return (
        f"It differs from {saved.name!r} by a gain or an offset in each channel; check its weight and bias."
    )


def _giving(values: Array) -> Substitute:
    return lambda inputs: values


def _differs(verdict: NodeVerdict, imitation: Imitation) -> bool:
    return bool(imitation.changes or imitation.caveat) or verdict.runtime == DEPARTS


def _other_ways(verdict: NodeVerdict) -> list[Imitation]:
    """List the imitations that give something other than ONNX Runtime does, each once."""
    kept: dict[str, Imitation] = {}
    for one in verdict.imitations:
        if _differs(verdict, one):
            kept.setdefault(f"{one.changes} {one.caveat}", one)
    return list(kept.values())


def _in_one_style(verdicts: Sequence[NodeVerdict]) -> Iterator[Swap]:
    """Give each way to change several nodes alike, as one mistake of an exporter would."""
    styles: dict[object, dict[int, Imitation]] = {}
    for verdict in verdicts:
        for one in verdict.imitations:
            styles.setdefault(one.style, {}).setdefault(verdict.node.place, one)
    by_place = {verdict.node.place: verdict for verdict in verdicts}
    for swap in styles.values():
        changing = {place: one for place, one in swap.items() if _differs(by_place[place], one)}
        if len(changing) > 1:
            yield changing
