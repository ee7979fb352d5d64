"""A saved recipe as a function, for a data loader."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._io.contents import no_progress
from napari_interp._io.errors import PathLike, checked_path, existing_path, reading
from napari_interp._recipes import saving
from napari_interp._recipes.preparing import Preparation
from napari_interp._recipes.replay import Shared, read_shared
from napari_interp._recipes.roles import CaseInput
from napari_interp._recipes.saved import SavedRecipe
from napari_interp._recipes.stored_settings import FIRST_VISIT
from napari_interp._recipes.trial import checked_by_trial
from napari_interp._spatial.volume import Volume, is_lazy


def read_recipe(path: PathLike) -> "Preparer":
    """Read a saved recipe as a function that prepares one case, with the voxels that `run` would write.

    The file is plain data, and no code in it is run. The function can be pickled, so it works in the workers
    of a PyTorch DataLoader.

    Parameters
    ----------
    path : str or Path
        A recipe's JSON file, from **Save recipe** in the viewer or from `--recipe`.

    Returns
    -------
    callable
        `prepare(scan)` returns a Volume, and `prepare(scan, mask)` returns the two, on one grid. Each
        argument is a Volume or a path. For several scans or masks, give a list or a dict, and the results
        come back in the same form. Masks are never blended, filtered, clipped or normalised. What `run` would
        flag gives a warning. A recipe that registers onto the first visit also needs `first_visit=`, which is
        that visit's scan, or a list of its scans and masks.

    Raises
    ------
    ValueError
        If the file is no recipe, or one of its steps could work on no volume.

    Examples
    --------
    >>> import json, pathlib, tempfile
    >>> import numpy as np
    >>> import napari_interp as ni
    >>> steps = [{"operation": "crop", "settings": {"around": "mask"}}]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "recipe.json")
    ...     _ = path.write_text(json.dumps({"format": "napari-interp recipe", "version": 2, "steps": steps}))
    ...     prepare = ni.read_recipe(path)
    >>> ct = ni.Volume(np.int16([[[-1000, 40, 60, -1000]]]), np.eye(4))
    >>> scan, mask = prepare(ct, ni.Volume([[[0, 1, 2, 0]]], ct.affine, "labels"))
    >>> scan.data.ravel().tolist(), mask.data.ravel().tolist()
    ([40, 60], [1, 2])
    """
    recipe = saving.read_recipe(path)
    with reading(existing_path(path)):
        checked_by_trial(recipe)
    folder = existing_path(path).absolute().parent
    return Preparer(saving.as_json(recipe, folder), folder.resolve())


@dataclass(frozen=True, repr=False)
class Preparer:
    """A recipe's steps. Only their text is pickled, and each process reads the files that they name once."""

    text: str
    folder: Path

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.text, self.folder)

    def __repr__(self) -> str:
        return f"<recipe: {'; '.join(map(str, self._recipe.steps))}>"

    @cached_property
    def _recipe(self) -> SavedRecipe:
        return saving.from_json(self.text, self.folder)

    @cached_property
    def _shared(self) -> Shared:
        return read_shared(self._recipe)

    def __call__(self, scan: Any, mask: Any = None, *, first_visit: Any = None) -> Any:
        """Return the prepared scan or, if a mask is given, both."""
        scans = _sources("scan", scan, is_mask=self._recipe.kind == "labels")
        masks = {} if mask is None else _sources("mask", mask, is_mask=True)
        if not scans:
            raise ValueError(f"scan is {scan!r}; give at least one scan")
        sources, first = [*scans.values(), *masks.values()], self._first_visit(first_visit, scans)
        case = Preparation(self._recipe, self._shared, sources, no_progress, first)
        results, notes = {}, []
        for outcome in case.outcomes():
            results[outcome.before.source] = _for_a_tensor(outcome.after)
            notes += [f"{outcome.before.source.name}: {note}" for note in outcome.before.scan.notes]
        for note in (*notes, *case.flags, *case.notes):
            warnings.warn(note, UserWarning, stacklevel=2)
        prepared = _in_form_of(scan, scans, results)
        return prepared if mask is None else (prepared, _in_form_of(mask, masks, results))

    def _first_visit(self, given: Any, scans: dict[Any, CaseInput]) -> list[CaseInput]:
        """Return the files of the first visit, or none if the case is that visit."""
        if not self._recipe.registration_onto(FIRST_VISIT):
            if given is not None:
                raise ValueError("first_visit is given, but no step of the recipe registers onto it")
            return []
        if given is None:
            raise ValueError(
                "the recipe registers onto the patient's first visit; give that scan as first_visit"
            )
        first = list(_sources("first_visit", given, is_mask=False).values())
        is_itself = any(_is_same(one.origin, scan.origin) for one in first for scan in scans.values())
        return [] if is_itself else first


def _is_same(one: Path | Volume, other: Path | Volume) -> bool:
    return (
        one.resolve() == other.resolve()
        if isinstance(one, Path) and isinstance(other, Path)
        else one is other
    )


def _sources(argument: str, given: Any, *, is_mask: bool) -> dict[Any, CaseInput]:
    """Return a source for each volume of an argument, by its key or its place."""
    if isinstance(given, Mapping):
        items = [(key, str(key), one) for key, one in given.items()]
    elif isinstance(given, list | tuple):
        items = [(place, "", one) for place, one in enumerate(given)]
    else:
        items = [(None, "", given)]
    sources = {}
    for key, name, one in items:
        where = argument if key is None else f"{argument}[{key!r}]"
        if not isinstance(one, Volume | str | os.PathLike):
            raise TypeError(f"{where} is a {type(one).__name__}; give a path, or Volume(data, affine)")
        origin = one if isinstance(one, Volume) else checked_path(one)
        name = name or (where if isinstance(origin, Volume) else origin.name)
        sources[key] = CaseInput(name, origin, "mask" if is_mask else "scan", is_settled=is_mask)
    return sources


def _for_a_tensor(volume: Volume) -> Volume:
    """PyTorch refuses a flipped view, and warns of a file that is mapped read-only."""
    return (
        volume
        if is_lazy(volume.data)
        else replace(volume, data=np.require(volume.data, requirements=["C", "W"]))
    )


def _in_form_of(given: Any, sources: dict[Any, CaseInput], results: dict[CaseInput, Volume]) -> Any:
    by_key = {key: results[source] for key, source in sources.items()}
    if isinstance(given, Mapping):
        return by_key
    return list(by_key.values()) if isinstance(given, list | tuple) else by_key[None]
