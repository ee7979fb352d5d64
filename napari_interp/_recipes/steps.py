"""The one description of a call. `snippets` prints it as Python or as commands, and `saved` repeats it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from napari_interp._io.files import read
from napari_interp._recipes.operation import Do, Operation
from napari_interp._recipes.operations import OPERATIONS, register
from napari_interp._recipes.options import Settings
from napari_interp._recipes.planning import Planning
from napari_interp._spatial.interpolations import DEFAULT_INTERPOLATION
from napari_interp._spatial.orientation import VIEWER_ORIENTATION, reorient
from napari_interp._spatial.plan import finished
from napari_interp._spatial.transforms import Transform, chained
from napari_interp._spatial.volume import Kind, Volume, geometry_of


@dataclass(frozen=True, eq=False)
class FromFile:
    """A volume that is read, and then turned to `orientation` if it has one. `options` go to `read`."""

    path: Path
    kind: Kind | Literal["auto"]
    options: Settings = field(default_factory=dict)
    orientation: str | None = VIEWER_ORIENTATION
    stored: str | None = None
    """The order of the axes in the file, if it has been read."""
    stamp: list[int] | None = None
    """The file's inode, size and time when it was read, which show whether it has since been replaced."""

    def call(self, do: Do) -> Any:
        kind = {} if self.kind == "auto" else {"kind": self.kind}
        volume = do(read, self.path, **self.options, **kind)
        if self.orientation == VIEWER_ORIENTATION:
            return do(reorient, volume)
        return do(reorient, volume, self.orientation) if self.orientation else volume


@dataclass(frozen=True, eq=False)
class FromLayer:
    """A layer that no file holds: a sample, another plugin's, or one that has been edited."""

    name: str
    kind: Kind
    affine: list[list[float]]
    orientation: str
    multiscale: bool = False
    stored: str | None = None
    """The order of the axes in which the layer is saved, if that is not its own."""
    description: Mapping[str, Any] = field(default_factory=dict)
    layer_id: str = ""
    """The viewer's id of the layer, by which a scene finds it whatever it is called by then."""


@dataclass(frozen=True, eq=False)
class Step:
    """An operation on a source, with its settings checked. The source can be another step, so steps chain.

    A setting that is a volume, such as "like", is a recipe too.
    """

    operation: Operation
    source: "Recipe"
    settings: Settings
    orientation: str | None = None
    """The order of axes that its settings are for, if the source must first be turned to that."""
    mask_interpolation: str = DEFAULT_INTERPOLATION["labels"]
    """How a mask that is carried along is sampled."""

    def __post_init__(self) -> None:
        self.operation.check(self.settings)

    @classmethod
    def onto_grid(cls, source: "Recipe", like: "Recipe") -> "Step":
        return cls(OPERATIONS["resample"], source, {"like": like})

    @property
    def references(self) -> dict[str, "Recipe"]:
        """The settings that are volumes."""
        options = self.operation.options
        return {name: value for name, value in self.settings.items() if options[name].kind is Volume}

    def call(self, do: Do, stand_in: Callable[["Recipe"], Any]) -> Any:
        """Make the step's call. `stand_in` gives what is passed for a recipe: its volume, or a variable."""
        return self.operation.call(do, *self._arguments(do, stand_in))

    def _arguments(self, do: Do, stand_in: Callable[["Recipe"], Any]) -> tuple[Any, Settings]:
        """The source in the step's order of axes, and the settings with a stand-in for each volume."""
        references = {name: stand_in(recipe) for name, recipe in self.references.items()}
        source = stand_in(self.source)
        if self.orientation is not None:
            source = do(reorient, source, self.orientation)
            if "moving" in references:
                references["moving"] = do(reorient, references["moving"], self.orientation)
        return source, {**self.settings, **references}

    def search(self, do: Do, stand_in: Callable[["Recipe"], Any]) -> Any:
        """Make only the call that registers, for a step that does."""
        return register.search(do, *self._arguments(do, stand_in))

    def with_found(self, transform: Any) -> "Step":
        return replace(self, settings={**self.settings, "found": transform})

    def registered(self, in_hand: Mapping["Recipe", Volume], planning: Planning) -> "Step":
        """Return the step with its registration made, if it needs one, so that its mask can share that."""
        if not self.operation.registers or "found" in self.settings:
            return self
        return self.with_found(self.search(planning, partial(_volume_of, dict(in_hand))))

    @property
    def followed(self) -> "Recipe | None":
        """For a mask that goes through a scan's registration, that scan."""
        return self.references.get("moving")

    def transform(self, in_hand: Mapping["Recipe", Volume]) -> Transform | None:
        """Return the transform by which the step moves its source, or None if it has none, or a bare grid."""
        if self.operation.transform_call is None:
            return None
        source, settings = self._arguments(Planning(), partial(_volume_of, dict(in_hand)))
        made = self.operation.transform_call(Planning(), source, self.operation.changed(settings))
        return None if isinstance(made, np.ndarray) else chained(made)

    def plan(self, in_hand: Mapping["Recipe", Volume]) -> Any:
        """Return the step's Plan or Comparison. Inputs that are not in hand are read or computed once."""
        return self.call(Planning(), partial(_volume_of, dict(in_hand)))

    def with_inputs(self, others: Mapping["Recipe", "Recipe"]) -> "Step":
        """The same step, with other recipes in place of some of those that it is made from."""

        def other(recipe: Recipe) -> Recipe:
            if recipe in others:
                return others[recipe]
            return recipe.with_inputs(others) if isinstance(recipe, Step) else recipe

        references = {name: other(recipe) for name, recipe in self.references.items()}
        source, orientation = other(self.source), self.orientation
        if orientation is None and order_of(source) != order_of(self.source):
            orientation = order_of(self.source)
        return replace(self, source=source, settings={**self.settings, **references}, orientation=orientation)

    def for_mask(self, mask: "Recipe", in_hand: Mapping["Recipe", Volume]) -> "Step":
        """Return the step that takes a mask onto the source's grid, and then through the same positions."""
        if not geometry_of(in_hand[mask]).same_as(geometry_of(in_hand[self.source])):
            mask = Step.onto_grid(mask, self.source)
        settings = self.operation.mask_settings(self.settings, self.mask_interpolation)
        if self.operation.registers:
            settings["moving"] = self.source
        return replace(self, source=mask, settings=settings)


Recipe = FromFile | FromLayer | Step
"""How a volume comes to be."""


def order_of(recipe: Recipe) -> str | None:
    """The order of a recipe's axes, if it is known without reading a file."""
    if not isinstance(recipe, Step):
        return recipe.orientation
    if like := recipe.references.get(recipe.operation.grid_option):
        return order_of(like)
    return recipe.orientation or order_of(recipe.source)


def parts_of(*recipes: Recipe) -> list[Recipe]:
    """Each part of the recipes once, after those that it is made from."""
    parts: list[Recipe] = []

    def add(recipe: Recipe) -> None:
        if recipe in parts:
            return
        if isinstance(recipe, Step):
            for needed in (recipe.source, *recipe.references.values()):
                add(needed)
        parts.append(recipe)

    for recipe in recipes:
        add(recipe)
    return parts


def _volume_of(volumes: dict[Recipe, Volume], recipe: Recipe) -> Volume:
    """Read or compute a recipe's volume once. A recursive closure would hold `volumes` past its use."""
    if recipe not in volumes:
        if isinstance(recipe, FromLayer):
            raise ValueError(f"no file holds the layer '{recipe.name}'; save it, and open that file")
        if isinstance(recipe, FromFile):
            volumes[recipe] = recipe.call(Planning())
        else:
            volumes[recipe] = finished(recipe.call(Planning(), partial(_volume_of, volumes)))
    return volumes[recipe]
