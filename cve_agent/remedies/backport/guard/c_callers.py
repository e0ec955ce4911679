"""Checks calls against declarations, and that what the fix takes away is not still needed.

An older release often has a function with fewer parameters, or callers that upstream had already removed.
"""

import re
from collections.abc import Iterator
from itertools import islice

from tree_sitter import Node

from cve_agent.package.syntax.conditionals import conditionals_of
from cve_agent.package.syntax.grammar import ancestors, field_of, text_of
from cve_agent.remedies.backport.guard.c_chunks import Chunk, Unit, declares, is_c, is_header, reach
from cve_agent.remedies.backport.guard.c_fields import Members
from cve_agent.remedies.backport.guard.c_platform import is_debug_switch
from cve_agent.remedies.backport.guard.c_project import Project
from cve_agent.remedies.backport.guard.c_standard import is_standard, is_standard_member
from cve_agent.remedies.backport.guard.patched import Findings

_TOKEN = re.compile(rb""""(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'|[(){},#]""")
_DECLARING = re.compile(rb"#\s*define\s+|(?:[A-Za-z_][\w \t*]*[ \t*])?")
_MAX_ARGUMENT_BYTES = 4000
_MAX_USERS = 200


def check_callers(project: Project, path: str, findings: Findings) -> None:
    if project.unit(path).language == "c":
        _check_calls(project, path, findings)
    else:
        _check_cpp_calls(project, path, findings)
    _check_removals(project, path, findings)


def _check_calls(project: Project, path: str, findings: Findings) -> None:
    unit, added = project.unit(path), project.patched.added[path]
    old = project.unit(path, old=True)
    for chunk in unit.chunks_at(added):
        for name, nodes in chunk.names.items():
            touched = [
                node
                for node in nodes
                if node.type == "identifier"
                and node.parent
                and node.parent.type in ("call_expression", "function_declarator", "preproc_function_def")
                and added.intersection(range(chunk.row(node), chunk.first_row + node.parent.end_point[0] + 1))
            ]
            if not touched or is_standard(name):
                continue
            redeclared = any(map(declares, touched)) and _declared(old, name) - _declared(unit, name)
            is_shared = redeclared and (is_header(path) or not _is_static(unit, name))
            users = list(islice(project.patched.files_with(name, is_c), _MAX_USERS if is_shared else 0))
            for user in dict.fromkeys([path, *users]):
                rows = None if redeclared else {chunk.row(node) for node in touched if not chunk.local(node)}
                findings.problems += _miscounted(project, user, name, rows)


def _is_static(unit: Unit, name: bytes) -> bool:
    owners = (owner for _, node in unit.declarations(name) for owner in islice(ancestors(node), 4))
    return any(owner.parent and text_of(owner).startswith((b"static", b"#define")) for owner in owners)


def _check_cpp_calls(project: Project, path: str, findings: Findings) -> None:
    """Overloads are not told apart: any declaration of the name that takes so many arguments will do."""
    added, members = project.patched.added[path], Members(project, path)
    for chunk in project.unit(path).chunks_at(added):
        for name, nodes in chunk.names.items():
            calls = [
                node
                for node in nodes
                if chunk.row(node) in added
                and (
                    members.is_own(chunk, node)
                    if field_of(node) == "field"
                    else field_of(node) == "function" and not chunk.local(node)
                )
            ]
            counts = {_arguments(node) for node in calls} - {None}
            if not counts or is_standard(name) or is_standard_member(name):
                continue
            for other in project.view(path).with_word(name):
                counts = _unaccepted(project, other, name, counts)
                if not counts:
                    break
            if counts and any(project.defines(other, name) for other in project.view(path).with_word(name)):
                findings.problems.append(
                    f"{path} would call `{name.decode()}` with {counts.pop()} arguments, which no"
                    " declaration of it takes"
                )


def _arguments(name: Node) -> int | None:
    """How many a call of the name has; None if it is not called here."""
    callee = name
    while callee.parent and field_of(callee) in ("field", "name"):
        callee = callee.parent
    call = callee.parent
    if not call or call.type != "call_expression" or field_of(callee) != "function" or call.has_error:
        return None
    arguments = call.child_by_field_name("arguments")
    return arguments.named_child_count if arguments and b"..." not in text_of(arguments) else None


def _unaccepted(project: Project, path: str, name: bytes, counts: set[int | None]) -> set[int | None]:
    added = project.patched.added.get(path, ())
    for chunk in project.unit(path).chunks_with(name):
        for node in chunk.named(name):
            if not declares(node):
                counts = counts if chunk.row(node) in added else counts - {_arguments(node)}
                if node.parent and node.parent.has_error:
                    return set()
            elif not reach(node):
                accepted = _parameters(node)
                counts = {count for count in counts if accepted and count not in accepted}
        if not counts:
            break
    return counts


def _parameters(name: Node) -> range | None:
    """How many arguments a declaration takes; None if that is open."""
    owner = name.parent
    while owner and owner.type == "qualified_identifier":
        owner = owner.parent
    parameters = owner.child_by_field_name("parameters") if owner else None
    if parameters is None or parameters.has_error or b"..." in text_of(parameters):
        return None
    kinds = [each.type for each in parameters.named_children if text_of(each) != b"void"]
    return range(len(kinds) - kinds.count("optional_parameter_declaration"), len(kinds) + 1)


def _miscounted(project: Project, path: str, name: bytes, rows: set[int] | None) -> list[str]:
    unit = project.unit(path)
    lists = list(_argument_lists(unit, name))
    wanted = [
        (row, count)
        for row, declaring, count in lists
        if not declaring and count is not None and (rows is None or row in rows)
    ]
    calls = {count for _, count in wanted}
    # A call that was there before shows what the function takes, unless the fix declares it anew.
    if rows is not None:
        added = project.patched.added[path]
        calls -= {count for row, _, count in lists if row not in rows and row not in added}
    accepted: set[int | None] = set()
    for other in project.view(path).with_word(name) if calls else ():
        accepted |= _declared(project.unit(other), name)
        if None in accepted or calls <= accepted:
            return []
    takes = min(filter(None, accepted), default=0)
    return [
        f"{path} would call `{name.decode()}` with {count} arguments, but it takes {takes}"
        for row, count in wanted
        if accepted and count in calls - accepted and not conditionals_of(unit.text).excluding(row)
    ][:1]


def _declared(unit: Unit, name: bytes) -> set[int | None]:
    return {count for _, declaring, count in _argument_lists(unit, name) if declaring}


def _argument_lists(unit: Unit, name: bytes) -> Iterator[tuple[int, bool, int | None]]:
    """(line, whether it is a declaration, number of arguments or None if that is open) for each `name(`."""
    for chunk in unit.chunks_with(name):
        yield from _lists_in(chunk, name)


def _lists_in(chunk: Chunk, name: bytes) -> Iterator[tuple[int, bool, int | None]]:
    code, row, counted = chunk.section.bare, chunk.first_row, 0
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
    for chunk in project.unit(path, old=True).chunks_at(removed):
        for name, nodes in chunk.names.items():
            gone = [node for node in nodes if chunk.row(node) in removed and declares(node)]
            if not gone or (is_standard(name) and not reach(gone[0])):
                continue
            if reach(gone[0]):
                user = path if _is_orphaned(project, path, name) else None
            else:
                user = _last_user(project, path, name)
            if user:
                findings.problems.append(
                    f"the fix removes `{name.decode(errors='replace')}`, which {user} still uses in"
                    " this release"
                )


def _is_orphaned(project: Project, path: str, name: bytes) -> bool:
    units = project.unit(path), project.unit(path, old=True)
    new, old = ({chunk.section.data: chunk for chunk in unit.chunks_with(name)} for unit in units)
    now, before = (
        _orphans([chunk for data, chunk in one.items() if data not in other], name, changed[path])
        for one, other, changed in ((new, old, project.patched.added), (old, new, project.patched.removed))
    )
    return now > before and not any(
        _is_new(project, other, name) for other in filter(is_c, project.patched.added)
    )


def _is_new(project: Project, path: str, name: bytes) -> bool:
    """Whether the fix declares it at file scope, as when a local becomes a member."""
    added = project.patched.added[path]
    return any(
        chunk.row(node) in added and (node.type != "field_identifier" or project.unit(path).language == "cpp")
        for chunk, node in project.unit(path).declarations(name)
    )


def _orphans(chunks: list[Chunk], name: bytes, changed: set[int]) -> int:
    """How many uses of the name, on lines that the fix keeps, no local declaration covers."""
    uses = ((chunk, node) for chunk in chunks for node in chunk.named(name))
    return sum(
        not chunk.declarations(name) if node.type == "statement_identifier" else not chunk.local(node)
        for chunk, node in uses
        if node.type in ("identifier", "statement_identifier")
        and chunk.row(node) not in changed
        and not declares(node)
    )


def _last_user(project: Project, path: str, name: bytes) -> str | None:
    """A file that uses the name, if none declares it any longer."""
    patched = project.patched
    if any(project.defines(other, name) for other in project.view(path).with_word(name)):
        return None
    found = islice(patched.files_with(name, is_c), _MAX_USERS)
    files = list(dict.fromkeys([*filter(is_c, patched.added), *found]))
    if any(project.defines(other, name) for other in files):
        return None
    users = (other for other in files if not is_header(path) or path in dict(project.view(other).files()))
    return next((other for other in users if _uses(project.unit(other), name)), None)


def _uses(unit: Unit, name: bytes) -> bool:
    return any(
        not chunk.local(node)
        and not conditionals_of(unit.text).excluding(chunk.row(node))
        and not is_debug_switch(name)
        for chunk in unit.chunks_with(name)
        for node in chunk.named(name)
    )
