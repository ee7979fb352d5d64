"""The steps behind a result without their input, so that they can be repeated on any case."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from napari_interp._recipes.operation import Operation
from napari_interp._recipes.options import Settings
from napari_interp._recipes.steps import FromFile, FromLayer, Recipe, Step, order_of
from napari_interp._recipes.stored_settings import CASE_INPUT, CASE_MASK
from napari_interp._spatial.orientation import patient_axes
from napari_interp._spatial.volume import Kind

_AXES = ("R-L", "A-P", "S-I")


@dataclass(frozen=True, eq=False)
class SavedStep:
    """A setting that is a volume holds CASE_MASK, CASE_INPUT, or a file that all cases share."""

    operation: Operation
    settings: Settings
    orientation: str | None = None
    """The order of axes for which its settings were chosen. With none, it takes the axes as they come."""
    mask_interpolation: str = "nearest"
    output_orientation: str | None = None
    """The order in which results are written from here on, in place of each case's own."""

    def __str__(self) -> str:
        settings = ", ".join(
            f"{name.replace('_', ' ')} {_shown(value)}" for name, value in self.settings.items()
        )
        if self.orientation and any(map(self._differs_by_axis, self.settings)):
            settings += (
                f" (along {', '.join(_AXES[axis] for axis in patient_axes('orientation', self.orientation))})"
            )
        return f"{self.operation.name}: {settings}" if settings else self.operation.name

    def _differs_by_axis(self, name: str) -> bool:
        """Sliders follow the patient's x, y and z, and not the array's axes."""
        value = self.settings[name]
        return isinstance(value, tuple) and len(set(value)) > 1 and not self.operation.options[name].sliders


@dataclass(frozen=True, eq=False)
class SavedRecipe:
    steps: tuple[SavedStep, ...] = ()
    kind: Kind = "image"
    """What each case is. A recipe that was made on a mask reads its cases as masks."""

    @property
    def kind_of_result(self) -> Kind:
        return "labels" if any(step.settings.get("argmax") for step in self.steps) else self.kind

    @property
    def only_samples(self) -> bool:
        """Whether no step sets out to change the values, so that means before and after can be compared."""
        return self.kind_of_result == "image" and all(step.operation.takes_labels for step in self.steps)

    @property
    def wanted_labels(self) -> list[int] | None:
        """The labels that it crops to, if it does. To lose another is then no fault."""
        chosen = (step.settings.get("label") for step in self.steps if step.operation.cuts)
        return next(filter(None, chosen), None)

    @property
    def needs_mask(self) -> bool:
        return any(_is_case_mask(step, name) for step in self.steps for name in step.settings)

    @property
    def shared_volumes(self) -> list[FromFile]:
        return [
            value for step in self.steps for value in step.settings.values() if isinstance(value, FromFile)
        ]

    @property
    def files(self) -> list[Path]:
        """Every file that its steps read, besides the case."""
        values = [value for step in self.steps for value in step.settings.values()]
        items = [item for value in values for item in (value if isinstance(value, list) else [value])]
        return [file.path for file in self.shared_volumes] + [
            item for item in items if isinstance(item, Path)
        ]

    def with_step(self, step: SavedStep) -> "SavedRecipe":
        return replace(self, steps=(*self.steps, step))


def _is_case_mask(step: SavedStep, name: str) -> bool:
    return step.operation.options[name].is_mask and step.settings[name] == CASE_MASK


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_shown, value))
    if isinstance(value, FromFile | Path):
        return (value if isinstance(value, Path) else value.path).name
    text = f"{value:g}" if isinstance(value, float) else " ".join(str(value).split())
    return text if len(text) <= 40 else f"{text[:40]}…"


def saved_step(step: Step, first: Recipe | None) -> SavedStep:
    """`first` is the volume that the recipe starts from, for which each case will stand, if it is known."""
    settings = step.operation.changed(step.settings)
    for name, reference in step.references.items():
        if step.operation.options[name].is_mask:
            settings[name] = CASE_MASK
        elif _is_same(reference, first):
            settings[name] = CASE_INPUT
        elif not isinstance(reference, FromFile):
            raise ValueError(
                f"its {step.operation.name} takes the grid of a layer that no file holds, which a recipe "
                "cannot name; save that layer, open its file, and choose that instead"
            )
    return SavedStep(
        step.operation, settings, step.orientation or order_of(step.source), step.mask_interpolation
    )


def _is_same(one: Recipe, other: Recipe | None) -> bool:
    if isinstance(one, FromFile) and isinstance(other, FromFile):
        return (one.path.resolve(), one.options.get("series")) == (
            other.path.resolve(),
            other.options.get("series"),
        )
    if isinstance(one, FromLayer) and isinstance(other, FromLayer):
        return (one.name, one.affine) == (other.name, other.affine)
    return False


def recipe_behind(result: Recipe) -> SavedRecipe:
    """The steps from the first file or layer to a result."""
    steps: list[Step] = []
    while isinstance(result, Step):
        steps.insert(0, result)
        result = result.source
    return SavedRecipe(tuple(saved_step(step, result) for step in steps), result.kind)
