"""DICOM series.

`headers` finds the files and `images` their frames. `parts` sorts the frames into volumes, `choosing` picks
one, and `stack` places its frames. `pixels` decodes them, `values` gives them their meaning, and `voxels`
puts them together. `masks` reads segmentation objects and RT structure sets, and `writing` writes the
former.
"""
