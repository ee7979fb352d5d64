"""An operation that makes one layer, and can carry a mask along."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from magicgui import widgets
from napari.layers import Image, Labels

from napari_interp._gui.controls import layer_choice
from napari_interp._gui.forms.form import Form
from napari_interp._gui.layers import is_voxels
from napari_interp._gui.layout import row, set_text
from napari_interp._gui.looks import WARNING
from napari_interp._gui.requests import Request, Result
from napari_interp._gui.widgets.operation import Operation
from napari_interp._inspection.display import format_spacing
from napari_interp._kernels.checks import check_memory, format_bytes, format_shape
from napari_interp._kernels.threads import Progress
from napari_interp._recipes.snippets import Step
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.resizing import resample_like
from napari_interp._spatial.volume import geometry_of, is_lazy

_FOR_IMAGES = ("antialias", "fill", "dtype", "method")
_ON_DEMAND = "Its slices are computed on demand, so it shows in 2-D only."


class Single(Operation):
    def __init__(self, napari_viewer: Any, accepts: Callable[[Any], bool] = is_voxels) -> None:
        super().__init__(napari_viewer, accepts)
        self.mask = layer_choice(
            self.viewer,
            lambda layer: isinstance(layer, Labels) and is_voxels(layer),
            "none",
            tooltip="Labels to carry along onto the same grid.",
        )
        self.mask_interpolation = widgets.ComboBox(
            choices=("nearest", "vote"),
            tooltip="nearest copies labels. vote is smoother: the label with most weight wins.",
        )
        self._previews: list[Any] = []

    def set_form(self, form: Form, *, masks: bool) -> None:
        self.form = form
        if masks:
            self.head.append(row(self.mask, self.mask_interpolation, label="mask"))
            self.layer_choices.append(self.mask)
            for control in (self.mask, self.mask_interpolation):
                control.changed.connect(self.controls_changed)
        self.add_form(form)

    @property
    def previewing(self) -> bool:
        return any(layer in self.viewer.layers for layer in self._previews)

    def request(self) -> Request:
        return Request.of(self.viewer, self.source.value, self.form.command, self.form.settings())

    def _requests(self) -> list[Request]:
        request = self.request()
        if self.mask.value in (None, self.source.value):
            return [request]
        settings = {name: value for name, value in self.form.settings().items() if name not in _FOR_IMAGES}
        settings["interpolation"] = self.mask_interpolation.value
        mask = Request.of(self.viewer, self.mask.value, self.form.command, settings)
        return [request, replace(mask, placement=request.placement)]

    def steps(self) -> list[Step]:
        image, *masks = self._requests()
        return [image.planned()[0].step, *(_mask_step(mask, image) for mask in masks)]

    def refresh(self, preview: bool) -> None:
        requests = self._requests()

        def work(progress: Progress) -> tuple[Plan, list[Result]]:
            request, plan = requests[0].planned()
            if not preview:
                return plan, []
            masks = (_on_grid(mask, request).planned() for mask in requests[1:])
            return plan, [one.sliced(its).transient(" (preview)") for one, its in ((request, plan), *masks)]

        self.previewer.start(work, lambda found: self._show_preview(*found))

    def _show_preview(self, plan: Plan, results: list[Result]) -> None:
        if results:
            self.remove_layers(self._previews[len(results) :])
            with self.in_passing():
                old = [*self._previews, None, None]
                self._previews = [result.add_to(self.viewer, layer) for result, layer in zip(results, old)]
                self._uncover()
        self._describe(plan, advise=bool(results) or not self.message_lasts)

    def _uncover(self) -> None:
        """Another widget may have hidden the preview since, or put its own on top."""
        layers = self.viewer.layers
        above = layers[layers.index(self._previews[0]) + 1 :]
        covered = any(isinstance(layer, Image) and layer.visible for layer in above)
        for layer in self._previews:
            if not layer.visible:
                layer.visible = True
            if covered:
                layers.move(layers.index(layer), len(layers))

    def _describe(self, plan: Plan, advise: bool) -> None:
        size = "computed on demand" if is_lazy(plan.source.data) else format_bytes(plan.nbytes)
        set_text(
            self.summary, f"Result: {format_shape(plan.shape)} at {format_spacing(plan.geometry)}, {size}"
        )
        if not is_lazy(plan.source.data):
            check_memory(plan.shape, plan.dtype)
        if advise:
            self.say(self.advice(plan.alerts + plan.hints), WARNING)

    def controls_changed(self) -> None:
        if not (self.live.value or self._adjusting):
            self.say("")
        super().controls_changed()

    def drop_preview(self) -> None:
        self.previewer.cancel()
        previews, self._previews = self._previews, []
        self.remove_layers(previews)

    def apply(self) -> None:
        first, *masks = self._requests()

        def work(progress: Progress) -> list[Result]:
            results = [first.apply(lambda share: progress(share / (1 + len(masks))))]
            return results + [
                _on_grid(mask, first).apply(lambda share: progress((1 + share) / 2)) for mask in masks
            ]

        self.previewer.cancel()
        self.run(
            work, self._show_results, (self.source.value, self.mask.value, self.form.settings().get("like"))
        )

    def _show_results(self, results: list[Result]) -> None:
        with self.changing_layers():
            layers = [result.add_to(self.viewer) for result in results]
            # Only now, or a slider that the preview alone gave the viewer would be reset.
            self.drop_preview()
            self.viewer.layers.selection.active = layers[0]
        if len(layers) > 1 and self.mask.value is not None:
            # The old mask would show through the new one's background.
            self.mask.value.visible = False
        if plan := results[0].origin.plan:
            notes = " ".join(plan.alerts + plan.hints + (_ON_DEMAND,) * is_lazy(plan.source.data))
            self.say(f"Made '{layers[0].name}'. {notes}".strip(), WARNING if notes else "", lasts=True)


def _shares_grid(mask: Request, image: Request) -> bool:
    return geometry_of(mask.volume).same_as(geometry_of(image.volume))


def _mask_step(mask: Request, image: Request) -> Step:
    if _shares_grid(mask, image):
        return mask.step
    return replace(mask.step, source=Step("resample", mask.step.source, {"like": image.step.source}))


def _on_grid(mask: Request, image: Request) -> Request:
    """A mask on another grid is first put on the image's, so that both go through the same positions."""
    if _shares_grid(mask, image):
        return mask
    return replace(mask, volume=resample_like(mask.volume, image.volume), step=_mask_step(mask, image))
