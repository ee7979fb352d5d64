"""The Recipe widget: save the steps behind a layer, and repeat them on another layer or on a folder."""

from contextlib import closing
from pathlib import Path
from typing import Any

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog

from napari_interp._core.errors import error_text
from napari_interp._core.threads import Progress
from napari_interp._gui.forms.controls import LayerChoice, file_edit, path_of
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.colours import ERROR, WARNING
from napari_interp._gui.layers.pairing import mask_for
from napari_interp._gui.layers.placement import stored_orientation
from napari_interp._gui.layers.volumes import is_image, is_mask, is_voxels, kind_of, layer_data, volume_of
from napari_interp._gui.preview.results import Result, add_with_masks
from napari_interp._gui.qt.layout import heading, labelled, row, set_text, text_label
from napari_interp._gui.qt.saving import ask_where_to_save
from napari_interp._gui.session import id_of
from napari_interp._gui.widgets.dock import Dock
from napari_interp._io.errors import reading
from napari_interp._recipes.naming import result_name
from napari_interp._recipes.replay import Made, replay
from napari_interp._recipes.saved import SavedRecipe, recipe_behind
from napari_interp._recipes.saving import read_recipe, write_recipe
from napari_interp._recipes.trial import checked_by_trial
from napari_interp._spatial.orientation import VIEWER_ORIENTATION

_NO_STEPS = (
    "no step has made this layer; apply some in Resize, Crop, Filter or Warp, and choose the last result"
)
_LINES_SHOWN = 3


class Recipe(Dock):
    """Saves and repeats the steps behind a layer, which is the selected one unless another is chosen."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.source = LayerChoice(
            self.viewer, is_voxels, label="layer", tooltip="A result to save, or a scan to repeat steps on."
        )
        self.mask = LayerChoice(
            self.viewer, is_mask, "none", label="its mask", tooltip="A loaded recipe takes it along."
        )
        self.layer_choices += [self.source, self.mask]
        self.steps = text_label()
        self.file = file_edit("The recipe's JSON file.", label="recipe")
        self.cases = _folder_edit("A data set's top folder, with its scans and masks.", "cases")
        self.out = _folder_edit(
            "The folder for the results and the report. It is made if need be.", "results"
        )
        self._report = Path()
        save = self.action("Save recipe…", "Write the steps behind this layer as JSON.", self._ask_to_save)
        load = self.action(
            "Load recipe…", "Repeat a saved recipe on this layer and its mask.", self._ask_to_load
        )
        run = self.action(
            "Run on the folder", "The same as the command napari-interp run.", self.run_on_folder
        )
        self.body.extend([labelled(self.source), labelled(self.mask), self.steps, row(save, load)])
        self.body.extend(
            [heading("Repeat on a folder of cases"), *map(labelled, (self.file, self.cases, self.out)), run]
        )
        self.follow_up.append(
            self.action("Open the report", "Show report.html in a browser.", self._open_report)
        )
        self.finish()
        self.source.changed.connect(self._source_changed)
        self._source_changed()
        self.kept.add_source("layer", self.source, fitted=["mask"])
        self.kept.add({"mask": self.mask, "recipe": self.file, "cases": self.cases, "results": self.out})
        self.catch_up()

    def layer_selected(self, layer: Any) -> None:
        """Take the selected image. A mask is selected when it opens, but its scan is what is meant."""
        if is_image(layer) or (is_mask(layer) and not any(map(is_image, self.source.choices))):
            self.source.value = layer

    def layer_added(self, layer: Any) -> None:
        self.later(self._source_changed)

    def _source_changed(self) -> None:
        self.mask.value = mask_for(self.viewer, self.source.value)
        try:
            lines = [f"{number}. {step}" for number, step in enumerate(self.recipe().steps, 1)]
        except ValueError as error:
            text = error_text(error)
            lines = [f"{text[0].upper()}{text[1:]}."]
        set_text(self.steps, "\n".join(lines))

    def recipe(self) -> SavedRecipe:
        behind = None if self.source.value is None else origins.recipe_of(self.source.value)
        if behind is None or not (recipe := recipe_behind(behind)).steps:
            raise ValueError(_NO_STEPS)
        return recipe

    def _ask_to_save(self) -> None:
        self.recipe()  # With nothing to save, the user is told before choosing a file.
        if path := ask_where_to_save(self.native, "Save the recipe", "recipe.json"):
            self.save(path)

    def save(self, path: Path) -> None:
        write_recipe(self.recipe(), path)
        self.file.value = path
        self.say(f"Saved {path}. Run it on a folder here, or with napari-interp run.")

    def _ask_to_load(self) -> None:
        volume_of(self.source.value)  # With no scan, the user is told before choosing a file.
        path, _ = QFileDialog.getOpenFileName(self.native, "Repeat a recipe on this layer", "", "*.json")
        if path:
            self.load(Path(path))

    def load(self, path: Path) -> None:
        recipe, source = read_recipe(path), self.source.value
        layers = [source] if self.mask.value in (None, source) else [source, self.mask.value]
        inputs = [_Input(layer, result_name(layer.name, f"after {path.stem}")) for layer in layers]
        if kind_of(source) != recipe.kind:
            made_on = "a mask" if recipe.kind == "labels" else "a scan"
            raise ValueError(f"this recipe was made on {made_on}; choose one as the layer")
        order = stored_orientation(source) or VIEWER_ORIENTATION
        self.file.value = path

        def work(progress: Progress) -> tuple[list[Result], tuple[str, ...]]:
            with reading(path):
                shared = checked_by_trial(recipe)
            scan, *masks = (one.made() for one in inputs)
            after = replay(recipe, scan, masks[0] if masks else None, shared, order, progress)
            results = [one.result(made) for one, made in zip(inputs, (after.scan, after.mask)) if made]
            return results, after.notes

        self.run(work, lambda outcome: self._show_replayed(layers, *outcome), layers)

    def _show_replayed(self, sources: list[Any], results: list[Result], notes: tuple[str, ...]) -> None:
        if origins.command_of(sources[0]):
            notes = (f"It went on from '{sources[0].name}', which is itself a result.", *notes)
        made = self.viewer.layers.selection.active = add_with_masks(self.viewer, results)[0]
        for source in sources:
            source.visible = False
        self.say_with_notes(f"Made '{made.name}'.", notes)

    def run_on_folder(self) -> None:
        # These load pandas, which the window's start should not wait for.
        from napari_interp._recipes.datasets.planning import RunRequest
        from napari_interp._recipes.datasets.report import counted
        from napari_interp._recipes.datasets.running import Report, Run

        recipe, cases, out = (path_of(edit) for edit in (self.file, self.cases, self.out))
        if recipe is None or cases is None or out is None:
            raise ValueError("give the recipe's file, the folder of cases and a folder for the results")

        def work(progress: Progress) -> Report:
            with Run.begun(RunRequest(recipe, [cases]), out) as run:
                rows = list[Any]()
                with closing(run.on_threads(check=lambda: progress(len(rows) / len(run.cases)))) as coming:
                    rows.extend(coming)
                return run.report(rows)

        def done(report: Report) -> None:
            lines = [*(str(row) for row in report.rows if row.error or row.reasons), *report.notes]
            colour = WARNING if lines else ""
            if any(row.error for row in report.rows):
                colour = ERROR
            more = ["The report has the rest."] if len(lines) > _LINES_SHOWN else []
            self.say("\n".join([counted(report.rows), *lines[:_LINES_SHOWN], *more]), colour)
            self._report, self.follow_up.visible = report.page, True

        self.run(work, done)

    def _open_report(self) -> None:
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._report))):
            raise OSError(f"no browser could be started; open {self._report} in one")


def _folder_edit(tooltip: str, label: str) -> Any:
    edit = file_edit(tooltip, label=label, mode="d")
    edit.choose_btn.text, edit.choose_btn.tooltip = "Folder…", "Choose a folder."
    return edit


class _Input:
    """What a worker needs of a layer to repeat steps on it, since it may touch no layer itself."""

    def __init__(self, layer: Any, result_name: str) -> None:
        self._volume, self._layer, self._name = volume_of(layer), id_of(layer), result_name
        self._as_it_is = origins.as_it_is(layer, self._volume)
        self._claim = origins.claim_of(layer, self._volume)

    def made(self) -> Made:
        claim = self._claim
        return Made(claim.recipe if claim and claim.holds_for(self._volume) else self._as_it_is, self._volume)

    def result(self, made: Made) -> Result:
        layer = origins.fingerprinted(layer_data(made.volume, self._name))
        return Result(*layer, origins.Origin(made.recipe, source=self._layer))
