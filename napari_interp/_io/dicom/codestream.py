"""The size that a compressed frame states for itself. GDCM aborts the process if the tags claim another."""

import struct

_START_OF_FRAME = (0xC0, 0xC1, 0xC2, 0xC3, 0xF7)


def _jpeg_2000_size(frame: bytes, at: int) -> tuple[int, int, int]:
    right, bottom, left, top = struct.unpack_from(">4I", frame, at + 8)
    return bottom - top, right - left, (frame[at + 42] & 0x7F) + 1


def _jpeg_size(frame: bytes) -> tuple[int, int, int] | None:
    at = 2
    while at + 9 <= len(frame) and frame[at] == 0xFF:
        if frame[at + 1] in _START_OF_FRAME:
            bits, rows, columns = struct.unpack_from(">BHH", frame, at + 4)
            return rows, columns, bits
        at += 1 if frame[at + 1] == 0xFF else 2 + int.from_bytes(frame[at + 2 : at + 4])
    return None


def check_codestream(frame: bytes, rows: int, columns: int, bits: int) -> None:
    """For a frame in JPEG, JPEG-LS or JPEG 2000."""
    if frame.startswith(b"\xff\xd8"):
        size = _jpeg_size(frame)
    else:
        size = _jpeg_2000_size(frame, at) if (at := frame.find(b"\xff\x4f\xff\x51")) >= 0 else None
    if size is None:
        raise ValueError("its compressed pixels are damaged; export it again")
    if size[:2] != (rows, columns) or size[2] > bits:
        raise ValueError(
            f"its header says {rows} x {columns} pixels of {bits} bits, but it holds "
            f"{size[0]} x {size[1]} of {size[2]}; export it again"
        )
