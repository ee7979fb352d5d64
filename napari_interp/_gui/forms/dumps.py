"""Raw tensors in the viewer: the fields that describe a .bin or a ConvBias folder, and their layers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui import widgets

from napari_interp._core.arrays import Array
from napari_interp._explain.compare.panels import typical_reach
from napari_interp._gui.forms.controls import file_edit, path_of
from napari_interp._gui.layers.colours import colormap
from napari_interp._gui.layers.volumes import LayerData, layer_data
from napari_interp._gui.qt.layout import Column, labelled
from napari_interp._render.display import signed_limits
from napari_interp._spatial.geometry import assumed_affine
from napari_interp._spatial.volume import Kind, Volume
from napari_interp.ascend._bin import DTYPES, LAYOUTS, parse_shape
from napari_interp.ascend._conv_bias import ConvBiasView, load_conv_bias
from napari_interp.ascend._problem import GENERATOR_ARGUMENTS, HALF_TYPES


class RawFields(Column):
    """What a raw dump does not record. With no `layouts` to choose from, only its dtype is asked for."""

    def __init__(self, layouts: tuple[str, ...] = LAYOUTS) -> None:
        self.shape = widgets.LineEdit(
            label="shape", tooltip="The tensor's N C D H W, whatever its layout on disk."
        )
        self.dtype = widgets.ComboBox(
            label="dtype", choices=DTYPES, tooltip="The type of the little-endian values."
        )
        self.order = widgets.ComboBox(
            label="layout", choices=layouts, tooltip="How the values lie in the file."
        )
        asked = (self.shape, self.dtype, self.order) if layouts else (self.dtype,)
        super().__init__(*map(labelled, asked))

    def named_controls(self, prefix: str) -> dict[str, Any]:
        return {f"{prefix} {control.label}": control for control in (self.shape, self.dtype, self.order)}

    def keywords(self) -> dict[str, Any]:
        return {"shape": parse_shape(self.shape.value), "dtype": self.dtype.value, "layout": self.order.value}


class ConvBiasFields(Column):
    """What a folder of ConvBias data does not record."""

    def __init__(self) -> None:
        self.arguments = widgets.LineEdit(
            label="arguments", tooltip=f"The generator's ({GENERATOR_ARGUMENTS}), or the runner's."
        )
        self.dtype = widgets.ComboBox(
            label="dtype", choices=HALF_TYPES, tooltip="The half type, with the runner's arguments."
        )
        self.dump = file_edit("The device's output. Without one, the files are convolved here.", label="dump")
        super().__init__(*map(labelled, (self.arguments, self.dtype, self.dump)))

    def reader(self, folder: Path) -> Callable[[], ConvBiasView]:
        return partial(
            load_conv_bias, folder, self.arguments.value, dump=path_of(self.dump), dtype=self.dtype.value
        )


def tensor_layer(tensor: Array, name: str, kind: Kind = "image", **look: Any) -> LayerData:
    """(N, C, D, H, W) voxels of 1 mm, with a slider each for batch and channel."""
    data, keywords, _ = layer_data(Volume(tensor, assumed_affine(), kind), name)
    return data, keywords | {"axis_labels": ("batch", "channel", "d", "h", "w")} | look, kind


def signed_look(error: Array) -> dict[str, Any]:
    return {"colormap": colormap("difference"), "contrast_limits": signed_limits(error)}


def conv_bias_layers(view: ConvBiasView) -> list[LayerData]:
    reach = typical_reach(view.golden) or 1.0
    shared: dict[str, Any] = {"contrast_limits": (-reach, reach)}
    layers = [
        tensor_layer(view.input, "input", visible=False),
        tensor_layer(view.golden, "golden", **shared),
        tensor_layer(view.result, "result", **shared),
        tensor_layer(view.error, "error", **signed_look(view.error)),
    ]
    if view.wrong.any():
        magenta = {None: "transparent", 1: "magenta"}
        layers.append(
            tensor_layer(view.wrong.astype(np.uint8), "wrong values", "labels", colormap=magenta, opacity=0.3)
        )
    return layers
