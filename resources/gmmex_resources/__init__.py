"""Files that ship with gmmex: the icon, the style sheet and the generic background statistics."""

from pathlib import Path

FOLDER = Path(__file__).parent
BACKGROUND = FOLDER / "background.npz"
ICON = FOLDER / "icon.svg"
STYLE_SHEET = FOLDER / "theme.qss"
