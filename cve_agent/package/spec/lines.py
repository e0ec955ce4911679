"""A spec as lines. An edit changes only its own, and is evaluated again."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import takewhile

from cve_agent.package.spec.evaluate import evaluate_again
from cve_agent.package.spec.plan import Spec
from cve_agent.package.spec.reader import Reader


@dataclass(frozen=True)
class LineEdit:
    """Line numbers are those of the original spec."""

    added: tuple[tuple[int, str], ...] = ()
    """Each new line, with the number of the line that it follows."""
    replaced: dict[int, str] = field(default_factory=dict)
    removed: Collection[int] = ()
    deleted_files: Collection[str] = ()
    """They go with the edit, though the package's directory still has them."""


class SpecLines:
    def __init__(self, spec: Spec, readers: list[Reader] | None = None) -> None:
        self.spec = spec
        self.readers = readers or evaluate_again(spec, spec.content)[1]
        text = spec.content.decode(errors="surrogateescape")
        self._mark = "\ufeff" if text.startswith("\ufeff") else ""
        self.lines = text.removeprefix(self._mark).split("\n")
        self.body = list(takewhile(lambda line: not line.lower().startswith("%changelog"), self.lines))
        """The lines before the changelog."""

    def evaluate(self, edit: LineEdit) -> tuple[Spec, list[Reader]]:
        ending = "\r" if self.lines[0].endswith("\r") else ""
        rows = [
            [] if number in edit.removed else [edit.replaced.get(number, text)]
            for number, text in enumerate(self.lines, 1)
        ]
        rows.insert(0, [])
        for number, text in edit.added:
            rows[number].append(text + ending)
        content = (self._mark + "\n".join(line for row in rows for line in row)).encode(
            errors="surrogateescape"
        )
        return evaluate_again(replace(self.spec, deleted=(*self.spec.deleted, *edit.deleted_files)), content)

    def comment_above(self, line: int) -> list[int]:
        """The numbers of the comment lines that stand directly above that one."""
        first = line
        while first > 1 and self.lines[first - 2].lstrip().startswith("#"):
            first -= 1
        return list(range(first, line))
