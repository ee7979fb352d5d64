"""Run a model node by node, so that any tensor can be seen or replaced, and few are held at once."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, is_float
from napari_interp._core.sizes import check_memory
from napari_interp._diagnose.models.graph import label_of, tensors_read
from napari_interp._diagnose.models.node import ModelNode
from napari_interp._diagnose.models.runtime import CannotRunError, run_node
from napari_interp._diagnose.models.shapes import KINDS, ShapedModel
from napari_interp._diagnose.progress import Tick

Substitute = Callable[[Sequence[Array]], Array]
"""What computes a node's output from its inputs, in place of ONNX Runtime."""


def by_specification(node: ModelNode) -> Substitute:
    def compute(inputs: Sequence[Array]) -> Array:
        working = np.promote_types(node.dtype, np.float32) if node.dtype.kind != "V" else np.float32
        result = KINDS[node.op].specified(
            node, [values.astype(working, copy=False) for values in inputs[: len(node.shapes)]]
        )
        return (result if is_float(node.dtype) else np.rint(result)).astype(node.dtype, order="C", copy=False)

    return compute


@dataclass(eq=False)
class ModelRun:
    """One run. A caller may replace the newest of its `values` before it asks for the next."""

    model: ShapedModel
    values: dict[str, Any]
    """The tensors at hand. No node is run to make one that is here from the start."""
    tick: Tick
    substitutes: Mapping[int, Substitute] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)
    """The reason for each node that could not run. Those that depend on it are left out."""

    def towards(self, wanted: Collection[str]) -> Iterator[tuple[int, str]]:
        """Make these tensors. Give the place and the name of each on the way, even of one that fails."""
        graph = self.model.graph
        places = graph.behind(wanted, self.values)
        last_use = {name: place for place in places for name in tensors_read(graph.nodes[place])}
        for place in places:
            self.tick()
            node = graph.nodes[place]
            read = tensors_read(node)
            if all(name in self.values or name in graph.weights for name in read):
                feeds = {
                    name: self.values[name] if name in self.values else graph.weight(name) for name in read
                }
                self.values.update(self._outputs(place, feeds))
            yield from ((place, name) for name in node.output if name)
            for name in (*read, *node.output):
                if last_use.get(name, place) == place and name not in wanted:
                    self.values.pop(name, None)

    def _outputs(self, place: int, feeds: dict[str, Any]) -> dict[str, Any]:
        model, node = self.model, self.model.graph.nodes[place]
        for name in node.output:
            if shape := model.shape(name):
                check_memory(
                    shape, model.dtype(name), f"the output of {label_of(node)}", "use a smaller input"
                )
        substitute = self.substitutes.get(place)
        if substitute is None:
            try:
                return run_node(node, feeds, model.graph.opsets)
            except CannotRunError as error:
                self.failures[place] = str(error)
        if place not in model.nodes or feeds[node.input[0]].shape != model.nodes[place].shapes[0]:
            return {}
        substitute = substitute or by_specification(model.nodes[place])
        return {node.output[0]: substitute([feeds[name] for name in node.input if name])}
