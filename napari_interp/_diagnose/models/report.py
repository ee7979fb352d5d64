"""The course of a model's diagnosis, and its report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_interp._core.errors import first_few
from napari_interp._core.threads import Progress
from napari_interp._diagnose.models.graph import read_model
from napari_interp._diagnose.models.inputs import input_shapes, saved_inputs
from napari_interp._diagnose.models.saved import read_saved
from napari_interp._diagnose.models.shapes import ShapedModel, shaped
from napari_interp._diagnose.models.tracing import Divergence, trace
from napari_interp._diagnose.models.verdicts import NodeVerdict, verdict_on
from napari_interp._diagnose.progress import ticker


@dataclass(frozen=True, eq=False)
class ModelReport:
    model: ShapedModel
    verdicts: list[NodeVerdict]
    sources: dict[str, str]
    """The saved tensor that was taken for each of the model's inputs."""
    divergence: Divergence | None

    @property
    def matched(self) -> bool:
        """Whether the model gives PyTorch's tensors, or without those, whether every node is sound."""
        if self.divergence:
            return self.divergence.matched
        return all(verdict.is_sound for verdict in self.verdicts) and not self.model.unexamined

    @property
    def heading(self) -> str:
        graph, inputs = self.model.graph, []
        for name in graph.inputs:
            source = f" from {self.sources[name]!r}" if self.sources.get(name, name) != name else ""
            inputs.append(f"{name!r} {self.model.shape(name)}{source}")
        return (
            f"{graph.path.name}: opset {graph.opsets.get('', 'none')}, input {first_few(inputs, 4) or 'none'}"
        )

    @property
    def conclusion(self) -> str:
        count, doubtful = len(self.verdicts), [one.node.label for one in self.verdicts if not one.is_sound]
        if self.divergence:
            return self.divergence.lines[0]
        if doubtful:
            return f"Nodes to look at ({len(doubtful)} of {count}): {first_few(doubtful)}."
        if self.model.unexamined:
            return f"No fault was found, but {len(self.model.unexamined)} of the nodes could not be examined."
        if count:
            return f"Each node equals a PyTorch call, in ONNX Runtime too ({count} in all)."
        return "It has no Resize, GridSample, Conv or ConvTranspose node."

    def summary(self) -> list[str]:
        if self.divergence:
            return list(self.divergence.lines)
        return [*(f"Not examined: {sentence}" for sentence in self.model.unexamined), self.conclusion]

    @property
    def text(self) -> str:
        listed = [] if self.divergence else [line for verdict in self.verdicts for line in verdict.lines()]
        return "\n".join([self.heading, *listed, *self.summary()])


def diagnose_model(
    path: Path,
    tensors: Sequence[Path] = (),
    shapes: Sequence[str] = (),
    *,
    shape_flag: str = "--shape",
    progress: Progress | None = None,
) -> ModelReport:
    """Examine a model. `shapes` are for its dynamic axes, and `shape_flag` is where a user types them."""
    tick, graph, saved = ticker(progress), read_model(path), read_saved(tensors)
    sources = saved_inputs(graph, saved) if saved else {}
    inputs = {name: saved[source] for name, source in sources.items()}
    model = shaped(graph, *input_shapes(graph, shapes, inputs, shape_flag), inputs, tick)
    verdicts = {}
    for place, node in model.nodes.items():
        tick()
        verdicts[place] = verdict_on(node)
    divergence = None
    if others := {name: values for name, values in saved.items() if name not in sources.values()}:
        if missing := [name for name in graph.inputs if name not in inputs]:
            raise ValueError(
                f"no tensor fits the model's input {missing[0]!r} of shape {model.shape(missing[0])}; "
                "save that input too, under that name"
            )
        feeds = {name: values.astype(model.dtype(name), copy=False) for name, values in inputs.items()}
        divergence = trace(model, verdicts, feeds, others, tick)
    return ModelReport(model, list(verdicts.values()), sources, divergence)
