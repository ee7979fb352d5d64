"""The record of one operation, from which its command, form, copied code and layer name derive."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, get_args

from napari_interp._core.arguments import numbers, one_of, one_or_three
from napari_interp._kernels.backend import checked_backend
from napari_interp._recipes.naming import result_name
from napari_interp._recipes.options import Option, Settings
from napari_interp._spatial.interpolations import DEFAULT_INTERPOLATION, for_mask_of

Do = Callable[..., Any]
"""A function that is given a library function and its arguments, and makes that call or writes it as code."""

MORE = "More options"
_USUAL_INTERPOLATIONS = ("auto", DEFAULT_INTERPOLATION["labels"])


@dataclass(frozen=True)
class Mode:
    """One of the ways in which a form can say what to do, such as by a size or by a scale."""

    options: tuple[str, ...]
    """The options that are switched on in this mode, and off in the modes that do not list them."""
    missing: str = ""
    """What the user is told while the first of them is empty."""
    settings: Settings = field(default_factory=dict)
    """What choosing this mode sets by itself."""
    label: str = ""
    """What the list calls it, if that is not its key. Saved scenes hold the key, so that never changes."""
    about: str = ""
    """A sentence under the list, which says what the mode does."""
    registers: bool = False
    """Whether it takes a registration's result, which belongs on the grid of the fixed scan."""


@dataclass(frozen=True, eq=False)
class Operation:
    """Everything that the front ends know about an operation. The library itself needs none of it."""

    name: str
    """The operation's command, and its name in a saved recipe."""
    summary: str
    functions: tuple[Callable[..., Any], ...]
    """The public functions that it calls. An option's default and choices come from the first that has it."""
    declared: Mapping[str, Option]
    examples: tuple[str, ...]
    """The words that follow the command, for its help."""
    widget: str
    """The widget that offers it. Several operations can share one."""
    done: Callable[[Settings], str]
    """A function that says in a few words what was done. A volume among its settings is a `FromLayer`."""
    modes: Mapping[str, Mode] = field(default_factory=dict)
    """The ways in which a form can say what to do. With none, it shows every option that no section lists."""
    sections: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Titles and options, in the order of the form. A section with a title starts folded away.

    An option that no section lists comes first if a mode lists it, and is otherwise under "More options".
    """
    chooser: str = ""
    """The label of the list of modes."""
    custom_call: Callable[[Do, Any, dict[str, Any]], Any] | None = None
    """A function that makes the call, if the settings are not just the keywords of the first function."""
    transform_call: Callable[[Do, Any, dict[str, Any]], Any] | None = None
    """A function that makes the transform by which it moves the anatomy, if it does."""
    takes_labels: bool = True
    """Whether it works on labels, and so can carry a mask along."""
    cuts: bool = False
    """Whether its result is a part of its source, which would hide it unless it were outlined."""
    always_passed: tuple[str, ...] = ()
    """Options that are passed on and printed even at their defaults."""
    grid_option: str = "like"
    """The option that names the volume whose grid the result gets."""

    @property
    def registers(self) -> bool:
        """Whether it searches for its transform, which a step then keeps as the setting "found"."""
        return "found" in self.declared

    @property
    def moves(self) -> bool:
        """Whether it can move the anatomy, so that a mask that is not carried along no longer fits."""
        return self.transform_call is not None

    @cached_property
    def options(self) -> dict[str, Option]:
        return {name: self._completed(name, option) for name, option in self.declared.items()}

    def _completed(self, name: str, option: Option) -> Option:
        for function in self.functions:
            if parameter := inspect.signature(function).parameters.get(name):
                takes_default = option.default is None and parameter.default is not parameter.empty
                default = parameter.default if takes_default else option.default
                choices = option.choices or _literals(parameter.annotation)
                return replace(option, default=default, choices=choices)
        return option

    def check(self, settings: Settings) -> None:
        """Refuse what can be refused before any file is read, in the library's own words."""
        for name, value in settings.items():
            one_of(f"an option of {self.name}", name, self.options)
            option = self.options[name]
            if option.per_axis:
                one_or_three(name, value, option.choices)
            elif name == "backend":
                checked_backend(value)
            elif option.choices:
                one_of(name, value, option.choices)
            if option.count == 3:
                numbers(name, value)
        self.call(lambda *args, **keywords: None, None, settings)

    def changed(self, settings: Settings) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        return {
            name: value
            for name, value in settings.items()
            if name in self.always_passed or not self.options[name].is_default(value)
        }

    def stated(self, settings: Settings) -> dict[str, Any]:
        """The settings that a command or a recipe's file must state."""
        changed = self.changed(settings)
        return {name: value for name, value in changed.items() if not self.options[name].is_internal}

    def mask_settings(self, settings: Settings, interpolation: str) -> dict[str, Any]:
        """Return the settings that take a mask through the same positions as its image."""
        kept = {name: value for name, value in settings.items() if not self.options[name].image_only}
        if "interpolation" in self.options:
            kept["interpolation"] = for_mask_of(settings.get("interpolation", "auto"), interpolation)
        return kept

    def call(self, do: Do, volume: Any, settings: Settings) -> Any:
        """Make the call through `do`. Each volume may be the name that stands for it in code."""
        if self.custom_call:
            return self.custom_call(do, volume, self.changed(settings))
        return do(self.functions[0], volume, **self.changed(settings))

    def layer_name(self, source: str, settings: Settings) -> str:
        """Name a result for what was done, and for its interpolation if the user has chosen one."""
        defaults = {name: one.default for name, one in self.options.items() if one.default is not None}
        words = [self.done({**defaults, **settings})]
        if isinstance(chosen := settings.get("interpolation"), str) and chosen not in _USUAL_INTERPOLATIONS:
            words.append(chosen)
        if settings.get("argmax"):
            words.append("argmax")
        return result_name(source, ", ".join(words))


def _literals(annotation: Any) -> tuple[str, ...]:
    """The texts that an annotation such as `Literal["a", "b"] | None` allows."""
    if isinstance(annotation, str):
        return (annotation,)
    return tuple(dict.fromkeys(text for part in get_args(annotation) for text in _literals(part)))


def merged_options(operations: Iterable[Operation]) -> dict[str, Option]:
    """The options of several operations that share a form or a command. Defaults that differ are unset."""
    merged: dict[str, Option] = {}
    for operation in operations:
        for name, option in operation.options.items():
            first = merged.setdefault(name, option)
            default = first.default if first.default == option.default else None
            choices = tuple(dict.fromkeys(first.choices + option.choices))
            merged[name] = replace(first, default=default, choices=choices)
    return merged


def refuse_beside(settings: Settings, names: Iterable[str], beside: str) -> None:
    """Refuse options that belong to different functions, which therefore cannot notice the clash."""
    if clashing := [name for name in names if name in settings]:
        raise ValueError(f"{' and '.join(clashing)} cannot be used with {beside}; leave one out")
