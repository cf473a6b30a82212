"""Small pieces of English that the window and the command line share."""

from typing import TYPE_CHECKING, NamedTuple

from gmmex_core.limits import NO_FORECAST

if TYPE_CHECKING:
    from gmmex_core.detector.calibration import Calibration


class Measure(NamedTuple):
    """The score of an evaluation task: what it is called, and how many decimals it is shown with."""

    title: str  # of the task
    name: str
    digits: int

    def format(self, score: float) -> str:
        return f"{score:.{self.digits}f}"


MEASURES = {
    "parts": Measure("Part localisation", "Mean part AP", 1),
    "keypoints": Measure("Keypoints", "PCK at 0.1", 1),
    "reconstruction": Measure("Reconstruction", "Mean correlation", 3),
    "detection": Measure("Detection", "11-point AP", 1),
}
LABEL_FORMATS = {
    "coco": "COCO",
    "voc": "Pascal VOC",
    "yolo": "YOLO (Ultralytics)",
    "darknet": "YOLO (Darknet)",
    "labelme": "LabelMe",
    "imglab": "dlib's imglab",
}


def counted(count: int, noun: str) -> str:
    """Return a number with its noun, in the singular or the plural.

    >>> counted(1, "image"), counted(1200, "box")
    ('1 image', '1,200 boxes')
    """
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith(('x', 'ch')) else 's'}"


def duration(seconds: float) -> str:
    """Return a length of time in the unit that suits it.

    >>> duration(0.042), duration(3.21), duration(42.4), duration(200)
    ('42 ms', '3.2 s', '42 s', '3 min 20 s')
    """
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.{int(seconds < 10)}f} s"
    return "{} min {} s".format(*divmod(round(seconds), 60))


def forecast(calibration: "Calibration", threshold: float | None = None) -> str:
    """Say what precision and recall a detector should have at a threshold, or what to do to find out."""
    if not calibration.measured:
        return NO_FORECAST
    threshold = calibration.threshold if threshold is None else threshold
    precision, recall = calibration.expected(threshold)
    return f"At the threshold of {threshold:.2f}, expect {precision:.0%} precision and {recall:.0%} recall."
