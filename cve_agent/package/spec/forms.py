"""Recognises the forms of a shell statement, which need nothing of the shell's state."""

import itertools
import re

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec import commands
from cve_agent.package.spec.builtin import DIRECTIVE
from cve_agent.package.spec.shell import READER, Command, Statement
from cve_agent.package.spec.words import (
    ASSIGNMENT,
    literal,
)

_DECOMPRESSING = {
    **dict.fromkeys(("cat", "zcat", "bzcat", "xzcat", "zstdcat"), ""),
    **dict.fromkeys(("gunzip", "bunzip2", "unxz"), "c"),
    **dict.fromkeys(("gzip", "bzip2", "xz"), "dc"),
}
_DEFINITION = re.compile(r"\s*(?:function +(\w+) *(?:\(\))?|(\w+) *\(\))\s*\{\s.*\}\s*", re.ASCII | re.DOTALL)
# A function of such a name would also change what %setup and %patch do.
_RUN_BY_DIRECTIVES = re.compile("cd|pushd|popd|rm|mkdir|mv|tar|git|patch|exit|unzip")


def pipelines_of(statement: Statement) -> list[list[Command]]:
    pipelines: list[list[Command]] = []
    for command in statement.commands:
        if command.joiner == "|" and pipelines:
            pipelines[-1].append(command)
        elif command.joiner != "||" or not _fails(command):
            # `|| exit 1` adds nothing, since any failure ends the build.
            pipelines.append([command])
    return pipelines


def only_looks(statement: Statement) -> bool:
    """A subshell that only reads, as one that checks the archives' sums, may go to any directory."""
    first, *rest = statement.commands
    if first.words != ["("] or rest[-1].words != [")"]:
        return False
    names = [commands.program("".join(each.words[:1])) for each in rest[:-1]]
    writes = any(command.redirects for command in statement.commands)
    return not writes and all(name == "cd" or READER.fullmatch(name) for name in names)


def function_defined(statement: Statement, text: str) -> str | None:
    """The function that the statement only defines, unless that handles patches or hides a command."""
    found = _DEFINITION.fullmatch(re.sub(r"\A(?:\s*#.*)*", "", text))
    name = found and (found[1] or found[2])
    if not name or any(pattern.fullmatch(name) for pattern in (READER, _RUN_BY_DIRECTIVES)):
        return None
    # With one closing brace and nothing after it, no command stands outside the body.
    closers = [command for command in statement.commands if command.words[:1] == ["}"]]
    is_plain = closers == statement.commands[-1:] and not re.search("patch|quilt|git|awk|mktemp", name + text)
    return name if is_plain and DIRECTIVE not in text else None


def only_checks(statement: Statement) -> bool:
    """An `if` that only reads, and may fail the build, leaves the tree as it is."""
    return statement.commands[-1].words == ["fi"] and all(
        (READER.fullmatch(name := commands.program("".join(each.words[:1]))) or name == "fi" or _fails(each))
        and all(redirect == (">&", "2") for redirect in each.redirects)
        for each in statement.commands
    )


def _fails(command: Command) -> bool:
    return re.fullmatch("exit [1-9]", " ".join(command.words)) is not None


def program_of(command: Command) -> str:
    words = [word for word in command.words if not ASSIGNMENT.match(word)]
    return commands.program(words[0]).strip("\\\"'") if words else ""


def piped_file(name: str, words: list[str], read: str | None) -> str | None:
    """The file whose content, decompressed, the command prints."""
    operands = [word for word in words if not word.startswith("-")] or [read or ""]
    flags = {letter for word in words if word.startswith("-") for letter in word[1:]}
    needed = _DECOMPRESSING.get(name)
    return operands[0] if len(operands) == 1 and needed is not None and flags == set(needed) else None


def xargs_command(words: list[str]) -> list[str]:
    harmless = re.compile(r"-[0rt]+|-[nP][0-9]+|--null|--no-run-if-empty|--verbose")
    command = list(itertools.dropwhile(harmless.fullmatch, words))
    if not command or command[0].startswith("-") or "{}" in map(literal, command):
        raise Unsupported("an option of xargs is not modelled")
    return command
