"""Works the window as a user does: with the mouse and the keys."""

from PySide6.QtCore import QEvent, QPointF, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMessageBox

from gmmex.store import labels
from gmmex.store.project import Project

LEFT = Qt.MouseButton.LeftButton
PLAIN, SHIFT, CONTROL = (
    Qt.KeyboardModifier.NoModifier,
    Qt.KeyboardModifier.ShiftModifier,
    Qt.KeyboardModifier.ControlModifier,
)


def click_tab(tabs, index):
    QTest.mouseClick(tabs, LEFT, pos=tabs.tabRect(index).center())


def tick(box):
    QTest.mouseClick(box, LEFT, pos=box.rect().topLeft() + box.rect().center() / 8)


class Driver:
    def __init__(self, window, qtbot):
        self.window, self.qtbot = window, qtbot
        QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
        qtbot.waitUntil(window.isVisible)
        self.activate()

    def __getattr__(self, name):
        """A workspace, by its name."""
        return self.window.workspaces[name]

    @property
    def session(self):
        return self.window.files.session

    @property
    def canvas(self):
        return self.annotate.canvas

    def activate(self):
        self.window.activateWindow()
        self.qtbot.waitUntil(self.window.isActiveWindow)

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=120_000)

    def settle(self):
        QApplication.processEvents()
        self.until(lambda: not self.window.jobs.busy)

    def open(self, path):
        self.with_files("Ctrl+O", path)

    def keys(self, *keys):
        for key in keys:
            QTest.keySequence(self.window.windowHandle(), QKeySequence(key))
            QApplication.processEvents()

    def type(self, field, text):
        self.click(field)
        field.selectAll()
        QTest.keyClick(field, Qt.Key.Key_Delete)
        QTest.keyClicks(field, text)

    def click(self, widget):
        assert widget.isVisible() and widget.isEnabled()
        QTest.mouseClick(widget, LEFT)
        QApplication.processEvents()

    def pick(self, combo, text):
        self.click(combo)
        view = combo.view()
        view.setCurrentIndex(combo.model().index(combo.findText(text), 0))
        QTest.keyClick(view, Qt.Key.Key_Return)
        assert combo.currentText() == text
        if not QApplication.activeModalWidget():
            self.activate()

    def click_tile(self, tiles, position, keys=PLAIN):
        middle = tiles.visualRect(tiles.model().index(position)).center()
        QTest.mouseClick(tiles.viewport(), LEFT, keys, middle)
        QApplication.processEvents()

    def _on_canvas(self, x, y):
        return self.canvas.view.map(QPointF(x, y)).toPoint()

    def click_at(self, x, y, keys=PLAIN):
        """In the image's pixels."""
        QTest.mouseClick(self.canvas, LEFT, keys, self._on_canvas(x, y))

    def drag(self, x0, y0, x1, y1, release=True, keys=PLAIN):
        QTest.mousePress(self.canvas, LEFT, keys, self._on_canvas(x0, y0))
        QTest.mouseMove(self.canvas, self._on_canvas((x0 + x1) / 2, (y0 + y1) / 2))
        if release:
            QTest.mouseRelease(self.canvas, LEFT, pos=self._on_canvas(x1, y1))

    def answering(self, act, *answers):
        """Do something that opens dialogs, and answer each: with a path, or a message box's button."""
        waiting = list(answers)

        def answer():
            dialog = QApplication.activeModalWidget()
            if waiting and isinstance(dialog, QFileDialog):
                dialog.findChild(QLineEdit, "fileNameEdit").setText(str(waiting.pop(0)))
                dialog.accept()
            elif waiting and isinstance(dialog, QMessageBox):
                text = waiting.pop(0)
                next(button for button in dialog.buttons() if button.text() == text).click()

        timer = QTimer(interval=10)
        timer.timeout.connect(answer)
        timer.start()
        act()
        timer.stop()
        assert not waiting

    def with_files(self, key, *paths):
        self.answering(lambda: self.keys(key), *paths)
        self.settle()
        if not QApplication.activeModalWidget():
            self.activate()

    def dialog(self):
        self.until(QApplication.activeModalWidget)
        return QApplication.activeModalWidget()

    def confirm(self, dialog):
        self.click(dialog.ok)
        self.activate()
        self.settle()

    def message(self):
        """The text of the message that is showing, which is then closed."""
        self.until(lambda: isinstance(QApplication.activeModalWidget(), QMessageBox))
        box = QApplication.activeModalWidget()
        text = box.text()
        box.accept()
        self.activate()
        return text

    def stored(self):
        """The current image's objects and exemplars, as another program would read them now."""
        with Project(self.session.project.path) as project, project.reading() as db:
            return labels.shapes_on(db, self.session.image_id)

    def quit(self):
        self.window.jobs.drop_all()
        assert self.window.jobs.wait(60_000)
        self.settle()
        assert self.window.close()
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
