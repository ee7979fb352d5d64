"""Write a mask as a segmentation object (SEG) on the series that it was drawn on.

`source` finds the series and lays the mask on its pixels, `header` has highdicom describe the frames, and
`segmentation` fills them and saves the file.
"""
