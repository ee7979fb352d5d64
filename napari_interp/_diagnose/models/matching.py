"""Pair PyTorch's tensors with the model's. Equal values decide, and names only help with those left over."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeGuard

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape, is_float
from napari_interp._diagnose.convention import eps_of
from napari_interp._diagnose.models.execution import ModelRun
from napari_interp._diagnose.models.graph import modules_of
from napari_interp._diagnose.models.shapes import ShapedModel
from napari_interp._diagnose.models.verdicts import allowed_error
from napari_interp._diagnose.progress import Tick

_SAMPLED, _SLAB = 2048, 2**20
_ALIKE = 0.5
"""The correlation from which two tensors that differ are taken for the same one."""
_OUTPUT_NAMES = ("output", "y", "out", "outputs", "logits")
FOLDING = ("Conv", "ConvTranspose")
"""The operators into which an exporter folds a BatchNorm that follows them."""


def _sample(values: Array) -> Array:
    """Take the same few values from any tensor of this shape."""
    if values.size > _SAMPLED:
        values = values.flat[np.random.default_rng(0).integers(values.size, size=_SAMPLED)]
    return values.astype(np.float64).ravel()


def _can_be_fitted(shape: Shape) -> bool:
    """Whether a channel has enough values to show that a gain and an offset do not explain them."""
    return len(shape) > 2 and math.prod(shape) // shape[1] >= 8


@dataclass(frozen=True, eq=False)
class SavedTensor:
    name: str
    values: Array
    coarsest: DType
    """The least exact float type in the model."""

    @cached_property
    def sample(self) -> Array:
        return _sample(self.values)

    @cached_property
    def allowed(self) -> float:
        if not is_float(self.values.dtype):
            return 0.0
        return allowed_error(self.values, max(self.coarsest, self.values.dtype, key=eps_of))

    @property
    def is_telling(self) -> bool:
        return self.values.size == 1 or self.values.min() != self.values.max()

    @property
    def is_called_output(self) -> bool:
        return self.name.lower().removeprefix("torch_").removeprefix("pytorch_") in _OUTPUT_NAMES

    def equals(self, other: Array) -> bool:
        if other.shape != self.values.shape:
            return False
        if not is_float(other.dtype):
            # Rounding can change the winner of an argmax here and there.
            return bool(np.mean(other != self.values) <= 1e-3)
        ours, theirs = other.reshape(-1), self.values.reshape(-1)
        slabs = ((ours[at : at + _SLAB], theirs[at : at + _SLAB]) for at in range(0, ours.size, _SLAB))
        return self._is_near(_sample(other), self.sample) and all(self._is_near(*pair) for pair in slabs)

    def _is_near(self, ours: Array, theirs: Array) -> bool:
        return bool(np.allclose(ours.astype(np.float64), theirs, 0, self.allowed, equal_nan=True))

    def becomes(self, other: Array) -> bool:
        """Whether a gain and an offset for each channel turn this into the other, as a BatchNorm does."""
        if other.shape != self.values.shape or not _can_be_fitted(other.shape):
            return False
        allowed = allowed_error(other, self.coarsest)
        for channel in range(other.shape[1]):
            ours, theirs = (
                one - one.mean() for one in (_sample(other[:, channel]), _sample(self.values[:, channel]))
            )
            gain = ours @ theirs / (theirs @ theirs or 1.0)
            if not np.abs(ours - gain * theirs).max() <= allowed:
                return False
        return True


@dataclass(frozen=True, eq=False)
class MadeTensor:
    """What is kept of one of the model's tensors."""

    place: int
    name: str
    shape: Shape
    dtype: DType
    sample: Array

    def is_still(self, values: Array) -> bool:
        return values.shape == self.shape and np.allclose(_sample(values), self.sample)

    def likeness(self, saved: SavedTensor) -> float:
        return float(np.nan_to_num(np.corrcoef(self.sample, saved.sample)[0, 1]))


@dataclass(eq=False)
class TensorPairing:
    """How the saved tensors relate to the model's. The keys are the model's names for its tensors."""

    model: ShapedModel
    saved: list[SavedTensor]
    made: dict[str, MadeTensor] = field(default_factory=dict)
    equal: dict[str, list[SavedTensor]] = field(default_factory=dict)
    folded: dict[str, SavedTensor] = field(default_factory=dict)
    """The outputs of convolutions that equal a saved tensor but for a gain and an offset in each channel."""
    failures: dict[int, str] = field(default_factory=dict)
    borrowed: dict[str, Array] = field(default_factory=dict)
    """PyTorch's tensors that took the place of those that ONNX Runtime could not make."""

    @cached_property
    def left_over(self) -> list[SavedTensor]:
        used = [saved for matches in self.equal.values() for saved in matches]
        return [saved for saved in self.saved if saved not in used]

    @cached_property
    def strays(self) -> list[SavedTensor]:
        """The saved tensors that nothing in the model accounts for."""
        return [saved for saved in self.left_over if saved not in self.folded.values()]

    @cached_property
    def cleared(self) -> set[int]:
        """The places of the nodes that lead to a right tensor. A constant one, such as 0, proves nothing."""
        graph = self.model.graph
        right = [name for name, (saved, *_) in self.equal.items() if saved.is_telling]
        right += [graph.nodes[self.made[name].place].input[0] for name in self.folded]
        return set(graph.behind(right, [made.name for made in self._plainly_wrong()]))

    def _plainly_wrong(self) -> Iterator[MadeTensor]:
        """Give the tensors that their names show to be wrong, though the error may fade further on."""
        # An exporter can fuse other modules, so that a node bears the name of only a part of its work.
        doubts_all = not all(name in self.equal for name in self.model.graph.outputs)
        for saved in self.strays:
            made = self.by_name(saved)
            if made is None or made.shape != saved.values.shape or not _can_be_fitted(made.shape):
                continue
            if made.place in self.model.nodes or (doubts_all and made.likeness(saved) > _ALIKE):
                yield made

    def differing(self) -> Iterator[tuple[MadeTensor, SavedTensor]]:
        """Give the model's tensors that should equal a saved one and do not."""
        doubted = [one for one in self.made.values() if one.place not in self.cleared]
        outputs = [one for one in doubted if one.name in self.model.graph.outputs]
        taken = [saved for name in self.model.graph.outputs for saved in self.equal.get(name, ())]
        for saved in self.strays:
            made = self.by_name(saved) or self._by_values(saved, doubted)
            if made in doubted:
                taken.append(saved)
                yield made, saved
        # An output is the tensor that is called so, or else the last that fits it.
        rest = sorted(self.saved, key=lambda saved: saved.is_called_output)
        for output in reversed(outputs):
            if fitting := [saved for saved in rest if saved not in taken and self._may_be(output, saved)]:
                taken.append(fitting[-1])
                yield output, fitting[-1]

    def _is_alien(self, saved: SavedTensor) -> bool:
        return all(one.shape != saved.values.shape for one in self.made.values())

    def _may_be(self, output: MadeTensor, saved: SavedTensor) -> bool:
        if saved.values.shape != output.shape:
            return saved.is_called_output and self._is_alien(saved)
        is_called_so = saved.is_called_output or saved.name == output.name
        return is_called_so or saved in self.strays or self.folded.get(output.name) is saved

    def by_name(self, saved: SavedTensor) -> MadeTensor | None:
        """Find the tensor of this name, or else the last that the node or the module of this name makes."""
        nodes, is_alien = self.model.graph.nodes, self._is_alien(saved)
        for one in reversed(self.made.values()):
            names = one.name, nodes[one.place].name, *modules_of(nodes[one.place])
            if saved.name in names and (is_alien or one.shape == saved.values.shape):
                return None if one.name in self.equal else one
        return None

    def _by_values(self, saved: SavedTensor, doubted: list[MadeTensor]) -> MadeTensor | None:
        fitting = [one for one in doubted if one.shape == saved.values.shape and len(one.sample) > 1]
        best = max(fitting, key=lambda one: one.likeness(saved), default=None)
        return best if best and best.likeness(saved) > _ALIKE else None


def _coarsest_type(model: ShapedModel) -> DType:
    types = {model.dtype(name) for name, one in model.types.items() if one.tensor_type.elem_type}
    halves = [one for one in types if one.itemsize == 2 and is_float(one)]
    return max(halves, key=eps_of, default=np.dtype(np.float32))


def paired(
    model: ShapedModel, inputs: Mapping[str, Array], others: Mapping[str, Array], tick: Tick
) -> TensorPairing:
    """Run the model. It goes on from PyTorch's values where those are right, so rounding does not add up."""
    coarsest = _coarsest_type(model)
    pairing = TensorPairing(model, [SavedTensor(name, values, coarsest) for name, values in others.items()])
    for name in inputs:
        _note_equal(pairing, name, inputs[name])
    run = ModelRun(model, dict(inputs), tick, failures=pairing.failures)
    for place, name in run.towards(model.graph.outputs):
        values = run.values.get(name)
        if values is None and name in others:
            # ONNX Runtime cannot make it, so the run goes on from PyTorch's.
            run.values[name] = pairing.borrowed[name] = others[name]
            pairing.saved = [saved for saved in pairing.saved if saved.name != name]
        elif _holds_numbers(values) and name not in model.values:
            pairing.made[name] = MadeTensor(place, name, values.shape, values.dtype, _sample(values))
            if _note_equal(pairing, name, values):
                run.values[name] = pairing.equal[name][0].values.astype(values.dtype, copy=False)
            if model.graph.nodes[place].op_type in FOLDING:
                _note_folded(pairing, name, values)
    for name, saved in list(pairing.folded.items()):
        # A normalisation that is a node of its own was not folded.
        if saved not in pairing.left_over or pairing.by_name(saved) not in (None, pairing.made[name]):
            del pairing.folded[name]
    return pairing


def _holds_numbers(values: object) -> TypeGuard[Array]:
    return isinstance(values, np.ndarray) and values.size > 0 and values.dtype.kind not in "OUc"


def _note_equal(pairing: TensorPairing, name: str, values: Array) -> bool:
    if matches := [saved for saved in pairing.saved if saved.equals(values)]:
        pairing.equal[name] = matches
    return bool(matches)


def _note_folded(pairing: TensorPairing, name: str, values: Array) -> None:
    unequal = (saved for saved in pairing.saved if saved not in pairing.equal.get(name, ()))
    if saved := next((one for one in unequal if one.becomes(values)), None):
        pairing.folded[name] = saved
