"""The largest images that gmmex reads."""

from gmmex_core.errors import GmmexError

MAX_PIXELS = 250_000_000
MAX_SAMPLES = 4 * MAX_PIXELS  # pixels × bands
MAX_BYTES = 900_000_000  # SQLite holds a gigabyte in one row


def check_size(width: int, height: int, bands: int = 1) -> None:
    """Refuse a picture that is too large to decode, given the size in its header."""
    if width * height > MAX_PIXELS:
        raise GmmexError(f"{width}×{height} pixels is over the limit of 250 megapixels")
    if width * height * bands > MAX_SAMPLES:
        raise GmmexError(f"{bands} bands of {width}×{height} pixels is over the limit of 1,000 million samples")
