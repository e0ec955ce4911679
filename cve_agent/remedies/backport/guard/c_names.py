"""Checks that every name in added C or C++ code is declared where the compiler will look for it."""

import re

from tree_sitter import Node

from cve_agent.package.syntax.grammar import ancestors, descendants, field_of, text_of
from cve_agent.package.syntax.text import words
from cve_agent.remedies.backport.guard.c_chunks import Chunk, declares, is_c, is_header, reach
from cve_agent.remedies.backport.guard.c_fields import lacking_struct
from cve_agent.remedies.backport.guard.c_platform import is_build_file, is_for_other_system, is_probed
from cve_agent.remedies.backport.guard.c_project import Project
from cve_agent.remedies.backport.guard.c_standard import is_standard, is_standard_member
from cve_agent.remedies.backport.guard.patched import Findings

_CONDITIONS = ("preproc_ifdef", "preproc_elifdef", "preproc_defined")
_LITERAL = re.compile(rb"""("(\\.|[^"\\])*+"|'(\\.|[^'\\])*+'|\w*+\s*+##\s*+\w*)""", re.DOTALL)
_MAX_CHUNKS = 40
_FAMILY = 3


def check_names(project: Project, path: str, findings: Findings) -> None:
    added = project.patched.added[path]
    for chunk in project.unit(path).chunks_at(added):
        for name, nodes in chunk.names.items():
            uses = [node for node in nodes if chunk.row(node) in added and not declares(node)]
            problems = (_unexcused(project, path, chunk, use, findings) for use in uses[:20])
            if name and (problem := next(filter(None, problems), None)):
                findings.lacks(path, name, problem)
        for node in descendants(chunk.root):
            if node.type == "preproc_include" and chunk.row(node) in added:
                _check_include(project, path, text_of(node.child_by_field_name("path")), findings)
            elif node.type == "preproc_arg":
                _check_macro_body(project, path, chunk, node, findings)


def _unexcused(project: Project, path: str, chunk: Chunk, use: Node, findings: Findings) -> str | None:
    problem, row = _problem(project, path, chunk, use, findings), chunk.row(use)
    if not problem or is_for_other_system(project, path, row):
        return None
    return None if is_probed(project, path, text_of(use), row, findings) else problem


def _problem(project: Project, path: str, chunk: Chunk, use: Node, findings: Findings) -> str | None:
    name = text_of(use)
    if use.type == "statement_identifier":
        labelled = re.search(rb"(?m)^\s*%s\s*:" % re.escape(name), text_of(chunk.root))
        return None if labelled else "a label that the function lacks"
    if use.type == "field_identifier" or _follows_arrow(project, path, chunk, use):
        return _field_problem(project, path, chunk, use)
    if chunk.local(use) or _is_foreign(use):
        return None
    added = project.patched.added[path]
    others = [
        node for node in chunk.names[name] if node.type != "field_identifier" and chunk.row(node) not in added
    ]
    if others and not any(map(reach, chunk.declarations(name))) and chunk.root.has_error:
        return None
    # `#ifndef X` rightly comes before `#define X`.
    row = None if use.parent and use.parent.type in _CONDITIONS else chunk.row(use)
    return _global_problem(project, path, name, row, _is_variable(use), findings)


def _follows_arrow(project: Project, path: str, chunk: Chunk, use: Node) -> bool:
    """Where `#if` splits an expression, the grammar takes a member for a variable."""
    return project.unit(path).text.bare[chunk.row(use)][: use.start_point[1]].rstrip().endswith(b"->")


def _is_foreign(use: Node) -> bool:
    """In the standard C++ library, in an attribute, or the argument of a macro that takes a member's name."""
    for parent in ancestors(use):
        if parent.type == "qualified_identifier" and text_of(parent).startswith((b"std::", b"boost::")):
            return True
        if parent.type in ("attribute_specifier", "attribute_declaration"):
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
    callee = (
        parent.parent.child_by_field_name("function")
        if parent.type == "argument_list" and parent.parent
        else None
    )
    takes_members = re.fullmatch(
        rb"(S?LIST|S?TAILQ|SIMPLEQ|RB|SPLAY|\w*LLIST)_\w+|\w*(offsetof|container_of)", text_of(callee)
    )
    return parent.type not in (*_CONDITIONS, "ERROR") and not takes_members


def _field_problem(project: Project, path: str, chunk: Chunk, use: Node) -> str | None:
    name = text_of(use)
    if struct := lacking_struct(project, path, chunk, use):
        return f"a field that {struct} lacks in this release"
    if is_standard_member(name) or any(
        _mentions(project, other, name) for other in project.visible_with(path, name)
    ):
        return None
    if project.patched.anywhere(name, is_c if is_header(path) else is_header):
        return None
    member = re.compile(rb"(\.|->)\s*%s\b" % re.escape(name))
    used = (project.unit(other).code for other in project.patched.files_with(name, is_c))
    return None if any(map(member.search, used)) else "a field that this release lacks"


def _mentions(project: Project, path: str, name: bytes) -> list[int]:
    """The lines that had the name before the fix, and those on which the fix declares it."""
    added = project.patched.added.get(path, set())
    unit = project.unit(path)
    return [
        row
        for row in project.patched.rows(path, name)
        if row not in added
        or any(chunk.row(node) == row for chunk in [unit.chunk_at(row)] for node in chunk.declarations(name))
    ]


def _has_file_scope(project: Project, path: str, name: bytes, rows: list[int]) -> bool:
    """Whether it is declared at file scope, or is used where no local has that name."""
    unit = project.unit(path)
    for chunk in unit.chunks_at(rows[:_MAX_CHUNKS]):
        locals_ = [node for node in chunk.declarations(name) if reach(node)]
        for node in chunk.names.get(name, ()):
            if chunk.row(node) not in rows or (node.type == "field_identifier" and unit.language == "c"):
                continue
            if declares(node) and not reach(node):
                return True
            if not locals_ and node.type == "identifier" and not _is_garbled(node):
                return True
    return False


def _is_garbled(node: Node) -> bool:
    """Whether the grammar lost its way here, so that a parameter may look like a use."""
    return any(
        parent.has_error
        for parent in ancestors(node)
        if parent.parent is not None and parent.type != "preproc_ifdef"
    )


def _global_problem(
    project: Project, path: str, name: bytes, row: int | None, variable: bool, findings: Findings
) -> str | None:
    if is_standard(name):
        return None
    later = False
    for other in project.visible_with(path, name):
        rows = _mentions(project, other, name)
        if rows and (not variable or _has_file_scope(project, other, name, rows)):
            if other != path or row is None or rows[0] <= row or not _defines(project, path, name):
                return None
            later = project.unit(path).language == "c"
            if not later:
                return None
    if later:
        return "which this release declares only further down"
    return _unseen_problem(project, path, name, variable, findings)


def _defines(project: Project, path: str, name: bytes) -> bool:
    unit = project.unit(path)
    chunks = unit.chunks_at(project.patched.rows(path, name)[:_MAX_CHUNKS])
    return any(not reach(node) for chunk in chunks for node in chunk.declarations(name))


def _unseen_problem(
    project: Project, path: str, name: bytes, variable: bool, findings: Findings
) -> str | None:
    """For a name that neither the file nor its headers provide."""
    patched = project.patched
    if not variable and patched.anywhere(name, is_build_file):
        return None
    users = list(
        dict.fromkeys(
            [
                *patched.files_with(name, is_c),
                *(p for p in patched.added if is_c(p) and _mentions(project, p, name)),
            ]
        )
    )
    if variable:
        users = [
            other
            for other in users[:_MAX_CHUNKS]
            if _has_file_scope(project, other, name, _mentions(project, other, name))
        ]
    owners = sorted((other for other in users[:_MAX_CHUNKS] if _defines(project, other, name)), key=is_header)
    if owners and not (is_header(path) and is_header(owners[-1])):
        return f"which only {owners[-1]} declares, and this release does not include that here"
    if users:
        return None
    if _is_from_library(project, path, name):
        findings.caveats.append(
            f"`{name.decode()}` is new to this source and is taken to come from a library"
        )
        return None
    return "which is not declared in that function or its headers" if variable else "which this release lacks"


def _is_from_library(project: Project, path: str, name: bytes) -> bool:
    """Whether the file uses several names with this prefix, and the project declares next to none of them."""
    prefix = re.match(rb"[A-Za-z0-9]{2,}_|[a-z]{2,}(?=[A-Z])", name)
    if prefix is None:
        return False
    old = b"\n".join(project.patched.before.text(path).bare)
    family = sorted({word for word in words(old) if word.startswith(prefix[0])})[:_MAX_CHUNKS]
    own = sum(len(project.visible_with(path, word)) > 1 or _defines(project, path, word) for word in family)
    return len(family) - own >= _FAMILY and own * 4 <= len(family)


def _check_include(project: Project, path: str, spelled: bytes, findings: Findings) -> None:
    name = spelled[1:-1].decode(errors="replace")
    if not spelled.startswith(b'"') or project.resolve(path, name):
        return
    # A header that the build generates is named by other files too.
    if not project.patched.anywhere(spelled[1:-1], lambda other: is_c(other) or is_build_file(other)):
        findings.problems.append(f"{path} would include `{name}`, which this release lacks")


def _check_macro_body(project: Project, path: str, chunk: Chunk, body: Node, findings: Findings) -> None:
    """The grammar leaves a macro's body as text, so only its calls and constants are checked."""
    if body.parent is None or body.parent.type == "preproc_call":
        return
    parameters = words(text_of(body.parent.child_by_field_name("parameters")))
    for row, line in enumerate(text_of(body).split(b"\n"), chunk.row(body)):
        if row not in project.patched.added[path]:
            continue
        for name in re.findall(
            rb"(?<![\w.>])([A-Za-z_]\w*+(?=\s*\()|[A-Z][A-Z0-9]*_[A-Z0-9_]++\b)", _LITERAL.sub(b" ", line)
        ):
            if name not in parameters and (
                problem := _global_problem(project, path, name, None, False, findings)
            ):
                findings.lacks(path, name, problem)
