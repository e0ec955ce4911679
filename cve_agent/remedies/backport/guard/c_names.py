"""Checks that every name in added C or C++ code is declared where the compiler will look for it."""

import re
from itertools import islice

from tree_sitter import Node

from cve_agent.package.syntax.conditionals import conditionals_of, is_system_macro
from cve_agent.package.syntax.grammar import ancestors, field_of, nodes_of, text_of
from cve_agent.package.syntax.text import words
from cve_agent.remedies.backport.guard.c_chunks import (
    Chunk,
    Use,
    declares,
    is_c,
    is_header,
    reach,
)
from cve_agent.remedies.backport.guard.c_fields import Members
from cve_agent.remedies.backport.guard.c_lookup import CONDITIONAL, Lookup
from cve_agent.remedies.backport.guard.c_macros import (
    is_declared_by_macro,
    is_label_of_macro,
    is_taken_as_member,
    may_be_dropped,
)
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
    is_standard,
    is_standard_member,
)
from cve_agent.remedies.backport.guard.patched import Findings

_LITERAL = re.compile(rb"""("(\\.|[^"\\])*+"|'(\\.|[^'\\])*+'|\w*+\s*+##\s*+\w*)""", re.DOTALL)
_MEMBER_TAKER = re.compile(rb"(S?LIST|S?TAILQ|SIMPLEQ|RB|SPLAY|\w*LLIST)_\w+|\w*(offsetof|container_of)")
_MAX_USES = 100


class NameCheck:
    def __init__(self, project: Project, path: str, findings: Findings) -> None:
        self._project, self._path, self._findings = project, path, findings
        self._unit, self._view = project.unit(path), project.view(path)
        self._added = project.patched.added[path]
        self._outside, self._members = Outside(project, path), Members(project, path)
        self._lookup = Lookup(project, path, self._outside, findings)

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
        self._report(use.name, use.row, self._lookup.problem(use))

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
        problem = self._lookup.problem(Use(name, row, kind))
        if problem and is_taken_as_member(self._project, self._path, use):
            return self._field_problem(chunk, use)
        if problem and CONDITIONAL in problem and may_be_dropped(self._project, self._path, use):
            return None
        return None if problem and is_declared_by_macro(self._project, self._path, chunk, use) else problem

    def _check_std(self, qualified: Node) -> None:
        """C's names count in `std` too. One that the table lacks passes."""
        name = (words(text_of(qualified))[1:] or [b""])[0]
        spelled = next(filter(headers_of, (b"std::" + name, name)), None)
        if spelled and not self._outside.includes_header_of(spelled) and self._outside.needs_header(spelled):
            wrapper = [each for each in headers_of(spelled)[:2] if not each.endswith(b".h")]
            self._lookup.add_header(wrapper[0] if wrapper else headers_of(spelled)[0])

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
        return (
            None
            if self._lookup.is_from_library(Use(name, 0, "variable"))
            else "a field that this release lacks"
        )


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
