"""The library call that a command's settings stand for. It is run and printed from one description."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._inspection.compare.panels import Comparison
from napari_interp._inspection.compare.planning import compare, plan_compare
from napari_interp._io.errors import existing_path
from napari_interp._io.npy import read_array
from napari_interp._io.transform_files import read_transform
from napari_interp._recipes.options import COMMANDS, COMPARE, MOVES, Settings, changed, compared
from napari_interp._recipes.typed import parse_array, parse_matrix
from napari_interp._spatial.deformations import make_transform
from napari_interp._spatial.filtering import apply_filter, convolve
from napari_interp._spatial.plan import Plan, planner_of
from napari_interp._spatial.resizing import resample, resample_like, resize
from napari_interp._spatial.transforms import Affine
from napari_interp._spatial.volume import Volume
from napari_interp._spatial.warping import warp

FILTER_USES = {
    "gaussian": ("sigma",),
    "mean": ("size",),
    "sobel": ("axis",),
    "sobel_magnitude": (),
    "laplacian": (),
    "laplacian_of_gaussian": ("sigma",),
    "sharpen": ("sigma", "amount"),
}
FILTER_SHAPES = ("sigma", "size", "axis", "amount")


@dataclass(frozen=True, eq=False)
class Call:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    keywords: Mapping[str, Any] = field(default_factory=dict)


def call_for(command: str, volume: Any, settings: Settings) -> Call:
    """`volume`, and a "like" setting, may be Volumes or the names that stand for them in a snippet."""
    if command == "compare":
        operation = settings["operation"]
        given = changed(
            compared(operation), {name: settings[name] for name in settings if name != "operation"}
        )
        own = {name: given.pop(name) for name in COMPARE if name in given}
        inner = _CALLS[operation](volume, given)
        return Call(compare, (inner.function, *inner.args), {**inner.keywords, **own})
    return _CALLS[command](volume, changed(COMMANDS[command], settings))


def _refuse(given: Settings, names: Any, beside: str) -> None:
    if unused := [name for name in names if name in given]:
        raise ValueError(f"{' and '.join(unused)} cannot be used with {beside}; leave one out")


def _resize(volume: Any, given: dict[str, Any]) -> Call:
    return Call(resize, (volume,), given)


def _resample(volume: Any, given: dict[str, Any]) -> Call:
    if "like" in given:
        _refuse(given, ("spacing", "straighten"), "like")
        return Call(resample_like, (volume, given.pop("like")), given)
    if "spacing" not in given:
        raise ValueError("give spacing, in mm, or like, a volume whose grid to take")
    return Call(resample, (volume,), given)


def _warp(volume: Any, given: dict[str, Any]) -> Call:
    if "grid" in given:
        _refuse(given, (*MOVES, "transform", "matrix", "convention"), "grid")
        return Call(warp, (volume, Call(np.load, (given.pop("grid"),))), given)
    moves = {name: given.pop(name) for name in MOVES if name in given}
    convention = {"convention": given.pop("convention")} if "convention" in given else {}
    steps = [Call(read_transform, (path,), convention) for path in given.pop("transform", [])]
    if "matrix" in given:
        steps.insert(0, Call(Affine, (parse_matrix(given.pop("matrix")).tolist(),)))
    if moves or not steps:
        # First in the chain, so that the sliders move the picture that the files have made.
        steps.insert(0, Call(make_transform, (given.get("like", volume),), moves))
    return Call(warp, (volume, steps[0] if len(steps) == 1 else steps), given)


def _padding(text: str) -> str | tuple[int, ...]:
    words = text.replace(",", " ").lower().split()
    return tuple(map(int, words)) if words and all(map(str.isdecimal, words)) else " ".join(words)


def _convolve(volume: Any, given: dict[str, Any], source: str) -> Call:
    value = given.pop(source)
    _refuse(given, ("name", "weights", *FILTER_SHAPES), source)
    if given.get("method") == "gather":
        given["method"] = "separable"
    kernel = parse_array(value, "kernel").tolist() if source == "kernel" else Call(np.load, (value,))
    return Call(convolve, (volume, kernel), given)


def _filter(volume: Any, given: dict[str, Any]) -> Call:
    if "padding" in given:
        given["padding"] = _padding(given["padding"])
    if "kernel" in given or "weights" in given:
        return _convolve(volume, given, "kernel" if "kernel" in given else "weights")
    name = given.pop("name", "gaussian")
    _refuse(given, [other for other in FILTER_SHAPES if other not in FILTER_USES[name]], f"the filter {name}")
    return Call(apply_filter, (volume, name), given)


_CALLS = {"resize": _resize, "resample": _resample, "warp": _warp, "filter": _filter}


@lru_cache(maxsize=4)
def _transform_file(path: Path, stamp: tuple[int, int], convention: str | None) -> Any:
    """Cached, because a preview plans again at every move of a slider."""
    return read_transform(path, convention=convention)


def _evaluated(value: Any) -> Any:
    if isinstance(value, list):
        return [_evaluated(item) for item in value]
    if not isinstance(value, Call):
        return value
    if value.function is read_transform:
        path = existing_path(value.args[0]).resolve()
        return _transform_file(
            path, (path.stat().st_mtime_ns, path.stat().st_size), value.keywords.get("convention")
        )
    return (read_array if value.function is np.load else value.function)(*value.args, **value.keywords)


def plan_for(command: str, volume: Volume, settings: Settings) -> Plan:
    call = call_for(command, volume, settings)
    return planner_of(call.function)(*map(_evaluated, call.args), **call.keywords)


def comparison_for(volume: Volume, settings: Settings) -> Comparison:
    call = call_for("compare", volume, settings)
    return plan_compare(*map(_evaluated, call.args), **call.keywords)
