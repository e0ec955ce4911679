"""Reads sed and Perl one-liners far enough to tell that they only edit their input."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from cve_agent.base.errors import Unsupported

_GAP = re.compile(r"[\s;}]*")
_TEXT = re.compile(r"(?:[^\n\\]|\\.?)*", re.DOTALL)
_LABEL = re.compile(r"[^\n;]*")
_FLAGS = re.compile(r"[A-Za-z0-9]*")
_BRACKETS = re.compile(r"\[\^?\]?(?:\[:[a-z]{1,8}:\]|[^\]\n]){0,200}?\]")
_CLASSES = {"[:digit:]": "0-9", "[:alpha:]": "A-Za-z", "[:alnum:]": "A-Za-z0-9", "[:lower:]": "a-z"}
_REGEX_TOKEN = re.compile(rf"\\.|{_BRACKETS.pattern}|.", re.DOTALL)
_MAX_BACKTRACKING = 100_000


@dataclass(frozen=True)
class Edit:
    command: str
    addressed: bool
    regex: str = ""
    replacement: str = ""
    flags: str = ""


def _skip(expression: re.Pattern[str], script: str, position: int) -> int:
    found = expression.match(script, position)
    return found.end() if found else position


def _delimited(script: str, start: int, delimiter: str, *, regex: bool) -> tuple[str, int]:
    position = start
    while position < len(script):
        if script[position] == delimiter:
            return script[start:position], position + 1
        if script[position] == "\\":
            position += 2
        else:
            position = max(position + 1, _skip(_BRACKETS, script, position) if regex else 0)
    raise Unsupported("its script is not understood")


def _after_addresses(script: str, position: int) -> int:
    while position < len(script):
        if script[position] in "/\\":
            position += script[position] == "\\"
            position = _delimited(script, position + 1, script[position : position + 1], regex=True)[1]
            position += script.startswith(("I", "M"), position)
        elif script[position] in ",! \t0123456789$+~":
            position += 1
        else:
            break
    return position


def edits(script: str) -> Iterator[Edit]:
    """The script's commands. One that writes another file or runs a program is refused."""
    position = _skip(_GAP, script, 0)
    while position < len(script):
        start = _after_addresses(script, position)
        command, addressed, position = script[start : start + 1], start > position, start + 1
        if command in ("s", "y"):
            delimiter = script[position : position + 1]
            regex, position = _delimited(script, position + 1, delimiter, regex=command == "s")
            replacement, start = _delimited(script, position, delimiter, regex=False)
            position = _skip(_FLAGS, script, start)
            if set(script[start:position]) - set("gpiImM0123456789"):
                raise Unsupported("its script can write other files or run programs")
            yield Edit(command, addressed, regex, replacement, script[start:position])
        elif command and command in "aicrR#btT:qQl{dDpPnNgGhHxz=":
            skipped = _TEXT if command in "aicrR#" else _LABEL if command in "btT:qQl" else None
            position = _skip(skipped, script, position) if skipped else position
            yield Edit(command, addressed)
        else:
            raise Unsupported("its script is not understood, or can write other files or run programs")
        position = _skip(_GAP, script, position)


def check_perl(script: str) -> None:
    """Refuse all but plain substitutions."""
    position = _skip(_GAP, script, 0)
    while position < len(script):
        delimiter = script[position + 1 : position + 2]
        if script[position] != "s" or not delimiter or delimiter not in "/|!#@,:~%;":
            raise Unsupported("its Perl is more than a substitution")
        start = position
        for _ in range(2):
            position = _delimited(script, max(position, start + 2), delimiter, regex=False)[1]
        flags = script[position : _skip(_FLAGS, script, position)]
        if set(flags) - set("gimsxo") or re.search(
            r"[@$]\{(?!\w+\})|\(\?\??\{|[@$]\w+[\[{]", script[start:position]
        ):
            raise Unsupported("its Perl is more than a substitution")
        position = _skip(_GAP, script, position + len(flags))


def substitute(edit: Edit, text: str, *, extended: bool) -> str:
    """Apply an `s` command, if its expression means the same to Python and cannot run long."""
    if edit.command != "s" or edit.addressed or edit.flags not in ("", "g"):
        raise Unsupported("only plain substitutions are reimplemented")
    tokens = _REGEX_TOKEN.findall(edit.regex)
    parts = [_translated(tokens, index, extended) for index in range(len(tokens))]
    repeats = [index for index, part in enumerate(parts) if part in ("*", "+", "?")]
    if not parts or math.comb(len(text) + len(repeats) + 1, len(repeats) + 1) > _MAX_BACKTRACKING:
        raise Unsupported("the expression could take too long")
    if any(index == 0 or parts[index - 1] in tuple("()*+?^") for index in repeats):
        raise Unsupported("only single characters may repeat")
    if re.search(r"\\[^1-9!-/:-@\[-`{-~]", edit.replacement):
        raise Unsupported("the replacement holds an escape that is not reimplemented")
    template = re.sub(r"\\(.)|&", _replacement_part, edit.replacement)
    try:
        expression = re.compile("".join(parts))
        if edit.flags and expression.fullmatch("") and parts[0] != "^":
            raise Unsupported("sed and Python treat empty matches differently")
        return expression.sub(template, text, count=0 if edit.flags else 1)
    except (re.error, IndexError):
        raise Unsupported("the expression is malformed") from None


def _replacement_part(found: re.Match[str]) -> str:
    character = found[1] or "0"
    return f"\\g<{character}>" if character.isdigit() else character.replace("\\", "\\\\")


def _translated(tokens: list[str], index: int, extended: bool) -> str:
    token = tokens[index]
    if len(token) > 2:
        for name, members in _CLASSES.items():
            token = token.replace(name, members)
        if re.search(r"[\[\\]|--|&&|~~|\|\|", token[1:]):
            raise Unsupported("the character class is not reimplemented")
        return token
    character, escaped = token[-1], token[0] == "\\"
    if character in "()+?{}|" and escaped != extended:
        if character in "{}|":
            raise Unsupported("alternatives and counted repeats are not reimplemented")
        return character
    if escaped and (character.isalnum() or character in "<>`'"):
        raise Unsupported("the escape is not reimplemented")
    if not escaped and character in "^$" and index != (0 if character == "^" else len(tokens) - 1):
        raise Unsupported("an anchor in mid-expression is not reimplemented")
    return character if not escaped and character in ".*^$" else re.escape(character)
