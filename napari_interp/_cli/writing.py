"""Write a command's results: all of them or none, and never in the place of other work."""

import argparse
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from os.path import abspath, realpath
from pathlib import Path

from napari_interp._cli import session
from napari_interp._core.errors import EXPECTED
from napari_interp._io.atomic import partial_beside, real_path, remove
from napari_interp._io.files import check_destination, load, save
from napari_interp._io.recognition import format_by_name, is_whole_volume
from napari_interp._spatial.orientation import patient_axes, reorient
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.statistics import is_blank
from napari_interp._spatial.volume import Volume, is_lazy

Outputs = Sequence[tuple[Path, Path]]
"""For the image, and then for a mask that goes with it, the file that is read and the one that is written."""


def _streams(path: Path) -> bool:
    return format_by_name(path) == "ome_zarr"


def check_outputs(outputs: Outputs, args: argparse.Namespace, also_read: Sequence[Path] = ()) -> None:
    """Refuse an output now, and not after a long computation. With --force, a file may replace its source."""
    if args.output_orientation not in (None, session.STORED):
        patient_axes("--output-orientation", args.output_orientation)
    if len({realpath(output) for _, output in outputs}) < len(outputs):
        raise ValueError(f"{outputs[-1][1]} would replace the image's own output; give the mask another name")
    inputs = {realpath(path): f"the input {path}" for path in also_read}
    inputs |= {realpath(path): f"the {role} {path}" for role, (path, _) in zip(("image", "mask"), outputs)}
    for source, output in outputs:
        check_destination(output, args.source_series)
        _check_not_an_input(source, output, inputs)
        session.refuse_existing(output, args.force)
        if args.scheduler is not None and not _streams(output):
            raise ValueError(f"{output}: a cluster writes chunks in parallel, so OUT must end in .ome.zarr")


def check_apart(outputs: Sequence[Path], extras: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse two outputs of one name, and `extras`, such as a transform, that would replace any input."""
    places = [realpath(output) for output in (*outputs, *extras)]
    for output in (*outputs, *extras):
        if places.count(realpath(output)) > 1:
            raise ValueError(f"{output} is named for two of the results; give each a name of its own")
    for output in extras:
        _check_not_an_input(Path(), output, {realpath(path): f"the input {path}" for path in inputs})


def _check_not_an_input(source: Path, output: Path, inputs: Mapping[str, str]) -> None:
    same_name = abspath if output.is_symlink() else realpath
    if realpath(output) in inputs and same_name(output) != same_name(source):
        link = ", to which it is a link" if output.is_symlink() else ""
        raise ValueError(
            f"writing {output} would replace {inputs[realpath(output)]}{link}; choose another name"
        )


def _check_not_emptied(output: Path, result: Volume) -> None:
    if not output.exists() or not is_blank(result):
        return
    try:
        if is_blank(load(output, kind=result.kind).volume):
            return
    except EXPECTED:
        pass  # A file that we cannot read may still be someone's work.
    raise ValueError(
        f"{output} would be replaced by an empty result, so nothing was written; check that the files "
        "overlap and that the settings suit them, or give the result a new name"
    )


def _result(plan: Plan, output: Path, on_cluster: bool) -> Volume:
    if on_cluster and not is_lazy(plan.source.data):
        session.warn(
            ["the input is sent to the cluster whole; workers read OME-Zarr, .nii and .npy in parts"]
        )
    if _streams(output):
        return plan.lazy()
    with session.progress_bar("computing") as progress:
        return plan.result(progress)


def _can_be_undone(output: Path) -> bool:
    """Say whether a write changes one file only, or makes a new store."""
    return is_whole_volume(output) or (_streams(output) and not os.path.lexists(output))


@contextmanager
def undone_on_failure(output: Path) -> Iterator[None]:
    target = real_path(output)
    with partial_beside(target) as kept:
        if target.exists():
            shutil.copy2(target, kept)
        try:
            yield
        except BaseException:
            if kept.exists():
                kept.replace(target)
            else:
                remove(target)
            raise


def _write_all(results: Mapping[Path, Volume], source: Path | None) -> None:
    """Write the results. Each write is atomic, so only those before the last may need undoing."""
    # A mask goes first, since it is the cheaper to keep a copy of.
    order = sorted(results, key=_can_be_undone)[::-1]
    notes = {}
    with ExitStack() as undoing:
        for output in order:
            if output != order[-1] and _can_be_undone(output):
                undoing.enter_context(undone_on_failure(output))
            with session.progress_bar("writing") as progress:
                notes[output] = save(results[output], output, progress, source=source)
    for output in results:
        session.warn(notes[output], output)


def process(
    args: argparse.Namespace,
    outputs: Outputs,
    make: Callable[[], Sequence[Plan | Volume]],
    review: Callable[[list[Volume]], None] | None = None,
) -> list[Volume]:
    """Write what `make` reads or plans to the checked outputs, and return it as it was written.

    `review` is shown all the results before any is written.
    """
    with session.cluster_client(args.scheduler) as client:
        results = {}
        for one, (_, output) in zip(make(), outputs):
            results[output] = _result(one, output, bool(client)) if isinstance(one, Plan) else one
            _check_not_emptied(output, results[output])
        if review:
            review(list(results.values()))
        if args.output_orientation:
            results = {output: reorient(one, args.output_orientation) for output, one in results.items()}
        _write_all(results, args.source_series)
    return list(results.values())
