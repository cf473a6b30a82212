"""Which pages of a TIFF file make which pictures.

A page is one plane of pixels, which may have several bands. The metadata of ImageJ, OME and other microscopy formats
arranges pages along axes. Pages that differ only in their channel make one picture, and every step along any other
axis, such as time or depth, is a frame. In a file with no such metadata, every page is a frame.
"""

import io
import logging
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from tifffile import TiffFile, TiffPage, TiffPageSeries

from gmmex_core.errors import GmmexError

_PREVIEW_SERIES = ("Thumbnail", "Label", "Macro", "Overview")  # as tifffile names them in a scanned slide

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # damaged metadata in a sound image


@dataclass(frozen=True)
class TiffPicture:
    """Where one picture lies in an open file."""

    series: TiffPageSeries
    channels: tuple[int, ...] = (0,)  # the index of each channel's page in the series
    depth: int = 0  # the slice, if a page holds a whole volume

    @property
    def tags(self) -> TiffPage:
        """The page that describes this picture's size and samples."""
        return self.series.keyframe

    @property
    def page_number(self) -> int | None:
        """Its first page's number in the file. None if the series describes only one page and packs the rest."""
        if self.series.is_truncated and self.channels[0] > 0:
            return None
        return int(self.series[self.channels[0]].index)

    def read_channel(self, index: int) -> np.ndarray:
        """The samples of a page of the series, as (height, width, bands)."""
        file = self.series.parent
        tags = self.tags
        if self.series.is_truncated:
            start = self.series.dataoffset + index * tags.nbytes
            samples = file.filehandle.read_array(file.byteorder + tags.dtype.char, tags.size, start)
        else:
            samples = self.series[index].asarray(maxworkers=1)
        planar_bands, _, height, width, _ = tags.shaped
        planes = samples.reshape(tags.shaped)[:, self.depth]
        return np.asarray(np.moveaxis(planes[..., 0], 0, -1) if planar_bands > 1 else planes.reshape(height, width, -1))


def open_tiff(data: bytes) -> TiffFile:
    """Read a TIFF file's header. Other files that its metadata names are never opened."""
    file = TiffFile(io.BytesIO(data), _multifile=False, is_ndtiff=False, is_mmstack=False)
    if not file.pages:
        raise GmmexError("the image is damaged (the file ends before its first page)")
    return file


def first_picture(file: TiffFile) -> TiffPicture:
    """The picture that starts on the first page, even if that page is a preview."""
    picture = next(_pictures(file), None)
    if picture is not None and picture.page_number == 0:
        return picture
    return TiffPicture(TiffPageSeries([file.pages.first], parent=file))


def all_pictures(file: TiffFile) -> list[TiffPicture]:
    """Every picture in the file, without previews, masks and reduced-resolution copies."""
    pictures = list(_pictures(file))
    if _lacks_pages(file):
        raise GmmexError("the image is damaged (the file ends before its last page)")
    return pictures or [first_picture(file)]


def _pictures(file: TiffFile) -> Iterator[TiffPicture]:
    for series in _described_series(file) or _series_of_single_pages(file):
        tags = series.keyframe
        if not _is_full_picture(tags) or (file.is_svs and series.name in _PREVIEW_SERIES):
            continue
        for channels in _channel_indices(series):
            if series.is_truncated or all(series[index] is not None for index in channels):
                yield from (TiffPicture(series, channels, depth) for depth in range(tags.imagedepth))


def _described_series(file: TiffFile) -> list[TiffPageSeries]:
    """The series that the file's metadata describes, if it has any that can be used."""
    try:
        found = file.series
    except Exception:  # the pages may be sound although their description is not
        return []
    # Without metadata tifffile groups pages by size, and takes a smaller page for a reduced copy of a larger one.
    described = [series for series in found if series.kind not in ("generic", "uniform")]
    return [] if _is_stale(described, file) else described


def _is_stale(described: list[TiffPageSeries], file: TiffFile) -> bool:
    """Whether a description counts other pages than the file has, as after a program has added or removed some."""
    if not described or any(series.kind not in ("imagej", "shaped") or series.is_truncated for series in described):
        return False
    described_count = sum(_page_count(series) for series in described if _is_full_picture(series.keyframe))
    if described_count == len(file.pages):
        return False
    return described_count != sum(_is_full_picture(page.keyframe) for page in file.pages)


def _is_full_picture(tags: TiffPage) -> bool:
    return not (tags.is_reduced or tags.is_mask)


def _page_count(series: TiffPageSeries) -> int:
    """How many pages a series spans. A damaged description may claim any number, but a page takes at least a byte."""
    return int(min(series.size // max(series.keyframe.size, 1), series.parent.filehandle.size))


def _series_of_single_pages(file: TiffFile) -> Iterator[TiffPageSeries]:
    for page in file.pages:
        yield TiffPageSeries([page.aspage()], parent=file)


def _channel_indices(series: TiffPageSeries) -> Iterator[tuple[int, ...]]:
    """For each frame of a series, the indices of its channels' pages."""
    page_count = _page_count(series)
    if page_count <= 1:
        yield (0,)
        return
    channel_count = stride = 1
    if "C" in series.axes:
        axis = series.axes.index("C")
        samples_per_step = math.prod(series.shape[axis + 1 :])
        if samples_per_step >= series.keyframe.size:  # otherwise the channels are bands of one page
            channel_count = series.shape[axis]
            stride = samples_per_step // series.keyframe.size
    for first in range(page_count):
        if first // stride % channel_count == 0:
            yield tuple(range(first, first + channel_count * stride, stride))


def _lacks_pages(file: TiffFile) -> bool:
    """Whether a file of several pages has been cut short."""
    if len(file.pages) == 1:
        # ImageJ describes one page, and the rest follow it. A page that another program has taken out of a stack
        # may still have the stack's description, but nothing follows it.
        first = file.pages.first
        declared_pages = (file.imagej_metadata or {}).get("images", 1)
        if declared_pages == 1 or not first.is_contiguous:
            return False
        return bool(2 <= (file.filehandle.size - first.dataoffsets[0]) / first.nbytes < declared_pages)
    file.filehandle.seek(file.pages.next_page_offset)  # the last page's pointer to the next, which should be 0
    pointer = file.filehandle.read(file.tiff.offsetsize)
    if len(pointer) < file.tiff.offsetsize:
        return True
    return bool(struct.unpack(file.tiff.offsetformat, pointer)[0] >= file.filehandle.size)
