"""Where a line lies: in which class, function, switch case, condition and preprocessor branch."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal, NamedTuple

from tree_sitter import Node

from cve_agent.package.syntax.conditionals import Branch, conditionals_of
from cve_agent.package.syntax.grammar import nodes_of, path_to, text_of
from cve_agent.package.syntax.languages import Language
from cve_agent.package.syntax.sections import tree_of
from cve_agent.package.syntax.text import Text, words

_BODIES = ("body", "consequence", "value")
_NAMING_PARENTS = {
    "variable_declarator": "name",
    "assignment_expression": "left",
    "pair": "key",
    "field_definition": "property",
    "public_field_definition": "name",
    "type_definition": "declarator",
}
_LITERAL = re.compile(rb""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|#(?:\\\r?\n|[^\n])*+""")
_CALLED = re.compile(rb"(?<![\w:~])((?:\w++::)*+(?:operator ?[^\s\w(]++|~?[A-Za-z_]\w*+))\s*+\(|[()]")
_KEYWORDS = frozenset(b"__attribute__ __declspec throw noexcept alignas if for while switch sizeof".split())
_NAMESPACE = re.compile(rb"namespace[\w\s:]{0,200}(?:[{]|/[/*])")
_STATEMENTS = [f"{kind}_statement" for kind in ("compound", "if", "for", "while", "switch", "return")]
_MAX_MENTIONS = 2000


class Definition(NamedTuple):
    names: tuple[bytes, ...]
    """Its own last, after those of the classes and modules that it belongs to."""
    signature: bytes
    """Its text before the body, without white space. It tells overloads apart."""
    rows: range
    is_function: bool


@dataclass(frozen=True)
class Arm:
    """A part of a function that runs, or is compiled, only sometimes."""

    kind: Literal["case", "control", "branch"]
    label: bytes
    rows: range = field(default=range(0), compare=False)


class Scope(NamedTuple):
    definitions: tuple[Definition, ...] = ()
    arms: tuple[Arm, ...] = ()
    """Both outermost first."""

    @property
    def definition(self) -> Definition | None:
        return self.definitions[-1] if self.definitions else None

    @property
    def names(self) -> tuple[bytes, ...]:
        return self.definitions[-1].names if self.definitions else ()

    @property
    def function(self) -> Definition | None:
        """The innermost."""
        return next((each for each in reversed(self.definitions) if each.is_function), None)


class _Tree(NamedTuple):
    root: Node
    first_row: int


def scope_at(text: Text, gap: int) -> Scope:
    """Of the gap before that line."""
    return text.remember(("gap", gap), lambda: _scope(text, gap, of_gap=True))


def scope_of(text: Text, row: int) -> Scope:
    """Of the first code on or after that line. A definition includes its own first and last lines."""
    return text.remember(("row", row), lambda: _scope(text, row, of_gap=False))


def _scope(text: Text, row: int, *, of_gap: bool) -> Scope:
    language, conditionals = text.language, conditionals_of(text)
    if language is None:
        return Scope()
    branches = conditionals.at(row)
    arms = [Arm("branch", branch.condition, range(branch.start, branch.end)) for branch in branches]
    line = _code_line(text, row, -1 if of_gap else 1)
    if line is None:
        return Scope((), tuple(arms))
    tree, code = _tree_at(text, line), text.bare[line]
    column = len(code.rstrip()) - 1 if of_gap else len(code) - len(code.lstrip())
    path = path_to(tree.root, line - tree.first_row, column)
    gap_after = line - tree.first_row if of_gap else None
    definitions: list[Definition] = []
    for parent, node, child in zip(path, path[1:], path[2:], strict=False):
        # Nothing closes a case or an indented block, so the gap after its last line is still in it.
        is_open = language.is_indented or node.type in language.cases
        if of_gap and not is_open and _rows(tree, node).stop == line + 1:
            continue
        if found := _definition(language, tree, parent, node, definitions):
            definitions.append(found)
        elif (arm := _arm(language, parent, node)) and _is_within(node, child, gap_after):
            arms.append(replace(arm, rows=_rows(tree, node)))
    return Scope(tuple(definitions), tuple(arms))


def _code_line(text: Text, row: int, step: int) -> int | None:
    """The nearest line of code before the row, or from it on, that is no conditional directive."""
    directives = conditionals_of(text).directives
    rows = range(min(row, len(text.lines)) - 1, -1, -1) if step < 0 else range(row, len(text.lines))
    return next((each for each in rows if text.bare[each].strip() and each not in directives), None)


def _tree_at(text: Text, row: int) -> _Tree:
    assert text.language
    section, rows = text.section_at(row)
    if not text.is_c:
        return _Tree(text.remember("root", lambda: section.root), 0)
    # The grammar loses its way where branches split a statement, so it is given one branch of each group.
    chosen = tuple(branch for branch in conditionals_of(text).at(row) if branch is not _usual(branch.group))
    is_nested = text.remember("nested", lambda: _NAMESPACE.search(text.data))
    tree = None if is_nested else text.remember((rows, chosen), lambda: _closed(text, rows, chosen))
    everything = range(len(text.lines))
    return tree or text.remember(
        chosen, lambda: _Tree(_parsed(text, _configured(text, everything, chosen)), 0)
    )


def _usual(group: list[Branch]) -> Branch:
    return next((branch for branch in group if branch.holds is not False), group[0])


def _configured(text: Text, rows: range, chosen: tuple[Branch, ...]) -> bytes:
    conditionals = conditionals_of(text)
    lines = [b"" if row in conditionals.directives else text.bare[row] for row in rows]
    low, high = (bisect_left(conditionals.starts, row) for row in (rows.start, rows.stop))
    for branch in [*conditionals.at(rows.start), *conditionals.branches[low:high]]:
        if branch is not next((each for each in chosen if each.group is branch.group), _usual(branch.group)):
            start, end = max(branch.start, rows.start) - rows.start, min(branch.end, rows.stop) - rows.start
            lines[start:end] = [b""] * (end - start)
    return b"\n".join(lines) + b"\n"


def _parsed(text: Text, code: bytes) -> Node:
    assert text.language
    return tree_of(text.language, code)


def _closed(text: Text, rows: range, chosen: tuple[Branch, ...]) -> _Tree | None:
    """A section's own tree, if it holds whole definitions."""
    code = _configured(text, rows, chosen)
    outside = _LITERAL.sub(lambda found: re.sub(rb"[^\n]", b" ", found[0]), code)
    if outside.count(b"{") != outside.count(b"}"):
        return None
    root = _parsed(text, code)
    if root.has_error:
        root = _mended(text, code, outside, root)
    return None if any(node.type in _STATEMENTS for node in root.named_children) else _Tree(root, rows.start)


def _mended(text: Text, code: bytes, outside: bytes, root: Node) -> Node:
    """Macros hide some definitions from the grammar. Without those before it, or its body, it sees them."""
    depth, opening, start = 0, 0, 0
    for brace in re.finditer(rb"[{}]", outside):
        if not depth:
            opening = brace.start()
        depth += 1 if brace[0] == b"{" else -1
    closing = outside.rfind(b"}")
    start = max(outside.rfind(mark, 0, opening) for mark in (b";", b"}")) + 1
    if not outside[start:opening].strip():  # K&R declares the parameters between the header and the body.
        start = outside.rfind(b"\n", 0, max(outside.rfind(b"(", 0, opening), 0)) + 1
    header = outside[start:opening]
    last = root.first_named_child_for_byte(closing)
    body = _body(last) if last and last.type == "function_definition" else None
    is_seen = body and body.start_byte == opening
    if is_seen or closing < 0 or b"=" in header or not (name := name_called(header)):
        return root
    # The stand-in keeps every line, and the body's columns.
    first = start + len(header) - len(header.lstrip())
    plain = re.sub(rb"[^\n]", b" ", code[first:opening])
    stand_in = code[:first] + b";int %s()" % name + plain
    if b"\n" not in plain:
        stand_in = code[:first] + (b"T %s()" % name).ljust(len(plain))
    root = _parsed(text, stand_in + code[opening:])
    last = root.named_children[-1]
    if last.type == "function_definition" or outside[closing + 1 :].strip():
        return root
    return _parsed(
        text, stand_in + b"{" + re.sub(rb"[^\n]", b" ", code[opening + 1 : closing]) + code[closing:]
    )


def name_called(header: bytes) -> bytes:
    """The name before the parameters of a C function's header, which may be cut short."""
    names: list[bytes] = []
    depth = 0
    for token in _CALLED.finditer(re.sub(rb"<[\w\s,:*]*>|\w+\s*\(\s*\*", _without_name, header)):
        if token[1] and not depth and token[1] not in _KEYWORDS:
            names.append(token[1])
        depth += -1 if token[0] == b")" else 1
    # In `EXPORT(int) parse(` the name is the last; in `Lexer(int n) : size(n)` it is the first.
    names = [name for name in names if not name.isupper()] or names
    return (names[0] if re.search(rb"\)\s*:", header) else names[-1]) if names else b""


def _without_name(found: re.Match[bytes]) -> bytes:
    """Template arguments go, and the type before a function pointer."""
    return b"" if found[0].startswith(b"<") else b"("


def _rows(tree: _Tree, node: Node) -> range:
    last = node.end_point.row - (node.end_point.column == 0)
    return range(tree.first_row + node.start_point.row, tree.first_row + last + 1)


def _body(node: Node) -> Node | None:
    return next(filter(None, map(node.child_by_field_name, _BODIES)), None)


def _head(node: Node, end: Node | None) -> bytes:
    return text_of(node)[: (end.start_byte if end else node.end_byte) - node.start_byte]


def _definition(
    language: Language, tree: _Tree, parent: Node, node: Node, outer: list[Definition]
) -> Definition | None:
    is_function = node.type in language.functions
    if not is_function and node.type not in language.containers:
        return None
    body = _body(node)
    # In C, a loop macro in a function reads like a definition, and a local is no place of its own.
    if language.is_c and (body is None or any(each.is_function for each in outer)):
        return None
    if node.type == "init_declarator" and body and body.type != "initializer_list":
        return None
    names = _names(language, parent, node)
    if not names:
        return None
    signature = b"".join(_head(node, body)[:1000].split())
    return Definition(
        (*(outer[-1].names if outer else ()), *names), signature, _rows(tree, node), is_function
    )


def _names(language: Language, parent: Node, node: Node) -> list[bytes]:
    part = node.child_by_field_name
    if node.type == "function_definition" and language.is_c:
        return name_called(_head(node, _body(node)).rstrip()[-1000:]).split(b"::")
    if node.type == "init_declarator":
        return words(text_of(part("declarator")).partition(b"[")[0])[-1:]
    if node.type == "impl_item":
        return words(text_of(part("type")).partition(b"<")[0])[-1:]
    owner = words(text_of(part("receiver")).partition(b"[")[0])[-1:]
    if parent.type in _NAMING_PARENTS and (not language.is_c or not part("name")):
        given = words(text_of(parent.child_by_field_name(_NAMING_PARENTS[parent.type])))
        return [name for name in given if name not in (b"prototype", b"this")]
    return owner + words(text_of(part("name")).partition(b"<")[0])


def _arm(language: Language, parent: Node, node: Node) -> Arm | None:
    if node.type in language.cases:
        end = next((child for child in node.children if child.type in (":", "=>", "->")), None)
        return Arm("case", b"".join(_head(node, end)[:300].split()))
    if node.type not in language.controls:
        return None
    if node.type == "else_clause":
        return Arm("control", b"else:" + b"".join(_head(parent, _body(parent))[:1000].split()))
    return Arm("control", b"".join(_head(node, _body(node))[:1000].split()))


def _is_within(node: Node, child: Node, gap_after: int | None) -> bool:
    """The condition itself always runs, and an `else` clause is no part of its `if`."""
    body = (
        _body(node) if node.type.endswith(("_statement", "_expression")) and "case" not in node.type else None
    )
    if body and child.start_byte < body.start_byte:
        # The gap after the condition's last line is where the body starts.
        before = body.prev_sibling
        return before is not None and before.end_point.row == gap_after
    return not (child.type.endswith("_clause") and node.type.startswith("if_"))


def definitions_named(text: Text, name: bytes) -> list[Definition]:
    def search() -> list[Definition]:
        rows = text.rows_with(name)[:_MAX_MENTIONS] if text.language else []
        # In C a statement holds no definition, so its function need not be parsed again.
        rows = [row for row in rows if not (text.is_c and text.bare[row].rstrip().endswith(b";"))]
        scopes = (scope for row in rows for scope in (scope_of(text, row), scope_at(text, row + 1)))
        found = {each.rows: each for scope in scopes for each in scope.definitions if each.names[-1] == name}
        return list(found.values())

    return text.remember(("named", name), search)


def node_of(text: Text, definition: Definition) -> Node:
    last = definition.rows.stop - 1
    tree = _tree_at(text, last)
    path = path_to(tree.root, last - tree.first_row, max(len(text.bare[last].rstrip()) - 1, 0))
    return next((node for node in path[1:] if _rows(tree, node).start >= definition.rows.start), path[0])


def arms_in(text: Text, definition: Definition) -> set[Arm]:
    """Those of one configuration, and every preprocessor branch."""

    def search() -> set[Arm]:
        language, rows = text.language, definition.rows
        assert language
        nodes = nodes_of(language.grammar, node_of(text, definition), language.cases + language.controls)
        arms = {
            _arm(language, (node.parent if node.type == "else_clause" else None) or node, node)
            for node in nodes
        }
        branches = (each for each in conditionals_of(text).branches if each.start in rows)
        return {arm for arm in arms if arm} | {Arm("branch", each.condition) for each in branches}

    return text.remember(("arms", definition.rows), search)


def is_declaration(text: Text, row: int) -> bool:
    """Whether the line is part of one that declares local variables."""
    tree, code = _tree_at(text, row), text.bare[row]
    path = path_to(tree.root, row - tree.first_row, len(code) - len(code.lstrip()))
    return any(node.type in ("declaration", "local_variable_declaration") for node in path)


def is_docstring(text: Text, start: int, end: int) -> bool:
    """Whether those lines of a Python file lie between the first and last of a string that stands alone."""
    if not 0 < start <= end < len(text.lines):
        return False
    path = path_to(_tree_at(text, start).root, start, 0)
    return any(
        parent.type == "expression_statement"
        and node.type == "string"
        and node.start_point.row < start
        and end <= node.end_point.row
        for parent, node in pairwise(path)
    )


def extent(text: Text, gap: int) -> range:
    """The lines of the function around a gap; outside any, those of its definition or the lines nearby."""
    scope = scope_at(text, gap)
    found = scope.function or scope.definition
    return found.rows if found else range(max(gap - 20, 0), min(gap + 20, len(text.lines)))
