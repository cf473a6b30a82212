"""The account that ends every import."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gmmex.wording import counted

if TYPE_CHECKING:
    from gmmex.formats.reading import Label

_NAMED_FILES = 3  # of each kind that was passed over


@dataclass
class Report:
    """What an import kept, repaired and skipped."""

    # What is new to the project. A crowd does not count as an object.
    images: int = 0
    objects: int = 0
    crowds: int = 0
    keypoints: int = 0
    models: dict[str, str] = field(default_factory=dict)  # by name, what happened

    already_there: int = 0  # images
    changed: int = 0  # objects that the project had
    deleted: int = 0
    finished: int = 0  # images that were marked as finished
    empty: int = 0  # those of them that have no objects

    # The user's work that the import left as it was.
    edited_images: int = 0
    removed_images: int = 0
    removed_categories: list[str] = field(default_factory=list)

    repaired: Counter[str] = field(default_factory=Counter)
    skipped: list[tuple[Path, str]] = field(default_factory=list)  # with the reason
    wrong_size: int = 0  # those of `skipped` whose labels were made for an image of another size
    passed_over: dict[str, list[Path]] = field(default_factory=dict)  # files that were not used, by kind
    stopped: bool = False

    def kept_split(self, split: str | None) -> None:
        self.repaired[f"images kept their own split, '{split}'"] += 1

    def pass_over(self, file: Path, kind: str) -> None:
        self.passed_over.setdefault(kind, []).append(file)

    def skip(self, file: Path, reason: object) -> None:
        self.skipped.append((file, str(reason)))

    def count_labels(self, added: "Iterable[Label]") -> None:
        for label in added:
            if label.crowd:
                self.crowds += 1
            else:
                self.objects += 1
            self.keypoints += len(label.keypoints)

    def count_finished(self, *, empty: bool) -> None:
        self.finished += 1
        if empty:
            self.empty += 1

    @property
    def kept_edits(self) -> bool:
        """Whether the files have anything that was not brought back, because the user had edited or removed it."""
        return bool(self.edited_images or self.removed_images or self.removed_categories)

    def summary(self) -> list[str]:
        """The whole account, a line for each thing."""
        return self.outcome() + self.remarks()

    def outcome(self) -> list[str]:
        """The lines that say what the project gained."""
        added = {"image": self.images, "object": self.objects, "crowd": self.crowds, "keypoint": self.keypoints}
        counts = ", ".join(counted(count, noun) for noun, count in added.items() if count)
        lines = []
        if self.stopped:
            lines.append(f"Stopped after importing {counts or 'nothing'}.")
        elif counts:
            lines.append(f"Imported {counts}.")
        lines += self.models.values()
        if self.changed or self.deleted:
            lines.append(f"Changed {counted(self.changed, 'object')} and deleted {self.deleted:,}.")
        if not lines:
            lines.append("Nothing was added.")
        if self.already_there:
            lines.append(f"The project already had {counted(self.already_there, 'image')}.")
        if self.finished:
            empty = f", {self.empty:,} of them as empty" if self.empty else ""
            lines.append(f"Marked {counted(self.finished, 'image')} as finished{empty}.")
        return lines

    def remarks(self) -> list[str]:
        """The lines that say what was left as it was, repaired, passed over or skipped."""
        lines = []
        if self.edited_images:
            lines.append(f"Kept your edits to {counted(self.edited_images, 'image')}, whose files have not changed.")
        if self.removed_images:
            lines.append(f"Left out {counted(self.removed_images, 'image')} that you removed.")
        lines += [f"Left out the category '{name}', which you removed." for name in self.removed_categories]
        lines += [f"{count:,} {what}." for what, count in self.repaired.items()]
        if self.passed_over:
            lines.append(f"Passed over {counted(sum(map(len, self.passed_over.values())), 'file')}:")
        for kind, files in self.passed_over.items():
            names = ", ".join(file.name for file in files[:_NAMED_FILES])
            others = f" and {len(files) - _NAMED_FILES:,} more" if len(files) > _NAMED_FILES else ""
            lines.append(f"  {kind}: {names}{others}.")
        if self.skipped:
            lines.append(f"Skipped {len(self.skipped):,}:")
        return lines + [f"  {file}: {reason}." for file, reason in self.skipped]

    def as_json(self) -> dict[str, Any]:
        return {
            "images": self.images,
            "objects": self.objects,
            "crowds": self.crowds,
            "keypoints": self.keypoints,
            "models": list(self.models),
            "already_there": self.already_there,
            "changed": self.changed,
            "deleted": self.deleted,
            "finished": self.finished,
            "empty": self.empty,
            "edited_images": self.edited_images,
            "removed_images": self.removed_images,
            "removed_categories": self.removed_categories,
            "repaired": self.repaired,
            "skipped": [{"file": str(file), "reason": reason} for file, reason in self.skipped],
            "passed_over": {kind: list(map(str, files)) for kind, files in self.passed_over.items()},
        }

    def nothing_imported(self) -> str | None:
        """Why an import came to nothing, if it did."""
        if self.images or self.already_there or self.removed_images or self.models or self.stopped:
            return None
        if not self.skipped:
            return "No images were found there."
        return "Nothing was imported. {}: {}.".format(*self.skipped[0])
