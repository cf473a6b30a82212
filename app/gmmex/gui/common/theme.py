"""Colours, spacing and icons, light and dark."""

from dataclasses import asdict, dataclass
from string import Template

import qtawesome
from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QAction, QColor, QIcon, QPalette
from PySide6.QtWidgets import QAbstractButton, QApplication

import gmmex_resources
from gmmex.records import Category

SMALL, GAP, MARGIN, LARGE = 4, 8, 16, 24

# Okabe and Ito's palette, which people with any colour vision can tell apart. Its yellow is for exemplars.
CATEGORY_COLOURS = {
    "Sky": "#56b4e9",
    "Orange": "#e69f00",
    "Green": "#2fc49b",
    "Rose": "#cc79a7",
    "Vermilion": "#f0692b",
    "Blue": "#6f8fff",
    "Silver": "#dddddd",
}
EXEMPLAR = "#f0e442"
EITHER_MUTED = "#7d8794"  # for what does not follow a change of theme


@dataclass(frozen=True)
class Colours:
    """The colours of one theme, as #rrggbb, by what they are used for."""

    window: str
    panel: str
    field: str
    canvas: str
    text: str
    muted: str
    line: str
    border: str
    hover: str
    selected: str
    accent: str
    on_accent: str
    warning: str


LIGHT = Colours(
    window="#f4f5f7",
    panel="#ffffff",
    field="#ffffff",
    canvas="#dfe2e7",
    text="#1c2128",
    muted="#626b77",
    line="#e1e4e8",
    border="#c4cad2",
    hover="#eef0f3",
    selected="#dbeafd",
    accent="#0b6bcb",
    on_accent="#ffffff",
    warning="#a85400",
)
DARK = Colours(
    window="#181b20",
    panel="#21252b",
    field="#181b20",
    canvas="#111317",
    text="#e4e7eb",
    muted="#98a1ad",
    line="#30353d",
    border="#474e59",
    hover="#2c313a",
    selected="#203c5c",
    accent="#5aa9f5",
    on_accent="#0d1620",
    warning="#f0a94b",
)

colours = LIGHT


def category_colour(category: Category | None) -> QColor:
    """Return a category's own colour, or else one from the palette."""
    palette = list(CATEGORY_COLOURS.values())
    return QColor((category.colour or palette[(category.id - 1) % len(palette)]) if category else palette[0])


def icon(name: str, colour: str | QColor | None = None) -> QIcon:
    """Return an icon of the Material Design set."""
    on = colour or colours.accent
    return qtawesome.icon(f"mdi6.{name}", color=colour or colours.text, color_on=on, color_disabled=colours.border)


def set_icon(target: QAction | QAbstractButton, name: str) -> None:
    """Give an action or a button an icon that follows the theme."""
    target.setProperty("glyph", name)
    target.setIcon(icon(name, colours.on_accent if target.property("role") == "primary" else None))


def toggle() -> None:
    """Switch between the light and the dark theme, and remember the choice."""
    QSettings().setValue("theme", "light" if colours is DARK else "dark")
    apply()


def apply() -> None:
    """Take on the theme that the user chose, or else the desktop's."""
    global colours
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    desktop = "dark" if app.styleHints().colorScheme() == Qt.ColorScheme.Dark else "light"
    colours = DARK if QSettings().value("theme", desktop) == "dark" else LIGHT
    role = QPalette.ColorRole
    palette = QPalette(QColor(colours.panel), QColor(colours.window))
    for roles, colour in (
        ((role.WindowText, role.Text, role.ButtonText, role.HighlightedText), colours.text),
        ((role.Base,), colours.panel),
        ((role.AlternateBase,), colours.hover),
        ((role.PlaceholderText,), colours.muted),
        ((role.Highlight,), colours.selected),
        ((role.Accent, role.Link), colours.accent),
    ):
        for colour_role in roles:
            palette.setColor(colour_role, QColor(colour))
    for colour_role in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, colour_role, QColor(colours.muted))
    if not app.styleSheet():
        app.setStyle("Fusion")
    app.setPalette(palette)
    sheet = Template(gmmex_resources.STYLE_SHEET.read_text("utf-8"))
    app.setStyleSheet(sheet.substitute(asdict(colours), folder=gmmex_resources.FOLDER.as_posix()))
    for window in app.topLevelWidgets():
        targets: list[QAction | QAbstractButton] = [
            *window.findChildren(QAction),
            *window.findChildren(QAbstractButton),
        ]
        for target in targets:
            if name := target.property("glyph"):
                set_icon(target, name)
