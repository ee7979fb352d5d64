"""Series whose order, or whose slices' places, only their lesser tags give."""

import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from napari_interp import read
from napari_interp._io.files import load
from napari_interp._io.recognition import one_per_volume
from napari_interp._samples.synthetic_dicom import write_series
from napari_interp._spatial.description import Axis
from tests.io.scans import assert_matches_itk, assert_same, noise, position
from tests.io.test_dicom import at_heights, change, group

JUMBLED = [0, 1, 2, 2, 0, 1]
"""The time point of each instance, at two positions."""


@pytest.mark.parametrize(
    ("series", "axis"),
    [
        ({"ContentTime": ["105958", "110000.5", "110003"]}, Axis("time", 2.5)),
        ({"ContentTime": ["235958", "000000", "000002"]}, Axis("time", 2)),
        ({"ContentTime": ["235958", "000000", "000002"], "ContentDate": ["20201231"] * 3}, Axis("time", 2)),
        (
            {"ContentTime": ["12", "12", "12"], "ContentDate": ["20201231", "20210101", "20210102"]},
            Axis("time", 86400),
        ),
        ({"ContentTime": ["1000", "1001", "1002"], "AcquisitionTime": ["0959"] * 3}, Axis("time", 60)),
        (
            {"ContentTime": ["1002", "1001", "1000"], "AcquisitionTime": ["235959", "0000", "000001"]},
            Axis("time", 1),
        ),
        ({"AcquisitionDateTime": ["20201231235957", "20210101000000", "20210101000003"]}, Axis("time", 3)),
        ({"NominalPercentageOfCardiacPhase": [0.0, 40.0, 80.0]}, Axis("time")),
        ({"InversionTime": [900, 100, 300]}, Axis("channel")),
    ],
)
def test_jumbled_repeats_are_ordered_by_whatever_tells_them_apart(tmp_path, series, axis):
    paths = at_heights(tmp_path, [0, 0, 0, 2, 2, 2], JUMBLED)
    for path, time in zip(paths, JUMBLED):
        change(path, **{keyword: values[time] for keyword, values in series.items()})
    volume = read(tmp_path)
    assert volume.data[..., 0, 0].tolist() == [[0, 0], [1, 1], [2, 2]]
    assert volume.description.axes == (axis,)


def test_jumbled_frames_are_ordered_by_their_own_times(tmp_path):
    (path,) = at_heights(tmp_path, [0])
    frames = [
        group(
            PlanePositionSequence={"ImagePositionPatient": [0, 0, index // 3]},
            FrameContentSequence={"FrameAcquisitionDateTime": f"2020010112000{time}"},
        )
        for index, time in enumerate(JUMBLED)
    ]
    change(path, PerFrameFunctionalGroupsSequence=frames, NumberOfFrames=6, RescaleIntercept=0)
    change(path, PixelData=np.repeat(JUMBLED, 20).astype("<u2").tobytes())
    assert read(path).data[..., 0, 0].tolist() == [[0, 0], [1, 1], [2, 2]]


@pytest.mark.parametrize("height", [-1, 1, 40])
def test_a_localiser_parallel_to_its_series_is_left_out(tmp_path, height):
    scout, *paths = at_heights(tmp_path, [height, 0, 1, 2], [99, 0, 1, 2])
    change(scout, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    for opened in (tmp_path, paths[0]):
        with pytest.warns(UserWarning, match="1 of its images are left out"):
            assert read(opened).data[:, 0, 0].tolist() == [0, 1, 2]
    assert load(scout).volume.data[:, 0, 0].tolist() == [99]
    assert one_per_volume([scout, *paths]) == [scout, paths[0]]


def old_multi_frame(folder, **values):
    """One file with every slice of `noise()`, and the position of only the first."""
    path = shutil.copy(write_series(noise(), folder / "slices")[0], folder / "frames")
    change(path, NumberOfFrames=5, PixelData=noise().data.astype("<u2").tobytes(), RescaleIntercept=0)
    change(path, **values)
    return path


def test_an_old_multi_frame_file_is_read_as_simpleitk_reads_it(tmp_path):
    tags = pydicom.dcmread(path := old_multi_frame(tmp_path, SpacingBetweenSlices=2.5, SliceThickness=9))
    assert_same(read(path), noise())
    tags.SOPClassUID = tags.file_meta.MediaStorageSOPClassUID = uid.MRImageStorage
    tags.save_as(path)
    assert_matches_itk(read(path), sitk.ReadImage(path))


def test_an_old_multi_frame_file_that_runs_against_its_normal(tmp_path):
    for values in ({"SpacingBetweenSlices": -2.5}, {"SliceLocationVector": [10, 7.5, 5, 2.5, 0]}):
        volume = read(old_multi_frame(tmp_path, **values))
        np.testing.assert_array_equal(volume.data, noise().data[::-1])
        np.testing.assert_allclose(position(volume, (0, 1, 2)), position(noise(), (-4, 1, 2)), atol=1e-4)


@pytest.mark.parametrize("values", [{}, {"SpacingBetweenSlices": 2.5, "FrameIncrementPointer": 0x00181063}])
def test_frames_that_may_be_a_loop_in_time_are_not_stacked(tmp_path, values):
    with pytest.raises(ValueError, match="one position for all its frames"):
        read(old_multi_frame(tmp_path, **values))
