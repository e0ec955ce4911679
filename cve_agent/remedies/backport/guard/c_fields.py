"""Follows `a->b.c` through the project's structs, since a field often exists but in another one."""

import re

from tree_sitter import Node

from cve_agent.package.syntax.grammar import ancestors, descendants, text_of
from cve_agent.package.syntax.text import has_word
from cve_agent.remedies.backport.guard.c_chunks import Chunk, declares
from cve_agent.remedies.backport.guard.c_project import Project

_MAX_ALIASES = 5
_RECORDS = ("struct_specifier", "union_specifier")


def lacking_struct(project: Project, path: str, chunk: Chunk, field: Node) -> str | None:
    """The name of the struct that the field is taken from, if that is known and has no such field."""
    access, name = field.parent, text_of(field)
    if access is None or access.type != "field_expression" or project.unit(path).language != "c":
        return None
    added = project.patched.added[path]
    spellings = {text_of(node.parent) for node in chunk.names[name] if chunk.row(node) not in added}
    if text_of(access) in spellings:
        return None
    owner = _type_of(project, path, chunk, access.child_by_field_name("argument"))
    bodies = _bodies(project, path, owner)
    if not bodies or any(has_word(text_of(body), name) or _hides_members(body) for body in bodies):
        return None
    macro = re.compile(rb"#\s*define\s+%s\b" % re.escape(name))
    if any(macro.search(project.visible(path)[other]) for other in project.visible_with(path, name)):
        return None
    return "`" + text_of(owner).partition(b"{")[0].strip().decode(errors="replace") + "`"


def _hides_members(body: Node) -> bool:
    """Whether a macro or an include may add members that the text does not show."""
    text = text_of(body)
    return bool(re.search(rb"(?m)^\s*(#\s*include|[A-Za-z_]\w*+\s*+;?\s*$|[A-Z_]++\s*+\([^()]*,)", text))


def _declared_type(declaration: Node | None) -> Node | None:
    types = (parent.child_by_field_name("type") for parent in ancestors(declaration)) if declaration else ()
    return next(filter(None, types), None)


def _type_of(project: Project, path: str, chunk: Chunk, value: Node | None) -> Node | None:
    """Pointers and arrays are seen through."""
    if value is None:
        return None
    if value.type == "identifier":
        return (
            None
            if chunk.root.has_error and len(chunk.declarations(text_of(value))) > 1
            else _declared_type(chunk.local(value))
        )
    if value.type in ("subscript_expression", "pointer_expression"):
        return _type_of(project, path, chunk, value.child_by_field_name("argument"))
    if value.type != "field_expression" or text_of(value).count(b">") + text_of(value).count(b".") > 20:
        return None
    name = text_of(value.child_by_field_name("field"))
    bodies = _bodies(project, path, _type_of(project, path, chunk, value.child_by_field_name("argument")))
    members = [
        node
        for body in bodies
        for node in descendants(body)
        if node.type == "field_identifier" and text_of(node) == name and declares(node)
    ]
    return _declared_type(members[0]) if len(members) == 1 and not members[0].parent.has_error else None  # type: ignore[union-attr]


def _bodies(project: Project, path: str, kind: Node | None, depth: int = 0) -> list[Node]:
    """The member lists of a type: several where `#if` chooses."""
    if kind is None or depth > _MAX_ALIASES:
        return []
    if body := kind.child_by_field_name("body"):
        return [body] if kind.type in _RECORDS else []
    tagged = kind.type in _RECORDS
    name = text_of(kind.child_by_field_name("name") if tagged else kind)
    if not (tagged or kind.type == "type_identifier") or not name:
        return []
    form = rb"(?:struct|union)\s+%s\s*\{" if tagged else rb"[\s*}]%s\s*[;,]"
    pattern = re.compile(form % re.escape(name))
    bodies = []
    for other in project.visible_with(path, name):
        if not pattern.search(project.visible(path)[other]):
            continue
        unit = project.unit(other)
        rows = [unit.code.count(b"\n", 0, found.end()) for found in pattern.finditer(unit.code)]
        for node in (node for chunk in unit.chunks_at(rows[:5]) for node in chunk.declarations(name)):
            parent = node.parent
            if node.type == "type_identifier" and parent and (parent.type in _RECORDS) == tagged:
                definition = parent if tagged else _declared_type(node)
                if not tagged or parent.child_by_field_name("body"):
                    bodies += _bodies(project, path, definition, depth + 1)
    return bodies
