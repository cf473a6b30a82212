"""Files that ship with gmmex: the icon, the style sheet, the report's template and the generic statistics."""

from pathlib import Path

FOLDER = Path(__file__).parent
BACKGROUND = FOLDER / "background.npz"
PRETRAINED_BACKGROUND = FOLDER / "pretrained_background.npz"
PROJECTION = FOLDER / "projection.npz"
BOX_HEAD = FOLDER / "box_head.npz"
RANKER = FOLDER / "ranker.npz"
ICON = FOLDER / "icon.svg"
STYLE_SHEET = FOLDER / "theme.qss"
REPORT = FOLDER / "report.html"
