"""The work that people do on an int16 scan and its mask, against the fastest peer for each."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from napari_interp._bench import scan_peers
from napari_interp._bench.measuring import Lines, Scale, disagreement, heading, ms, row
from napari_interp._bench.peers import Peers, as_array
from napari_interp._bench.sample import class_scores, many_labels, scan_and_mask, smooth_field
from napari_interp._bench.works import ROTATION
from napari_interp._core.arrays import Array
from napari_interp._spatial.deformations import make_transform
from napari_interp._spatial.masks import labels_in
from napari_interp._spatial.resizing import covering, resample, resize
from napari_interp._spatial.transforms import Affine
from napari_interp._spatial.volume import Volume, geometry_of
from napari_interp._spatial.warping import warp

_ALLOWED_SHARE = 0.002
"""The share of voxels that may get another label from a peer, which breaks ties in its own way."""
_OTHER_METHODS_SHARE = 0.02
"""The same where no peer has our method, and its nearest kin is timed."""


class _ScanWork(NamedTuple):
    name: str
    ours: partial[Volume]
    peers: Peers
    allowed_share: float = _ALLOWED_SHARE


def _works(scale: Scale) -> Iterator[_ScanWork]:
    scan, mask = scan_and_mask(scale)
    source = geometry_of(scan)
    target = covering(source, 1)
    finer = source.world_to_index @ target.affine, target.shape
    to_1_mm = partial(resample, scan, spacing=1, dtype="int16")
    yield _ScanWork("To 1 mm, linear", to_1_mm, {"VTK": scan_peers.vtk(scan.data, *finer, "linear")})
    ours = partial(resample, mask, spacing=1)
    peers: Peers = {"SimpleITK": scan_peers.simple_itk(mask.data, *finer, "vote")}
    yield _ScanWork("Mask to 1 mm, shape", ours, peers, _OTHER_METHODS_SHARE)
    yield _ScanWork("Mask to 1 mm, vote", partial(ours, interpolation="vote"), peers)
    peers = {"VTK": scan_peers.vtk(mask.data, *finer, "nearest")}
    yield _ScanWork("Mask to 1 mm, nearest", partial(ours, interpolation="nearest"), peers)
    many = many_labels(mask)
    # SimpleITK's time grows with the number of labels, and here it would take minutes.
    yield _ScanWork(
        f"{len(labels_in(many.data))} labels to 1 mm, shape", partial(resample, many, spacing=1), {}
    )
    peers = {"SimpleITK": scan_peers.simple_itk(scan.data, *finer, "spline")}
    yield _ScanWork("To 1 mm, spline", partial(to_1_mm, interpolation="spline"), peers)

    scores = class_scores(scale)
    name = f"{len(scores.data)} class scores at {'x'.join(map(str, scores.shape[1:]))}, doubled, to labels"
    peers = {"PyTorch": scan_peers.pytorch_argmax(scores.data)}
    yield _ScanWork(name, partial(resize, scores, scale=2, argmax=True), peers)

    turn = make_transform(scan, rotate=ROTATION)
    assert isinstance(turn, Affine)
    turned = scan.data, source.world_to_index @ turn.matrix @ source.affine, source.shape
    rotation = partial(warp, scan, turn, dtype="int16")
    peers = {"SimpleITK": scan_peers.simple_itk(*turned, "linear"), "VTK": scan_peers.vtk(*turned, "linear")}
    yield _ScanWork("Rotation, linear", rotation, peers)
    peers = {"VTK": scan_peers.vtk(*turned, "cubic")}
    yield _ScanWork("Rotation, cubic", partial(rotation, interpolation="cubic"), peers)
    peers = {"SimpleITK": scan_peers.simple_itk(*turned, "spline")}
    yield _ScanWork("Rotation, spline", partial(rotation, interpolation="spline"), peers)

    field = smooth_field(scale, scan)
    shifts = field.vectors / source.spacing[:, None, None, None]
    steps = field.geometry.spacing / source.spacing
    peers = {"SimpleITK": scan_peers.simple_itk_field(scan.data, shifts, steps)}
    ours = partial(warp, scan, field, dtype="int16")
    yield _ScanWork(f"ITK field of {scale.text(80, 96, 96)}, linear", ours, peers)


def _check(name: str, ours: Volume, theirs: Any, quick: bool, label_share: float) -> None:
    # Each library has an edge rule of its own, so only the middle is compared.
    middle = tuple(slice(n // 3, n - n // 3) for n in ours.shape)
    other: Array = as_array(theirs).reshape(ours.shape)[middle]
    if ours.kind == "labels":
        allowed, allowed_share = 0, 0.05 if quick else label_share
    else:
        # SimpleITK cuts off the fraction where we round, which is up to 1. In a quick run the edges are near.
        allowed, allowed_share = 20 if quick else 1, 0
    share = np.mean(np.abs(other.astype(np.int64) - ours.data[middle]) > allowed)
    if share > allowed_share:
        raise disagreement(f"{name} differs from ours in {share:.2%} of voxels")


def on_scans(scale: Scale) -> Lines:
    our_times = "First call", "Repeated", "NumPy alone"
    against = "Fastest peer", "Its time", "Peer / first", "Peer / repeated"
    yield from heading("Work, ms", *our_times, *against)
    for name, ours, offered, label_share in _works(scale):
        peers = {peer_name: peer for peer_name, peer in offered.items() if peer}
        expected, numpy_alone = ours(), partial(ours, backend="numpy")
        _check(f"NumPy's {name}", expected, numpy_alone().data, scale.quick, _ALLOWED_SHARE)
        for peer_name, peer in peers.items():
            _check(f"{peer_name}'s {name}", expected, peer.call(), scale.quick, label_share)
        mine, alone, *theirs = scale.race(ours, numpy_alone, *(peer.call for peer in peers.values()))
        first = scale.first_call(ours)
        if not peers:
            yield row(name, ms(first), ms(mine), ms(alone), "-", "-", "-", "-")
            continue
        best, peer_name = min(zip(theirs, peers))
        ratios = (f"{best / seconds:.1f}x" for seconds in (first, mine))
        yield row(name, ms(first), ms(mine), ms(alone), peer_name, ms(best), *ratios)
