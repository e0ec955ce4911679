"""A hunk prepared for searching, and what a search gives."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from cve_agent.package.patches.diff import Edit, Hunk
from cve_agent.package.syntax.imports import import_rows
from cve_agent.package.syntax.languages import Language
from cve_agent.package.syntax.scope import is_docstring
from cve_agent.package.syntax.text import Text, fragment
from cve_agent.remedies.backport.heading import heading_at
from cve_agent.remedies.backport.site import HeadedSite, KnownSite, Site

EDGE = b"\0the edge of the file"
_PATCH_LEVEL = re.compile(rb"_patches\[\]=\{\d+,$")


class Method(IntEnum):
    EXACT = 0
    SPACING = 1
    """All of the hunk is there, apart from white space, line breaks and comments."""
    ANCHORED = 2
    MERGED = 3


class Place(NamedTuple):
    edit: Edit
    """In the packaged file."""
    method: Method
    renamed_function: bool = False
    firm: bool = True
    """Its surroundings leave no doubt that these are upstream's lines, and not others that read alike."""


class Miss(NamedTuple):
    reason: str
    ambiguous: bool = False


class Versions(NamedTuple):
    """Upstream's whole file on both sides of a commit."""

    before: Text
    after: Text

    def reversed(self) -> "Versions":
        return Versions(self.after, self.before)


@dataclass(frozen=True, eq=False)
class Wanted:
    """One run of changed lines."""

    pattern: "Pattern"
    edit: Edit
    """In the hunk's old side."""
    result: Edit
    """Its lines in the hunk's new side."""

    @property
    def old(self) -> Text:
        return self.pattern.old

    @cached_property
    def site(self) -> Site:
        return self.pattern.site_at(self.edit.start)

    @cached_property
    def removed(self) -> list[bytes]:
        return self.old.code_between(self.edit.start, self.edit.end)

    @cached_property
    def added(self) -> Text:
        return self.pattern.new.excerpt(self.result.start, self.result.end)

    @cached_property
    def before(self) -> list[bytes]:
        """Nearest first."""
        end = self.old.position_of(self.edit.start)
        return self.old.code[max(end - 50, 0) : end][::-1] + [EDGE] * self.pattern.at_start

    @cached_property
    def after(self) -> list[bytes]:
        start = self.old.position_of(self.edit.end)
        return self.old.code[start : start + 50] + [EDGE] * self.pattern.at_end

    @cached_property
    def only_adds_imports(self) -> bool:
        """Or includes. Only upstream's file tells an import in Go from a string."""
        if self.removed or not self.added.code or not (versions := self.pattern.versions):
            return False
        if self.old.is_c:
            return all(key.startswith(b"#include") for key in self.added.code)
        start = self.pattern.hunk.new_start + self.result.start
        return {start + row for row in self.added.numbers} <= set(import_rows(versions.after))

    @cached_property
    def trifle(self) -> str | None:
        """What it changes, if that is nothing which could mend a flaw."""
        removed, added = self.removed, self.added.code
        block = [] if removed and added else removed + added
        directives = [key for key in block if key.startswith(b"#")]
        if self.old.is_c and directives == block[:1] + block[-1:] == [b"#if 0", b"#endif"]:
            return "code under `#if 0`"
        # Every commit of Vim adds its number to such a list.
        if len(block) == 1 and _PATCH_LEVEL.search(b"".join(self.before[1::-1] + block)):
            return "upstream's list of its own patch numbers"
        return None if self._changes_tokens() else "comments or layout"

    @property
    def changes_code(self) -> bool:
        return self.trifle is None

    def _changes_tokens(self) -> bool:
        """False for an edit of comments, docstrings or layout alone."""
        removed, added = self.removed, self.added.code
        if (versions := self.pattern.versions) and self.old.language and self.old.language.is_indented:
            hunk = self.pattern.hunk
            sides = zip(versions, (hunk.old_start, hunk.new_start), (self.edit, self.result), strict=True)
            if all(is_docstring(text, start + edit.start, start + edit.end) for text, start, edit in sides):
                return False
        if not self.old.has_braces or any(key.startswith(b"#") for key in removed):
            return removed != added
        return b"".join(removed).replace(b" ", b"") != b"".join(added).replace(b" ", b"")


class Pattern:
    def __init__(
        self, hunk: Hunk, language: Language | None, versions: Versions | None, *, undoes: bool
    ) -> None:
        self.hunk = hunk
        self.language = language
        self.versions = versions
        self.undoes = undoes
        """The hunk is the reverse of a fix's."""
        leading = hunk.edits[0].start if hunk.edits else 0
        trailing = len(hunk.old) - hunk.edits[-1].end if hunk.edits else 0
        # A diff has as much context after a change as before it, except at an end of the file.
        self.at_start = hunk.old_start == 0 and leading < trailing
        self.at_end = trailing < leading

    @cached_property
    def old(self) -> Text:
        return self._side(self.hunk.old, self.hunk.old_start, self.versions and self.versions.before)

    @cached_property
    def new(self) -> Text:
        return self._side(self.hunk.new, self.hunk.new_start, self.versions and self.versions.after)

    def _side(self, lines: list[bytes], start: int, whole: Text | None) -> Text:
        return whole.excerpt(start, start + len(lines)) if whole else fragment(lines, self.language)

    @cached_property
    def wanted(self) -> list[Wanted]:
        pairs = zip(self.hunk.edits, self.hunk.reversed().edits, strict=True)
        return [Wanted(self, edit, result) for edit, result in pairs]

    def site_at(self, gap: int) -> Site:
        if self.versions:
            return KnownSite(self.versions.before, self.hunk.old_start + gap)
        return HeadedSite(heading_at(self.old, self.hunk.heading, gap))

    def at_edges(self, starts: list[int], length: int, total: int) -> list[int]:
        """Those of the matches that touch the ends of the file which the hunk touches."""
        return [
            start
            for start in starts
            if (start == 0 or not self.at_start) and (start + length == total or not self.at_end)
        ]

    def exact_starts(self, text: Text) -> list[int]:
        if not self.hunk.old:
            return [] if text.lines else [0]
        return self.at_edges(text.line_index.find(self.hunk.old), len(self.hunk.old), len(text.lines))
