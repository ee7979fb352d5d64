"""The widget of an operation that makes one layer, and can carry a mask along. Its record gives the rest."""

from functools import partial
from typing import Any

from napari.layers import Image

from napari_interp._core.sizes import check_memory
from napari_interp._core.threads import Progress
from napari_interp._gui.docks import drop_previews
from napari_interp._gui.forms.carried import CarriedMask
from napari_interp._gui.forms.fixed import FixedScan
from napari_interp._gui.forms.form import Form
from napari_interp._gui.forms.kernel import KernelSlices
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.layers.pairing import keep_under_masks
from napari_interp._gui.layers.view import active_layer, slice_through
from napari_interp._gui.layers.volumes import is_image, is_mask, is_voxels
from napari_interp._gui.preview.results import Result, add_with_masks, notes_of
from napari_interp._gui.preview.snapshot import Snapshot, applied_in_turn, size_text, take_snapshots
from napari_interp._gui.qt.layout import set_text
from napari_interp._gui.widgets.live import LiveDock
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import is_lazy


def __getattr__(name: str) -> type:
    """The manifest needs a class for each widget. One that adds nothing to its records is made here."""
    if not any(operation.widget == name for operation in OPERATIONS.values()):
        raise AttributeError(f"no operation has a widget named {name!r}")
    return type(name, (OperationWidget,), {})


class OperationWidget(LiveDock):
    """Offers the operations whose `widget` is the name of its class."""

    def __init__(self, napari_viewer: Any) -> None:
        operations = [one for one in OPERATIONS.values() if one.widget == type(self).__name__]
        takes_labels = operations[0].takes_labels
        super().__init__(napari_viewer, is_voxels if takes_labels else is_image)
        self.form = Form(self.viewer, operations)
        shaping = [self.form.controls[name] for name, option in self.form.declared.items() if option.is_mask]
        self._carried = CarriedMask(self, shaping, "interpolation" in self.form.declared)
        self.mask, self.mask_interpolation = self._carried.choice, self._carried.interpolation
        self._takes_labels, self._fixed = takes_labels, FixedScan(self.viewer, self.form)
        self.form.by.changed.connect(self._offer_fixed, priority=2)
        self._previews: list[Any] = []
        self.hidden_masks: list[Any] = []
        """The masks that were in sight until their previews took their place."""
        if takes_labels:
            self._offer_mask(shaping)
        else:
            self.form.by.changed.connect(self._go_on_from_result, priority=2)
        self.add_form(self.form)
        self.add_extras()
        self.finish_live({"mask edges": self.mask_interpolation})

    def add_extras(self) -> None:
        """Add a subclass's own controls, below the form."""

    def _offer_mask(self, shaping: list[Any]) -> None:
        self.head.append(self._carried)
        self.layer_choices.append(self.mask)
        self._carried.changed.connect(self.controls_changed)
        self.mask.changed.connect(self._mask_changed, priority=1)
        for control in shaping:
            control.changed.connect(self._shaping_changed, priority=1)

    def _go_on_from_result(self) -> None:
        """Make the last result the source when the user turns to another operation."""
        result = active_layer(self.viewer)
        if self._adjusting or result not in self.source.choices:
            return
        is_own = origins.source_of(result) is self.source.value
        if is_own and origins.command_of(result) != self.form.operation.name:
            self.source.value = result

    def _offer_fixed(self) -> None:
        with self._adjusting:
            self._fixed.offer(self.source.value)

    def _mask_changed(self) -> None:
        if not self._adjusting:
            self._carried.remember(self.source.value)

    def _shaping_changed(self, mask: Any) -> None:
        if not self._adjusting:
            self._carried.suggest(self.source.value, mask)

    def fit_controls(self, source: Any) -> None:
        super().fit_controls(source)
        self._offer_fixed()
        if self._takes_labels:
            self._carried.follow(source)
        else:
            self._carried.offer_to_shape(source)

    def layer_added(self, layer: Any) -> None:
        super().layer_added(layer)
        if is_image(layer):
            self._offer_fixed()
        if self._takes_labels:
            with self._adjusting:
                self._carried.layer_added(self.source.value, layer)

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
        self.hidden_masks = [mask for mask in self.hidden_masks if mask is not layer]
        if self.hidden_masks:
            self.later(self._show_old_masks)

    def refresh(self, preview: bool) -> None:
        if self.form.missing:
            self.drop_preview()
            set_text(self.summary, f"{self.form.missing.capitalize()}.")
            return
        snapshots = self.snapshots()

        def work(progress: Progress) -> tuple[list[Plan], list[Result]]:
            planned = [snapshot.planned() for snapshot in snapshots]
            results = [one.sliced(plan).transient(" (preview)") for one, plan in planned if preview]
            return [plan for _, plan in planned], results

        self.previewer.start(work, lambda outcome: self._show_preview(*outcome))

    def _show_preview(self, plans: list[Plan], results: list[Result]) -> None:
        if results:
            drop_previews(self.viewer, but=self)
            self.remove_layers(self._previews[len(results) :])
            with self.keeping_selection():
                old, replaced = [*self._previews, None, None], self._replaced_masks()
                self._previews = [result.add_to(self.viewer, layer) for result, layer in zip(results, old)]
                self._uncover()
            self._hide_old_masks(replaced)
            if self.form.operation.cuts:
                self._previews[0].bounding_box.update(
                    {"visible": True, "line_color": WARNING, "points": False}
                )
                slice_through(self.viewer, self._previews[0])
        self._describe(plans, advise=not self.message_lasts)

    def _replaced_masks(self) -> list[Any]:
        return [mask for preview in self._previews if is_mask(mask := origins.source_of(preview))]

    def _hide_old_masks(self, hidden_before: list[Any]) -> None:
        """Hide the masks that have a new preview. Each is hidden once, so the user can bring it back."""
        for mask in self._replaced_masks():
            if mask.visible and mask not in hidden_before:
                mask.visible = False
                self.hidden_masks.append(mask)
        self._show_old_masks()

    def _show_old_masks(self) -> None:
        """Show again the hidden masks whose previews have gone."""
        for mask in set(self.hidden_masks).difference(self._replaced_masks()):
            self.hidden_masks.remove(mask)
            mask.visible = True

    def _uncover(self) -> None:
        """Bring the previews into sight, in case another widget has hidden or covered them."""
        layers = self.viewer.layers
        above = list(layers)[layers.index(self._previews[0]) + 1 :]
        covered = any(isinstance(layer, Image) and layer.visible for layer in above)
        for layer in self._previews:
            if not layer.visible:
                layer.visible = True
            if covered:
                layers.move(layers.index(layer), len(layers))
        if len(self._previews) == 1:
            keep_under_masks(self.viewer, self._previews[0])

    def show_plan(self, plan: Plan) -> None:
        set_text(self.summary, f"Result: {size_text(plan)}")

    def _describe(self, plans: list[Plan], advise: bool) -> None:
        plan = plans[0]
        self.show_plan(plan)
        if not is_lazy(plan.source.data):
            check_memory(plan.shape, plan.dtype)
        if advise:
            self.say_with_notes("", notes_of([one.alerts for one in plans]))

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
        self._show_old_masks()

    def apply(self) -> None:
        snapshots, cuts = self.snapshots(), self.form.operation.cuts
        if self.previewer.cancel():
            set_text(self.summary, "")
        in_use = [self.form.controls[name].value for name in snapshots[0].step.references]
        self.run(
            partial(applied_in_turn, snapshots),
            lambda results: self._show_results(results, cuts),
            (self.source.value, self.mask.value, *in_use),
        )

    def cancel(self) -> None:
        super().cancel()
        self.later(self._follow_layers)

    def _show_results(self, results: list[Result], cuts: bool) -> None:
        drop_previews(self.viewer, but=self)
        with self.changing_layers():
            layers = add_with_masks(self.viewer, results)
            # Only now, or a slider that the preview alone gave the viewer would be reset.
            self.drop_preview()
            self.viewer.layers.selection.active = layers[0]
        # An old mask would show through the new one's background, and a whole scan around its own part.
        for source in map(origins.source_of, layers):
            if source is not None and (cuts or is_mask(source)):
                source.visible = False
        if cuts:
            slice_through(self.viewer, layers[0])
        if not self.summary.value and (plan := results[0].origin.plan):
            self.show_plan(plan)
        self.outcome.tell(results, layers)


class Filter(OperationWidget):
    """Filters a layer, and shows the kernel."""

    def add_extras(self) -> None:
        self.kernel = KernelSlices(self, self.form)
        self.body.append(self.kernel)

    def show_plan(self, plan: Plan) -> None:
        super().show_plan(plan)
        # A plan that a newer one is about to replace would take back the newest edit.
        if not self.previewer.will_deliver and self.source.value is not None:
            self.kernel.show_kernel(plan, self.source.value)
