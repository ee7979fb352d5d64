"""`--recipe`: add a command's step to a recipe's file."""

import argparse
from dataclasses import dataclass, replace
from os.path import realpath
from pathlib import Path

from napari_interp._cli import session
from napari_interp._io.atomic import check_writable
from napari_interp._recipes.saved import SavedRecipe, SavedStep, saved_step
from napari_interp._recipes.saving import check_length, read_recipe, write_recipe
from napari_interp._recipes.steps import Step
from napari_interp._spatial.volume import Kind


@dataclass(frozen=True)
class Recording:
    path: Path
    earlier: SavedRecipe
    step: SavedStep

    @classmethod
    def before(cls, step: Step, args: argparse.Namespace, outputs: list[Path]) -> "Recording":
        """Refuse now, before the work, a file that the step could not be added to."""
        path = args.recipe
        kind: Kind = "labels" if args.labels else "image"
        if realpath(path) in map(realpath, outputs):
            raise ValueError(f"the recipe would replace the result {path}; give it another name")
        check_writable(path)
        is_new = not path.exists() or path.stat().st_size == 0
        earlier = SavedRecipe((), kind) if is_new else read_recipe(path)
        check_length(len(earlier.steps) + 1)
        if kind != earlier.kind_of_result:
            raise ValueError(
                f"{path}: its steps give {earlier.kind_of_result}, and this one takes {kind}. A recipe takes "
                "each scan's mask along by itself, so leave --recipe out of a mask's own command"
            )
        if args.input_spacing:
            session.warn(["--input-spacing belongs to this one file, so it is left out of the recipe"])
        written = args.output_orientation or (None if "like" in step.settings else args.orientation)
        saved = saved_step(step, None if earlier.steps else step.source)
        return cls(
            path, earlier, replace(saved, output_orientation=None if written == session.STORED else written)
        )

    def add(self, orientation: str) -> None:
        """`orientation` is the order of axes in which the step ran."""
        recipe = self.earlier.with_step(step := replace(self.step, orientation=orientation))
        write_recipe(recipe, self.path)
        print(f"Added step {len(recipe.steps)} to {self.path}: {step}")
