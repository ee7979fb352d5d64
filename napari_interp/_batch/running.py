"""Check a run before it starts, and then keep a few of its cases under way."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from napari_interp._batch.finding import find_volumes
from napari_interp._batch.ledger import LEDGER, Entry, digest_of, file_digest, key_of
from napari_interp._batch.pairing import Case, cases_of
from napari_interp._batch.report import write_reports
from napari_interp._batch.rows import Row, gravest_first
from napari_interp._batch.work import Work
from napari_interp._io.errors import reading
from napari_interp._io.files import has_volume_suffix
from napari_interp._io.transforms.reading import files_behind
from napari_interp._kernels.choosing import import_before_threads
from napari_interp._kernels.threads import sharers, thread_count
from napari_interp._recipes.saved import SavedRecipe
from napari_interp._recipes.saving import as_json, read_recipe
from napari_interp._recipes.trial import checked_by_trial

REPORTS = ("report.html", "report.csv")
_FEWEST_TASKS = 64
"""A cluster is given at least this many cases at once, so that workers which join later find some."""


def _usual_jobs() -> int:
    """Two cases at least, so that one computes while the other waits for its files. Each takes memory."""
    return min(max(thread_count(), 2), 4)


def _recipe_key(recipe: SavedRecipe, folder: Path) -> str:
    """It changes with the steps and with the files that they name, but not with the layout of the JSON."""
    files = [file for path in recipe.files for file in files_behind(path)]
    digests = [
        digest_of(file) if file.is_dir() or has_volume_suffix(file) else file_digest(file) for file in files
    ]
    return key_of(as_json(recipe, folder), *digests)


def _identity(path: Path) -> tuple[int, int] | None:
    """What two names of one file share, whether through a link or by another spelling."""
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def _check_outputs(cases: list[Case], other_inputs: list[Path], out: Path, *, replaces: bool) -> None:
    """Refuse to write over an input or into one, and over files that no run has made unless it `replaces`."""
    members = [member for case in cases for member in case.members]
    inputs = {_identity(path): path for path in (*other_inputs, *(member.path for member in members))}
    inputs.pop(None, None)
    names = [member.output.as_posix() for case in cases if case.scan for member in case.members]
    outputs = [out / name for name in (*names, *REPORTS)]
    for output in outputs:
        for place in (output, *output.resolve().parents):
            if source := inputs.get(_identity(place)):
                does = "replace" if place is output else "lie inside"
                raise ValueError(f"{output} would {does} the input {source}; give --out a folder of its own")
    if out.exists() and not out.is_dir():
        raise NotADirectoryError(f"{out} is a file; give --out a folder")
    strangers = [name for name in names if not Entry(out, name).exists]
    for name in () if replaces else (*strangers, *(() if (out / LEDGER).is_dir() else REPORTS)):
        if (out / name).exists():
            raise FileExistsError(
                f"{out / name} exists, and no run made it; choose another folder, or add --force"
            )


class _Stopped(Exception):
    """Raised inside a case that is under way, when the run has been interrupted."""


@dataclass(frozen=True)
class Run:
    """A recipe and its cases, of which all that can be refused beforehand has been."""

    work: Work
    cases: list[Case]
    title: str

    @classmethod
    def checked(
        cls,
        path: Path,
        given: list[Path],
        out: Path,
        *,
        masks: Sequence[Path] = (),
        suffix: str | None = None,
        force: bool = False,
    ) -> "Run":
        """`path` is the recipe's. Nothing is written yet."""
        recipe, out = read_recipe(path), out.absolute()
        with reading(path):
            work = Work(recipe, checked_by_trial(recipe), _recipe_key(recipe, path.parent), out, force)
        found = find_volumes(given) + find_volumes(list(masks), as_masks=True)
        cases = cases_of(found, pairs=recipe.kind == "image", suffix=suffix)
        if not cases:
            raise ValueError(
                f"there is no volume in {', '.join(map(str, given))}; give scans, or their folder"
            )
        if (
            recipe.needs_mask
            and recipe.kind == "image"
            and not any(case.scan and case.mask for case in cases)
        ):
            raise ValueError(
                "the recipe needs each case's mask, and no scan has one; name them as case7.nii.gz and "
                "case7_mask.nii.gz, or give their folder as --masks"
            )
        _check_outputs(cases, [path, *recipe.files], out, replaces=force)
        return cls(work, cases, path.name)

    def on_threads(
        self, jobs: int = 0, check: Callable[[], object] = lambda: None
    ) -> Generator[Row, None, None]:
        """Yield each row as its case ends. `check` is called often, on any thread, and may raise to stop.

        Reading, computing and writing all let go of the GIL, so those of different cases overlap.
        """
        jobs, stopped = min(jobs or _usual_jobs(), len(self.cases)), threading.Event()

        def progress(share: float) -> None:
            check()
            if stopped.is_set():
                raise _Stopped

        import_before_threads()
        with ThreadPoolExecutor(jobs, "napari-interp case", sharers.set, (jobs,)) as threads:
            try:
                for row in self._rows(threads, partial(self.work, progress=progress), jobs):
                    check()
                    yield row
            finally:
                stopped.set()

    def on_cluster(self, client: Any) -> Generator[Row, None, None]:
        """Each case is one task, whose worker reads and writes the files itself."""
        at_once = max(_FEWEST_TASKS, 2 * sum(client.nthreads().values()))
        yield from self._rows(client.get_executor(pure=False), self.work, at_once)

    def _rows(self, executor: Executor, call: Callable[[Case], Row], at_once: int) -> Iterator[Row]:
        (self.work.out / LEDGER).mkdir(parents=True, exist_ok=True)
        waiting, under_way = iter(self.cases), dict[Future[Row], Case]()
        while True:
            under_way |= {
                executor.submit(call, case): case for case in islice(waiting, at_once - len(under_way))
            }
            if not under_way:
                return
            for future in wait(under_way, return_when=FIRST_COMPLETED).done:
                case, error = under_way.pop(future), future.exception()
                # A case's own errors are in its row. This one is a cluster's, such as a worker that died.
                yield self.work.failure(case, error) if error else future.result()

    def report(self, rows: list[Row]) -> list[Row]:
        """Write both reports, and return the rows as they stand there."""
        by_name = {row.name: row for row in rows}
        rows = gravest_first([by_name[case.name] for case in self.cases])
        write_reports(rows, self.work.recipe, self.title, self.work.out)
        return rows
