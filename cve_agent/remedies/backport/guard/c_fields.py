"""Follows `a->b.c` through the project's structs and classes, since a member often exists but in another."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from cve_agent.package.syntax.grammar import ancestors, descendants, field_of, text_of
from cve_agent.package.syntax.text import has_word
from cve_agent.remedies.backport.guard.c_chunks import Chunk, declares
from cve_agent.remedies.backport.guard.c_project import Project

_MAX_ALIASES = 6
_RECORDS = ("struct_specifier", "union_specifier", "class_specifier")
_SMART_POINTER = re.compile(rb"(std::)?(shared|unique)_ptr\s*<")
_HIDING = re.compile(
    rb"(?m)^\s*(#\s*include|[A-Za-z_]\w*+\s*+;?\s*$|[A-Z_]++\s*+\([^()]*,)|operator\s*(->|\*\s*\(\))"
)


class Members:
    def __init__(self, project: Project, path: str) -> None:
        self._project, self._path = project, path
        self._is_cpp = project.unit(path).language == "cpp"
        self._named: dict[tuple[bytes, bool], list[Node] | None] = {}

    def lacking_owner(self, chunk: Chunk, member: Node) -> str | None:
        """The type that `a.b`, `a->b` or `A::b` takes the member from, if that is known and has no such."""
        access = member.parent
        if access and access.type == "qualified_identifier" and field_of(member) == "name":
            return self._lacking(access.child_by_field_name("scope"), text_of(member))
        if access is None or access.type != "field_expression":
            return None
        added = self._project.patched.added[self._path]
        old = (node.parent for node in chunk.names[text_of(member)] if chunk.row(node) not in added)
        if text_of(access) in map(text_of, old):
            return None
        return self._lacking(self._type_of(chunk, access.child_by_field_name("argument")), text_of(member))

    def is_own(self, chunk: Chunk, member: Node) -> bool:
        """Whether the member is taken from a type that the project is known to define."""
        value = member.parent.child_by_field_name("argument") if member.parent else None
        return bool(self._bodies(self._type_of(chunk, value)))

    def outside_type(self, chunk: Chunk, member: Node) -> bytes | None:
        """The type that `a.b.c` starts from, if no file in sight declares it."""
        value = member.parent
        while value and value.type == "field_expression":
            value = value.child_by_field_name("argument")
        kind = self._type_of(chunk, value) if value and value != member.parent else None
        if (
            kind is None
            or kind.type not in (*_RECORDS, "type_identifier")
            or kind.child_by_field_name("body")
        ):
            return None
        name = text_of(kind.child_by_field_name("name") or kind)
        paths = self._project.view(self._path).with_word(name)
        return None if any(self._project.defines(path, name) for path in paths) else name

    def lacking_class(self, use: Node) -> str | None:
        """The class of the method that has a bare name, if only other classes have a member of that name."""
        name = text_of(use)
        owner = self._lacking(_class_around(use), name) if self._is_cpp else None
        if not owner or sum(each.type in _RECORDS for each in ancestors(use)) > 1:
            return None
        declarations = [
            node
            for other in self._project.view(self._path).with_word(name)
            for _, node in self._project.unit(other).declarations(name)
        ]
        is_nested = any(text_of(each).count(b"::") > 1 for each in _qualified_names(use))
        return owner if declarations and not is_nested and all(map(_is_member, declarations)) else None

    def _lacking(self, kind: Node | None, name: bytes) -> str | None:
        bodies = self._bodies(kind)
        if not bodies or name == text_of(kind):
            return None
        if any(has_word(text_of(body), name) or _HIDING.search(text_of(body)) for body in bodies):
            return None
        macro = re.compile(rb"#\s*define\s+%s\b" % re.escape(name))
        if any(name in data and macro.search(data) for _, data in self._project.view(self._path).files()):
            return None
        return "`" + text_of(kind).partition(b"{")[0].strip().decode(errors="replace") + "`"

    def _type_of(self, chunk: Chunk, value: Node | None) -> Node | None:
        """Pointers and arrays are seen through."""
        if value is None or text_of(value).count(b">") + text_of(value).count(b".") > 20:
            return None
        if value.type == "this":
            return _class_around(value)
        if value.type == "pointer_expression" or (value.type == "subscript_expression" and not self._is_cpp):
            return self._type_of(chunk, value.child_by_field_name("argument"))
        if value.type == "field_expression":
            owner = self._type_of(chunk, value.child_by_field_name("argument"))
            found = self._member_type(owner, text_of(value.child_by_field_name("field")))
        elif value.type != "identifier" or (
            chunk.root.has_error and len(chunk.declarations(text_of(value))) > 1
        ):
            return None
        elif chunk.declarations(text_of(value)) or not self._is_cpp:
            found = _declared_type(chunk.local(value))
        else:
            found = self._member_type(_class_around(value), text_of(value))
        operator = value.parent.child_by_field_name("operator") if value.parent else None
        return _pointee(found) if text_of(operator) == b"->" else found

    def _member_type(self, owner: Node | None, name: bytes) -> Node | None:
        members = [
            node
            for body in self._bodies(owner) or ()
            if name in text_of(body)
            for node in descendants(body)
            if node.type == "field_identifier" and text_of(node) == name and declares(node)
        ]
        is_clear = len(members) == 1 and members[0].parent and not members[0].parent.has_error
        return _declared_type(members[0]) if is_clear else None

    def _bodies(self, kind: Node | None, depth: int = 0) -> list[Node] | None:
        """The member lists of a type and its bases, several where `#if` chooses; None if any is unknown."""
        if kind is None or depth > _MAX_ALIASES:
            return None
        if body := kind.child_by_field_name("body"):
            clauses = (each for each in kind.named_children if each.type == "base_class_clause")
            bases = [
                base for each in clauses for base in each.named_children if base.type != "access_specifier"
            ]
            inherited = _joined([self._bodies(base, depth + 1) for base in bases]) if bases else []
            is_clear = kind.type in _RECORDS and not (self._is_cpp and kind.has_error)
            return [body, *inherited] if is_clear and inherited is not None else None
        tagged = kind.type in _RECORDS
        if not tagged and kind.type not in ("type_identifier", "namespace_identifier"):
            return None
        key = (text_of(kind.child_by_field_name("name") if tagged else kind), tagged)
        if key not in self._named:
            self._named[key] = None
            self._named[key] = _joined([self._bodies(each, depth + 1) for each in self._definitions(*key)])
        return self._named[key]

    def _definitions(self, name: bytes, tagged: bool) -> Iterator[Node | None]:
        tag, alias = rb"(?:struct|union|class|namespace)\s[\w\s]{0,60}?\b%s\b[^;()]{0,200}\{", rb"%s\s*[;,=]"
        forms = [tag] * (tagged or self._is_cpp) + [alias] * (not tagged)
        pattern = re.compile(b"|".join(form % re.escape(name) for form in forms))
        for other, data in self._project.view(self._path).files() if name else ():
            if not has_word(data, name):
                continue
            rows = [
                data.count(b"\n", 0, found.end() - 1)
                for _, found in zip(range(8), pattern.finditer(data), strict=False)
            ]
            for chunk in self._project.unit(other).chunks_at(rows):
                for node in chunk.declarations(name):
                    parent = node.parent
                    assert parent
                    if parent.type in _RECORDS:
                        if (tagged or self._is_cpp) and parent.child_by_field_name("body"):
                            yield parent
                    elif not tagged and node.type != "identifier" and node.type != "field_identifier":
                        yield _declared_type(node) if parent.type != "type_parameter_declaration" else None


def _joined(parts: list[list[Node] | None]) -> list[Node] | None:
    return [body for part in parts for body in part or ()] if parts and all(parts) else None


def _declared_type(declaration: Node | None) -> Node | None:
    types = (parent.child_by_field_name("type") for parent in ancestors(declaration)) if declaration else ()
    return next(filter(None, types), None)


def _pointee(kind: Node | None) -> Node | None:
    if kind is None or not _SMART_POINTER.match(text_of(kind)):
        return kind
    argument = next((each for each in descendants(kind) if each.type == "type_descriptor"), None)
    return argument.child_by_field_name("type") if argument else None


def _qualified_names(use: Node) -> Iterator[Node]:
    """That of the function around the use, if it is defined outside its class."""
    for function in (each for each in ancestors(use) if each.type == "function_definition"):
        declarator = function.child_by_field_name("declarator")
        while declarator and declarator.type.endswith("_declarator"):
            declarator = declarator.child_by_field_name("declarator") or declarator.named_children[-1]
        if declarator and declarator.type == "qualified_identifier":
            yield declarator


def _class_around(use: Node) -> Node | None:
    if record := next((each for each in ancestors(use) if each.type in _RECORDS), None):
        return record
    name = next(_qualified_names(use), None)
    while name and (inner := name.child_by_field_name("name")) and inner.type == "qualified_identifier":
        name = inner
    return name.child_by_field_name("scope") if name else None


def _is_member(declaration: Node) -> bool:
    is_qualified = declaration.parent is not None and declaration.parent.type == "qualified_identifier"
    return declaration.type == "field_identifier" or is_qualified
