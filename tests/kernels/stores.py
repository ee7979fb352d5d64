"""A lazy array that keeps a record of what was read from it."""


class Recording:
    def __init__(self, data, chunks=(4, 5, 8)):
        self._data, self.reads = data, []
        self.shape, self.dtype, self.ndim = data.shape, data.dtype, data.ndim
        self.chunks = (1,) * (data.ndim - 3) + chunks

    def __getitem__(self, box):
        found = self._data[box].copy()
        if found.size:
            self.reads.append(found.shape)
        return found
