"""Looks a C or C++ name up at file scope: in the file, its headers, the standard library and others."""

import re
from functools import partial
from itertools import chain, islice

from cve_agent.package.syntax.conditionals import conditionals_of
from cve_agent.package.syntax.grammar import ancestors
from cve_agent.remedies.backport.guard.c_branches import (
    conditions_at,
    obstacle,
)
from cve_agent.remedies.backport.guard.c_chunks import (
    MAX_CHUNKS,
    Use,
    has_file_scope,
    in_code,
    is_c,
    is_garbled,
    is_header,
    is_unit,
)
from cve_agent.remedies.backport.guard.c_macros import (
    macro_at,
)
from cve_agent.remedies.backport.guard.c_options import Options
from cve_agent.remedies.backport.guard.c_outside import Outside
from cve_agent.remedies.backport.guard.c_platform import (
    is_build_file,
)
from cve_agent.remedies.backport.guard.c_project import Project
from cve_agent.remedies.backport.guard.c_standard import (
    headers_of,
    is_built_in,
    is_extension,
)
from cve_agent.remedies.backport.guard.patched import Findings

# Other standard names that are not called, such as `index` or `time`, are more likely a missing local.
_STANDARD_VALUE = re.compile(
    rb"errno|std(in|out|err)|environ|opt(arg|ind|err|opt)|free|f?close|(str|mem|is|to)[a-z]{3,}"
    rb"|\w+(alloc|printf)|\w+(_\w+|[A-Z]\w*)"
)
# A project is apt to have its own `warn` or `MIN`, so these are never added.
_NOT_ADDED = (
    b"err.h",
    b"sys/param.h",
    b"termios.h",
    b"syslog.h",
    b"libintl.h",
    b"libgen.h",
    b"langinfo.h",
    b"regex.h",
)
CONDITIONAL = "declares only under"


class Lookup:
    def __init__(self, project: Project, path: str, outside: Outside, findings: Findings) -> None:
        self._project, self._path, self._outside, self._findings = project, path, outside, findings
        self._unit, self._view = project.unit(path), project.view(path)
        self._options = Options(project, path, outside)
        self._known: dict[object, str | None] = {}

    def problem(self, use: Use) -> str | None:
        if is_built_in(use.name, self._unit.language):
            return None
        key = (
            use.name,
            use.kind,
            self._unit.chunk_at(use.row).first_row,
            conditions_at(self._unit.text, use.row),
        )
        if key not in self._known:
            self._known[key] = self._search(use)
        return self._known[key]

    def add_header(self, header: bytes) -> None:
        headers = self._findings.includes.setdefault(self._path, [])
        if b"<%s>" % header not in headers:
            headers.append(b"<%s>" % header)

    def _search(self, use: Use) -> str | None:
        standard = self._standard_name(use)
        if standard and self._outside.includes_header_of(standard) and not is_extension(standard):
            return None
        problem, is_mentioned = None, False
        for path in self._view.with_word(use.name):
            rows = self._witnesses(path, use)
            if not rows:
                continue
            if path == self._path and self._is_below(use, rows):
                problem = "which this release declares only further down"
                continue
            # A macro's body needs nothing until it is expanded.
            unit = self._project.unit(path)
            firm = [row for row in rows if macro_at(unit, row) in (None, use.name)]
            if not firm:
                is_mentioned = True
                continue
            branch = obstacle(unit.text, firm, partial(self._options.is_granted, use, path))
            if branch is None or use.kind in ("condition", "body"):
                return None
            if not self._project.defines(path, use.name):
                is_mentioned = is_mentioned or branch.holds is None
            elif problem is None:
                condition = branch.condition.decode(errors="replace")[:100]
                problem = f"which {path} {CONDITIONAL} `#if {condition}`"
        if standard:
            return self._standard_problem(use, standard)
        if problem:
            return None if CONDITIONAL in problem and self._options.is_as_upstream(use) else problem
        return None if is_mentioned else self._unseen_problem(use)

    def _standard_name(self, use: Use) -> bytes | None:
        """As the table spells it."""
        if (
            use.kind == "variable"
            and not _STANDARD_VALUE.fullmatch(use.name)
            and use.name not in (b"true", b"false")
        ):
            return None
        tag, is_cpp = b"struct." + use.name, self._unit.language == "cpp"
        spellings = (
            [tag] if use.kind == "tag" else [use.name, *([tag, b"std::" + use.name] if is_cpp else [])]
        )
        found = next(filter(headers_of, spellings), None)
        in_std = found and found.startswith(b"std::")
        return (
            None
            if in_std and not any(b"using namespace std" in data for _, data in self._view.files())
            else found
        )

    def _standard_problem(self, use: Use, standard: bytes) -> str | None:
        if is_extension(standard) and not self._outside.has_extensions():
            return "which glibc declares only under `_GNU_SOURCE`"
        if self._outside.includes_header_of(standard) or not self._outside.needs_header(standard):
            return None
        header = headers_of(standard)[0]
        if use.kind == "body" and is_header(self._path):  # The file that expands it may have the header.
            return None
        if header in _NOT_ADDED and self._outside.libraries:
            return self._unseen_problem(use)
        if header in _NOT_ADDED:
            return f"which this release lacks, unless it is the one of <{header.decode()}>"
        self.add_header(header)
        return None

    def _witnesses(self, path: str, use: Use) -> list[int]:
        """The lines of a file in sight that show the name to be declared, if they are compiled."""
        unit, rows = self._project.unit(path), self._project.mentions(path, use.name)
        if use.kind != "condition":
            rows = in_code(unit, rows)
        if rows and use.kind == "variable":
            rows = rows if has_file_scope(unit, use.name, rows) else []
        return rows if rows and (use.kind == "condition" or self._view.is_reached(path)) else []

    def _is_below(self, use: Use, rows: list[int]) -> bool:
        """A class sees its later members; nothing else sees ahead."""
        if rows[0] <= use.row or use.kind in ("condition", "body", "tag"):
            return False
        declarations = [node for _, node in self._unit.declarations(use.name)]
        in_class = self._unit.language == "cpp" and any(
            is_garbled(node)
            or any(
                each.type in ("field_declaration_list", "qualified_identifier") for each in ancestors(node)
            )
            for node in declarations
        )
        return bool(declarations) and not in_class

    def _unseen_problem(self, use: Use) -> str | None:
        """For a name that neither the file nor its headers provide."""
        project, name, patched = self._project, use.name, self._project.patched
        variable = use.kind == "variable"
        if not variable and patched.anywhere(name, is_build_file):
            return None
        changed = (path for path in patched.added if is_c(path) and project.mentions(path, name))
        sources = patched.files_with(name, is_unit)
        found = islice(chain(changed, patched.files_with(name, is_header), sources), MAX_CHUNKS)
        users: list[str] = []
        for path in found:
            if use.kind == "condition":
                return None
            unit = project.unit(path)
            rows = in_code(unit, project.mentions(path, name))
            if variable and not has_file_scope(unit, name, rows):
                continue
            if project.defines(path, name) and not all(map(conditionals_of(unit.text).excluding, rows)):
                if (is_header(self._path) and is_header(path)) or self._is_part_of(path):
                    return None
                if not self.is_from_library(use):
                    return f"which only {path} declares, and this release does not include that here"
                return None
            if len(users) < 3 and not all(map(conditionals_of(unit.text).excluding, rows)):
                users.append(path)
        if users:
            header = self._outside.lacked_library(name, users)
            return (
                f"whose header <{header.decode(errors='replace')}> is not included here" if header else None
            )
        if (use.kind != "condition" or self._outside.is_named_for_header(name)) and self.is_from_library(use):
            return None
        return (
            "which is not declared in that function or its headers"
            if variable
            else "which this release lacks"
        )

    def _is_part_of(self, path: str) -> bool:
        """Whether that file includes this one, which so sees what stands above."""
        return self._path in dict(self._project.view(path).files()) and path != self._path

    def is_from_library(self, use: Use) -> bool:
        if not self._outside.is_from_library(use.name, is_local=use.kind == "variable"):
            return False
        self._findings.caveats.append(
            f"`{use.name.decode(errors='replace')}` is taken to come from a library"
        )
        return True
