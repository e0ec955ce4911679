"""Checks that every name in added C or C++ code is declared where the compiler will look for it."""

import re
from functools import partial
from itertools import chain, islice

from tree_sitter import Node

from cve_agent.package.syntax.conditionals import conditionals_of, is_system_macro
from cve_agent.package.syntax.grammar import ancestors, field_of, nodes_of, text_of
from cve_agent.package.syntax.text import words
from cve_agent.remedies.backport.guard.c_branches import (
    conditions_at,
    obstacle,
)
from cve_agent.remedies.backport.guard.c_chunks import (
    MAX_CHUNKS,
    Chunk,
    Use,
    declares,
    has_file_scope,
    in_code,
    is_c,
    is_garbled,
    is_header,
    is_unit,
    reach,
)
from cve_agent.remedies.backport.guard.c_fields import Members
from cve_agent.remedies.backport.guard.c_macros import (
    is_declared_by_macro,
    is_label_of_macro,
    is_taken_as_member,
    macro_at,
    may_be_dropped,
)
from cve_agent.remedies.backport.guard.c_options import Options
from cve_agent.remedies.backport.guard.c_outside import Outside
from cve_agent.remedies.backport.guard.c_platform import (
    is_build_file,
    is_debug_switch,
    is_for_other_system,
    is_probed,
)
from cve_agent.remedies.backport.guard.c_project import Project, includes_in
from cve_agent.remedies.backport.guard.c_standard import (
    headers_of,
    is_built_in,
    is_extension,
    is_standard,
    is_standard_member,
)
from cve_agent.remedies.backport.guard.patched import Findings

_LITERAL = re.compile(rb"""("(\\.|[^"\\])*+"|'(\\.|[^'\\])*+'|\w*+\s*+##\s*+\w*)""", re.DOTALL)
_MEMBER_TAKER = re.compile(rb"(S?LIST|S?TAILQ|SIMPLEQ|RB|SPLAY|\w*LLIST)_\w+|\w*(offsetof|container_of)")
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
_CONDITIONAL = "declares only under"
_MAX_USES = 100


class NameCheck:
    def __init__(self, project: Project, path: str, findings: Findings) -> None:
        self._project, self._path, self._findings = project, path, findings
        self._unit, self._view = project.unit(path), project.view(path)
        self._added = project.patched.added[path]
        self._outside, self._members = Outside(project, path), Members(project, path)
        self._options = Options(project, path, self._outside)
        self._known: dict[object, str | None] = {}

    def run(self) -> None:
        if not self._added:
            return
        conditionals = conditionals_of(self._unit.text)
        compiled = {row for row in self._added if not is_for_other_system(self._unit.text, row)}
        for branch in conditionals.branches:
            if branch.start in compiled and b"else" not in self._unit.line(branch.start):
                # Where a macro is missing, code under its `#ifndef` is compiled all the same.
                needed = re.sub(rb"!defined\(\w+\)", b"", branch.condition)
                for name in words(needed if len(branch.group) == 1 else branch.condition):
                    self._check_condition(name, branch.start)
        code = compiled - conditionals.directives
        for chunk in self._unit.chunks_at(code):
            for name, nodes in chunk.names.items():
                uses = (node for node in nodes if name and chunk.row(node) in code)
                any(
                    self._report(name, chunk.row(use), self._problem(chunk, use))
                    for use in islice(uses, _MAX_USES)
                )
            for node in nodes_of(
                self._unit.language, chunk.root, ("preproc_arg", "primitive_type", "null", "true", "false")
            ):
                if node.type == "preproc_arg":
                    self._check_macro_body(chunk, node, code)
                elif chunk.row(node) in code:  # The grammar knows `size_t` and `NULL`; the compiler does not.
                    self._check(Use(text_of(node), chunk.row(node)))
        for row in sorted(code):
            self._check_include(row)

    def _report(self, name: bytes, row: int, problem: str | None) -> bool:
        if not problem or is_probed(self._project, self._path, name, row, self._findings):
            return False
        self._findings.lacks(self._path, name, problem)
        return True

    def _check(self, use: Use) -> None:
        self._report(use.name, use.row, self._global_problem(use))

    def _check_condition(self, name: bytes, row: int) -> None:
        if not (name.startswith(b"_") or is_standard(name) or is_system_macro(name) or is_debug_switch(name)):
            self._check(Use(name, row, "condition"))

    def _check_include(self, row: int) -> None:
        for include in includes_in(self._unit.line(row)):
            if not include.is_quoted or self._project.resolve(self._path, include.name):
                continue
            # A header that the build generates is named by other files too.
            if not self._project.patched.anywhere(
                include.name, lambda path: is_c(path) or is_build_file(path)
            ):
                name = include.name.decode(errors="replace")
                self._findings.problems.append(
                    f"{self._path} would include `{name}`, which this release lacks"
                )

    def _check_macro_body(self, chunk: Chunk, body: Node, rows: set[int]) -> None:
        """The grammar leaves a macro's body as text, so only its calls and constants are checked."""
        if body.parent is None or body.parent.type == "preproc_call":
            return
        parameters = words(text_of(body.parent.child_by_field_name("parameters")))
        for row, line in enumerate(text_of(body).split(b"\n"), chunk.row(body)):
            code = _LITERAL.sub(b" ", line) if row in rows else b""
            for name in re.findall(
                rb"(?<![\w.>:])([A-Za-z_]\w*+(?=\s*\()|[A-Z][A-Z0-9]*_[A-Z0-9_]++\b)", code
            ):
                if name not in parameters:
                    self._check(Use(name, row, "body"))

    def _problem(self, chunk: Chunk, use: Node) -> str | None:
        name, row, parent = text_of(use), chunk.row(use), use.parent
        if parent is None:
            return None
        if name == b"std" and parent.type == "qualified_identifier":
            self._check_std(parent)
            return None
        if parent.type == "qualified_identifier" and (owner := self._members.lacking_owner(chunk, use)):
            return f"a member that {owner} lacks in this release"
        if declares(use):
            return None
        if use.type == "statement_identifier":
            labelled = re.search(rb"(?m)^\s*%s\s*:" % re.escape(name), chunk.section.bare)
            return (
                None
                if labelled or is_label_of_macro(self._project, self._path, chunk, name)
                else "a label that the function lacks"
            )
        # Where `#if` splits an expression, the grammar takes a member for a variable.
        if use.type == "field_identifier" or self._unit.line(row)[: use.start_point[1]].rstrip().endswith(
            b"->"
        ):
            return self._field_problem(chunk, use)
        if chunk.local(use) or _is_foreign(use):
            return None
        old = [
            node
            for node in chunk.names[name]
            if node.type != "field_identifier" and chunk.row(node) not in self._added
        ]
        if (
            old
            and chunk.root.has_error
            and not any(map(reach, chunk.declarations(name)))
            and _is_variable(use)
        ):
            return None
        if (
            not old
            and field_of(use) != "name"
            and use.type == "identifier"
            and (owner := self._members.lacking_class(use))
        ):
            return f"a member that {owner} lacks in this release"
        kind = "tag" if parent.type == "struct_specifier" else "variable" if _is_variable(use) else "name"
        problem = self._global_problem(Use(name, row, kind))
        if problem and is_taken_as_member(self._project, self._path, use):
            return self._field_problem(chunk, use)
        if problem and _CONDITIONAL in problem and may_be_dropped(self._project, self._path, use):
            return None
        return None if problem and is_declared_by_macro(self._project, self._path, chunk, use) else problem

    def _check_std(self, qualified: Node) -> None:
        """C's names count in `std` too. One that the table lacks passes."""
        name = (words(text_of(qualified))[1:] or [b""])[0]
        spelled = next(filter(headers_of, (b"std::" + name, name)), None)
        if spelled and not self._outside.includes_header_of(spelled) and self._outside.needs_header(spelled):
            wrapper = [each for each in headers_of(spelled)[:2] if not each.endswith(b".h")]
            self._add_header(wrapper[0] if wrapper else headers_of(spelled)[0])

    def _add_header(self, header: bytes) -> None:
        headers = self._findings.includes.setdefault(self._path, [])
        if b"<%s>" % header not in headers:
            headers.append(b"<%s>" % header)

    def _field_problem(self, chunk: Chunk, use: Node) -> str | None:
        name, patched = text_of(use), self._project.patched
        if owner := self._members.lacking_owner(chunk, use):
            return f"a field that {owner} lacks in this release"
        if is_standard_member(name) or any(
            self._project.mentions(path, name) for path in self._view.with_word(name)
        ):
            return None
        if patched.anywhere(name, is_c if is_header(self._path) else is_header):
            return None
        member = re.compile(rb"(\.|->)\s*%s\b" % re.escape(name))
        if any(patched.files_with(name, is_c, member)):
            return None
        kind = self._members.outside_type(chunk, use)
        if kind and (headers_of(b"struct." + kind) or headers_of(kind) or self._outside.libraries):
            return None
        return None if self._is_from_library(Use(name, 0, "variable")) else "a field that this release lacks"

    def _global_problem(self, use: Use) -> str | None:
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
                problem = f"which {path} {_CONDITIONAL} `#if {condition}`"
        if standard:
            return self._standard_problem(use, standard)
        if problem:
            return None if _CONDITIONAL in problem and self._options.is_as_upstream(use) else problem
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
        self._add_header(header)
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
                if not self._is_from_library(use):
                    return f"which only {path} declares, and this release does not include that here"
                return None
            if len(users) < 3 and not all(map(conditionals_of(unit.text).excluding, rows)):
                users.append(path)
        if users:
            header = self._outside.lacked_library(name, users)
            return (
                f"whose header <{header.decode(errors='replace')}> is not included here" if header else None
            )
        if (use.kind != "condition" or self._outside.is_named_for_header(name)) and self._is_from_library(
            use
        ):
            return None
        return (
            "which is not declared in that function or its headers"
            if variable
            else "which this release lacks"
        )

    def _is_part_of(self, path: str) -> bool:
        """Whether that file includes this one, which so sees what stands above."""
        return self._path in dict(self._project.view(path).files()) and path != self._path

    def _is_from_library(self, use: Use) -> bool:
        if not self._outside.is_from_library(use.name, is_local=use.kind == "variable"):
            return False
        self._findings.caveats.append(
            f"`{use.name.decode(errors='replace')}` is taken to come from a library"
        )
        return True


def _is_foreign(use: Node) -> bool:
    """In the standard C++ library or Boost, or in an attribute."""
    for parent in ancestors(use):
        if parent.type == "qualified_identifier" and text_of(parent).startswith((b"std::", b"boost::")):
            return True
        if parent.type in ("attribute_specifier", "attribute_declaration", "attribute"):
            return True
        if not parent.type.endswith(
            ("_identifier", "_list", "template_type", "template_function", "call_expression")
        ):
            return False
    return False


def _is_variable(use: Node) -> bool:
    """Whether another function's parameter or local could have this name too."""
    parent = use.parent
    if use.type != "identifier" or text_of(use).isupper() or field_of(use) == "function" or parent is None:
        return False
    call = parent.parent if parent.type == "argument_list" else None
    takes_members = call and _MEMBER_TAKER.fullmatch(text_of(call.child_by_field_name("function")))
    return parent.type not in ("ERROR", "qualified_identifier", "template_function") and not takes_members
