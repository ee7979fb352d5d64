"""The steps behind a result without their input, so that they can be repeated on any case."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from napari_interp._recipes.datasets.names import organ_of
from napari_interp._recipes.operation import Operation
from napari_interp._recipes.operations.register import OF_ONE_PAIR
from napari_interp._recipes.options import Settings
from napari_interp._recipes.steps import FromFile, Recipe, Step, order_of
from napari_interp._recipes.stored_settings import CASE_MASK, INPUT_MASK
from napari_interp._recipes.tracing import traced, with_roles
from napari_interp._spatial.interpolations import DEFAULT_INTERPOLATION
from napari_interp._spatial.orientation import patient_axes
from napari_interp._spatial.volume import Kind

_AXES = ("R-L", "A-P", "S-I")


@dataclass(frozen=True, eq=False)
class SavedStep:
    """A step for any case. A volume in its settings is CASE_MASK, INPUT_MASK, CASE_INPUT or a shared file."""

    operation: Operation
    settings: Settings
    orientation: str | None = None
    """The order of axes for which its settings were chosen. With none, it takes the axes as they come."""
    mask_interpolation: str = DEFAULT_INTERPOLATION["labels"]
    output_orientation: str | None = None
    """The order in which results are written from here on, in place of each case's own."""

    def __str__(self) -> str:
        told = (f"{name.replace('_', ' ')} {_shown(value)}" for name, value in self.settings.items())
        settings = ", ".join(told)
        if self.orientation and any(map(self._differs_by_axis, self.settings)):
            axes = (_AXES[axis] for axis in patient_axes("orientation", self.orientation))
            settings += f" (along {', '.join(axes)})"
        return f"{self.operation.name}: {settings}" if settings else self.operation.name

    @property
    def case_masks(self) -> list[str]:
        """Which of CASE_MASK and INPUT_MASK it reads."""
        masks = (value for name, value in self.settings.items() if self.operation.options[name].is_mask)
        return [mask for mask in masks if mask in (CASE_MASK, INPUT_MASK)]

    def _differs_by_axis(self, name: str) -> bool:
        """Say whether a setting depends on the order of the array's axes. Sliders follow the patient's."""
        value = self.settings[name]
        return isinstance(value, tuple) and len(set(value)) > 1 and not self.operation.options[name].sliders


@dataclass(frozen=True, eq=False)
class SavedRecipe:
    steps: tuple[SavedStep, ...] = ()
    kind: Kind = "image"
    """What each case is. A recipe that was made on a mask reads its cases as masks."""
    masks: tuple[str, ...] = ()
    """The names, such as liver, of those among a case's masks that its steps mean. With none, all count."""

    @property
    def kind_of_result(self) -> Kind:
        return "labels" if any(step.settings.get("argmax") for step in self.steps) else self.kind

    @property
    def only_samples(self) -> bool:
        """Whether no step sets out to change the values, so that means before and after can be compared."""
        return self.kind_of_result == "image" and all(step.operation.takes_labels for step in self.steps)

    @property
    def carries_mask(self) -> bool:
        """Whether a step takes the case's mask along, so that it is no longer as it was read."""
        return any(step.operation.takes_labels for step in self.steps)

    @property
    def moves_anatomy(self) -> bool:
        """Whether a step may move the anatomy, and so leave behind a mask that it does not take along."""
        return any(step.operation.moves for step in self.steps)

    @property
    def registers(self) -> bool:
        return any(step.operation.registers for step in self.steps)

    def registration_onto(self, fixed: str) -> SavedStep | None:
        """Return the step that registers onto FIRST_SCAN or FIRST_VISIT, if there is one."""
        return next((step for step in self.steps if step.settings.get("fixed") == fixed), None)

    @property
    def reshapes(self) -> bool:
        """Whether a registration is meant to change the sizes of the organs."""
        return any(step.settings.get("kind") in ("affine", "deformable") for step in self.steps)

    @property
    def wanted_labels(self) -> list[int] | None:
        """The labels that it crops to, if it does. To lose another is then no fault."""
        chosen = (step.settings.get("label") for step in self.steps if step.operation.cuts)
        return next(filter(None, chosen), None)

    @property
    def needs_mask(self) -> bool:
        return any(step.case_masks for step in self.steps)

    @property
    def shared_volumes(self) -> list[FromFile]:
        return [
            value for step in self.steps for value in step.settings.values() if isinstance(value, FromFile)
        ]

    @property
    def files(self) -> list[Path]:
        """Every file that its steps read, besides the case."""
        return [file for step in self.steps for file in files_in(step.settings)]

    def for_masks(self) -> "SavedRecipe":
        """Return the steps that a recipe for scans takes a mask through."""
        steps = [
            replace(step, settings=step.operation.mask_settings(step.settings, step.mask_interpolation))
            for step in self.steps
            if step.operation.takes_labels
        ]
        return replace(self, steps=tuple(steps), kind="labels")

    def with_step(self, step: SavedStep) -> "SavedRecipe":
        return replace(self, steps=(*self.steps, step))


def files_in(settings: Settings) -> list[Path]:
    files = []
    for value in settings.values():
        if isinstance(value, FromFile):
            files.append(value.path)
        else:
            items = value if isinstance(value, list) else [value]
            files += [item for item in items if isinstance(item, Path)]
    return files


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_shown, value))
    if isinstance(value, FromFile | Path):
        return (value if isinstance(value, Path) else value.path).name
    text = f"{value:g}" if isinstance(value, float) else " ".join(str(value).split())
    return text if len(text) <= 40 else f"{text[:40]}…"


def saved_step(step: Step, roles: Mapping[str, str | None]) -> SavedStep:
    """Detach a step from its case. `roles` says what each of its files stands for, if it is not shared."""
    if step.operation.registers and not step.settings.keys().isdisjoint(OF_ONE_PAIR):
        raise ValueError(
            "its registration has landmarks or a move by hand, which would misplace any other case; register "
            "without them"
        )
    settings = step.operation.stated(step.settings) | {name: role for name, role in roles.items() if role}
    orientation = step.orientation or order_of(step.source)
    return SavedStep(step.operation, settings, orientation, step.mask_interpolation)


def recipe_behind(result: Recipe) -> SavedRecipe:
    """The steps from the first file or layer to a result."""
    steps = with_roles(result)
    saved = tuple(saved_step(step, roles) for step, roles in steps)
    if traced(result)[0].kind == "labels":
        return SavedRecipe(saved, "labels")
    read = (traced(one)[0] for step, roles in steps for name, one in step.references.items() if roles[name])
    mask = next((one for one in read if isinstance(one, FromFile) and one.kind == "labels"), None)
    return SavedRecipe(saved, masks=organ_of(mask.path) if mask else ())
