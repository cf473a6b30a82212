"""Recognising the splits train, val and test in the names of files, folders and keys, in any case."""

import re
from collections.abc import Sequence

from gmmex.formats.reading import clean_name

SPLITS = ("train", "val", "test")

_SPLIT_WORD = r"(train|val|test)(?:ing|id|idation)?"
_WHOLE_NAME = re.compile(_SPLIT_WORD + r"(?:(?:19|20)\d\d)?")
_WORD_IN_NAME = re.compile(rf"(?<![a-z]){_SPLIT_WORD}(?![a-z])")


def split_named(name: str) -> str | None:
    """Return the split that a whole name stands for.

    >>> split_named("Validation"), split_named("train2017"), split_named("test_photos")
    ('val', 'train', None)
    """
    match = _WHOLE_NAME.fullmatch(name.strip().lower())
    return match[1] if match else None


def split_mentioned(name: str) -> str | None:
    """Return the split that a word in a name stands for, if the name mentions just one.

    >>> split_mentioned("instances_Val2017"), split_mentioned("train_and_val"), split_mentioned("contest")
    ('val', None, None)
    """
    found = set(_WORD_IN_NAME.findall(name.lower()))
    return found.pop() if len(found) == 1 else None


def split_of_folders(folder_names: Sequence[str]) -> str | None:
    """Return the split that the innermost of some nested folders is named after."""
    return next(filter(None, map(split_named, reversed(folder_names))), None)


def standard_split(value: object) -> str | None:
    """Return a recorded split's name, with any spelling of train, val or test made the standard one.

    >>> standard_split("Test"), standard_split("night"), standard_split("")
    ('test', 'night', None)
    """
    name = clean_name(value or "")
    return split_named(name) or name or None
