"""JSON lists that are too long to hold in memory."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from gmmex_core.runtime.atomic_files import replacing


def pieces_of(items: Iterable[object]) -> Iterator[str]:
    """
    >>> json.loads("".join(pieces_of(range(999)))) == list(range(999)), "".join(pieces_of([]))
    (True, '[]')
    """
    items = iter(items)
    comma = ""
    yield "["
    while some := list(islice(items, 100)):
        yield comma + json.dumps(some)[1:-1]
        comma = ", "
    yield "]"


def save_list(path: Path, items: Iterable[object]) -> None:
    with replacing(path) as draft, draft.open("w") as file:
        file.writelines(pieces_of(items))
