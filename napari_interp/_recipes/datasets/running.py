"""Check a run before it starts, and then keep a few of its cases under way."""

import os
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from napari_interp._core.threads import sharers, thread_count
from napari_interp._io.atomic import replacing, unwinding_before_the_end
from napari_interp._recipes.datasets import guarding
from napari_interp._recipes.datasets.cases import Case
from napari_interp._recipes.datasets.ledger import Entry, is_as_left, state_of
from napari_interp._recipes.datasets.planning import RunRequest, planned
from napari_interp._recipes.datasets.report import write_csv, write_page
from napari_interp._recipes.datasets.results import remove_link
from napari_interp._recipes.datasets.rows import CaseRow, gravest_first
from napari_interp._recipes.datasets.sidecars import carried
from napari_interp._recipes.datasets.work import Work

_FEWEST_TASKS = 64
"""A cluster is given at least this many cases at once, so that workers which join later find some."""


def _usual_jobs() -> int:
    """Return how many cases to run at once: two to four, so that one computes while another reads."""
    return min(max(thread_count(), 2), 4)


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
    sidecars: list[Path]

    @classmethod
    @contextmanager
    def begun(cls, request: RunRequest, out: Path, *, force: bool = False) -> Iterator["Run"]:
        """Check a run. Until the block ends, no other run can write to `out`."""
        plan, out = planned(request), out.absolute()
        cases, work = plan.cases, Work(plan.recipe, plan.shared, plan.recipe_key, out, force)
        other_inputs = [request.recipe, *filter(Path.is_file, request.given), *plan.recipe.files]
        guarding.check_inputs_are_safe(cases, other_inputs, out, registers=plan.recipe.registers)
        guarding.check_not_swapped(cases, out)
        if not force:
            guarding.check_no_strangers(cases, out)
        # The cases' threads get no signal, so this one must stop them and wait while they clean up.
        with unwinding_before_the_end(), guarding.alone_in(out):
            if not force:
                guarding.check_same_inputs(cases, out)
            guarding.remove_debris(cases, out)
            yield cls(work, cases, request.recipe.name, plan.notes, plan.sidecars)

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
        """Write the sidecars and both reports."""
        by_name = {row.name: row for row in rows}
        out = self.work.out
        notes = self.notes + self._carry([case for case in self.cases if not by_name[case.name].error])
        rows = gravest_first([by_name[case.name] for case in self.cases])
        page, table = (
            out / name if self.work.force else guarding.place_for_report(out, name, notes)
            for name in guarding.REPORTS
        )
        _write_entered(out, page.name, partial(write_page, rows, self.work.recipe, self.title, notes))
        _write_entered(out, table.name, partial(write_csv, rows))
        return Report(rows, notes, page)

    def _carry(self, made: list[Case]) -> list[str]:
        """Write the sidecars that go with the results, and return notes on the others."""
        out = self.work.out
        texts, notes = carried(self.sidecars, made)
        for name, text in texts.items():
            path = out / name
            is_input = path.exists() and any(map(path.samefile, filter(Path.exists, self.sidecars)))
            is_ours = self.work.force or is_as_left(Entry(out, name).read(), out, name)
            if is_input or (os.path.lexists(path) and not is_ours):
                notes.append(f"{name} is not as a run left it, so it is kept.")
            else:
                _write_entered(out, name, partial(_write_text, text))
        return notes


def _write_text(text: str, path: Path) -> None:
    with replacing(path) as partial_file:
        partial_file.write_text(text, encoding="utf-8")


def _write_entered(out: Path, name: str, write: Callable[[Path], None]) -> None:
    """Write a report or a sidecar, and enter it in the ledger."""
    remove_link(out / name)
    write(out / name)
    Entry(out, name).write({"left": {name: state_of(out, name)}, "sources": {}})
