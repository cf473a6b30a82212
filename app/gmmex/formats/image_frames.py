"""Splitting a stack or an animation into its frames."""

from collections.abc import Callable, Sequence
from pathlib import PurePath
from threading import Lock
from typing import TypeVar, overload

from PIL import Image

from gmmex.formats import image_jpeg
from gmmex.formats.image_encoding import frame_bytes
from gmmex.formats.image_limits import check_size
from gmmex.formats.image_opening import is_tiff, reporting_damage
from gmmex.formats.image_pillow import eight_bit_image, open_image

AnyPath = TypeVar("AnyPath", bound=PurePath)


def frames_of(data: bytes) -> Sequence[bytes]:
    """A file's pictures, each as the bytes of a file of its own. A file of one picture gives just `data`.

    Time points, slices, pages and the frames of an animation are pictures. Channels make one picture together, and
    previews and reduced-resolution copies are left out. A frame is a PNG of the pixels that gmmex shows, and is made
    when it is asked for. Both this call and asking for a frame raise GmmexError if the file is damaged.
    """
    if data.startswith(image_jpeg.SIGNATURE):  # its further pictures are previews, gain maps or a stereo pair's half
        return [data]
    with reporting_damage(data):
        return _tiff_frames(data) if is_tiff(data) else _animation_frames(data)


def frame_path(file: AnyPath, frame: int, frame_count: int) -> AnyPath:
    """The path that names one of a file's pictures, such as `stack_t003.tif`. A file's only picture has its own."""
    return file if frame_count == 1 else file.with_stem(f"{file.stem}_t{frame:03}")


def _tiff_frames(data: bytes) -> Sequence[bytes]:
    # Importing tifffile would slow the start of every command.
    from gmmex.formats.image_tiff import tiff_image
    from gmmex.formats.image_tiff_layout import all_pictures, open_tiff

    pictures = all_pictures(open_tiff(data))
    if len(pictures) == 1 and pictures[0].page_number == 0:
        return [data]
    return _Frames(data, len(pictures), lambda index: tiff_image(pictures[index], data))


def _animation_frames(data: bytes) -> Sequence[bytes]:
    """Return the frames of an animated image, each decoded only when it is asked for."""
    animation = open_image(data)
    count = getattr(animation, "n_frames", 1)
    if count == 1:
        return [data]

    def read(index: int) -> Image.Image:
        nonlocal animation
        if index < animation.tell():  # Pillow cannot always rewind
            animation = open_image(data)
        animation.seek(index)
        check_size(*animation.size)
        # Later frames are drawn over this one, so it must stay as it is.
        return eight_bit_image(animation.copy(), data)

    return _Frames(data, count, read)


class _Frames(Sequence[bytes]):
    """Frames that are decoded one at a time, as a long stack would not fit in memory. Threads may share it."""

    def __init__(self, data: bytes, count: int, read: Callable[[int], Image.Image]) -> None:
        self._data = data
        self._count = count
        self._read = read
        self._file_lock = Lock()

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> bytes: ...

    @overload
    def __getitem__(self, index: slice) -> list[bytes]: ...

    def __getitem__(self, index: int | slice) -> bytes | list[bytes]:
        chosen = range(self._count)[index]
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        with reporting_damage(self._data):
            with self._file_lock:
                image = self._read(chosen)
            return frame_bytes(image)
