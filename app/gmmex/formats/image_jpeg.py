"""The structure of a JPEG file (ITU-T T.81, annex B), for what Pillow does not tell."""

import re
from collections.abc import Iterator

SIGNATURE = b"\xff\xd8\xff"

_END_MARKER = b"\xff\xd9"
_END_OF_IMAGE = 0xD9
_START_OF_SCAN = 0xDA
_SEQUENTIAL_FRAMES = (0xC0, 0xC1)
_PROGRESSIVE_FRAME = 0xC2  # the Huffman codings, which every decoder reads
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")  # not the stuffed bytes and restart markers inside a scan


def with_end_marker(data: bytes) -> bytes:
    """The file with its end marker added, if it is a JPEG that lacks the marker but none of its pixels.

    Some cameras write such files. Any other file is returned as it is, so a decoder still finds a truncated one short.
    """
    if not data.startswith(SIGNATURE) or data.endswith(_END_MARKER):
        return data
    segments = list(_segments(data))
    if any(marker == _END_OF_IMAGE for marker, _ in segments) or not _has_every_scan(segments):
        return data
    import simplejpeg

    completed = data + _END_MARKER
    try:
        # Pillow would fill a scan that ends early with grey, and say nothing. The smallest size is the quickest.
        simplejpeg.decode_jpeg(completed, min_height=1, min_width=1, strict=True)
    except ValueError:
        return data
    return completed


def is_huffman_coded(data: bytes) -> bool:
    """Whether a JPEG is baseline or progressive. Many programs cannot read arithmetic or lossless coding."""
    return any(marker in (*_SEQUENTIAL_FRAMES, _PROGRESSIVE_FRAME) for marker, _ in _segments(data))


def _segments(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each marker of the main picture with its parameters, as far as the file holds them whole."""
    position = 2
    while found := _MARKER.search(data, position):
        marker = found[0][1]
        start = found.end()
        if marker == _END_OF_IMAGE:
            yield marker, b""
            return
        position = start + int.from_bytes(data[start : start + 2])
        if position > len(data):
            return
        yield marker, data[start + 2 : position]


def _has_every_scan(segments: list[tuple[int, bytes]]) -> bool:
    """Whether the scans give all 64 coefficients of every colour component, down to their last bit.

    A progressive file that is cut between two scans decodes with no complaint, but is blurred.
    """
    missing: set[tuple[int, int]] | None = None
    progressive = False
    for marker, parameters in segments:
        if marker in (*_SEQUENTIAL_FRAMES, _PROGRESSIVE_FRAME):
            progressive = marker == _PROGRESSIVE_FRAME
            missing = {(component, index) for component in parameters[6::3] for index in range(64)}
        elif marker == _START_OF_SCAN and missing and len(parameters) >= 6:
            first, last, bit_positions = parameters[-3:] if progressive else (0, 63, 0)
            if bit_positions & 0x0F == 0:
                missing -= {(component, index) for component in parameters[1:-3:2] for index in range(first, last + 1)}
    return missing is not None and not missing
