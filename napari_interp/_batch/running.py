"""Check a run before it starts, and then keep a few of its cases under way."""

import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from napari_interp._batch.ledger import LEDGER, digest_of, file_digest, key_of
from napari_interp._batch.pairing import Case
from napari_interp._batch.rows import Row
from napari_interp._batch.work import Work
from napari_interp._io.files import has_volume_suffix
from napari_interp._kernels.threads import thread_count
from napari_interp._recipes.saved import SavedRecipe
from napari_interp._recipes.saving import as_json

REPORTS = ("report.html", "report.csv")
_FEWEST_TASKS = 64
"""A cluster is given at least this many cases at once, so that workers which join later find some."""


def usual_jobs() -> int:
    """Two cases at least, so that one computes while the other waits for its files. Each takes memory."""
    return min(max(thread_count(), 2), 4)


def recipe_key(recipe: SavedRecipe, folder: Path) -> str:
    """It changes with the steps and with the files that they name, but not with the layout of the JSON."""
    digests = [
        digest_of(path) if path.is_dir() or has_volume_suffix(path) else file_digest(path)
        for path in recipe.files
    ]
    return key_of(as_json(recipe, folder), *digests)


def _identity(path: Path) -> tuple[int, int] | None:
    """What two names of one file share, whether through a link or by another spelling."""
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def check_outputs(cases: list[Case], other_inputs: list[Path], out: Path, *, replaces: bool) -> None:
    """Refuse to write over an input or into one, and over files that no run has made unless it `replaces`."""
    members = [member for case in cases for member in case.members]
    inputs = {_identity(path): path for path in (*other_inputs, *(member.path for member in members))}
    inputs.pop(None, None)
    names = [str(member.output) for case in cases if case.scan for member in case.members]
    outputs = [out / name for name in (*names, *REPORTS)]
    for output in outputs:
        for place in (output, *output.resolve().parents):
            if source := inputs.get(_identity(place)):
                does = "replace" if place is output else "lie inside"
                raise ValueError(f"{output} would {does} the input {source}; give --out a folder of its own")
    if not (replaces or (out / LEDGER).is_dir()) and (taken := next(filter(Path.exists, outputs), None)):
        raise FileExistsError(f"{taken} exists, and no run made it; choose another folder, or add --force")


class _Stopped(Exception):
    """Raised inside a case that is under way, when the run has been interrupted."""


def rows_on_threads(work: Work, cases: list[Case], jobs: int) -> Generator[Row, None, None]:
    """Reading, computing and writing all let go of the GIL, so those of different cases overlap."""
    stopped = threading.Event()

    def check(share: float) -> None:
        if stopped.is_set():
            raise _Stopped

    with ThreadPoolExecutor(jobs, "napari-interp case") as threads:
        try:
            yield from _rows(threads, partial(work, progress=check), work, cases, jobs)
        finally:
            stopped.set()


def rows_on_cluster(work: Work, cases: list[Case], client: Any) -> Generator[Row, None, None]:
    """Each case is one task, whose worker reads and writes the files itself."""
    at_once = max(_FEWEST_TASKS, 2 * sum(client.nthreads().values()))
    yield from _rows(client.get_executor(pure=False), work, work, cases, at_once)


def _rows(
    executor: Executor, call: Callable[[Case], Row], work: Work, cases: list[Case], at_once: int
) -> Iterator[Row]:
    """Yield each row as its case ends."""
    waiting, under_way = iter(cases), dict[Future[Row], Case]()
    while True:
        under_way |= {executor.submit(call, case): case for case in islice(waiting, at_once - len(under_way))}
        if not under_way:
            return
        for future in wait(under_way, return_when=FIRST_COMPLETED).done:
            case, error = under_way.pop(future), future.exception()
            # A case's own errors are in its row. This one is a cluster's, such as a worker that died.
            yield work.failure(case, error) if error else future.result()
