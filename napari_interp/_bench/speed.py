"""Against the peers, and our own forms against each other."""

import itertools
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from napari_interp import functional
from napari_interp._bench.measuring import Lines, Scale, disagreement, heading, ms, once, row
from napari_interp._bench.peers import NAMES, as_array
from napari_interp._bench.works import SHAPE, SIZES, works
from napari_interp._core.arrays import Array, Shape
from napari_interp._core.threads import run_tasks, thread_count
from napari_interp._kernels.backend import installed_backends
from napari_interp._kernels.job import Job
from napari_interp._kernels.separable import Separable
from napari_interp._spatial.filtering import plan_gaussian
from napari_interp._spatial.resizing import plan_resize
from napari_interp._spatial.volume import Volume

WINDOWS = (4, 8, 16, 32, 64, 128)


def _check(name: str, ours: Array, theirs: Any, tolerance: float = 1e-3, where: Array | None = None) -> None:
    error = np.abs(as_array(theirs).reshape(ours.shape) - ours)
    worst = float((error if where is None else error[where]).max(initial=0))
    if not worst <= tolerance * np.abs(ours).max():
        raise disagreement(f"{name} differs from our result by {worst:.3g}")


def _fill(like: Array) -> Array:
    """Write new memory once, on as many threads. No work on an array of this size can be faster."""
    out = np.empty(like.size, like.dtype)
    run_tasks([partial(part.fill, 1) for part in np.array_split(out, thread_count())])
    return out


def against_peers(scale: Scale) -> Lines:
    against = "Fastest peer / ours", "Fastest peer / NumPy alone"
    yield from heading("Work, ms", "Ours", "NumPy alone", "Only writing the result", *NAMES, *against)
    for work in works(scale):
        expected = work.ours()
        numpy_alone = partial(work.ours, backend="numpy")
        _check(f"NumPy's {work.name}", expected, numpy_alone())
        peers = {name: peer for name, peer in work.peers().items() if peer}
        for name, peer in peers.items():
            where = None if peer.agrees_at_edges or work.interior is None else work.interior()
            _check(f"{name}'s {work.name}", expected, peer.call(), peer.tolerance, where)
        others = (peer.call for peer in peers.values())
        ours, alone, floor, *theirs = scale.race(work.ours, numpy_alone, partial(_fill, expected), *others)
        times = dict(zip(peers, theirs))
        ratios = [f"{min(times.values()) / mine:.1f}x" if times else "-" for mine in (ours, alone)]
        of_peers = (ms(times.get(name)) for name in NAMES)
        yield row(work.name, ms(ours), ms(alone), ms(floor), *of_peers, *ratios)


def methods(scale: Scale) -> Lines:
    yield from heading("Work", "Back end", "auto, ms", "Each method, ms", "auto / best")
    with_methods = [work for work in works(scale) if work.methods]
    for work, backend in itertools.product(with_methods, installed_backends()):
        calls = [partial(work.ours, method=method, backend=backend) for method in ("auto", *work.methods)]
        for call in calls:
            _check(work.name, work.ours(), call())
        auto, *each = scale.race(*calls)
        listed = ", ".join(f"{method} {ms(seconds)}" for method, seconds in zip(work.methods, each))
        yield row(work.name, backend, ms(auto), listed, f"{auto / min(each):.2f}")


def pointwise(volume: Array, size: Shape, outputs: list[Shape]) -> list[float]:
    """Resize in the slowest way: every output on its own, with its weights worked out each time."""
    values = []
    for output in outputs:
        taps = []
        for i, n, m in zip(output, volume.shape, size):
            below, share = divmod(max(0.0, (i + 0.5) * n / m - 0.5), 1)
            taps.append(((int(below), 1 - share), (min(int(below) + 1, n - 1), share)))
        values.append(
            sum(a * b * c * volume.item(z, y, x) for (z, a), (y, b), (x, c) in itertools.product(*taps))
        )
    return values


def _dense(volume: Array, operator: Separable) -> Array:
    depth, height, width = (table.window(slice(None))[1].astype(np.float32) for table in operator.tables)
    return np.tensordot(depth, height @ (volume @ width.T), 1)


def _separable(job: Job) -> Separable:
    assert isinstance(job.operator, Separable)
    return job.operator


def ladder(scale: Scale) -> Lines:
    data, size = scale.noise(*SHAPE), scale.shape(*SIZES[0])
    resize = partial(functional.interpolate, data[None, None], size)
    expected = resize()[0, 0]
    some = list(itertools.islice(np.ndindex(size), 0, 20_000))
    _check("pointwise", expected.ravel()[: len(some)], pointwise(data, size, some))
    slowest = once(partial(pointwise, data, size, some)) * expected.size / len(some)
    operator = _separable(plan_resize(Volume(data, np.eye(4)), size=size).job)
    forms = {
        "vectorised": partial(resize, method="gather", backend="numpy"),
        "dense matrix": partial(_dense, data, operator),
        "windowed matrix": partial(resize, method="matrix", backend="numpy"),
    }
    if "compiled" in installed_backends():
        forms["compiled"] = partial(resize, method="gather", backend="compiled")
    yield from heading(f"Trilinear to {scale.text(*SIZES[0])}", "ms", "Pointwise / this")
    yield row(f"pointwise, in Python (scaled up from {len(some)} outputs)", ms(slowest), "1x")
    for name, call in forms.items():
        _check(name, expected, call())
        seconds = scale.seconds(call)
        yield row(name, ms(seconds), f"{slowest / seconds:.0f}x")


def window_sweep(scale: Scale) -> Lines:
    volume = Volume(scale.noise(*SHAPE), np.eye(4))
    resize = partial(plan_resize, volume, method="matrix", backend="numpy")
    plans = {f"trilinear to {scale.text(*size)}": resize(size=scale.shape(*size)) for size in SIZES}
    plans["Gaussian, sigma 2"] = plan_gaussian(volume, sigma=2, method="matrix", backend="numpy")
    yield from heading("Outputs per window, ms", *map(str, WINDOWS), "Chosen by default")
    for name, plan in plans.items():
        operator = _separable(plan.job)
        jobs = (replace(plan.job, operator=replace(operator, window=window)) for window in (*WINDOWS, 0))
        yield row(name, *map(ms, scale.race(*(job.compute for job in jobs))))
