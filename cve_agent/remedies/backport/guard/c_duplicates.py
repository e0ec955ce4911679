"""Finds what a fix would declare a second time: the release or a downstream patch has it in another form."""

from collections.abc import Iterator

from tree_sitter import Node

from cve_agent.package.syntax.conditionals import conditionals_of
from cve_agent.package.syntax.grammar import ancestors, field_of, nodes_of, text_of
from cve_agent.remedies.backport.guard.c_branches import are_exclusive, is_guard
from cve_agent.remedies.backport.guard.c_chunks import Chunk, declares, reach
from cve_agent.remedies.backport.guard.c_project import Project
from cve_agent.remedies.backport.guard.patched import Findings

_TAGGED = ("struct_specifier", "union_specifier", "enum_specifier", "class_specifier")


def check_duplicates(project: Project, path: str, findings: Findings) -> None:
    unit, added = project.unit(path), project.patched.added[path]
    for chunk in unit.chunks_at(added):
        rows: dict[tuple[Node, str], list[int]] = {}
        for owner, what, node in _locals(chunk, unit.language, added):
            rows.setdefault((owner, what), []).append(chunk.row(node))
        for (owner, what), found in rows.items():
            pairs = ((new, old) for new in found if new in added for old in found if old not in added)
            if not owner.has_error and not all(are_exclusive(unit.text, *pair) for pair in pairs):
                findings.problems.append(f"{path} would have {what} a second time")
        for name, nodes in chunk.names.items():
            if any(chunk.row(node) in added and _is_redefined(project, path, chunk, node) for node in nodes):
                findings.problems.append(
                    f"{path} would define `{name.decode(errors='replace')}` a second time"
                )


def _locals(chunk: Chunk, grammar: str, added: set[int]) -> Iterator[tuple[Node, str, Node]]:
    """Each with the block, function, struct or switch in which it must be the only one."""
    for name, nodes in chunk.names.items():
        if len(nodes) > 1 and any(chunk.row(node) in added and declares(node) for node in nodes):
            for node in chunk.declarations(name):
                if found := _owner(node):
                    yield found[0], f"the {found[1]} `{name.decode(errors='replace')}`", node
    cases = nodes_of(grammar, chunk.root, ("case_statement",))
    for node in cases if any(chunk.row(node) in added for node in cases) else ():
        if switch := next((each for each in ancestors(node) if each.type == "switch_statement"), None):
            value = b"".join(text_of(node.child_by_field_name("value")).split()).decode(errors="replace")
            yield switch, f"`case {value}`" if value else "`default`", node


def _owner(node: Node) -> tuple[Node, str] | None:
    above = list(ancestors(node))
    if node.type == "statement_identifier":
        functions = (each for each in above if each.type in ("function_definition", "lambda_expression"))
        return next(((each, "label") for each in functions), None)
    statement = next(each for each in above if not each.type.endswith("_declarator"))
    if above[0].type == "function_declarator" or text_of(statement).startswith(b"extern"):
        return None
    if statement.type == "field_declaration":
        return next(((each, "field") for each in above if each.type == "field_declaration_list"), None)
    block = reach(node)
    if statement.type == "parameter_declaration" and block and block.type == "function_definition":
        is_own = sum(each.type == "parameter_list" for each in above) == 1
        block = block.child_by_field_name("body") if is_own else None
    elif statement.type != "declaration" or (
        statement.parent and statement.parent.type == "condition_clause"
    ):
        return None
    return (block, "variable") if block else None


def _identity(node: Node, is_cpp: bool) -> tuple[bytes, ...] | None:
    """What two definitions at file scope must not share; None for what may be repeated."""
    if not declares(node) or reach(node):
        return None
    above = list(ancestors(node))
    statement = next(
        each for each in above if not each.type.endswith(("_declarator", "qualified_identifier"))
    )
    scopes = [
        text_of(each.child_by_field_name("name") or each.child_by_field_name("scope")) or b"%d" % each.id
        for each in above[1:]
        if is_cpp and each.type in (*_TAGGED, "namespace_definition", "template_declaration")
    ]
    if statement.type in _TAGGED:
        return (b"tag", *scopes) if statement.child_by_field_name("body") else None
    if statement.type == "function_definition" and field_of(node) in ("declarator", "name"):
        overload = b"".join(text_of(statement.child_by_field_name("declarator")).split())
        return (overload if is_cpp else b"name", *scopes)
    is_defined = statement.type == "enumerator" or any(each.type == "init_declarator" for each in above[:3])
    return (b"name", *scopes) if is_defined and above[0].type != "qualified_identifier" else None


def _is_redefined(project: Project, path: str, chunk: Chunk, node: Node) -> bool:
    is_cpp, name = project.unit(path).language == "cpp", text_of(node)
    identity = _identity(node, is_cpp)
    if identity is None or (is_cpp and chunk.root.has_error):
        return False
    for other in project.view(path).with_word(name):
        unit, added = project.unit(other), project.patched.added.get(other, ())
        for place, twin in unit.declarations(name):
            row = place.row(twin)
            if row in added or _identity(twin, is_cpp) != identity:
                continue
            if other == path and not are_exclusive(unit.text, chunk.row(node), row):
                return True
            if other != path and project.view(path).is_certain(other) and _is_plain(project, other, row):
                return _is_plain(project, path, chunk.row(node))
    return False


def _is_plain(project: Project, path: str, row: int) -> bool:
    text = project.unit(path).text
    return all(branch.holds or is_guard(text, branch) for branch in conditionals_of(text).at(row))
