"""The Welcome workspace."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon, QShowEvent
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

import gmmex_resources
from gmmex.gui.common import theme
from gmmex.gui.common.widgets import STRETCH, button, column, empty_state, frame, label, row
from gmmex.gui.file_menu.files import Files, recent_projects


class Welcome(QWidget):
    """The first page: ways to start a project, and the recent ones."""

    def __init__(self, files: Files) -> None:
        super().__init__()
        logo = label()
        logo.setPixmap(QIcon(str(gmmex_resources.ICON)).pixmap(64))
        motto = label("Draw one box, find the rest, train a detector, and see what it learned.", "muted")
        self.sample = button("Open the sample project", "cat", files.open_sample, "primary")
        starts = row(
            self.sample,
            button("New project…", "file-plus-outline", files.new),
            button("Open project…", "folder-open-outline", files.choose_and_open),
            STRETCH,
        )
        drop = empty_state(
            "tray-arrow-down",
            "Drop a folder of pictures here",
            "Labels come in with them: VOC, COCO, YOLO, LabelMe, CVAT or imglab.",
            button("Choose a folder…", "folder-plus-outline", files.choose_folder),
            button("Choose files…", "file-import-outline", files.choose_files),
        )
        drop.setProperty("role", "drop")
        self._recent_title = label("Recent projects", "heading")
        self.recent = QListWidget()
        self.recent.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.recent.setProperty("role", "flat")
        self.recent.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.recent.setMaximumHeight(150)
        self.recent.itemClicked.connect(lambda item: files.open(Path(item.data(Qt.ItemDataRole.UserRole))))
        heading = row(logo, column(label("gmmex", "title"), motto, gap=0), STRETCH, gap=theme.MARGIN)
        page = frame(column(heading, theme.SMALL, starts, drop, self._recent_title, self.recent, gap=theme.MARGIN))
        page.setFixedWidth(680)
        self.setLayout(row(STRETCH, column(STRETCH, page, STRETCH), STRETCH, margin=theme.MARGIN))

    def showEvent(self, event: QShowEvent) -> None:
        """List the recent projects."""
        self.recent.clear()
        for path in recent_projects():
            item = QListWidgetItem(
                theme.icon("history", theme.EITHER_MUTED), f"{path.stem}   —   {path.parent}", self.recent
            )
            item.setData(Qt.ItemDataRole.UserRole, str(path))
        for widget in (self._recent_title, self.recent):
            widget.setVisible(self.recent.count() > 0)
