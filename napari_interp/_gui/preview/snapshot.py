"""A step on a layer: read on the GUI thread, and turned into a `Result` on a worker."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

from napari_interp._gui.layers import origins
from napari_interp._gui.layers.placement import Placement
from napari_interp._gui.layers.view import Screen
from napari_interp._gui.layers.volumes import volume_of
from napari_interp._gui.preview.results import Result
from napari_interp._gui.preview.slices import SliceArray, check_slices, remembering
from napari_interp._inspection.display import own_contrast
from napari_interp._inspection.summary import glimpse, value_range
from napari_interp._kernels.arrays import Array, Box
from napari_interp._kernels.threads import Progress
from napari_interp._recipes.operation import Operation
from napari_interp._recipes.options import Settings
from napari_interp._recipes.steps import Recipe, Step
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume, is_lazy

_minima: "weakref.WeakKeyDictionary[Any, tuple[Any, float]]" = weakref.WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What a worker needs of the viewer to make a step's layer, since it may touch no layer itself."""

    step: Step
    volumes: dict[Recipe, Volume]
    """The voxels of the layers that the step reads."""
    source: "weakref.ref[Any]"
    source_volume: Volume
    look: dict[str, Any]
    """The result's name, and the keywords of the source that it inherits."""
    reach: tuple[float, ...]
    """The range of the source's contrast slider."""
    placement: Placement
    screen: Screen
    in_3d: Callable[[], bool]

    @property
    def is_large(self) -> bool:
        """Whether the source must not be read whole."""
        return is_lazy(self.source_volume.data) or not glimpse(self.source_volume.data)[1]

    def planned(self) -> tuple[Self, Plan]:
        """A source too large to search gets its fill from a sample, as a setting that Apply then shares."""
        plan = self.step.plan(self.volumes)
        if not (plan.fills_with_minimum and self.is_large):
            return self, plan
        fill = self._sampled_minimum()
        step = replace(self.step, settings={**self.step.settings, "fill": fill})
        plan = step.plan(self.volumes)
        hint = f"The fill is {fill:g}, the lowest value in a sample."
        return replace(self, step=step), replace(plan, hints=(*plan.hints, hint))

    def _sampled_minimum(self) -> float:
        """It is remembered, because a preview plans again at every move of a slider."""
        data, layer = self.source_volume.data, self.source()
        known = None if layer is None else _minima.get(layer)
        if known is None or known[0] is not data:
            known = data, value_range(glimpse(data)[0])[0]
            if layer is not None:
                _minima[layer] = known
        return known[1]

    def apply(self, progress: Progress) -> Result:
        snapshot, plan = self.planned()
        if is_lazy(self.source_volume.data):
            return snapshot.sliced(plan)
        data = plan.run(progress).data
        return snapshot.result(plan, data, data)

    def sliced(self, plan: Plan) -> Result:
        """The slice on screen is computed now, so that compiling stays off the GUI thread."""
        check_slices(plan.shape)
        compute = remembering(plan.compute)
        data = SliceArray(plan.shape, plan.dtype, compute, self.in_3d, lambda: plan.lazy().data)
        return self.result(plan, data, compute(self.screen_box(plan)))

    def screen_box(self, plan: Plan) -> Box:
        return self.screen.box(self.placement.index_to_world(plan.geometry), plan.shape)

    def result(self, plan: Plan, data: Any, values: Array) -> Result:
        """`values` are those voxels of `data` that are known already."""
        keywords = self.placement.keywords(plan.geometry, len(plan.shape)) | self.look
        keywords["axis_labels"] = (*map(str, range(-len(plan.shape), -3)), *self.look["axis_labels"][-3:])
        reach = self.reach
        if not plan.keeps_intensity:
            keywords["contrast_limits"], reach = own_contrast(values), value_range(values)
        return Result(data, keywords, plan.source.kind, origins.Origin(self.step, plan, self.source), reach)


def take_snapshots(
    viewer: Any,
    layer: Any,
    operation: Operation,
    settings: Settings,
    mask: Any = None,
    interpolation: str = "",
) -> list[Snapshot]:
    """One for the layer, and one for a mask that is carried along. Here a volume in `settings` is a layer."""
    volumes: dict[Recipe, Volume] = {}

    @cache
    def recipe_of(one: Any) -> Recipe:
        volume, recipe = volume_of(one), origins.recipe_of(one)
        volumes[recipe] = volume
        return recipe

    references = {
        name: recipe_of(settings[name]) for name in settings if operation.options[name].kind is Volume
    }
    step = Step(operation, recipe_of(layer), {**settings, **references})
    placement, dims = Placement.beside(layer, settings.get("like")), viewer.dims
    if settings.get("straighten"):
        placement = replace(placement, frame=None)
    screen = Screen.of(viewer, placement.units)

    def snapshot(one: Any, its_step: Step) -> Snapshot:
        volume = volumes[recipe_of(one)]
        inherited = ("contrast_limits", "colormap", "gamma", "rgb") if volume.kind == "image" else ()
        look = {name: getattr(one, name) for name in ("axis_labels", *inherited)}
        look["name"] = operation.layer_name(one.name, settings)
        reach = tuple(getattr(one, "contrast_limits_range", ()))
        source = weakref.ref(one)
        return Snapshot(
            its_step, volumes, source, volume, look, reach, placement, screen, lambda: dims.ndisplay == 3
        )

    if mask in (None, layer):
        return [snapshot(layer, step)]
    return [snapshot(layer, step), snapshot(mask, step.for_mask(recipe_of(mask), volumes, interpolation))]
