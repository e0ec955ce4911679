"""Reads macro definitions, whose bodies the grammar leaves as text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from cve_agent.package.syntax.grammar import ancestors, text_of
from cve_agent.package.syntax.text import has_word, words
from cve_agent.remedies.backport.guard.c_chunks import Chunk, Unit
from cve_agent.remedies.backport.guard.c_project import Project

_DEFINE = re.compile(rb"#[ \t]*define[ \t]+(\w+)(?:\(([^)]*)\))?((?:\\\r?\n|[^\n])*+)")
_MAX_NESTING = 3


class Macro(NamedTuple):
    name: bytes
    parameters: list[bytes]
    body: bytes


def macro_at(unit: Unit, row: int) -> bytes | None:
    """The name of the macro whose definition has that line."""
    while row and unit.text.lines[row - 1].rstrip().endswith(b"\\"):
        row -= 1
    found = _DEFINE.match(unit.text.lines[row].lstrip())
    return found[1] if found else None


def is_declared_by_macro(project: Project, path: str, chunk: Chunk, use: Node) -> bool:
    """Whether a macro that stands earlier in the function declares the name, as a parameter or a local."""
    name, above = text_of(use), _DEFINE.sub(b"", chunk.section.bare[: use.end_byte + 200])
    makers = {
        macro.name
        for macro in _macros_with(project, path, name)
        if name not in macro.parameters and _declares(macro.body, name)
    }
    for _ in range(_MAX_NESTING):
        if any(has_word(above, maker) for maker in makers):
            return True
        makers = {macro.name for maker in makers for macro in _macros_with(project, path, maker)} - makers
    for call in re.finditer(rb"\b(\w++)\s*+\(([^();]*+)", above):
        arguments = [argument.strip(b" \t\r\n*") for argument in call[2].split(b",")]
        if name in arguments:
            macros = (macro for macro in _macros_with(project, path, call[1]) if macro.name == call[1])
            if any(
                argument == name and _declares(macro.body, parameter)
                for macro in macros
                for argument, parameter in zip(arguments, macro.parameters, strict=False)
            ):
                return True
    return False


def is_label_of_macro(project: Project, path: str, chunk: Chunk, name: bytes) -> bool:
    label = re.compile(rb"\b%s\s*:" % re.escape(name))
    macros = (macro for macro in _macros_with(project, path, name) if label.search(macro.body))
    return any(has_word(chunk.section.bare, macro.name) for macro in macros)


def is_taken_as_member(project: Project, path: str, use: Node) -> bool:
    """Whether it is the argument of a macro that puts it after `.` or `->`."""
    arguments = use.parent
    if not (arguments and arguments.type == "argument_list" and arguments.parent):
        return False
    callee = text_of(arguments.parent.child_by_field_name("function"))
    index = arguments.named_children.index(use)
    return any(
        re.search(rb"(\.|->)\s*%s\b" % parameter, macro.body)
        for macro in _macros_with(project, path, callee)
        if macro.name == callee
        for parameter in macro.parameters[index : index + 1]
    )


def may_be_dropped(project: Project, path: str, use: Node) -> bool:
    """Whether it is in the argument of a macro that some builds define as nothing, such as `assert`."""
    calls = (each.parent for each in ancestors(use) if each.type == "argument_list" and each.parent)
    for callee in (text_of(call.child_by_field_name("function")) for call in calls):
        macros = (macro for macro in _macros_with(project, path, callee) if macro.name == callee)
        if callee == b"assert" or any(set(macro.parameters) - set(words(macro.body)) for macro in macros):
            return True
    return False


def _declares(body: bytes, name: bytes) -> bool:
    after_type = rb"\b(?!return\b|else\b|case\b|do\b|sizeof\b)\w++[\s*&\\]++%s\b\s*+(?:[,;)=\[:]|\Z)"
    in_list = rb"\b\w++\s[\s*]*+\w++\s*+(?:,[\s*]*+\w++\s*+)*,[\s*]*+%s\s*+(?:[,;=]|\Z)"
    return any(re.search(form % re.escape(name), body) for form in (after_type, in_list))


def _macros_with(project: Project, path: str, word: bytes) -> Iterator[Macro]:
    for other in project.view(path).with_word(word):
        for chunk in project.unit(other).chunks_with(word):
            for found in _DEFINE.finditer(chunk.section.bare):
                if has_word(found[0], word):
                    yield Macro(found[1], words(found[2] or b""), found[3].strip())
