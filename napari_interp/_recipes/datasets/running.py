"""Check a run before it starts, and then keep a few of its cases under way."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from napari_interp._core.threads import sharers, thread_count
from napari_interp._io.atomic import unwinding_before_the_end
from napari_interp._io.errors import reading
from napari_interp._io.recognition import has_volume_suffix
from napari_interp._io.transforms.reading import files_behind
from napari_interp._recipes.datasets import guarding
from napari_interp._recipes.datasets.digests import digest_of, file_digest, key_of
from napari_interp._recipes.datasets.finding import find_volumes
from napari_interp._recipes.datasets.ledger import Entry, state_of
from napari_interp._recipes.datasets.pairing import Case, cases_of
from napari_interp._recipes.datasets.report import write_csv, write_page
from napari_interp._recipes.datasets.results import remove_link
from napari_interp._recipes.datasets.rows import CaseRow, gravest_first
from napari_interp._recipes.datasets.work import Work
from napari_interp._recipes.saved import SavedRecipe
from napari_interp._recipes.saving import as_json, read_recipe
from napari_interp._recipes.trial import checked_by_trial

_FEWEST_TASKS = 64
"""A cluster is given at least this many cases at once, so that workers which join later find some."""


def _usual_jobs() -> int:
    """Return how many cases to run at once: two to four, so that one computes while another reads."""
    return min(max(thread_count(), 2), 4)


def _recipe_key(recipe: SavedRecipe, folder: Path) -> str:
    """Return a checksum of the steps and of the files that they name, but not of the JSON's layout."""
    files = [file for path in recipe.files for file in files_behind(path)]
    digests = [
        digest_of(file) if file.is_dir() or has_volume_suffix(file) else file_digest(file) for file in files
    ]
    return key_of(as_json(recipe, folder), *digests)


def _cases_for(
    recipe: SavedRecipe, given: list[Path], masks: list[Path], suffix: str | None, notes: list[str]
) -> list[Case]:
    found = find_volumes(given, notes=notes) + find_volumes(masks, as_masks=True, notes=notes)
    cases = cases_of(found, pairs=recipe.kind == "image", suffix=suffix)
    if not cases:
        refusal = f"there is no volume in {', '.join(map(str, given))}; give scans, or their folder"
        raise ValueError(". ".join([refusal, *notes[:1]]))
    if recipe.needs_mask and recipe.kind == "image" and not any(case.scan and case.mask for case in cases):
        raise ValueError(
            "the recipe needs each case's mask, and no scan has one; name them as case7.nii.gz and "
            "case7_mask.nii.gz, or give their folder as --masks"
        )
    return cases


class _Stopped(Exception):
    """Raised inside a case that is under way, when the run has been interrupted."""


@dataclass(frozen=True)
class Report:
    rows: list[CaseRow]
    """The cases, with the gravest first."""
    notes: list[str]
    """What concerns no one case: files that were left out, and reports that were kept."""
    page: Path


@dataclass(frozen=True)
class Run:
    """A recipe and its cases, of which all that can be refused beforehand has been."""

    work: Work
    cases: list[Case]
    title: str
    notes: list[str]

    @classmethod
    @contextmanager
    def begun(
        cls,
        path: Path,
        given: list[Path],
        out: Path,
        *,
        masks: Sequence[Path] = (),
        suffix: str | None = None,
        force: bool = False,
    ) -> Iterator["Run"]:
        """Check a run of the recipe at `path`. Until the block ends, no other run can write to `out`."""
        recipe, out = read_recipe(path), out.absolute()
        notes: list[str] = []
        with reading(path):
            work = Work(recipe, checked_by_trial(recipe), _recipe_key(recipe, path.parent), out, force)
        cases = _cases_for(recipe, given, list(masks), suffix, notes)
        guarding.check_inputs_are_safe(cases, [path, *recipe.files], out)
        guarding.check_not_swapped(cases, out)
        if not force:
            guarding.check_no_strangers(cases, out)
        # The cases' threads get no signal, so this one must stop them and wait while they clean up.
        with unwinding_before_the_end(), guarding.alone_in(out):
            if not force:
                guarding.check_same_inputs(cases, out)
            guarding.remove_debris(cases, out)
            yield cls(work, cases, path.name, notes)

    def on_threads(
        self, jobs: int = 0, check: Callable[[], object] = lambda: None
    ) -> Generator[CaseRow, None, None]:
        """Yield each row as its case ends. `check` is called often, on any thread, and may raise to stop.

        Reading, computing and writing all let go of the GIL, so those of different cases overlap.
        """
        jobs = min(jobs or _usual_jobs(), len(self.cases))
        stopped = threading.Event()

        def progress(share: float) -> None:
            check()
            if stopped.is_set():
                raise _Stopped

        with ThreadPoolExecutor(jobs, "napari-interp case", sharers.set, (jobs,)) as threads:
            try:
                for row in self._rows(threads, partial(self.work, progress=progress), jobs):
                    check()
                    yield row
            finally:
                stopped.set()

    def on_cluster(self, client: Any) -> Generator[CaseRow, None, None]:
        """Yield each row as its case ends. A case is one task, whose worker reads and writes the files."""
        at_once = max(_FEWEST_TASKS, 2 * sum(client.nthreads().values()))
        yield from self._rows(client.get_executor(pure=False), self.work, at_once)

    def _rows(self, executor: Executor, call: Callable[[Case], CaseRow], at_once: int) -> Iterator[CaseRow]:
        waiting = iter(self.cases)
        under_way = dict[Future[CaseRow], Case]()
        while True:
            for case in islice(waiting, at_once - len(under_way)):
                under_way[executor.submit(call, case)] = case
            if not under_way:
                return
            for future in wait(under_way, return_when=FIRST_COMPLETED).done:
                case, error = under_way.pop(future), future.exception()
                # A case's own errors are in its row. This one is a cluster's, such as a worker that died.
                yield self.work.failure(case, error) if error else future.result()

    def report(self, rows: list[CaseRow]) -> Report:
        """Write both reports."""
        by_name = {row.name: row for row in rows}
        out = self.work.out
        notes = list(self.notes)
        rows = gravest_first([by_name[case.name] for case in self.cases])
        page, table = (
            out / name if self.work.force else guarding.place_for_report(out, name, notes)
            for name in guarding.REPORTS
        )
        _write_entered(page, partial(write_page, rows, self.work.recipe, self.title, notes))
        _write_entered(table, partial(write_csv, rows))
        return Report(rows, notes, page)


def _write_entered(report: Path, write: Callable[[Path], None]) -> None:
    """Write a report, and enter it in the ledger."""
    remove_link(report)
    write(report)
    state = state_of(report.parent, report.name)
    Entry(report.parent, report.name).write({"left": {report.name: state}, "sources": {}})
