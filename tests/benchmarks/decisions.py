"""What twenty decisions teach a search, scored on the images that they leave unseen.

python -m tests.benchmarks.decisions

Each decision is on the best match that is left, and follows the labels.
"""

import numpy as np

from gmmex_core.finding.examples import Example
from gmmex_core.finding.request import SearchRequest
from gmmex_core.finding.search import ExemplarSearch
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.runtime.progress import Progress
from tests.benchmarks.common import project_of
from tests.benchmarks.queries import Task

SETS = (
    ("voc", "val", ("bicycle", "car", "cat", "horse", "tvmonitor"), 300),
    ("blood-cells", "test", ("RBC", "WBC", "Platelets"), 50),
    ("aerial", "test", ("airplane", "vehicle"), None),
    ("chess", "test", ("black-knight",), None),
)
QUERIES, ROUNDS, DECISIONS_IN_A_ROUND = 2, 4, 5


def ap_before_and_after(task, query):
    search = ExemplarSearch("auto", task.photos, query, SearchRange())
    decided, hidden = {True: [], False: []}, {query.image: [query.box]}

    def best(top):
        return search.best(list(task.photos), SearchRequest(decided[True], decided[False], hidden, top), Progress())

    first = found = best(1500)
    for done in range(1, ROUNDS + 1):
        for match in map(Example.of, found[:DECISIONS_IN_A_ROUND]):
            decided[task.is_right(match)].append(match)
            hidden.setdefault(match.image, []).append(match.box)
        found = best(1500 if done == ROUNDS else DECISIONS_IN_A_ROUND)
    return task.ap(first, hidden), task.ap(found, hidden)


if __name__ == "__main__":
    rows = []
    for name, split, categories, most in SETS:
        project = project_of(name)
        for category in categories:
            task = Task.of(project, category, split, QUERIES, most)
            rows.append(np.mean([ap_before_and_after(task, query) for query in task.queries], axis=0))
            print("{}: AP {:.1f} before, {:.1f} after".format(category, *rows[-1]), flush=True)
    before, after = np.mean(rows, axis=0)
    print(
        f"Mean: {before:.1f} before, {after:.1f} after. {(after - before) / (100 - before):.0%} of the error is gone."
    )
