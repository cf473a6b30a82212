"""One exemplar's matches, and the user's decisions on them. Each decision starts the search again."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from gmmex.gui.common.history import History
from gmmex.gui.common.indexer import Indexer
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.session import Session
from gmmex.records import Decision, ExemplarBox
from gmmex.wording import counted
from gmmex.workflows.dataset.edits import Edit
from gmmex.workflows.find.decisions import decision_edit, read_exemplar
from gmmex.workflows.find.ranking import MatchRanking, RankedMatch
from gmmex_core.errors import GmmexError
from gmmex_core.features.choice import AUTO, HOG_ONLY
from gmmex_core.features.pretrained.weights import has_weights

if TYPE_CHECKING:
    from gmmex_core.finding.search import ExemplarSearch


class MatchReview(QObject):
    """The exemplar under review, with its matches and decisions. It searches only while some view wants it to."""

    exemplar_changed = Signal()
    changed = Signal()

    def __init__(self, session: Session, history: History, indexer: Indexer) -> None:
        super().__init__(session)
        self._indexer = indexer
        indexer.weights_arrived.connect(self._reread)
        self._session = session
        self._history = history
        self.exemplar: ExemplarBox | None = None
        self.decisions: list[Decision] = []
        self.ranking = MatchRanking()
        self.status = ""
        self.complete = False

        self.search: Callable[[], ExemplarSearch] | None = None  # for jobs to call
        self._search_key: object = None  # what `search` was made from
        self._wanted_by: set[object] = set()
        self._job: Job | None = None
        history.changed.connect(self._reread)
        history.returned.connect(self._return_to)
        session.contents_changed.connect(self._reread)

    @property
    def uses_network(self) -> bool:
        """Whether the matches are ranked with the network, without which their probabilities are only rough."""
        return has_weights()

    def want(self, view: object, wanted: bool) -> None:
        """Record whether a view is showing the matches, and start or drop the search to suit."""
        self._wanted_by = self._wanted_by | {view} if wanted else self._wanted_by - {view}
        if not self._wanted_by:
            self._drop()
        elif not (self.complete or self._job):
            self._restart()

    def follow(self, exemplar: ExemplarBox | None) -> None:
        """Review the matches of another exemplar, or of none."""
        if exemplar != self.exemplar:
            self.exemplar = exemplar
            self.decisions = []
            self.ranking = MatchRanking()
            self._search_key = None
            self._reread()
            self.exemplar_changed.emit()

    def decide(self, matches: Sequence[RankedMatch | Decision], accepted: bool | None) -> None:
        """Accept or reject matches, or with None take back the decisions on them."""
        if matches and self.exemplar and self.exemplar.id:
            self._history.commit(decision_edit(self.exemplar.id, matches, accepted))

    def _return_to(self, edit: Edit) -> None:
        """Show the exemplar whose decisions an undo or a redo has changed."""
        if edit.exemplar_id:
            exemplar, _ = read_exemplar(self._session.project, edit.exemplar_id)
            self.follow(exemplar or self.exemplar)
            self.ranking.unpin()

    def _reread(self) -> None:
        """Read the exemplar and its decisions again, and search again if anything that the search uses has changed."""
        session = self._session
        stored, decisions = read_exemplar(session.project, self.exemplar.id or 0) if self.exemplar else (None, [])
        if stored != self.exemplar:
            self.follow(stored)
            return
        category = session.categories.get(stored.category_id) if stored else None
        search_range = category.search_range if category else None
        search_key = (stored.id, stored.box, search_range, frozenset(session.images), has_weights()) if stored else None
        if stored and search_key == self._search_key and decisions == self.decisions:
            if not self._wanted_by:
                self.complete = False  # labels may have changed, and those hide matches
            return
        if search_key != self._search_key:
            self._search_key = search_key
            self.search = None
            self.ranking.unpin()
            self.ranking.keep_images(session.images)
        self.ranking.remove_decided(set(decisions) - set(self.decisions))
        self.decisions = decisions
        self._restart()

    def _drop(self) -> None:
        if self._job:
            self._job.drop()
        self._job = None
        self._indexer.is_searching = False

    def _restart(self) -> None:
        """Drop any running search, and start another if some view wants one."""
        self._drop()
        self.complete = False
        self.status = "Searching…" if self.exemplar else ""
        if self.exemplar and self._wanted_by:
            self._job = self._start_search(self.exemplar)
            self._indexer.is_searching = True
            self._indexer.offer_weights()
        self.changed.emit()

    def _start_search(self, exemplar: ExemplarBox) -> Job:
        """Start the job that searches for an exemplar's matches, and posts them as they come."""
        session = self._session
        decisions = self.decisions
        images = list(session.images.values())
        search_range = session.categories[exemplar.category_id].search_range
        order = self.ranking.search_order(exemplar, session.images)

        def make() -> "ExemplarSearch":
            from gmmex.workflows.find.searching import create_search
            from gmmex_core.finding.examples import Example

            features = AUTO if has_weights() else HOG_ONLY
            return create_search(
                session.project, images, Example(exemplar.image_id, exemplar.box), search_range, features
            )

        search = self.search = self.search or cache(make)

        def work(job: Job) -> tuple[list[RankedMatch], str]:
            from gmmex.workflows.find.review_search import matches_to_review

            def show_partial(matches: list[RankedMatch]) -> None:
                job.post(self._take, matches, f"Searching {counted(len(order), 'image')}: {job.share:.0%}")

            try:
                return matches_to_review(
                    session.project, search, exemplar, decisions, order, job.progress, show_partial
                ), ""
            except GmmexError as error:
                return [], str(error)

        def finish(result: tuple[list[RankedMatch], str]) -> None:
            self.complete = True
            self._job = None
            self._indexer.is_searching = False
            self._take(*result)

        return session.jobs.start(self, work, finish)

    def _take(self, matches: list[RankedMatch], status: str) -> None:
        self.ranking.update(matches)
        self.status = status
        self.changed.emit()
