"""The account that ends every import."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from gmmex.wording import counted


@dataclass
class Report:
    """What an import kept, repaired and skipped."""

    images: int = 0
    objects: int = 0
    keypoints: int = 0
    already_there: int = 0  # images
    models: dict[str, str] = field(default_factory=dict)  # by name, what happened
    repaired: Counter[str] = field(default_factory=Counter)
    skipped: list[tuple[Path, str]] = field(default_factory=list)  # with the reason
    passed_over: dict[str, list[Path]] = field(default_factory=dict)  # files that were not used, by kind
    stopped: bool = False

    def kept_split(self, split: str | None) -> None:
        self.repaired[f"images kept their own split, '{split}'"] += 1

    def pass_over(self, file: Path, kind: str) -> None:
        self.passed_over.setdefault(kind, []).append(file)

    def skip(self, file: Path, reason: object) -> None:
        self.skipped.append((file, str(reason)))

    def summary(self) -> list[str]:
        """What was kept, repaired and skipped, a line each."""
        kept = [counted(self.images, "image"), counted(self.objects, "object")]
        kept += [counted(self.keypoints, "keypoint")] * bool(self.keypoints)
        lines = [f"{'Stopped after importing' if self.stopped else 'Imported'} {', '.join(kept)}."]
        lines = lines * bool(self.images or self.already_there or not self.models) + list(self.models.values())
        lines += [f"The project already had {counted(self.already_there, 'image')}."] * bool(self.already_there)
        lines += [f"{count:,} {what}." for what, count in self.repaired.items()]
        lines += [f"Skipped {len(self.skipped):,}:"] * bool(self.skipped)
        return lines + [f"  {file}: {reason}." for file, reason in self.skipped]

    def nothing_imported(self) -> str | None:
        """Why an import came to nothing, if it did."""
        if self.images or self.already_there or self.models or self.stopped:
            return None
        if not self.skipped:
            return "No images were found there."
        return "Nothing was imported. {}: {}.".format(*self.skipped[0])
