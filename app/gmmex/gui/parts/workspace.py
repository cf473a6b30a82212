"""The Parts workspace: a model's gallery and inspector, its clusters, and its background."""

from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget, QTabBar

from gmmex.gui.common import dialogs, theme, widgets
from gmmex.gui.common.actions import Actions
from gmmex.gui.common.session import Session
from gmmex.gui.parts import exports
from gmmex.gui.parts.clusters import Clusters
from gmmex.gui.parts.gallery import PartGallery
from gmmex.gui.parts.inspector import Inspector
from gmmex.gui.parts.whitening import Whitening
from gmmex.workflows.models.managing import delete_model, is_out_of_date


class Parts(QStackedWidget):
    """The workspace in which a model is inspected, exported or deleted."""

    def __init__(self, session: Session, commands: Actions) -> None:
        super().__init__()
        self._session = session
        self._commands = commands
        self.model = widgets.combo(18)
        self._about = widgets.ElidedLabel("muted")
        self.stale = widgets.label("The labels have changed since this was trained.", "warning")
        self.stale.hide()
        self.export = widgets.button("Export…", "export-variant", commands["export"].trigger, "primary")
        report = widgets.button("Report…", "file-chart-outline", commands["report"].trigger)
        self.gallery = PartGallery(session, commands)
        self.inspector = Inspector(session)
        self.gallery.selection_changed.connect(self.inspector.comparison.show_parts)
        remove = widgets.tool_button(commands["delete_model"])
        self.views = QTabBar(drawBase=False, expanding=False)
        bar = widgets.row(
            self.model,
            self.views,
            self._about,
            self.stale,
            remove,
            report,
            self.export,
            margin=theme.GAP,
            grow=self._about,
        )
        self.clusters = Clusters(session, commands)
        panes = QStackedWidget()
        self.whitening = Whitening(session, self.clusters)
        parts = widgets.splitter({self.gallery: 320, self.inspector: 960}, "parts")
        for title, pane in (("Parts", parts), ("Clusters", self.clusters), ("Whitening", self.whitening)):
            self.views.addTab(title)
            panes.addWidget(pane)
        self.views.currentChanged.connect(panes.setCurrentIndex)
        session.part_wanted.connect(lambda: self.views.setCurrentIndex(0))
        go = widgets.button("Go to Train", "chart-bell-curve", commands["training"].trigger, "primary")
        advice = "Draw an exemplar and train it. What each part has learned will be shown here."
        self.addWidget(widgets.empty_state("view-grid-outline", "No parts yet", advice, go))
        self.addWidget(widgets.frame(widgets.column(widgets.frame(bar, "bar"), panes, gap=0, grow=panes)))
        self.model.activated.connect(lambda: session.load_model(self.model.currentData()))
        session.model_changed.connect(self._show_model)

    def showEvent(self, event: QShowEvent) -> None:
        self._check_labels()

    def _show_model(self) -> None:
        """Show the current model's description, and bind the commands that act on it."""
        session = self._session
        model = self._session.model
        self.setCurrentIndex(model is not None)
        self._commands.bind(
            {
                "export": partial(exports.export, self, session, model) if model else None,
                "report": partial(exports.report, self, session, model) if model else None,
                "delete_model": self._delete if model else None,
            }
        )
        widgets.fill(self.model, [(info.name, info.name) for info in session.models], model and model.name)
        self.stale.hide()
        if model:
            self._about.setText(model.describe())
            self.views.setTabVisible(2, model.origin is None)  # it shows the training images
            self._about.setToolTip(
                widgets.tooltip("\n".join(f"{name}: {value}" for name, value in vars(model.settings).items()))
            )
            self._check_labels()

    def _check_labels(self) -> None:
        """Warn if the labels have changed since the model was trained."""
        project = self._session.project
        model = self._session.model
        if not (model and self.isVisible()):
            return

        self._session.jobs.start(self, lambda job: is_out_of_date(project, model), self.stale.setVisible, replaces=self)

    def _delete(self) -> None:
        """Ask whether to delete the current model, and do so."""
        session = self._session
        model = self._session.model
        text = "Its exemplars and labels stay. This cannot be undone."
        if model and dialogs.confirm(self, f"Delete the model '{model.name}'?", text, "Delete"):
            session.jobs.start(self, lambda job: delete_model(session.project, model), lambda _: session.load_model())
