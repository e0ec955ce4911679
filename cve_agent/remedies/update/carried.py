"""One of the package's patches, read so that the backport engine can judge it like a fix."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property

from cve_agent.base.errors import Unsupported
from cve_agent.base.identifiers import cve_ids
from cve_agent.package.patches.diff import Edit, FileDiff, Hunk, Patch, split_lines
from cve_agent.package.patches.exact import apply_unambiguous, occurrences
from cve_agent.package.patches.mail import Commit
from cve_agent.package.patches.parse import BINARY
from cve_agent.package.patches.programs import Rejected
from cve_agent.package.patches.render import hunks_of
from cve_agent.package.shipping.roles import Role
from cve_agent.package.source.patching import patched_names
from cve_agent.package.source.tree import File
from cve_agent.package.spec.plan import ApplyPatch
from cve_agent.remedies.backport.overlay import Base, Overlay
from cve_agent.remedies.backport.upstream import UpstreamCommit, path_of

_SUBJECT = re.compile(r"(?m)^Subject: *(?:\[[^]\n]*\] *)*(.*(?:\n[ \t].*)*)")
_MAX_COMPARED_LINES = 20_000


class Whole(Overlay):
    """For it every hunk counts, since a package may carry a patch for a test or a manual page alone."""

    def role(self, path: str) -> Role:
        return "source"

    def is_for_tests(self, path: str, hunk: Hunk) -> bool:
        return False


@dataclass(frozen=True)
class Carried:
    step: ApplyPatch
    patch: Patch
    text: bytes
    comment: str
    """What the spec says above its tag."""
    base: Base
    """The new source, as this patch meets it."""
    old_name: str
    old_file: Callable[[str], File | None]
    """A file of the old release, with all of the package's patches."""

    @property
    def name(self) -> str:
        return self.step.file

    @property
    def strip(self) -> int | None:
        return 1 if self.step.strip is None and self.step.engine != "patch" else self.step.strip

    @cached_property
    def prose(self) -> str:
        """Its comment, and its text outside the diffs."""
        parts, position = [], 0
        for diff in self.patch.files:
            if (start := self.text.find(diff.raw, position)) >= 0:
                parts.append(self.text[position:start])
                position = start + len(diff.raw)
        return f"{self.comment}\n" + b"".join(parts).decode(errors="replace")

    @property
    def cves(self) -> list[str]:
        return cve_ids(f"{self.name} {self.prose}")

    @cached_property
    def diffs(self) -> list[FileDiff]:
        """With the source's paths, and the way round that they are applied."""
        return [self._placed(diff.reversed() if self.step.reverse else diff) for diff in self.patch.files]

    @cached_property
    def paths(self) -> list[str]:
        return list(
            dict.fromkeys(path for diff in self.diffs for path in (diff.old_path, diff.new_path) if path)
        )

    @property
    def mode_changes(self) -> list[FileDiff]:
        return [
            diff for diff in self.diffs if diff.old_mode and diff.new_mode and diff.old_mode != diff.new_mode
        ]

    @property
    def subjects(self) -> list[str]:
        return [" ".join(each.split()) for each in _SUBJECT.findall(self.prose)]

    @cached_property
    def commits(self) -> list[UpstreamCommit]:
        """A diff that changes a file again starts another. The old release stands in for upstream's files."""
        groups: list[dict[str, FileDiff]] = [{}]
        for diff in self.diffs:
            if path_of(diff) in groups[-1]:
                groups.append({})
            groups[-1][path_of(diff)] = diff
        return [self._commit(list(group.values()), groups[:index]) for index, group in enumerate(groups)]

    @cached_property
    def applies(self) -> bool:
        """At zero fuzz. The real program is asked where more than one place could be meant."""
        overlay: Overlay = Whole(self.base)
        for diff in self.diffs:
            if not overlay.exists(diff.old_path) if diff.old_path else overlay.read(diff.new_path or ""):
                return False
            before = overlay.read(diff.old_path or "") or b""
            if diff.obstacle or (after := apply_unambiguous(before, diff.hunks)) is None:
                return (bool(diff.obstacle) or _has_lines(before, diff)) and self._is_taken_by_program()
            overlay = overlay.with_files({diff.new_path or "": after})
        return True

    @cached_property
    def meets_same_files(self) -> bool:
        """As it met in the old release."""
        overlay = Whole(self.base)
        pairs = ((self._made(path), overlay.read(path)) for path in self.paths)
        return all(made and _read(made[-1].earlier) == now for made, now in pairs)

    def _placed(self, diff: FileDiff) -> FileDiff:
        step = replace(self.step, strip=self.strip)
        old, new = patched_names(self.base.tree, step, self.base.directory, diff)
        # `diff -N` gives a new file a name on both sides.
        is_new = len(diff.hunks) == 1 and not diff.hunks[0].old and diff.hunks[0].old_start == 0
        return replace(
            diff, old_path=None if is_new else diff.old_path and old, new_path=diff.new_path and new
        )

    def _made(self, path: str) -> list[File]:
        """What this patch made of the file in the old release, the last version first."""
        file = self.old_file(path)
        return [version for version in file.history() if version.patch == self.old_name] if file else []

    def _commit(self, diffs: list[FileDiff], earlier: list[dict[str, FileDiff]]) -> UpstreamCommit:
        made = {
            path: version
            for path in map(path_of, diffs)
            for version in self._made(path)[::-1][sum(path in group for group in earlier) :][:1]
        }
        files = tuple(_as_applied(diff, made.get(path_of(diff))) for diff in diffs)

        def read_file(path: str) -> bytes | None:
            return _read(made.get(path) or self.old_file(path))

        return UpstreamCommit(self.name, None, Commit(None, b"", b"", files), files, read_file)

    def _is_taken_by_program(self) -> bool:
        overlay, step = Whole(self.base), self.step
        try:
            overlay.patched_by(step.engine, self.text, self.paths, strip=self.strip, reverse=step.reverse)
        except Rejected:
            return False
        return True


def _read(file: File | None) -> bytes | None:
    try:
        return file.read() if file else None
    except Unsupported:
        return None


def _has_lines(data: bytes, diff: FileDiff) -> bool:
    """Spares the program a patch that it would refuse. It may take other line ends."""
    text = data.replace(b"\r", b"")
    return all(b"".join(hunk.old).replace(b"\r", b"").rstrip(b"\n") in text for hunk in diff.hunks)


def _as_applied(diff: FileDiff, made: File | None) -> FileDiff:
    """With the line numbers at which it applied, or for a malformed diff, with the change that it made."""
    before, after = (_read(made.earlier), _read(made)) if made and not made.taint else (None, None)
    if before is None or after is None or diff.obstacle == BINARY:
        return diff
    old, new = split_lines(before), split_lines(after)
    if not diff.obstacle:
        return replace(diff, hunks=tuple(_renumbered(diff.hunks, old)))
    if max(len(old), len(new)) > _MAX_COMPARED_LINES:
        return diff
    changes = (each for each in SequenceMatcher(None, old, new).get_opcodes() if each[0] != "equal")
    edits = tuple(Edit(start, end, tuple(new[first:last])) for _, start, end, first, last in changes)
    return replace(diff, hunks=tuple(hunks_of(old, edits)), obstacle=None)


def _renumbered(hunks: tuple[Hunk, ...], lines: list[bytes]) -> Iterator[Hunk]:
    shift = growth = 0
    for hunk in hunks:
        places = (occurrences(lines, hunk.old) if hunk.old else None) or [hunk.old_start + shift]
        start = min((abs(place - hunk.old_start - shift), place) for place in places)[1]
        yield replace(hunk, old_start=start, new_start=start + growth)
        shift, growth = start - hunk.old_start, growth + len(hunk.new) - len(hunk.old)
