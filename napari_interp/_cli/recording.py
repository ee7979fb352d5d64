"""`--recipe`: add a command's step to a recipe, if the recipe then gives the command's result."""

import argparse
from collections.abc import Mapping
from dataclasses import replace
from os.path import realpath
from pathlib import Path

from napari_interp._cli import session
from napari_interp._cli.stages import Fingerprint, RecordedStage, read_stages, write_stages
from napari_interp._io.atomic import check_writable, place_digest
from napari_interp._io.files import load
from napari_interp._recipes.datasets.names import organ_of
from napari_interp._recipes.saved import SavedRecipe, saved_step
from napari_interp._recipes.saving import check_length, read_recipe, write_recipe
from napari_interp._recipes.steps import FromFile, Step
from napari_interp._recipes.stored_settings import CASE_INPUT, CASE_MASK, INPUT_MASK, fsl_images
from napari_interp._spatial.masks import guess_kind
from napari_interp._spatial.volume import Volume, geometry_of, is_lazy

_CARRY = "give the first input's mask, and take it through every step with --mask"


class Recording:
    """A step on its way into a recipe. Only `add` writes, so that every refusal comes before the work."""

    def __init__(self, args: argparse.Namespace, outputs: list[Path]) -> None:
        self.args, self.outputs, self.path = args, outputs, args.recipe
        if realpath(self.path) in map(realpath, outputs):
            raise ValueError(f"the recipe would replace the result {self.path}; give it another name")
        check_writable(self.path)
        if not self.path.exists():
            session.refuse_existing(self.path, args.force)  # It may be a link to nothing.
        is_new = not self.path.exists() or self.path.stat().st_size == 0
        self.earlier = SavedRecipe() if is_new else read_recipe(self.path)
        self.stages = [] if is_new else read_stages(self.earlier, self.path)
        if not (is_new or self.stages):
            raise self._refusal(
                "it was not recorded here, or has been edited since, so what it gives is unknown; record its "
                "steps into a new file, or add this one in an editor"
            )
        self._is_order_named = (args.output_orientation or args.orientation) not in (None, session.STORED)
        if args.input_spacing:
            raise self._refusal(
                "--input-spacing mends one file, and a recipe reads each as it is; convert IN with that "
                "flag first, and record on the new file"
            )

    def _refusal(self, cause: str) -> ValueError:
        return ValueError(f"{self.path}: the step cannot be recorded, because {cause}")

    def prepare(self, step: Step, mask: FromFile | None, stored: Mapping[FromFile, Volume]) -> None:
        """Find the step's place, and what its files stand for. `stored` has them as they were read."""
        self._volumes = {realpath(file.path): volume for file, volume in stored.items()}
        assert isinstance(step.source, FromFile)
        source = stored[step.source]
        self._go_back_to(source, step)
        if self.args.input_kind == "image" and self._stated_kind(step.source) == "labels":
            raise self._refusal(
                "a run takes IN for the mask that its file says it is; convert IN with --image first, and "
                "record on the new file"
            )
        self._order = self.stages[-1].scan.grid.orientation
        roles = {name: self._fsl_role(step.settings[name]) for name in fsl_images(step.settings)}
        if mask and self._mask_role(mask.path, stored[mask]) != CASE_MASK:
            raise self._refusal(f"{mask.path} has not been through the earlier steps; {_CARRY}")
        for name, file in step.references.items():
            assert isinstance(file, FromFile)
            find_role = self._mask_role if step.operation.options[name].is_mask else self._grid_role
            is_atlas = name in ("fixed", "fixed_mask")
            roles[name] = None if is_atlas else find_role(file.path, stored[file])
            if roles[name] is None and name == step.operation.grid_option:
                self._order = geometry_of(stored[file]).orientation
        orientation = self.args.orientation or geometry_of(source).orientation
        self.step = replace(saved_step(step, roles), orientation=orientation)

    def _stated_kind(self, file: FromFile) -> str:
        return load(file.path, kind="auto", series=self.args.series).volume.kind

    def _go_back_to(self, source: Volume, step: Step) -> None:
        """Keep the steps that gave IN. The next one, if there is one, must be what this step tries again."""
        steps = self.earlier.steps
        now = RecordedStage(place_digest(self.args.input), Fingerprint.of(source))
        alike = [count for count, stage in enumerate(self.stages) if now.scan.same_as(stage.scan)]
        named = [count for count in alike if self.stages[count].place == now.place]
        count = max(named or alike, default=len(steps))
        self.kept = replace(self.earlier, steps=steps[:count]) if count else SavedRecipe(kind=source.kind)
        check_length(count + 1)
        if source.kind != self.kept.kind_of_result:
            raise self._refusal(
                f"its steps give {self.kept.kind_of_result}, and this one takes {source.kind}. A recipe "
                "takes each scan's mask along by itself, so leave --recipe out of a mask's own command"
            )
        is_next_or_retry = count == len(steps) or steps[count].operation is step.operation
        if steps and not (alike and is_next_or_retry):
            raise self._refusal(
                f"{self.args.input} is not the result of step {len(steps)} as that left it, and this is no "
                "new try at an earlier step; give that result, unedited and in a format that keeps its "
                "geometry, or record into a new file"
            )
        if count + 1 < len(steps) and not self.args.force:
            raise self._refusal(
                f"it tries step {count + 1} again, on whose result the later steps were recorded; "
                "add --force to replace that step and drop them"
            )
        if count == 0 and source.kind == "labels":
            now = replace(now, input_mask=now.scan)
        self.stages = self.stages[: count + 1] if count else [now]
        self._mask, self._input_mask = self.stages[-1].mask, self.stages[-1].input_mask

    def _is_on_a_results_grid(self, given: Fingerprint) -> bool:
        first, *results = (stage.scan for stage in self.stages)
        return not given.has_grid_of(first) and any(map(given.has_grid_of, results))

    def _mask_role(self, path: Path, volume: Volume) -> str:
        """Return which of a case's masks this one stands for."""
        given = Fingerprint.of(volume)
        is_the_scan = self.kept.kind_of_result == "labels" and given.same_as(self.stages[-1].scan)
        is_its_own_mask = is_the_scan and (self.kept.kind == "labels" or not self._input_mask)
        if given.same_as(self._mask) or is_its_own_mask:
            return CASE_MASK
        if self._input_mask is None:
            if self.kept.moves_anatomy or self._is_on_a_results_grid(given):
                raise self._refusal(f"the recorded steps did not make {path}; {_CARRY}")
            self._input_mask = given
            self.kept = replace(self.kept, masks=organ_of(path))
        if not given.same_as(self._input_mask):
            raise self._refusal(
                f"{path} is another mask than the case has had so far, or has been edited; {_CARRY}"
            )
        return INPUT_MASK if self.kept.carries_mask else CASE_MASK

    def _grid_role(self, path: Path, volume: Volume) -> str | None:
        """Return CASE_INPUT for the first input's grid, or None for a file that all cases are to share."""
        given, first = Fingerprint.of(volume), self.stages[0].scan
        counts = [count for count, stage in enumerate(self.stages) if given.same_as(stage.scan)]
        if given.has_grid_of(first):
            # A step that samples may keep the grid of this case, and yet change that of the next.
            if counts and not SavedRecipe(self.kept.steps[: counts[0]]).carries_mask:
                return CASE_INPUT
            if not counts and "labels" in (volume.kind, guess_kind(volume.data)):
                return CASE_INPUT
        if realpath(path) in map(realpath, self.kept.files):
            return None
        if counts or given.same_as(self._input_mask) or self._is_on_a_results_grid(given):
            raise self._refusal(
                f"the grid of {path} belongs to this one case; give the first input, which stands for each "
                "case's own, or a file that all cases share"
            )
        return None

    def _fsl_role(self, path: Path) -> str | None:
        """Return the role of one of FSL's images, whose axes must also be stored in the input's order."""
        volume = self._volumes.get(realpath(path)) or load(path, kind="auto").volume
        role = self._grid_role(path, volume)
        if role and not geometry_of(volume).same_as(self.stages[0].scan.grid):
            raise self._refusal(f"FSL's image {path} has the first input's axes in another order")
        return role

    def add(self, results: list[Volume]) -> None:
        """Add the step, now that these results are written."""
        # Reading a streamed result back spares computing it again.
        scan, *masks = (
            Fingerprint.of(load(output, kind=one.kind).volume if is_lazy(one.data) else one)
            for one, output in zip(results, self.outputs)
        )
        written = scan.grid.orientation
        is_fixed = self._is_order_named or written != self._order
        recipe = self.kept.with_step(replace(self.step, output_orientation=written if is_fixed else None))
        mask = next(iter(masks), None) if self.step.operation.takes_labels else self._mask
        stage = RecordedStage(place_digest(self.outputs[0]), scan, mask, self._input_mask)
        write_recipe(recipe, self.path)
        write_stages([*self.stages, stage], read_recipe(self.path), self.path)
        number, before = len(recipe.steps), len(self.earlier.steps)
        done = f"Added step {number} to" if number > before else f"Replaced step {number} of"
        print(f"{done} {self.path}: {self.step}")
        for later, dropped in enumerate(self.earlier.steps[number:], number + 1):
            print(f"Dropped step {later}: {dropped}")
        operation = self.step.operation
        if isinstance(file := self.step.settings.get(operation.grid_option), FromFile):
            put = "registered onto" if operation.registers else "put on the grid of"
            print(f"Every case will be {put} {file.path}.")
