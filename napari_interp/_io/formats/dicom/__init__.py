"""DICOM series.

`headers` finds the files and `images` their frames. `parts` picks the frames of one volume, and `stack`
places them. `pixels` decodes them, `values` gives them their meaning, and `voxels` puts them together.
`masks` reads segmentation objects and RT structure sets.
"""
