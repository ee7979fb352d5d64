"""An ONNX model as it is stored: its nodes in order, its weights, and what reads what."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from onnx import inliner, numpy_helper

from napari_interp._core.arrays import Array
from napari_interp._io.errors import PathLike, existing_path, reading

_AGAIN = "copy or export it again"


@dataclass(frozen=True, eq=False)
class ModelGraph:
    """A model's main graph, with its functions inlined. A node's *place* is its index in `nodes`."""

    path: Path
    opsets: dict[str, int]
    nodes: list[Any]
    weights: dict[str, Any]
    """The initialisers and constants. Those in external files are read only when they are needed."""
    inputs: dict[str, Any]
    """The type of each input that has no weight as its default."""
    outputs: tuple[str, ...]
    declared: dict[str, Any]
    """The types that the model states for its other tensors."""

    def weight(self, name: str) -> Array:
        # onnx would keep external data in the tensor that it is given.
        tensor = onnx.TensorProto()
        tensor.CopyFrom(self.weights[name])
        return numpy_helper.to_array(tensor, str(self.path.parent))

    def behind(self, wanted: Iterable[str], known: Collection[str] = ()) -> list[int]:
        """List the places of the nodes that must run to make these tensors from the known ones."""
        needed, places = {name for name in wanted if name not in known}, []
        for place in reversed(range(len(self.nodes))):
            if needed.intersection(self.nodes[place].output):
                places.append(place)
                needed.update(name for name in tensors_read(self.nodes[place]) if name not in known)
        return places[::-1]


def domain_of(holder: Any) -> str:
    return "" if holder.domain == "ai.onnx" else holder.domain


def label_of(node: Any) -> str:
    """Name a node for the user. Its own name is quoted, since it may hold any character."""
    kind = node.op_type if str(node.op_type).isidentifier() else repr(node.op_type)
    return f"{kind} {node.name!r}" if node.name else f"{kind} that makes {next(iter(node.output), '')!r}"


def subgraphs(node: Any) -> Iterator[Any]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def tensors_read(node: Any) -> list[str]:
    """List a node's inputs, and then what its subgraphs take from outside themselves."""
    names = [name for name in node.input if name]
    for graph in subgraphs(node):
        own = {value.name for value in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        names += [name for inner in graph.node for name in tensors_read(inner) if name not in own]
    return list(dict.fromkeys(names))


def modules_of(node: Any) -> list[str]:
    """List the PyTorch modules that a node was exported from, by their names in `named_modules`."""
    for entry in node.metadata_props:
        if entry.key == "pkg.torch.onnx.name_scopes":
            return re.findall(r"'([^']*)'", str(entry.value))[1:-1]
    # The TorchScript exporter names a node of the module down.block.0 "/down/block/block.0/Conv".
    modules: list[str] = []
    path, last = "", ""
    for part in str(node.name).split("/")[1:-1]:
        path += part.removeprefix(last) if part.startswith(f"{last}.") else f".{part}"
        modules.append(path[1:])
        last = part
    return modules


def read_model(path: PathLike) -> ModelGraph:
    source = existing_path(path)
    with reading(source):
        model = onnx.load(source, format="protobuf", load_external_data=False)
        if not (model.HasField("graph") and model.opset_import):
            raise ValueError(f"it is not an ONNX model, or it is cut short; {_AGAIN}")
        graph = _graph_of(source, inliner.inline_local_functions(model) if model.functions else model)
        _check_whole(graph)
    return graph


def _graph_of(path: Path, model: Any) -> ModelGraph:
    stored, nodes = model.graph, []
    weights = {tensor.name: tensor for tensor in stored.initializer}
    for node in stored.node:
        if node.op_type == "Constant" and [attribute.name for attribute in node.attribute] == ["value"]:
            weights[node.output[0]] = node.attribute[0].t
        else:
            nodes.append(node)
    return ModelGraph(
        path,
        {domain_of(opset): opset.version for opset in model.opset_import},
        nodes,
        weights,
        {value.name: value.type for value in stored.input if value.name not in weights},
        tuple(value.name for value in stored.output),
        {value.name: value.type for value in (*stored.value_info, *stored.output)},
    )


def _check_whole(graph: ModelGraph) -> None:
    """Refuse a model with a part missing. onnx's own checker also refuses many models that run well."""
    made = {*graph.inputs, *graph.weights}
    for node in graph.nodes:
        if missing := [name for name in tensors_read(node) if name not in made]:
            raise ValueError(f"{label_of(node)} reads {missing[0]!r}, which no earlier node makes; {_AGAIN}")
        if domain_of(node) not in graph.opsets:
            raise ValueError(f"{label_of(node)} is of a domain for which the model has no opset; {_AGAIN}")
        made.update(node.output)
    if missing := [name for name in graph.outputs if name not in made]:
        raise ValueError(f"no node makes its output {missing[0]!r}; {_AGAIN}")
    for name, tensor in graph.weights.items():
        try:
            graph.weight(name)
        except (ValueError, TypeError, KeyError, OSError, onnx.checker.ValidationError) as error:
            files = [entry.value for entry in tensor.external_data if entry.key == "location"]
            if not files:
                raise ValueError(f"its weight {name!r} is damaged; {_AGAIN}") from error
            raise ValueError(
                f"its weight {name!r} cannot be read from {files[0]!r}; "
                "that must be the whole file, not a link, and in the model's own folder"
            ) from error
