"""Evidence that a build option is on wherever an added line is compiled."""

import re

from cve_agent.package.syntax.conditionals import Branch, conditionals_of
from cve_agent.package.syntax.text import words
from cve_agent.remedies.backport.guard.c_branches import (
    assumed_at,
    conditions_at,
    follows,
    is_compiler_fact,
    obstacle,
)
from cve_agent.remedies.backport.guard.c_chunks import (
    Unit,
    Use,
    has_file_scope,
    in_code,
)
from cve_agent.remedies.backport.guard.c_macros import (
    macro_at,
)
from cve_agent.remedies.backport.guard.c_outside import Outside
from cve_agent.remedies.backport.guard.c_platform import (
    is_build_file,
)
from cve_agent.remedies.backport.guard.c_project import Project
from cve_agent.remedies.backport.guard.c_standard import (
    is_standard,
)


class Options:
    def __init__(self, project: Project, path: str, outside: Outside) -> None:
        self._project, self._path, self._outside = project, path, outside
        self._unit, self._view = project.unit(path), project.view(path)

    def is_granted(self, use: Use, path: str, branch: Branch) -> bool:
        """Whether the branch is compiled whenever the use is."""
        if branch.holds is False:
            return False
        assumed = assumed_at(self._unit.text, use.row)

        def holds(term: bytes) -> bool:
            # `#ifndef HAVE_STRLCPY` stands in for what the system has otherwise.
            is_fallback = term.startswith(b"!") and term.upper().endswith(b"HAVE_" + use.name.upper())
            return (
                term in assumed
                or is_fallback
                or is_compiler_fact(term)
                or self._is_always_defined(term)
                or self._is_never_defined(term)
            )

        return (
            follows(branch.condition, assumed.__contains__)
            or follows(branch.condition, holds)
            or self._relies_on(path, branch, assumed)
        )

    def _is_always_defined(self, name: bytes) -> bool:
        defining = re.compile(rb"#\s*define\s+%s\b(?!\s+0)" % re.escape(name))
        for path in (path for path, data in self._view.files() if name in data and defining.search(data)):
            unit = self._project.unit(path)
            rows = [row for row in unit.rows(name) if defining.search(unit.line(row))]
            if rows and obstacle(unit.text, rows, lambda _: False) is None:
                return True
        return False

    def _is_never_defined(self, term: bytes) -> bool:
        """For `!X`: whether neither a header nor the build has a way to set the option."""
        name = term[1:]
        if not re.fullmatch(rb"!\w+", term) or is_standard(name):
            return False
        is_set = any(
            in_code(unit, unit.rows(name)) for unit in map(self._project.unit, self._view.with_word(name))
        )
        return not is_set and not self._project.patched.anywhere(name, is_build_file)

    def _relies_on(self, path: str, branch: Branch, assumed: set[bytes]) -> bool:
        """Whether old code, under no further condition, uses another name that only this branch declares."""
        unit, text = self._project.unit(path), self._unit.text
        inside = set(words(b"\n".join(unit.text.bare[branch.start + 1 : branch.end])))
        outside = words(b"\n".join(unit.text.bare[: branch.start] + unit.text.bare[branch.end :]))
        shared = inside.intersection(words(text.data)).difference(outside if path != self._path else ())
        for name in sorted(each for each in shared if not is_standard(each)):
            places = [
                chunk.row(node) for chunk, node in unit.declarations(name) if node.type != "field_identifier"
            ]
            if places and all(row in branch.rows for row in places):
                rows = self._project.patched.old_rows(self._path, name)
                uses = (
                    row
                    for row in rows
                    if row not in conditionals_of(text).directives and not macro_at(self._unit, row)
                )
                if any(assumed_at(text, row) <= assumed for row in uses) and has_file_scope(
                    self._unit, name, rows
                ):
                    return True
        return False

    def is_as_upstream(self, use: Use) -> bool:
        """Whether upstream had the use and every declaration under the same conditions as they are here."""
        upstream = self._outside.upstream
        if upstream is None or not upstream.is_complete:
            return False
        is_used = False
        for path, theirs in upstream.units_with(use.name):
            ours = self._project.unit(path) if path in dict(self._view.files()) else None
            if not _conditions(theirs, use.name) <= (_conditions(ours, use.name) if ours else set()):
                return False
            if path == self._path:
                own = (self._unit.line(use.row).split(), conditions_at(self._unit.text, use.row))
                is_used = any(
                    own == (theirs.line(row).split(), conditions_at(theirs.text, row))
                    for row in theirs.rows(use.name)
                )
        return is_used


def _conditions(unit: Unit, name: bytes) -> set[tuple[bytes, ...]]:
    return {conditions_at(unit.text, chunk.row(node)) for chunk, node in unit.declarations(name)}
