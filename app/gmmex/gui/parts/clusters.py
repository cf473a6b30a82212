"""A detector's clusters: each one's members, mean image and template."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Signal
from PySide6.QtGui import QImage, QShowEvent
from PySide6.QtWidgets import QStackedWidget

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.actions import Actions
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.part_pictures import WeightPictures, weights_of
from gmmex.gui.common.picture_view import titled_picture
from gmmex.gui.common.pictures import to_qimage
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import REMOVED_IMAGE, TileContent, TileView
from gmmex.wording import counted
from gmmex_core.scan.matches import WindowMatch

if TYPE_CHECKING:
    from gmmex.workflows.models.clusters_and_whitening import StoredCluster


class Clusters(QStackedWidget):
    """The view of a detector's templates, each with the objects that it was made from."""

    loaded = Signal()

    def __init__(self, session: Session, commands: Actions) -> None:
        super().__init__()
        self._session = session
        self.current: StoredCluster | None = None
        self._stale = True
        self.tiles = TileView(session.pictures, self._describe, QSize(130, 64))
        self.members = TileView(session.pictures, self._describe_member, QSize(104, 80))
        self.members.placeholder = "An imported model does not bring its members."
        self._title = widgets.label(role="heading")
        self._facts = widgets.label(role="muted", wrap=True)
        side = QSize(200, 160)
        mean = widgets.frame(titled_picture(session.pictures, "Mean image", side, self._current_mean))
        self._weights = WeightPictures(session, side)
        views = widgets.row(
            mean,
            self._weights,
            theme.SMALL,
            about := widgets.column(self._title, self._facts, widgets.STRETCH),
            margin=theme.MARGIN,
            gap=theme.GAP + theme.SMALL,
            grow=about,
        )
        note = widgets.label(
            "Its members, the most typical first, turned to face alike. Click one to see it in its image.", "muted"
        )
        self._of_members = mean, note
        right = widgets.column(widgets.frame(views, "card"), note, self.members, margin=theme.MARGIN, grow=self.members)
        go = widgets.button("Go to Train", "chart-bell-curve", commands["training"].trigger, "primary")
        advice = "An object detector groups a category's boxes by how they look. Train one to see them here."
        self.addWidget(widgets.empty_state("group", "This model has no detector", advice, go))
        left = widgets.frame(widgets.column(self.tiles, margin=theme.GAP), "panel")
        self.addWidget(widgets.splitter({left: 320, widgets.frame(right): 960}, "clusters"))
        self.tiles.chosen.connect(self._choose)
        self.members.opened.connect(lambda member: session.show_place(member.image, member.box))
        session.model_changed.connect(self._forget)

    def showEvent(self, event: QShowEvent) -> None:
        self.load()

    def _forget(self) -> None:
        """Drop the last model's clusters."""
        self._stale = True
        self._take([])
        if self.isVisible():
            self.load()

    def load(self) -> None:
        """Read the current model's clusters in the background, unless that has been done."""
        project = self._session.project
        model = self._session.model
        self.setCurrentIndex(bool(model and model.detector))
        if not (self._stale and model):
            return
        self._stale = False

        def work(job: Job) -> "list[StoredCluster]":
            from gmmex.workflows.models.clusters_and_whitening import clusters_of

            return clusters_of(project, model)

        self._session.jobs.start(
            self, work, lambda found: self._take(found if model == self._session.model else []), replaces=self
        )

    def _take(self, clusters: "list[StoredCluster]") -> None:
        self.tiles.set_items(clusters)
        self._choose(clusters[0] if clusters else None)
        self.tiles.mark(self.current)
        self.loaded.emit()

    def _choose(self, cluster: "StoredCluster | None") -> None:
        """Show one cluster's members and facts."""
        self.current = cluster
        self.members.set_items(cluster.members if cluster else [])
        if cluster:
            for widget in self._of_members:
                widget.setVisible(bool(cluster.members))
            self._weights.show_weights(cluster)
            self._title.setText(f"Cluster {cluster.number}")
            shape = "{1} × {0} cells".format(*cluster.weights.shape)
            self._facts.setText((f"{counted(len(cluster.members), 'member')}\n" if cluster.members else "") + shape)
        self.update()

    def _current_mean(self) -> QImage | None:
        return self._mean(self.current) if self.current else None

    def _mean(self, cluster: "StoredCluster") -> QImage | None:
        """Return the mean of a cluster's members, or None while it is being made or if their images are gone."""
        from gmmex.workflows.models.clusters_and_whitening import mean_image  # loaded by now, with the clusters

        session = self._session
        if not any(member.image in session.images for member in cluster.members):
            return None
        return session.pictures.get(cluster, lambda: to_qimage(mean_image(session.project, cluster, session.images)))

    def _describe(self, cluster: "StoredCluster") -> TileContent:
        """Describe a cluster's tile: its mean image and its template."""
        if not cluster.members:
            return TileContent(
                [weights_of(self._session, cluster, view) for view in range(2)], f"Cluster {cluster.number}"
            )
        pictures = [self._mean(cluster), weights_of(self._session, cluster, 0)]
        return TileContent(
            pictures,
            f"Cluster {cluster.number}",
            f"×{len(cluster.members)}",
            "The mean of its members, and its template",
        )

    def _describe_member(self, member: WindowMatch) -> TileContent:
        name = image.name if (image := self._session.images.get(member.image)) else REMOVED_IMAGE
        return TileContent(
            [self._session.crop(member.image, member.box, member.mirrored)], name, ("⇄" if member.mirrored else "")
        )
