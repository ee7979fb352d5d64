"""One operation on a layer: read on the GUI thread, computed on a worker, and shown as a layer."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from napari_interp._gui import origins
from napari_interp._gui.layers import can_update, make_layer, update_layer, volume_of, widen_contrast_range
from napari_interp._gui.placement import KEY, Placement
from napari_interp._gui.slices import SliceArray, fits_on_screen, remembering
from napari_interp._gui.view import Screen
from napari_interp._inspection.display import glimpse, keeps_intensity, own_contrast, value_range
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.threads import Progress
from napari_interp._recipes.calls import plan_for
from napari_interp._recipes.options import Settings
from napari_interp._recipes.snippets import Recipe, Step
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume, is_lazy

_PAST = {"warp": "warped", "resize": "resized", "resample": "resampled"}
_minima: "weakref.WeakKeyDictionary[Any, tuple[Any, float]]" = weakref.WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Result:
    """A layer that is ready to be shown."""

    data: Any
    keywords: dict[str, Any]
    kind: str
    origin: origins.Origin
    reach: tuple[float, ...] = ()
    """Values that the contrast slider must reach."""

    def add_to(self, viewer: Any, reuse: Any = None, prepare: Callable[[Any], None] | None = None) -> Any:
        """Update the layer `reuse` where that can be done, or else replace it with one that is `prepare`d."""
        present = reuse is not None and reuse in viewer.layers
        if updated := present and can_update(reuse, self.data, self.keywords, self.kind):
            update_layer(layer := reuse, self.data, self.keywords)
        else:
            layer = make_layer(self.data, self.keywords, self.kind)
        widen_contrast_range(layer, self.reach)
        origins.remember(layer, self.origin)
        if not updated:
            if prepare:
                prepare(layer)
            viewer.layers.insert(viewer.layers.index(reuse) if present else len(viewer.layers), layer)
            if present:
                viewer.layers.remove(reuse)
                layer.name = self.keywords["name"]
        return layer

    def transient(self, suffix: str = "") -> Self:
        metadata = {KEY: self.keywords["metadata"][KEY] | {"transient": True}}
        return replace(
            self, keywords=self.keywords | {"name": self.keywords["name"] + suffix, "metadata": metadata}
        )


@dataclass(frozen=True, eq=False)
class Request:
    volume: Volume
    settings: Settings
    """For the library: "like" is a Volume here, and a recipe in `step`."""
    step: Step
    placement: Placement
    name: str
    look: dict[str, Any]
    reach: tuple[float, ...]
    source: "weakref.ref[Any]"
    screen: Screen
    in_3d: Callable[[], bool]

    @classmethod
    def of(
        cls, viewer: Any, layer: Any, command: str, settings: Settings, recipe: Recipe | None = None
    ) -> Self:
        """Here a "like" setting is a layer."""
        volume, like, dims = volume_of(layer), settings.get("like"), viewer.dims
        placement = Placement.beside(layer, like)
        for_library, for_recipe = (
            {**settings, **({} if like is None else {"like": form(like)})}
            for form in (volume_of, origins.recipe_of)
        )
        look = {}
        if volume.kind == "image":
            look = {name: getattr(layer, name) for name in ("contrast_limits", "colormap", "gamma", "rgb")}
        verb = (
            "straightened"
            if settings.get("straighten")
            else _PAST.get(command) or settings.get("name") or "filtered"
        )
        return cls(
            volume,
            for_library,
            Step(command, recipe or origins.recipe_of(layer), for_recipe),
            replace(placement, frame=None) if settings.get("straighten") else placement,
            f"{layer.name} {verb}",
            look | {"axis_labels": tuple(layer.axis_labels)},
            tuple(getattr(layer, "contrast_limits_range", ())),
            weakref.ref(layer),
            Screen.of(viewer, placement.units),
            lambda: dims.ndisplay == 3,
        )

    @property
    def is_large(self) -> bool:
        """Whether the source must not be read whole."""
        return is_lazy(self.volume.data) or not glimpse(self.volume.data)[1]

    def planned(self) -> tuple[Self, Plan]:
        """A source too large to search gets its fill from a sample, as a setting that Apply then shares."""
        plan = plan_for(self.step.command, self.volume, self.settings)
        if not (plan.fills_with_minimum and self.is_large):
            return self, plan
        fill = {"fill": self._sampled_minimum()}
        step = replace(self.step, settings={**self.step.settings, **fill})
        request, plan = replace(self, settings={**self.settings, **fill}, step=step).planned()
        return request, replace(
            plan, hints=(*plan.hints, f"The fill is {fill['fill']:g}, the lowest value in a sample.")
        )

    def _sampled_minimum(self) -> float:
        """Remembered, because a preview plans again at every move of a slider."""
        data, layer = self.volume.data, self.source()
        known = None if layer is None else _minima.get(layer)
        if known is None or known[0] is not data:
            known = data, value_range(glimpse(data)[0])[0]
            if layer is not None:
                _minima[layer] = known
        return known[1]

    def apply(self, progress: Progress) -> Result:
        request, plan = self.planned()
        if is_lazy(self.volume.data):
            return request.sliced(plan)
        data = plan.run(progress).data
        return request.result(plan, data, data)

    def sliced(self, plan: Plan) -> Result:
        """The slice on screen is computed now, so that compiling and reading stay off the GUI thread."""
        check_slices(plan)
        compute = remembering(plan.compute)
        data = SliceArray(plan.shape, plan.dtype, compute, self.in_3d, lambda: plan.lazy().data)
        return self.result(plan, data, compute(self.screen_box(plan)))

    def screen_box(self, plan: Plan) -> tuple[slice, ...]:
        return self.screen.box(self.placement.index_to_world(plan.geometry), plan.shape)

    def result(self, plan: Plan, data: Any, values: Array) -> Result:
        keywords: dict[str, Any] = (
            self.placement.keywords(plan.geometry, len(plan.shape)) | self.look | {"name": self.name}
        )
        keywords["axis_labels"] = (*map(str, range(-len(plan.shape), -3)), *self.look["axis_labels"][-3:])
        reach = self.reach
        if self.volume.kind == "image" and not keeps_intensity(plan):
            keywords["contrast_limits"], reach = own_contrast(values), value_range(values)
        return Result(data, keywords, self.volume.kind, origins.Origin(self.step, plan, self.source), reach)


def check_slices(plan: Plan) -> None:
    if not fits_on_screen(plan.shape):
        raise MemoryError(
            f"a result of shape {plan.shape} has slices too large to show live; choose a smaller size"
        )
