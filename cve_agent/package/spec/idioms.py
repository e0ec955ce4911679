"""The string idioms of `%(...)`, reimplemented: echo, parameter expansion, cut, tr, sed s and awk -F."""

import re
import string
from collections.abc import Callable

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec import sed
from cve_agent.package.spec.options import parse_options
from cve_agent.package.spec.shell import Command, statements
from cve_agent.package.spec.words import ASSIGNMENT, UNSET, expand_value, expand_word, has_wildcard, literal

_MAX_TEXT = 500
_MAX_COMMANDS = 12
_RANGE = re.compile(r"([1-9][0-9]{0,3})?(-?)([1-9][0-9]{0,3})?")
_AWK_PRINT = re.compile(r"\s*\{\s*print\b([^;}]*);?\s*\}\s*")
_AWK_TERM = re.compile(r'\$([0-9]|NF)(?!\w)|"([^"\\]*)"|(\S)')


class _NotAnIdiom(Unsupported):
    pass


def output_of(script: str) -> str:
    """What the script prints, which must be one line."""
    variables: dict[str, str] = {}
    output = None
    commands = [(s.compound, command) for s in statements(script) for command in s.commands]
    for compound, command in commands:
        if compound or len(commands) > _MAX_COMMANDS or command.joiner == "||" or not command.words:
            raise _NotAnIdiom
        if (output is not None) != (command.joiner == "|"):
            raise _NotAnIdiom
        if len(command.words) == 1 and output is None and (assignment := ASSIGNMENT.match(command.words[0])):
            variables[assignment[1]] = expand_value(assignment[2], variables)
        else:
            output = _run(command, output, variables)
    if output is None:
        raise _NotAnIdiom
    return output


def _run(command: Command, text: str | None, variables: dict[str, str]) -> str:
    expanded = [word for written in command.words for word in expand_word(written, variables)]
    for operator, word in command.redirects:
        if operator != "<<<":
            raise _NotAnIdiom
        text = expand_value(word, variables)
    if not expanded or any(UNSET in word for word in expanded):
        raise _NotAnIdiom
    name, *arguments = map(literal, expanded)
    name = name.removeprefix("/usr").removeprefix("/bin/")
    if name == "echo" and not any(map(has_wildcard, expanded)):
        result = _echo(arguments)
    elif name in _FILTERS and text is not None and _is_short_line(text):
        result = _FILTERS[name](arguments, text)
    else:
        raise _NotAnIdiom
    if not _is_short_line(result):
        raise _NotAnIdiom
    return result


def _is_short_line(text: str) -> bool:
    return len(text) <= _MAX_TEXT and text.isprintable()


def _echo(arguments: list[str]) -> str:
    text = " ".join(arguments[1:] if arguments[:1] == ["-n"] else arguments)
    if "\\" in text or re.match(r"-[neE]+( |$)", text):
        raise _NotAnIdiom
    return text


def _selected(items: list[str], ranges: str) -> list[str]:
    chosen: set[int] = set()
    for part in ranges.split(","):
        found = _RANGE.fullmatch(part)
        if not found or not (found[1] or found[3]) or (found[3] and not found[2]):
            raise _NotAnIdiom
        last = int(found[3] or len(items)) if found[2] else int(found[1])
        chosen.update(range(int(found[1] or 1), min(last, len(items)) + 1))
    return [item for index, item in enumerate(items, 1) if index in chosen]


def _cut(arguments: list[str], text: str) -> str:
    options = parse_options(arguments, "d:f:c:b:", {"delimiter": "d", "fields": "f", "characters": "c"})
    delimiter, fields = options.last("d") or "", options.last("f")
    if options.operands or len(options.given) != (2 if fields else 1) or (fields and len(delimiter) != 1):
        raise _NotAnIdiom
    if not fields:
        return "".join(_selected(list(text), options.last("c") or options.last("b") or ""))
    return delimiter.join(_selected(text.split(delimiter), fields)) if delimiter in text else text


def _characters(written: str) -> str:
    named = {"[:upper:]": string.ascii_uppercase, "[:lower:]": string.ascii_lowercase}
    if written in named:
        return named[written]
    if "\\" in written or re.search(r"\[[:=]|\*", written):
        raise _NotAnIdiom
    if any(low > high for low, high in re.findall("(.)-(.)", written)):
        raise _NotAnIdiom
    return re.sub("(.)-(.)", lambda r: "".join(map(chr, range(ord(r[1]), ord(r[2]) + 1))), written)


def _tr(arguments: list[str], text: str) -> str:
    options = parse_options(arguments, "d")
    sets = [_characters(operand) for operand in options.operands]
    if len(sets) != (1 if options.has("d") else 2) or not all(sets):
        raise _NotAnIdiom
    if options.has("d"):
        return text.translate(dict.fromkeys(map(ord, sets[0])))
    return text.translate(str.maketrans(sets[0], sets[1].ljust(len(sets[0]), sets[1][-1])[: len(sets[0])]))


def _sed(arguments: list[str], text: str) -> str:
    options = parse_options(arguments, "e:rE")
    edits = list(sed.edits("\n".join(options.all("e") or options.operands)))
    if len(options.operands) != (0 if options.has("e") else 1) or len(edits) > _MAX_COMMANDS:
        raise _NotAnIdiom
    for edit in edits:
        text = sed.substitute(edit, text, extended=options.has("rE"))
        if not _is_short_line(text):
            raise _NotAnIdiom
    return text


def _awk(arguments: list[str], text: str) -> str:
    options = parse_options(arguments, "F:")
    separator = options.last("F") or " "
    program = _AWK_PRINT.fullmatch(options.operands[0]) if len(options.operands) == 1 else None
    if not program or not program[1].strip() or len(separator) != 1 or separator in "t\\":
        raise _NotAnIdiom
    fields = [text, *text.split(None if separator == " " else separator)]
    pieces = []
    for index, quoted, other in _AWK_TERM.findall(program[1]):
        if other not in ("", ","):
            raise _NotAnIdiom
        column = fields[-1:] if index == "NF" else fields[int(index) : int(index) + 1] if index else []
        pieces.append("".join(column) or quoted or (" " if other else ""))
    return "".join(pieces)


def _head(arguments: list[str], text: str) -> str:
    options = parse_options(arguments, "c:")
    if options.operands:
        raise _NotAnIdiom
    return "".join(_selected(list(text), f"-{options.last('c')}"))


_FILTERS: dict[str, Callable[[list[str], str], str]] = {
    "cut": _cut,
    "tr": _tr,
    "sed": _sed,
    "awk": _awk,
    "head": _head,
}
