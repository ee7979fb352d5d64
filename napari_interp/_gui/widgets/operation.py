"""The widget of an operation that makes one layer, and can carry a mask along. Its record gives the rest."""

from functools import partial
from typing import Any

from magicgui import widgets
from napari.layers import Image

from napari_interp._gui.forms.controls import layer_choice
from napari_interp._gui.forms.form import Form
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.layers.view import slice_through
from napari_interp._gui.layers.volumes import is_image, is_mask, is_voxels
from napari_interp._gui.preview.results import Result
from napari_interp._gui.preview.slices import SliceArray
from napari_interp._gui.preview.snapshot import Snapshot, size_text, take_snapshots
from napari_interp._gui.qt.layout import labelled, row, set_text
from napari_interp._gui.widgets.live import LiveDock
from napari_interp._kernels.sizes import check_memory
from napari_interp._kernels.threads import Progress
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._spatial.interpolation import INTERPOLATIONS
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import is_lazy

_ON_DEMAND = "Its slices are computed on demand."
_ONLY_2D = "It is too large to show in 3-D."


def __getattr__(name: str) -> type:
    """The manifest needs a class for each widget. One that adds nothing to its records is made here."""
    if not any(operation.widget == name for operation in OPERATIONS.values()):
        raise AttributeError(f"no operation has a widget named {name!r}")
    return type(name, (OperationWidget,), {})


def _suggest(choice: Any, mask: Any) -> None:
    """The mask that shapes a result is usually the one to carry along, so either fills in the other."""
    if choice.value is None:
        choice.value = mask


class OperationWidget(LiveDock):
    """It offers the operations whose `widget` is the name of its class."""

    def __init__(self, napari_viewer: Any) -> None:
        operations = [one for one in OPERATIONS.values() if one.widget == type(self).__name__]
        takes_labels = operations[0].takes_labels
        super().__init__(napari_viewer, is_voxels if takes_labels else is_image)
        self.form = Form(self.viewer, operations)
        self.mask = layer_choice(
            self.viewer, is_mask, "none", tooltip="Labels to carry along onto the same grid."
        )
        self.mask_interpolation = widgets.ComboBox(
            choices=INTERPOLATIONS["labels"],
            tooltip="nearest copies labels. vote is smoother: the label with most weight wins.",
        )
        self._previews: list[Any] = []
        if takes_labels:
            self._offer_mask()
        self.add_form(self.form)
        self.add_extras()
        self.finish()

    def add_extras(self) -> None:
        """Where a subclass puts its own controls, below the form."""

    def _offer_mask(self) -> None:
        self.head.append(labelled(row(self.mask, self.mask_interpolation, label="mask")))
        self.mask_interpolation.visible = "interpolation" in self.form.declared
        self.layer_choices.append(self.mask)
        for control in (self.mask, self.mask_interpolation):
            control.changed.connect(self.controls_changed)
        for name, option in self.form.declared.items():
            if option.is_mask:
                self.form.controls[name].changed.connect(partial(_suggest, self.mask), priority=1)
                self.mask.changed.connect(partial(_suggest, self.form.controls[name]), priority=1)

    @property
    def previewing(self) -> bool:
        return any(layer in self.viewer.layers for layer in self._previews)

    def snapshots(self) -> list[Snapshot]:
        carried = self.mask.value, self.mask_interpolation.value
        return take_snapshots(
            self.viewer, self.source.value, self.form.operation, self.form.settings(), *carried
        )

    def completed(self, snapshot: Snapshot) -> Snapshot:
        return snapshot.planned()[0]

    def layer_removed(self, layer: Any) -> None:
        self._previews = [None if preview is layer else preview for preview in self._previews]

    def refresh(self, preview: bool) -> None:
        if self.form.missing:
            self.drop_preview()
            set_text(self.summary, f"{self.form.missing.capitalize()}.")
            return
        snapshots = self.snapshots()

        def work(progress: Progress) -> tuple[Plan, list[Result]]:
            if not preview:
                return snapshots[0].planned()[1], []
            planned = [snapshot.planned() for snapshot in snapshots]
            return planned[0][1], [one.sliced(plan).transient(" (preview)") for one, plan in planned]

        self.previewer.start(work, lambda outcome: self._show_preview(*outcome))

    def _show_preview(self, plan: Plan, results: list[Result]) -> None:
        if results:
            self.remove_layers(self._previews[len(results) :])
            with self.keeping_selection():
                old = [*self._previews, None, None]
                self._previews = [result.add_to(self.viewer, layer) for result, layer in zip(results, old)]
                self._uncover()
            if self.form.operation.cuts:
                self._previews[0].bounding_box.update(
                    {"visible": True, "line_color": WARNING, "points": False}
                )
                slice_through(self.viewer, self._previews[0])
        self._describe(plan, advise=not self.message_lasts)

    def _uncover(self) -> None:
        """Another widget may have hidden the preview since, or put its own on top."""
        layers = self.viewer.layers
        above = list(layers)[layers.index(self._previews[0]) + 1 :]
        covered = any(isinstance(layer, Image) and layer.visible for layer in above)
        for layer in self._previews:
            if not layer.visible:
                layer.visible = True
            if covered:
                layers.move(layers.index(layer), len(layers))

    def _describe(self, plan: Plan, advise: bool) -> None:
        set_text(self.summary, f"Result: {size_text(plan)}")
        if not is_lazy(plan.source.data):
            check_memory(plan.shape, plan.dtype)
        if advise:
            self.say(self.advice(plan.alerts + plan.hints), WARNING)

    def controls_changed(self) -> None:
        if not self._adjusting:
            self.message_lasts = False
            if self.form.missing or not self.live.value:
                self.say("")
        super().controls_changed()

    def drop_preview(self) -> None:
        if self.previewer.cancel():
            # The summary was on its way too.
            self.later(self._follow_layers)
        previews, self._previews = self._previews, []
        self.remove_layers(previews)

    def apply(self) -> None:
        snapshots, cuts = self.snapshots(), self.form.operation.cuts

        def work(progress: Progress) -> list[Result]:
            results: list[Result] = []
            for snapshot in snapshots:
                results.append(
                    snapshot.apply(lambda share: progress((len(results) + share) / len(snapshots)))
                )
            return results

        if self.previewer.cancel():
            set_text(self.summary, "")
        in_use = [self.form.controls[name].value for name in snapshots[0].step.references]
        self.run(
            work,
            lambda results: self._show_results(results, cuts),
            (self.source.value, self.mask.value, *in_use),
        )

    def cancel(self) -> None:
        super().cancel()
        self.later(self._follow_layers)

    def _show_results(self, results: list[Result], cuts: bool) -> None:
        with self.changing_layers():
            layers = [result.add_to(self.viewer) for result in results]
            # Only now, or a slider that the preview alone gave the viewer would be reset.
            self.drop_preview()
            self.viewer.layers.selection.active = layers[0]
        # An old mask would show through the new one's background, and a whole scan around its own part.
        for layer in layers if cuts else layers[1:]:
            if (source := origins.source_of(layer)) is not None:
                source.visible = False
        if cuts:
            slice_through(self.viewer, layers[0])
        if plan := results[0].origin.plan:
            if not self.summary.value:
                set_text(self.summary, f"Result: {size_text(plan)}")
            notes = [*results[0].losses, *plan.alerts, *plan.hints]
            if isinstance(data := results[0].data, SliceArray):
                notes += [_ON_DEMAND] if data.in_3d else [_ON_DEMAND, _ONLY_2D]
            self.say(" ".join([f"Made '{layers[0].name}'.", *notes]), WARNING if notes else "", lasts=True)
