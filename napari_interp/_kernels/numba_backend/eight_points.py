"""Trilinear sampling of eight points at once, as LLVM vectors."""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from napari_interp._kernels.numba_backend.vectors import INT32, LANES, Emitter

DONE, ALL_OUTSIDE, ONE_BY_ONE = range(3)
_ROWS_AHEAD = 4
_OUT, _SOURCE, _VOXELS, _FRACTIONS = 0, 2, 3, 4


class _Block:
    """The instructions for points i to i + 8 of a row that `locate` has split into voxels and fractions."""

    def __init__(self, emit: Emitter) -> None:
        self.emit, self.builder = emit, emit.builder
        _, self.at, _, _, _, self.i, width, layout = emit.args
        self.base, self.plane, self.row, self.room, *self.size = cgutils.unpack_tuple(self.builder, layout)
        rows = [self.builder.add(self.i, self.builder.mul(width, width.type(axis))) for axis in range(3)]
        self.low = [emit.load(_VOXELS, at, LANES) for at in rows]
        self.fractions = [emit.load(_FRACTIONS, at, LANES) for at in rows]

    def _narrow(self, value: Any) -> Any:
        return self.emit.everywhere(self.builder.trunc(value, INT32), LANES)

    def _high(self) -> list[Any]:
        """The upper taps. With a fraction of 0 they are the lower ones."""
        above = (self.builder.fcmp_ordered(">", t, t.type(None)) for t in self.fractions)
        return [
            self.builder.add(low, self.builder.zext(step, low.type)) for low, step in zip(self.low, above)
        ]

    def _between(self, first: list[Any], last: list[Any]) -> Any:
        """Where `first` is not before the block and `last` not past it."""
        tests = [self.builder.icmp_signed(">=", voxel, voxel.type(None)) for voxel in first]
        tests += [self.builder.icmp_signed("<", voxel, self._narrow(n)) for voxel, n in zip(last, self.size)]
        return reduce(self.builder.and_, tests)

    def _offsets(self, z: Any) -> list[Any]:
        builder, wide = self.builder, ir.VectorType(self.base.type, LANES)
        total = builder.add(builder.sext(self.low[2], wide), self.emit.everywhere(self.base, LANES))
        for voxel, step in ((z, self.plane), (self.low[1], self.row)):
            total = builder.add(
                total, builder.mul(builder.sext(voxel, wide), builder.sext(self._narrow(step), wide))
            )
        return [builder.extract_element(total, INT32(lane)) for lane in range(LANES)]

    def is_interior(self) -> Any:
        cells = (self._narrow(self.builder.sub(n, n.type(1))) for n in self.size)
        tests = [self.builder.icmp_unsigned("<", voxel, count) for voxel, count in zip(self.low, cells)]
        return self.emit.all(reduce(self.builder.and_, tests))

    def interior_corners(self) -> list[list[Any]]:
        near = self._offsets(self.low[0])
        return [near, [self.builder.add(offset, self.plane) for offset in near]]

    def face_corners(self) -> tuple[list[list[Any]], Any]:
        """For points that may lie on the last plane, row or column; and whether all eight may be read.

        The fraction there is 0, so the next voxel in memory is read and weighs nothing.
        """
        high = self._high()
        corners = [self._offsets(z) for z in (self.low[0], high[0])]
        fits = [self.builder.icmp_signed("<", offset, self.room) for plane in corners for offset in plane]
        return corners, reduce(self.builder.and_, fits, self.emit.all(self._between(self.low, high)))

    def is_outside(self) -> Any:
        return self.emit.all(self.builder.not_(self._between(self._high(), self.low)))

    def _lerp(self, low: Any, high: Any, axis: int) -> Any:
        return self.builder.fadd(self.builder.fmul(self.fractions[axis], self.builder.fsub(high, low)), low)

    def _along_row(self, offsets: list[Any]) -> Any:
        low, high = self.emit.load_pairs(_SOURCE, offsets, self.fractions[2].type)
        return self._lerp(low, high, 2)

    def _in_plane(self, top: list[Any]) -> Any:
        builder = self.builder
        # A tilted row crosses many planes, which the processor cannot foresee.
        for offset in top[:: LANES // 2]:
            self.emit.prefetch(
                _SOURCE, builder.add(offset, builder.mul(self.row, self.row.type(_ROWS_AHEAD)))
            )
        bottom = [builder.add(offset, self.row) for offset in top]
        return self._lerp(self._along_row(top), self._along_row(bottom), 1)

    def blend(self, corners: list[list[Any]]) -> Any:
        """Store the values, and say whether all are finite."""
        values = self._lerp(self._in_plane(corners[0]), self._in_plane(corners[1]), 0)
        self.emit.store(values, _OUT, self.builder.add(self.at, self.i))
        if isinstance(self.emit.kinds[_SOURCE].dtype, types.Integer):
            return cgutils.true_bit
        return self.emit.all(
            self.builder.fcmp_ordered("==", self.builder.fsub(values, values), values.type(None))
        )


def _generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    block = _Block(Emitter(context, builder, signature, args))
    code = block.i.type
    outcome = cgutils.alloca_once_value(builder, code(ALL_OUTSIDE))

    def blend(corners: list[list[Any]]) -> None:
        builder.store(builder.select(block.blend(corners), code(DONE), code(ONE_BY_ONE)), outcome)

    with builder.if_else(block.is_interior(), likely=True) as (interior, elsewhere):
        with interior:
            blend(block.interior_corners())
        with elsewhere, builder.if_then(builder.not_(block.is_outside())):
            builder.store(code(ONE_BY_ONE), outcome)
            corners, readable = block.face_corners()
            with builder.if_then(readable):
                blend(corners)
    return builder.load(outcome)


def _typed(
    _: Any, out: Any, at: Any, source: Any, voxels: Any, fractions: Any, i: Any, width: Any, layout: Any
) -> Any:
    """`layout` is the first element, two strides, the end of the safe corners, and the three lengths."""
    whole = types.intp
    return whole(out, whole, source, voxels, fractions, whole, whole, types.UniTuple(whole, 7)), _generate


eight_points = intrinsic(_typed)
