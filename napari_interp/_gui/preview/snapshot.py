"""A step on a layer: read on the GUI thread, and turned into a `Result` on a worker."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
from napari.utils.notifications import show_warning

from napari_interp._core.arrays import Array, Box
from napari_interp._core.sizes import format_bytes, format_shape
from napari_interp._core.threads import Progress
from napari_interp._core.values import glimpse, value_range
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.caches import LayerCache, cache_of
from napari_interp._gui.layers.meaning import described_keywords, unit_of
from napari_interp._gui.layers.placement import Placement, with_own
from napari_interp._gui.layers.thinning import fits_in_3d
from napari_interp._gui.layers.view import Screen
from napari_interp._gui.layers.volumes import data_of, volume_of
from napari_interp._gui.preview.fills import sampled_fills
from napari_interp._gui.preview.results import Result
from napari_interp._gui.preview.slices import SliceArray, SliceComputer, check_slices
from napari_interp._gui.qt.messages import Remark
from napari_interp._gui.session import LayerId, id_of
from napari_interp._recipes.operation import Operation
from napari_interp._recipes.options import Settings
from napari_interp._recipes.steps import Recipe, Step, parts_of
from napari_interp._render.display import own_contrast
from napari_interp._spatial.interpolations import DEFAULT_INTERPOLATION
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.summary import format_spacing
from napari_interp._spatial.volume import Volume, is_lazy

_ON_DEMAND = Remark("Its slices are computed on demand.")
_ONLY_2D = Remark("It is too large to show in 3-D.")


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What a worker needs of the viewer to make a step's layer, since it may touch no layer itself."""

    step: Step
    """The step on the layers as they are. `traced` finds the files and steps behind them."""
    volumes: dict[Recipe, Volume]
    """The voxels of the layers that the step reads."""
    claims: dict[Recipe, origins.Claim]
    source: LayerId
    source_cache: LayerCache
    source_volume: Volume
    source_data: Any
    """The source's own array, by which its cached fills are recognised."""
    look: dict[str, Any]
    """The result's name, and the keywords of the source that it inherits."""
    reach: tuple[float, ...]
    """The range of the source's contrast slider."""
    looks_like_ct: bool
    placement: Placement
    screen: Screen

    @property
    def is_large(self) -> bool:
        """Whether the source must not be read whole."""
        return is_lazy(self.source_volume.data) or not glimpse(self.source_volume.data)[1]

    def planned(self) -> tuple[Self, Plan]:
        """Plan the step. A source too large to search gets a fill from a sample, as a new setting."""
        plan = self._plan()
        if not (plan.finds_fill and self.is_large):
            return self, plan
        # Weights that mix the channels have one fill for all of them.
        leading = replace(plan, finds_fill=False).job.leading
        fills = self._sampled_fills()
        fills = fills.min(axis=tuple(range(len(leading), fills.ndim)))
        if np.ptp(fills):
            # No one setting can say this, so copied code finds the fills for itself.
            plan = replace(plan, finds_fill=False, per_item={**plan.per_item, "fill": fills})
            note = Remark("Each channel's fill is judged from a sample.")
            return self, replace(plan, alerts=(*plan.alerts, note))
        fill = float(fills.min())
        step = replace(self.step, settings={**self.step.settings, "fill": fill})
        plan = step.plan(self.volumes)
        note = Remark(f"The fill is {fill:g}, as judged from a sample.")
        return replace(self, step=step), replace(plan, alerts=(*plan.alerts, note))

    def _plan(self) -> Plan:
        """Plan the step, with the alerts of any earlier step that puts a mask on its scan's grid."""
        first = self.step.source
        if not isinstance(first, Step):
            return self.step.plan(self.volumes)
        earlier = first.plan(self.volumes)
        plan = self.step.plan({**self.volumes, first: earlier.result()})
        return replace(plan, alerts=(*earlier.alerts, *plan.alerts))

    def _sampled_fills(self) -> Array:
        """Return the source's fills, which are cached since a preview plans at every move of a slider."""
        known = self.source_cache.fills
        if known is None or known[0] is not self.source_data:
            known = self.source_cache.fills = self.source_data, sampled_fills(self.source_volume)
        return known[1]

    def apply(self, progress: Progress) -> Result:
        snapshot, plan = self.planned()
        notes = list(plan.alerts)
        if is_lazy(self.source_volume.data):
            # What its slices lose is known only later, and is then told once.
            result = snapshot.sliced(replace(plan, on_loss=cache(show_warning)))
            notes += [_ON_DEMAND] if fits_in_3d(plan) else [_ON_DEMAND, _ONLY_2D]
        else:
            data = replace(plan, on_loss=notes.append).run(progress).data
            result = snapshot.result(plan, data, data)
        _, keywords, _ = origins.fingerprinted((result.data, result.keywords, result.kind))
        (step,) = traced([snapshot])
        origin = replace(result.origin, recipe=step)
        return replace(result, keywords=keywords, origin=origin, notes=tuple(notes))

    def sliced(self, plan: Plan) -> Result:
        """Return a result that is computed slice by slice. It starts with the slice on screen."""
        check_slices(plan.shape)
        slices = SliceComputer(plan.compute, self.screen_box(plan))
        data = SliceArray(plan.shape, plan.dtype, slices, in_3d=fits_in_3d(plan))
        return self.result(plan, data, slices.shown[1])

    def _placement_of(self, plan: Plan) -> Placement:
        """Place a result. It has its source's sliders, unless the operation changed the leading axes."""
        axes = plan.description.axes
        return self.placement if axes == plan.source.description.axes else self.placement.with_axes(axes)

    def screen_box(self, plan: Plan) -> Box:
        return self.screen.box(self._placement_of(plan), plan.geometry, plan.shape[:-3])

    def result(self, plan: Plan, data: Any, values: Array) -> Result:
        """Make the result that holds `data`. `values` are those of its voxels that are known already."""
        kind, reach, look = plan.kind, self.reach, self.look
        if plan.gives_labels:
            reach, look = (), {"name": look["name"]}
        keywords = self._placement_of(plan).keywords(plan.geometry) | look
        keywords = described_keywords(keywords, plan.description, plan.dtype if kind == "labels" else None)
        if not plan.keeps_intensity:
            keywords["contrast_limits"], reach = own_contrast(values), value_range(values)
        origin = origins.Origin(self.step, plan, self.source)
        is_ct = self.looks_like_ct and plan.keeps_intensity and not plan.gives_labels
        return Result(data, with_own(keywords, range=list(reach), looks_like_ct=is_ct), kind, origin)


def applied_in_turn(snapshots: list[Snapshot], progress: Progress) -> list[Result]:
    results: list[Result] = []
    for snapshot in snapshots:
        results.append(snapshot.apply(lambda share: progress((len(results) + share) / len(snapshots))))
    return results


def size_text(plan: Plan) -> str:
    """The shape, spacing and memory of a result that is yet to be made."""
    memory = "computed on demand" if is_lazy(plan.source.data) else format_bytes(plan.nbytes)
    return f"{format_shape(plan.shape)} at {format_spacing(plan.geometry)}, {memory}"


def traced(snapshots: list[Snapshot]) -> list[Step]:
    """Trace the snapshots' steps back to their files, through unchanged layers. Masks are read whole."""
    first = snapshots[0]
    read = parts_of(*(snapshot.step for snapshot in snapshots))
    claims = {layer: claim for layer, claim in first.claims.items() if layer in read}
    behind = {layer: claim.recipe for layer, claim in claims.items() if claim.holds_for(first.volumes[layer])}
    return [snapshot.step.with_inputs(behind) for snapshot in snapshots]


def take_snapshots(
    viewer: Any,
    layer: Any,
    operation: Operation,
    settings: Settings,
    mask: Any = None,
    interpolation: str = DEFAULT_INTERPOLATION["labels"],
) -> list[Snapshot]:
    """Snapshot a step on a layer, and on a mask that goes along. A volume in `settings` is a layer."""
    volumes: dict[Recipe, Volume] = {}
    claims: dict[Recipe, origins.Claim] = {}

    @cache
    def recipe_of(one: Any) -> Recipe:
        volume = volume_of(one)
        recipe = origins.as_it_is(one, volume)
        volumes[recipe] = volume
        if claim := origins.claim_of(one, volume):
            claims[recipe] = claim
        return recipe

    references = {
        name: recipe_of(settings[name]) for name in settings if operation.options[name].kind is Volume
    }
    step = Step(operation, recipe_of(layer), {**settings, **references}, mask_interpolation=interpolation)
    grid = settings.get(operation.grid_option, layer)

    def snapshot(one: Any, its_step: Step) -> Snapshot:
        volume, placement = volumes[recipe_of(one)], Placement.beside(one, grid)
        if settings.get("straighten"):
            placement = replace(placement, frame=None)
        inherited = ("contrast_limits", "colormap", "gamma", "rgb") if volume.kind == "image" else ()
        look = {name: getattr(one, name) for name in inherited}
        look["name"] = operation.layer_name(one.name, its_step.settings)
        reach = tuple(map(float, one.contrast_limits_range)) if inherited else ()
        _, is_ct = unit_of(one)
        return Snapshot(
            its_step,
            volumes,
            claims,
            source=id_of(one),
            source_cache=cache_of(one),
            source_volume=volume,
            source_data=data_of(one),
            look=look,
            reach=reach,
            looks_like_ct=is_ct,
            placement=placement,
            screen=Screen.of(viewer),
        )

    if mask in (None, layer):
        return [snapshot(layer, step)]
    return [snapshot(layer, step), snapshot(mask, step.for_mask(recipe_of(mask), volumes))]
