"""The commands of a spec's scripts, with their arguments as patterns. An unknown part matches anything."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, takewhile

from cve_agent.base.errors import Unsupported
from cve_agent.package.shipping.files import joined, name_of
from cve_agent.package.spec.profiles import BUILD_DIRECTORY, BUILD_ROOT, SOURCE_DIRECTORY
from cve_agent.package.spec.scripts import BUILDING, Scripts, Section
from cve_agent.package.spec.shell import Command, piece_end, statements
from cve_agent.package.spec.unknown import PLACEHOLDER
from cve_agent.package.spec.words import ASSIGNMENT, UNSET, expand_word, literal

_VARIABLES = {
    "RPM_BUILD_ROOT": BUILD_ROOT,
    "RPM_SOURCE_DIR": SOURCE_DIRECTORY,
    "RPM_BUILD_DIR": BUILD_DIRECTORY,
}
_HERE = "/builddir/here"
"""Stands for the directory where the script starts."""
# These name something that the build makes.
_OUT_OF_TREE = re.compile(
    r"%\{?(?:_vpath_builddir|__cmake_builddir|_target_platform|_host|_build|pyproject_files)\b\}?"
)
_MACRO = re.compile(r"%\{[^{}\s]*\}|%[A-Za-z_]\w{2,}")
_WRAPPERS = ("env", "command", "exec", "sudo", "nice", "eval", "export", "local")
_MAX_DEPTH = 4
_MAX_WORDS = 200


@dataclass(frozen=True)
class Invocation:
    line: int
    section: str
    directory: str
    program: str
    """Its base name; a macro's name has its `%`."""
    arguments: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    """What is redirected or piped to it."""
    outputs: tuple[str, ...] = ()
    command: str = ""
    """The program as it is written."""
    has_document: bool = False
    """It reads a here-document."""

    @property
    def operands(self) -> list[str]:
        return [each for each in self.arguments if not each.startswith("-")]

    def place(self, word: str) -> str:
        """A pattern, relative to where %build starts unless it lies outside the build directory."""
        path = joined(self.directory, word) if not word.startswith(UNSET) else word
        if f"{path}/".startswith(f"{_HERE}/"):
            path = joined("", f".{path.removeprefix(_HERE)}")
        elif f"{path}/".startswith(f"{BUILD_DIRECTORY}/"):
            path = path.removeprefix(BUILD_DIRECTORY)[1:].partition("/")[2]
        parts = ("**" if part == UNSET else part.replace(UNSET, "*") for part in path.split("/"))
        return "/".join(parts)


def invocations(scripts: Scripts) -> list[Invocation]:
    """Those of %conf, %build and %install. `find -exec` and `xargs` give the command that they run."""
    return [
        each for section in scripts.sections if section.name in BUILDING for each in _Shell(section).all()
    ]


def is_installed(place: str) -> bool:
    return place.startswith(BUILD_ROOT)


def source_named(word: str) -> str | None:
    """The name of the package's file, if the word is a %{SOURCE} or %{PATCH}."""
    return word.rpartition(f"{SOURCE_DIRECTORY}/")[2] if f"{SOURCE_DIRECTORY}/" in word else None


class _Shell:
    def __init__(self, section: Section) -> None:
        self._section = section
        self._variables = dict(_VARIABLES)
        self._directories = [_HERE]
        self._previous = _HERE
        self._piped: list[str] = []
        self._found: list[Invocation] = []
        self._line = 0

    def all(self) -> list[Invocation]:
        lines = self._section.lines
        texts = [
            _OUT_OF_TREE.sub("redhat-linux-build", PLACEHOLDER.sub("%{unknown}", line.text)) for line in lines
        ]
        starts = list(accumulate((len(text) + 1 for text in texts), initial=0))
        text = "\n".join(texts)
        try:
            commands = [(bisect_right(starts, each.start) - 1, each) for each in _commands(text)]
        except Unsupported:
            commands = [(index, each) for index, line in enumerate(texts) for each in _loosely(line)]
        for index, command in commands:
            self._line = lines[min(index, len(lines) - 1)].number
            self._run(command, 0)
        return self._found

    def _run(self, command: Command, depth: int) -> None:
        piped = self._piped if command.joiner == "|" else []
        words = list(command.words)
        while words and (words[0] in _WRAPPERS or ASSIGNMENT.match(words[0])):
            if assignment := ASSIGNMENT.match(words.pop(0)):
                self._variables[assignment[1]] = " ".join(self._expanded(assignment[2], depth))
        expanded = words[:1] if words and words[0].startswith("%") and "/" not in words[0] else []
        expanded += [each for word in words[len(expanded) :] for each in self._expanded(word, depth)]
        redirects = [(sign, each) for sign, word in command.redirects for each in self._expanded(word, depth)]
        inputs = (*piped, *(word for sign, word in redirects if sign == "<"))
        outputs = tuple(word for sign, word in redirects if ">" in sign and not sign.endswith("&"))
        self._piped = [UNSET]
        count = len(self._found)
        self._call(expanded or [":"], inputs, outputs, depth)
        if any("<<" in sign for sign, _ in command.redirects):
            self._found[count:] = [replace(call, has_document=True) for call in self._found[count:]]

    def _call(self, words: list[str], inputs: tuple[str, ...], outputs: tuple[str, ...], depth: int) -> None:
        program = re.sub(r"^%\{?__(\w+)\}?$", r"\1", name_of(words[0])).replace("{", "").replace("}", "")
        call = Invocation(
            self._line,
            self._section.name,
            self._directories[-1],
            program,
            tuple(words[1:]),
            inputs,
            outputs,
            words[0],
        )
        if program in ("cd", "pushd", "popd", "(", ")"):
            self._move(program, call.operands)
        elif program == "for":
            self._variables["".join(words[1:2])] = " ".join(words[3:]) or UNSET
        elif program == "read":
            self._variables.update(dict.fromkeys(call.operands, " ".join(inputs) or UNSET))
        elif program in ("find", "xargs") and depth < _MAX_DEPTH:
            self._found.append(replace(call, arguments=()))
            for action in self._find(words[1:]) if program == "find" else _xargs(words[1:], inputs):
                self._call(action, (), (), depth + 1)
        elif program in ("sh", "bash") and "-c" in words and depth < _MAX_DEPTH:
            for command in _loosely(" ".join(words[words.index("-c") + 1 :])):
                self._run(command, depth + 1)
        else:
            self._found.append(call)
            self._piped = _printed(call)

    def _move(self, program: str, operands: list[str]) -> None:
        here = self._directories[-1]
        if program in ("pushd", "("):
            self._directories.append(here)
        if program in ("cd", "pushd"):
            target = operands[0] if operands else self._previous
            self._directories[-1] = target if target.startswith(UNSET) else joined(here, target)
            self._previous = here
        elif program != "(" and len(self._directories) > 1:
            self._directories.pop()

    def _find(self, words: list[str]) -> Iterator[list[str]]:
        roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words)) or ["."]
        names = [
            name_of(words[at + 1])
            for at, word in enumerate(words[:-1])
            if word in ("-name", "-iname", "-path")
            and words[at - 1] not in ("!", "-not")
            and "-prune" not in words
        ]
        self._piped = found = [f"{root}/**/{name}" for root in roots for name in names or ["*"]][:_MAX_WORDS]
        for at, word in enumerate(words):
            if word in ("-exec", "-execdir"):
                action = list(takewhile(lambda each: each not in (";", "+"), words[at + 1 : at + _MAX_WORDS]))
                yield _filled(action, "{}", found) or [":"]
            elif word == "-delete" and not {"-empty", "-size", "l", "d"} & set(words):
                yield ["rm", *found]

    def _expanded(self, word: str, depth: int) -> list[str]:
        variables = self._variables | {"PWD": self._directories[-1]}
        try:
            while depth < _MAX_DEPTH and "'" not in word[:1] and (opening := re.search(r"\$\(|`", word)):
                end = piece_end(word, opening.start())
                name = f"output{len(variables)}"
                variables[name] = self._output(word[opening.end() : end - 1], depth)
                word = f"{word[: opening.start()]}${{{name}}}{word[end:]}"
            words = [literal(each) for each in expand_word(_MACRO.sub("${unknown}", word), variables)]
        except Unsupported:
            return [UNSET]
        # A loop's variable holds all of its values at once.
        return [part for each in words for part in each.split()] if "$" in word and " " not in word else words

    def _output(self, script: str, depth: int) -> str:
        if script.strip() == "pwd":
            return self._directories[-1]
        directories, self._piped = list(self._directories), [UNSET]
        for command in _loosely(script):
            self._run(command, depth + 1)
        self._directories = directories
        return " ".join(self._piped)


def _printed(call: Invocation) -> list[str]:
    """The files that its output holds or lists."""
    if call.program.endswith("grep") and not call.inputs:
        return [each for root in call.operands[1:] or ["."] for each in (root, f"{root}/**/*")]
    if call.program.endswith("grep") or call.program in ("sort", "uniq", "head", "tail"):
        return list(call.inputs) or [UNSET]
    if call.program in ("ls", "echo") or call.program.endswith("cat"):
        return call.operands
    return [*filter(source_named, (*call.arguments, *call.inputs))] or [UNSET]


def _xargs(words: list[str], inputs: tuple[str, ...]) -> list[list[str]]:
    mark, at = "{}", 0
    while at < len(words) and words[at].startswith("-"):
        if words[at].startswith("-I"):
            mark = words[at][2:] or "".join(words[at + 1 : at + 2])
        at += 2 if words[at] in ("-I", "-n", "-P", "-L", "-d") else 1
    action = words[at:] or ["echo"]
    return [
        _filled(
            action if any(mark in each for each in action) else [*action, mark], mark, list(inputs) or [UNSET]
        )
    ]


def _filled(words: list[str], mark: str, values: list[str]) -> list[str]:
    return [word.replace(mark, value) for word in words for value in (values if mark in word else [mark])]


def _commands(text: str) -> list[Command]:
    return [command for statement in statements(text) for command in statement.commands]


def _loosely(text: str) -> list[Command]:
    """Shell that does not parse, as when both branches of a condition are read, is split at its operators."""
    try:
        return _commands(text)
    except Unsupported:
        pieces = (
            re.sub(r"""['"`\\]|^\s*(?:if|then|else|do)\b""", "", piece) for piece in re.split(r"[;&|]", text)
        )
        return [Command(words=piece.split()) for piece in pieces]
