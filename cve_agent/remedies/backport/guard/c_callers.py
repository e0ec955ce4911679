"""Checks calls against declarations, and that what the fix takes away is not still needed.

An older release often has a function with fewer parameters, or callers that upstream had already removed.
"""

import re
from collections.abc import Iterator

from tree_sitter import Node

from cve_agent.package.syntax.grammar import ancestors, field_of
from cve_agent.remedies.backport.guard.c_chunks import Unit, declares, is_c, reach
from cve_agent.remedies.backport.guard.c_project import Project
from cve_agent.remedies.backport.guard.c_standard import is_standard
from cve_agent.remedies.backport.guard.patched import Findings

_TOKEN = re.compile(rb""""(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'|[(){},#]""")
_DECLARING = re.compile(rb"#\s*define\s+|(?:[A-Za-z_][\w \t*]*[ \t*])?")
_BRANCH = re.compile(rb"\s*#\s*el(se|if)")
_MAX_ARGUMENT_BYTES = 4000
_MAX_USERS = 200


def check_callers(project: Project, path: str, findings: Findings) -> None:
    if project.unit(path).language == "c":
        _check_calls(project, path, findings)
        _check_redefinitions(project, path, findings)
    _check_removals(project, path, findings)


def _check_calls(project: Project, path: str, findings: Findings) -> None:
    unit, added = project.unit(path), project.patched.added[path]
    old = Unit(path, project.patched.before.text(path))
    for chunk in unit.chunks_at(added):
        for name, nodes in chunk.names.items():
            touched = [
                node
                for node in nodes
                if node.type == "identifier"
                and node.parent
                and node.parent.type in ("call_expression", "function_declarator")
                and added.intersection(range(chunk.row(node), chunk.first_row + node.parent.end_point[0] + 1))
            ]
            if not touched or is_standard(name):
                continue
            redeclared = any(field_of(node) == "declarator" for node in touched) and _declared(
                old, name
            ) - _declared(unit, name)
            users = list(project.patched.files_with(name, is_c))[:_MAX_USERS] if redeclared else []
            for user in dict.fromkeys([path, *users]):
                rows = None if redeclared else {chunk.row(node) for node in touched if not chunk.local(node)}
                findings.problems += _miscounted(project, user, name, rows)


def _check_redefinitions(project: Project, path: str, findings: Findings) -> None:
    """A downstream patch may have added the fix's new function already, in another form."""
    unit, added = project.unit(path), project.patched.added[path]
    if any(_BRANCH.match(unit.text.bare[row]) for row in added):
        return
    old = Unit(path, project.patched.before.text(path))
    for chunk in unit.chunks_at(added):
        for name, nodes in chunk.names.items():
            if any(chunk.row(node) in added and _opens_function(node) for node in nodes):
                before = _definitions(old, name)
                if before and _definitions(unit, name) > before:
                    findings.problems.append(f"{path} would define `{name.decode()}` a second time")


def _opens_function(name: Node) -> bool:
    owners = (parent.type for parent in ancestors(name) if not parent.type.endswith("_declarator"))
    return field_of(name) == "declarator" and next(owners, None) == "function_definition"


def _definitions(unit: Unit, name: bytes) -> int:
    rows = [row for row, line in enumerate(unit.text.bare) if name in line]
    return sum(_opens_function(node) for chunk in unit.chunks_at(rows) for node in chunk.names.get(name, ()))


def _miscounted(project: Project, path: str, name: bytes, rows: set[int] | None) -> list[str]:
    accepted = {
        count for other in project.visible_with(path, name) for count in _declared(project.unit(other), name)
    }
    if not accepted or None in accepted:
        return []
    takes = min(filter(None, accepted), default=0)
    return [
        f"{path} would call `{name.decode()}` with {count} arguments, but it takes {takes}"
        for row, declaring, count in _argument_lists(project.unit(path), name)
        if not declaring and count is not None and count not in accepted and (rows is None or row in rows)
    ][:1]


def _declared(unit: Unit, name: bytes) -> set[int | None]:
    return {count for _, declaring, count in _argument_lists(unit, name) if declaring}


def _argument_lists(unit: Unit, name: bytes) -> Iterator[tuple[int, bool, int | None]]:
    """(line, whether it is a declaration, number of arguments or None if that is open) for each `name(`."""
    code = unit.code
    row = counted = 0
    for found in re.finditer(re.escape(name) + rb"\s*\(", code):
        lead = code[code.rfind(b"\n", 0, found.start()) + 1 : found.start()]
        if re.search(rb"[\w.>]\Z", lead[-1:]) or lead.count(b'"') % 2:
            continue
        row += code.count(b"\n", counted, found.start())
        counted = found.start()
        declaring = bool(_DECLARING.fullmatch(lead[:300]))
        count = _count(code[found.end() : found.end() + _MAX_ARGUMENT_BYTES], declaring)
        if declaring and lead.startswith(b"#") and found[0] != name + b"(":
            count = None
        yield row, declaring, count


def _count(rest: bytes, declaring: bool) -> int | None:
    depth = commas = 0
    for token in _TOKEN.finditer(rest):
        if token[0] == b"#":
            return None
        depth += (token[0] in b"({") - (token[0] in b")}")
        commas += token[0] == b"," and not depth
        if depth < 0:
            inside = rest[: token.start()].strip()
            if inside.endswith(b"...") or b"__VA_ARGS__" in inside or (declaring and not inside):
                return None
            return 0 if inside in (b"", b"void") else commas + 1
    return None


def _check_removals(project: Project, path: str, findings: Findings) -> None:
    removed = project.patched.removed[path]
    for chunk in Unit(path, project.patched.before.text(path)).chunks_at(removed):
        for name, nodes in chunk.names.items():
            gone = [node for node in nodes if chunk.row(node) in removed and declares(node)]
            if not gone or is_standard(name):
                continue
            if reach(gone[0]):
                user = (
                    path
                    if _orphans(project, path, name)
                    > _orphans_in(Unit(path, project.patched.before.text(path)), name)
                    else None
                )
            else:
                user = _last_user(project, path, name)
            if user:
                findings.problems.append(
                    f"the fix removes `{name.decode(errors='replace')}`, which {user} still uses in"
                    " this release"
                )


def _orphans(project: Project, path: str, name: bytes) -> int:
    return _orphans_in(project.unit(path), name)


def _orphans_in(unit: Unit, name: bytes) -> int:
    """How many uses of the name no local declaration covers."""
    word = re.compile(rb"\b%s\b" % re.escape(name))
    rows = [row for row, line in enumerate(unit.text.bare) if name in line and word.search(line)]
    uses = ((chunk, node) for chunk in unit.chunks_at(rows) for node in chunk.names.get(name, ()))
    return sum(
        not chunk.declarations(name) if node.type == "statement_identifier" else not chunk.local(node)
        for chunk, node in uses
        if node.type in ("identifier", "statement_identifier") and not declares(node)
    )


def _last_user(project: Project, path: str, name: bytes) -> str | None:
    """A file that uses the name, if none declares it any longer."""
    patched = project.patched
    if _declares(project, path, name):
        return None
    files = list(dict.fromkeys([*filter(is_c, patched.added), *patched.files_with(name, is_c)]))[:_MAX_USERS]
    if any(_declares(project, other, name) for other in files):
        return None
    users = (other for other in files if path in project.visible(other) or not path.endswith(".h"))
    return next((other for other in users if _uses(project, other, name)), None)


def _declares(project: Project, path: str, name: bytes) -> bool:
    chunks = project.unit(path).chunks_at(project.patched.rows(path, name))
    return any(not reach(node) for chunk in chunks for node in chunk.declarations(name))


def _uses(project: Project, path: str, name: bytes) -> bool:
    chunks = project.unit(path).chunks_at(project.patched.rows(path, name))
    return any(not chunk.local(node) for chunk in chunks for node in chunk.names.get(name, ()))
