"""Volume formats that we know of but do not read, and what converts each."""

from pathlib import Path

_MICROSCOPES = (".czi", ".lif", ".nd2", ".ims", ".oib", ".oif")
_FORMATS = {
    (".mnc",): ("MINC", "NIfTI with mnc2nii or nibabel's nib-convert"),
    (".mrc", ".mrcs", ".map", ".st", ".ali"): ("MRC", "TIFF with IMOD's mrc2tif"),
    (".par", ".rec"): ("Philips PAR/REC", "NIfTI with dcm2niix or nibabel's parrec2nii"),
    (".brik", ".head"): ("AFNI's BRIK", "NIfTI with 3dAFNItoNIFTI"),
    (".mif", ".mih"): ("an MRtrix image", "NIfTI with mrconvert"),
    (".v",): ("ECAT", "NIfTI with dcm2niix"),
    (".vtk", ".vti", ".gipl"): ("a VTK or GIPL image", "NRRD with 3D Slicer"),
    _MICROSCOPES: ("a microscope's own format", "OME-Zarr with bioformats2raw"),
    (".npz",): ("an archive of arrays", ".npy with numpy.load and numpy.save"),
}
_MRC_MARK = slice(208, 212)


def foreign_format(path: Path) -> str | None:
    """Return a refusal that names the file's format and a converter, if the format is one of these."""
    name = path.name.lower().removesuffix(".gz")
    with path.open("rb") as file:
        # Tomograms in MRC are often called .rec, as Philips' voxels are.
        if file.read(_MRC_MARK.stop)[_MRC_MARK] == b"MAP ":
            name = ".mrc"
    for suffixes, (format_name, remedy) in _FORMATS.items():
        if name.endswith(suffixes):
            return f"it is {format_name}, which is not read; convert it to {remedy}"
    if name.endswith(".raw"):
        return "it is raw voxels with no header; open the .nhdr or .mhd file that describes them"
    return None
