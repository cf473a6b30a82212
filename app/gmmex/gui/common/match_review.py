"""One exemplar's matches, and the user's decisions on them. Each decision starts the search again."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from gmmex.gui.common.history import History
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.session import Session
from gmmex.records import Decision, ExemplarBox
from gmmex.store import labels
from gmmex.wording import counted
from gmmex.workflows.dataset.edits import Edit, ReplaceRecords
from gmmex_core.errors import GmmexError
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box

if TYPE_CHECKING:
    from gmmex_core.finding.search import ExemplarSearch

_TOP = 1500
_FIRST, _BETWEEN = 0.04, 0.25  # seconds before the first results are shown, and between later ones


@dataclass(frozen=True, slots=True)
class RankedMatch:
    image_id: int
    box: Box
    score: float
    mirrored: bool
    angle: float


def _same_place(a: RankedMatch | Decision, b: RankedMatch | Decision) -> bool:
    return a.image_id == b.image_id and boxes.iou(a.box, b.box) > 0.3


class MatchReview(QObject):
    """It searches only while some view wants it to."""

    exemplar_changed = Signal()
    changed = Signal()

    def __init__(self, session: Session, history: History) -> None:
        super().__init__(session)
        self._session, self._history = session, history
        self.exemplar: ExemplarBox | None = None
        self.decisions: list[Decision] = []
        self.candidates: list[RankedMatch] = []
        self.status, self.complete = "", False
        self.pinned = 0  # how many leading candidates the user is working on: new results leave those in place
        self.search: Callable[[], ExemplarSearch] | None = None  # for jobs to call
        self._basis: object = None
        self._wanted_by: set[object] = set()
        self._job: Job | None = None
        history.changed.connect(self._reread)
        history.returned.connect(self._return_to)
        session.contents_changed.connect(self._reread)

    def want(self, view: object, wanted: bool) -> None:
        self._wanted_by = self._wanted_by | {view} if wanted else self._wanted_by - {view}
        if not self._wanted_by:
            self._drop()
        elif not (self.complete or self._job):
            self._restart()

    def follow(self, exemplar: ExemplarBox | None) -> None:
        if exemplar != self.exemplar:
            self.exemplar, self.decisions, self.candidates, self.pinned = exemplar, [], [], 0
            self._basis = None
            self._reread()
            self.exemplar_changed.emit()

    def decide(self, chosen: Sequence[RankedMatch | Decision], accepted: bool | None) -> None:
        """None takes decisions back."""
        if not (chosen and self.exemplar and self.exemplar.id):
            return
        new = [
            Decision(None, each.image_id, self.exemplar.id, each.box, accepted, each.mirrored, each.angle)
            for each in chosen
            if accepted is not None
        ]
        step = ReplaceRecords([each for each in chosen if isinstance(each, Decision)], new)
        self._history.commit(
            Edit({True: "acceptance", False: "rejection", None: "withdrawal"}[accepted], [step], None, self.exemplar.id)
        )

    def _return_to(self, edit: Edit) -> None:
        if edit.exemplar_id:
            with self._session.project.reading() as db:
                self.follow(next(iter(labels.list_exemplars(db, id=edit.exemplar_id)), self.exemplar))
            self.pinned = 0

    def _reread(self) -> None:
        session, exemplar = self._session, self.exemplar
        with session.project.reading() as db:
            now = next(iter(labels.list_exemplars(db, id=exemplar.id or 0)), None) if exemplar else None
            decisions = labels.list_decisions(db, exemplar_id=now.id or 0) if now else []
        if now != exemplar:
            self.follow(now)
            return
        search_range = (
            session.categories[now.category_id].search_range if now and now.category_id in session.categories else None
        )
        basis = now and (now.id, now.box, search_range, frozenset(session.images))
        if now and basis == self._basis and decisions == self.decisions:
            self.complete &= bool(self._wanted_by)  # labels may have changed, and those hide matches
            return
        if basis != self._basis:
            self._basis, self.search, self.pinned = basis, None, 0
            self.candidates = [match for match in self.candidates if match.image_id in session.images]
        fresh: dict[int, list[Decision]] = {}
        for each in set(decisions) - set(self.decisions):
            fresh.setdefault(each.image_id, []).append(each)
        kept = [not any(_same_place(each, other) for other in fresh.get(each.image_id, ())) for each in self.candidates]
        self.pinned = sum(kept[: self.pinned]) + any(fresh) * (self.pinned > 0)
        self.decisions, self.candidates = (
            decisions,
            [each for each, keep in zip(self.candidates, kept, strict=True) if keep],
        )
        self._restart()

    def _drop(self) -> None:
        if self._job:
            self._job.drop()
        self._job = None

    def _restart(self) -> None:
        self._drop()
        session, exemplar, decisions = self._session, self.exemplar, self.decisions
        self.complete, self.status = False, "Searching…" * bool(exemplar)
        if exemplar and self._wanted_by:
            chosen, search_range = list(session.images.values()), session.categories[exemplar.category_id].search_range
            order = list(
                dict.fromkeys([*(each.image_id for each in self.candidates), exemplar.image_id, *session.images])
            )

            def make() -> "ExemplarSearch":
                from gmmex.workflows.find.searching import create_search
                from gmmex_core.finding.examples import Example

                return create_search(session.project, chosen, Example(exemplar.image_id, exemplar.box), search_range)

            search = self.search = self.search or cache(make)

            def work(job: Job) -> tuple[list[RankedMatch], str]:
                from gmmex.workflows.find.searching import (
                    drop_labelled,
                    examples_of,
                    other_category_boxes,
                    reviewed_boxes,
                )
                from gmmex_core.finding.search import SearchRequest

                others = cache(lambda: other_category_boxes(session.project, exemplar.category_id))

                def listed() -> list[RankedMatch]:
                    shown = drop_labelled(found, others())
                    columns = (shown[name].tolist() for name in ("image", "box", "score", "mirrored", "angle"))
                    return [RankedMatch(image, tuple(box), *rest) for image, box, *rest in zip(*columns, strict=True)]

                due, hidden = time.monotonic() + _FIRST, reviewed_boxes(session.project, exemplar, decisions)
                request = SearchRequest(examples_of(decisions, True), examples_of(decisions, False), hidden, _TOP)
                try:
                    for found in search().stream(order, request, job.progress):
                        if time.monotonic() > due and len(found):
                            job.post(self._take, listed(), f"Searching {counted(len(order), 'image')}: {job.share:.0%}")
                            due = time.monotonic() + _BETWEEN
                except GmmexError as error:
                    return [], str(error)
                return listed(), ""

            def finish(result: tuple[list[RankedMatch], str]) -> None:
                self.complete, self._job = True, None
                self._take(*result)

            self._job = session.jobs.start(self, work, finish)
        self.changed.emit()

    def _take(self, candidates: list[RankedMatch], status: str) -> None:
        kept: dict[int, list[RankedMatch]] = {}
        for each in self.candidates[: self.pinned]:
            kept.setdefault(each.image_id, []).append(each)
        rest = [
            each for each in candidates if not any(_same_place(each, other) for other in kept.get(each.image_id, ()))
        ]
        self.candidates, self.status = self.candidates[: self.pinned] + rest, status
        self.changed.emit()
