"""Splits shell text into statements. Control flow is only delimited, never followed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from cve_agent.base.errors import Unsupported

_BLANK = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_OPERATOR = re.compile(r"[0-9]?(?:<<<|<<-|<<|>>|>&|<&|>\||[<>])|&>>?|&&|\|\||;;|[;&|()\n]")
_PLAIN = re.compile(r"""[^\s;&|()<>'"`$\\]+|\\.|\\$|[^\S \t\n]""", re.DOTALL)
_IN_QUOTES = re.compile(r"""[^"`$\\]+|\\.""", re.DOTALL)
_SINGLE = re.compile(r"'[^']*'|\$'(?:[^'\\]|\\.)*'", re.DOTALL)
_BACKTICKS = re.compile(r"`(?:[^`\\]|\\.)*`", re.DOTALL)
_OPENS = {"if": "fi", "for": "done", "while": "done", "until": "done", "case": "esac", "{": "}"}
_LEADS = {"then", "else", "elif", "do", "if", "while", "until", "{", "!", "time"}
_MAX_NESTING = 16

READER = re.compile(
    r":|true|echo|printf|ls|pwd|[ef]?grep|test|\[|head|tail|wc|cut|tr|diff|cmp|stat|date|du|basename|dirname"
    r"|chmod|chown|chgrp|umask|(?:md5|sha1|sha256|sha512)sum|gpgv2?|sqv|(?:z|bz|xz|zstd)?cat"
)
"""Commands that change no file's name or content."""


@dataclass
class Command:
    start: int = 0
    words: list[str] = field(default_factory=list)
    """As written, with their quotes."""
    redirects: list[tuple[str, str]] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)
    """The here-documents in which the shell substitutes."""
    joiner: str = ""
    """The operator before it in its statement, such as `|` or `&&`."""


@dataclass
class Statement:
    start: int = 0
    end: int = 0
    commands: list[Command] = field(default_factory=list)
    """All that it holds, at any depth. The brackets of a subshell count as commands."""
    compound: bool = False


def _nested_end(text: str, position: int, closer: str, depth: int) -> int:
    """The end of a quoted string or substitution whose content starts at `position`."""
    if depth > _MAX_NESTING:
        raise Unsupported("shell quotes are nested too deeply")
    while position < len(text):
        if text[position] == closer:
            return position + 1
        if closer == '"' and (plain := _IN_QUOTES.match(text, position)):
            position = plain.end()
        elif closer == '"' and text.startswith("$'", position):
            position += 1
        elif closer == ")" and text[position] == "(":
            position = _nested_end(text, position + 1, ")", depth + 1)
        elif text[position] == "\\":
            position += 2
        else:
            position = piece_end(text, position, depth + 1)
    raise Unsupported(f"a {closer} is missing from the shell code")


def piece_end(text: str, position: int, depth: int = 0) -> int:
    """The end of the quoted string or substitution at `position`, or else of that one character."""
    for opener, closer in (('"', '"'), ("$(", ")"), ("${", "}")):
        if text.startswith(opener, position):
            return _nested_end(text, position + len(opener), closer, depth)
    if text.startswith(("'", "$'", "`"), position):
        quoted = _SINGLE.match(text, position) or _BACKTICKS.match(text, position)
        if not quoted:
            raise Unsupported("a quote in the shell code is never closed")
        return quoted.end()
    return position + 1


def _word_end(text: str, position: int) -> int:
    while position < len(text) and text[position] not in " \t\n;&|()<>":
        plain = _PLAIN.match(text, position)
        position = plain.end() if plain else piece_end(text, position)
    return position


class _Splitter:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._awaited: list[tuple[Command, str, str]] = []
        self._closers: list[str] = []

    def _token(self) -> tuple[str, bool]:
        """The next token and whether it is an operator; empty at the end."""
        blank = _BLANK.match(self._text, self._position)
        assert blank
        start = blank.end()
        operator = _OPERATOR.match(self._text, start)
        self._position = operator.end() if operator else _word_end(self._text, start)
        token = self._text[start : self._position]
        if token == "\n":
            self._skip_documents()
        return token, bool(operator)

    def _skip_documents(self) -> None:
        for command, operator, delimiter in self._awaited:
            tabs = "\t*" if operator.endswith("-") else ""
            bare = re.sub(r"""['"\\]""", "", delimiter)
            end = re.compile(f"^{tabs}{re.escape(bare)}$\n?", re.MULTILINE).search(self._text, self._position)
            if not end:
                raise Unsupported("a here-document never ends")
            if bare == delimiter:
                command.documents.append(self._text[self._position : end.start()])
            self._position = end.end()
        self._awaited.clear()

    def statement(self) -> Statement | None:
        statement, command = Statement(), Command()
        while True:
            if not command.words and not command.redirects:
                command.start = self._position
                if not statement.commands and not self._closers:
                    statement.start = self._position
            token, is_operator = self._token()
            if token and not is_operator:
                self._word(statement, command, token)
            elif "<" in token or ">" in token:
                self._redirect(command, token)
            elif token != "\n" or command.words or command.redirects or not command.joiner:
                command = self._separate(statement, command, token)
                if not token or (statement.commands and not self._closers and token in ";\n&"):
                    break
        if self._closers:
            raise Unsupported(f"a '{self._closers[-1]}' is missing from the shell code")
        statement.end = self._position
        return statement if statement.commands else None

    def _word(self, statement: Statement, command: Command, word: str) -> None:
        if command.words[:1] == ["function"] and word == "{":
            command.words.clear()
        if not command.words and (word in _OPENS or word in _LEADS):
            statement.compound = True
            self._closers += [_OPENS[word]] if word in _OPENS else []
            if word in _LEADS:
                return
        elif not command.words and self._closers[-1:] == [word]:
            self._closers.pop()
        command.words.append(word)

    def _redirect(self, command: Command, operator: str) -> None:
        before = self._position
        target, is_operator = self._token()
        if is_operator or not target:
            # Process substitution: its bracket is read as a subshell's, and the redirect as unknown.
            self._position, target = before, "$()"
        elif operator.lstrip("0123456789") in ("<<", "<<-"):
            self._awaited.append((command, operator, target))
        command.redirects.append((operator, target))

    def _separate(self, statement: Statement, command: Command, token: str) -> Command:
        filled = bool(command.words or command.redirects)
        if filled:
            statement.commands.append(command)
        if token == "(":
            statement.compound |= filled
            self._closers.append(")")
            statement.commands.append(Command(command.start, ["("], joiner="" if filled else command.joiner))
        elif token == ")" and self._closers[-1:] == [")"]:
            self._closers.pop()
            statement.commands.append(Command(command.start, [")"]))
        elif token in (")", "&", ";;"):
            statement.compound = True
        return Command(joiner=token if token in ("|", "&&", "||") else "")


def statements(text: str) -> Iterator[Statement]:
    return iter(_Splitter(text).statement, None)
