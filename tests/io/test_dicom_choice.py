"""Which images are read, where a folder or a series holds more than one volume."""

import shutil

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid

from napari_interp import read
from napari_interp._io.errors import ChoiceError
from napari_interp._io.files import load
from napari_interp._io.recognition import one_per_volume
from napari_interp._samples.synthetic_dicom import write_series
from tests.io.scans import assert_same, noise, position
from tests.io.test_dicom import AXIAL, at_heights, change

AXIAL_COSINES = [1, 0, 0, 0, 1, 0]


def without_pixels(beside, name, modality, sop_class):
    tags = pydicom.dcmread(beside, specific_tags=["SeriesInstanceUID", "SOPInstanceUID"])
    tags.Modality = modality
    tags.SOPClassUID = tags.file_meta.MediaStorageSOPClassUID = sop_class
    tags.save_as(path := beside.with_name(name))
    return path


@pytest.mark.parametrize(
    ("modality", "sop_class", "cause"),
    [
        ("RTPLAN", uid.RTPlanStorage, "RT plan"),
        ("SR", uid.BasicTextSRStorage, "structured report"),
        ("PR", uid.GrayscaleSoftcopyPresentationStateStorage, "presentation state"),
        ("REG", uid.SpatialRegistrationStorage, "registration object.*SlicerRT"),
        ("SEG", uid.SurfaceSegmentationStorage, "segmentation made of surfaces"),
        ("DOC", uid.EncapsulatedPDFStorage, "Encapsulated PDF"),
        ("OT", "1.2.3", "holds no image"),
    ],
)
def test_a_named_object_is_not_swapped_for_the_images_beside_it(tmp_path, modality, sop_class, cause):
    path = without_pixels(write_series(noise(), tmp_path)[0], "object.dcm", modality, sop_class)
    with pytest.raises(ValueError, match=f"object.dcm: .*{cause}"):
        read(path, kind="labels")
    assert_same(read(tmp_path), noise())


def test_a_named_segmentation_is_not_swapped_for_its_series(tmp_path):
    change(path := write_series(noise(), tmp_path)[2], Modality="SEG")
    with pytest.raises(ValueError, match="segmentation object with no segments"):
        read(path)


@pytest.mark.parametrize("name", ["DIRFILE", "index"])
def test_a_directory_file_stands_for_its_folder(tmp_path, name):
    path = without_pixels(write_series(noise(), tmp_path)[0], name, "", uid.MediaStorageDirectoryStorage)
    assert_same(read(path), noise())


def localiser(beside, **values):
    shutil.copy(beside, path := beside.with_name("a_localiser"))
    change(path, ImageOrientationPatient=[1, 0, 0, 0, 0, -1], SOPInstanceUID="1.2.3", **values)
    return path


def test_a_named_localiser_is_itself(tmp_path):
    paths = at_heights(tmp_path, [0, 1, 2])
    scan = load(path := localiser(paths[1]))
    assert (scan.volume.data.tolist(), "3 of its images" in scan.notes[0]) == ([[[10] * 5] * 4], True)
    assert one_per_volume([path, *paths]) == [path, paths[0]]
    change(path, ImagePositionPatient=None)
    with pytest.raises(ValueError, match="no slice positions"):
        read(path)


def test_volumes_are_offered_first(tmp_path):
    for path in write_series(noise((3, 4, 4)), tmp_path, number=1):
        change(path, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    write_series(noise((1, 4, 4)), tmp_path, number=2)
    write_series(noise(), tmp_path, number=3)
    for number in (4, 5):
        for path in write_series(noise((2, 3, 4), affine=AXIAL), tmp_path, number=number):
            change(path, SeriesNumber=4, SeriesInstanceUID=f"1.2.{number}")
    with pytest.raises(ChoiceError) as raised:
        read(tmp_path)
    assert list(raised.value.choices.values()) == [
        "3: CT, 5 x 6 x 7, 2.5 x 0.8 x 1.25 mm",
        "CT, 2 x 3 x 4, 1 x 0.75 x 0.5 mm, number 4: 1.2.4",
        "CT, 2 x 3 x 4, 1 x 0.75 x 0.5 mm, number 4: 1.2.5",
        "1: CT, localiser, 3 images",
        "2: CT, 1 image, not a volume",
    ]


def test_a_colour_localiser_in_a_grey_series(tmp_path):
    paths = write_series(noise(), tmp_path)
    tags = pydicom.dcmread(paths[0])
    tags.set_pixel_data(np.zeros((6, 7, 3), "u1"), "RGB", 8)
    tags.save_as(path := tmp_path / "a_colour")
    for opened in (tmp_path, paths[3]):
        with pytest.warns(UserWarning, match="1 of its images"):
            assert_same(read(opened), noise())
    with pytest.raises(ValueError, match=r"a_colour: .*colour image"):
        read(path)


def test_one_of_several_doses(tmp_path):
    paths = at_heights(tmp_path, [5, 5, 5])
    for path, scaling, summed in zip(paths, [0.5, 2, 3], ["PLAN", "BEAM", "BEAM"]):
        change(path, Modality="RTDOSE", DoseGridScaling=scaling, DoseUnits="GY", DoseSummationType=summed)
        change(path, NumberOfFrames=2, GridFrameOffsetVector=[0, 2], PixelData=np.ones(40, "<u2").tobytes())
        change(path, RescaleSlope=None, RescaleIntercept=None)
    shutil.copy(paths[1], copy := tmp_path / "copy")
    dose = read(copy)
    assert (dose.shape, dose.data.max(), dose.description.unit) == ((2, 4, 5), 2, "Gy")
    with pytest.raises(ChoiceError) as raised:
        read(tmp_path)
    assert (
        next(iter(raised.value.choices.values()))
        == "1/dose1: RTDOSE, plan dose, 2 x 4 x 5, 2 x 0.75 x 0.5 mm"
    )
    assert [read(tmp_path, series=key).data.max() for key in raised.value.choices] == [0.5, 2, 3]
    assert load(paths[2], series=1).series == "1/dose3"
    assert one_per_volume([*paths, copy]) == paths


def test_a_dose_with_a_file_for_each_slice_is_one_volume(tmp_path):
    for path in at_heights(tmp_path, [0, 1, 2]):
        change(path, Modality="RTDOSE")
    assert read(tmp_path).shape == (3, 4, 5)


def acquired(folder, heights, numbers, **values):
    paths = at_heights(folder, heights)
    for path, number in zip(paths, numbers, strict=True):
        change(path, AcquisitionNumber=number, **values)
    return paths


@pytest.mark.parametrize("second", [[12.5, 17.5, 22.5], [2.5, 7.5, 12.5], [10, 15, 20], [5, 10]])
def test_overlapping_acquisitions_are_a_choice(tmp_path, second):
    paths = acquired(tmp_path, [0, 5, 10, 15, *second], [1] * 4 + [2] * len(second))
    for series in (None, 1):
        with pytest.raises(ChoiceError, match=r"1/acquisition1: CT, 4 x 4 x 5, .*; 1/acquisition2: CT"):
            read(tmp_path, series=series)
    assert read(tmp_path, series="1/acquisition1").data[:, 0, 0].tolist() == [0, 50, 100, 150]
    with pytest.warns(UserWarning, match="own acquisition.*1/acquisition1"):
        volume = read(paths[-1])
    assert [position(volume, (z, 0, 0))[2] for z in range(len(volume.data))] == second
    with pytest.raises(ValueError, match=r"no series '1/acquisition3'.*1/acquisition2"):
        read(tmp_path, series="1/acquisition3")


def test_two_passes_with_an_acquisition_for_each_slice(tmp_path):
    acquired(tmp_path, [0, 5, 10, 15, 7.5, 12.5], range(1, 7))
    with pytest.raises(ChoiceError) as raised:
        read(tmp_path)
    assert list(raised.value.choices) == ["1/acquisition1-4", "1/acquisition5-6"]


@pytest.mark.parametrize(
    ("numbers", "modality"),
    [
        ([1, 2, 3, 4, 5, 6], "CT"),
        ([3, 3, 2, 2, 1, 1], "CT"),
        ([1, 1, 2, 1, 1, 1], "CT"),
        ([1, 4, 2, 5, 3, 6], "MR"),
        ([1, 2, 1, 2, 1, 2], "MR"),
    ],
)
def test_acquisitions_that_make_one_even_stack(tmp_path, numbers, modality):
    acquired(tmp_path, range(6), numbers, Modality=modality)
    assert read(tmp_path).data[:, 0, 0].tolist() == [0, 10, 20, 30, 40, 50]


@pytest.mark.parametrize("numbers", [[1, 2, 1, 2, 1, 2], [1, 2, 3, 4, 5, 6]])
def test_acquisitions_at_the_same_positions_are_time(tmp_path, numbers):
    acquired(tmp_path, [0, 0, 2, 2, 4, 4], numbers)
    volume = read(tmp_path)
    assert (volume.shape, volume.description.axes[0].kind) == ((2, 3, 4, 5), "time")


def spect(folder, **values):
    (path,) = at_heights(folder, [0])
    detector = Dataset()
    detector.ImagePositionPatient, detector.ImageOrientationPatient = [-3, -4, 20], AXIAL_COSINES
    change(path, ImagePositionPatient=None, ImageOrientationPatient=None, RescaleIntercept=0, Modality="NM")
    change(path, NumberOfFrames=3, PixelData=np.repeat([7, 8, 9], 20).astype("<u2").tobytes())
    change(path, ImageType=["ORIGINAL", "PRIMARY", "RECON TOMO", "EMISSION"], SliceVector=[1, 2, 3])
    change(path, DetectorInformationSequence=[detector], SpacingBetweenSlices=4)
    change(path, **values)
    return path


@pytest.mark.parametrize(("spacing", "lowest", "values"), [(4, 20, [7, 8, 9]), (-4, 12, [9, 8, 7])])
def test_spect(tmp_path, spacing, lowest, values):
    volume = read(spect(tmp_path, SpacingBetweenSlices=spacing))
    assert volume.data[:, 0, 0].tolist() == values
    assert position(volume, (2, 1, 1)).tolist() == [2.5, 3.25, lowest + 8]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"SpacingBetweenSlices": None}, "SPECT.*spacing"),
        ({"DetectorInformationSequence": [Dataset()]}, "SPECT.*position"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "TOMO", "EMISSION"]}, "projection"),
    ],
)
def test_spect_that_cannot_be_placed(tmp_path, values, cause):
    with pytest.raises(ValueError, match=f"{cause}.*MedCon"):
        read(spect(tmp_path, **values))
