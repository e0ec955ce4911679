"""Compiles the script of %prep into steps, following the working directory and plain variables."""

import bisect
import itertools
import posixpath
import re
from dataclasses import dataclass, field, replace

from cve_agent.errors import Unsupported
from cve_agent.spec import commands, files
from cve_agent.spec.builtin import DIRECTIVE
from cve_agent.spec.directives import PrepLine
from cve_agent.spec.find import find
from cve_agent.spec.macros import Macros
from cve_agent.spec.place import Place
from cve_agent.spec.plan import (
    ApplyPatch,
    Copy,
    CopyIn,
    Enter,
    Link,
    MakeDirectory,
    Move,
    Opaque,
    Remove,
    RemoveFound,
    Step,
    Taint,
    Unpack,
)
from cve_agent.spec.profiles import BUILD_DIRECTORY, BUILD_ROOT, SOURCE_DIRECTORY
from cve_agent.spec.shell import Command, Statement, statements
from cve_agent.spec.unknown import is_known, refusal
from cve_agent.spec.words import ASSIGNMENT, expand_value, expand_word, has_wildcard, literal, runs_code

_MAX_SCRIPT = 512 * 1024
_MAX_STEPS = 20_000
_FIXED_VARIABLES = {
    "RPM_BUILD_DIR": BUILD_DIRECTORY,
    "RPM_SOURCE_DIR": SOURCE_DIRECTORY,
    "RPM_BUILD_ROOT": BUILD_ROOT,
}
# They change what modelled commands do.
_POWERFUL_VARIABLE = re.compile(
    r"PATH|IFS|CDPATH|GLOBIGNORE|POSIXLY_CORRECT|TAR_OPTIONS|UNZIP\w*|PATCH_GET|\w*VERSION_CONTROL|PERL5OPT|LD_\w+"
    r"|GIT_(?!AUTHOR|COMMITTER)\w+"
)
# After one of these in opaque code, the working directory and the meaning of later commands are lost.
_STEERING = frozenset(
    [
        "cd",
        "pushd",
        "popd",
        ".",
        "source",
        "eval",
        "exit",
        "return",
        "exec",
        "set",
        "shopt",
        "alias",
        "trap",
        "function",
    ]
)
_TESTS = frozenset(["test", "[", "grep", "egrep", "fgrep", "diff", "cmp", "ls"])
_PATCH_FILE = re.compile(rf"{SOURCE_DIRECTORY}/([^\s'\"/;|)]+)")
_UNEXPANDED_DIRECTIVE = re.compile(r"%\{?\w*(?:patch|setup)", re.IGNORECASE)


@dataclass
class _Shell:
    directory: str = "."
    previous: str | None = None
    pushed: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)


def compile_prep(lines: list[PrepLine], macros: Macros, patches: set[str]) -> tuple[tuple[Step, ...], str]:
    """The steps, and the directory in which %build starts."""
    compiler = _Compiler(macros, patches)
    script = [DIRECTIVE if line.steps is not None else line.shell for line in lines]
    starts = list(itertools.accumulate((len(text) + 1 for text in script), initial=0))
    if starts[-1] > _MAX_SCRIPT:
        raise Unsupported(f"%prep expands to more than {_MAX_SCRIPT // 1024} KiB")
    text, done = "\n".join(script) + "\n", 0
    remaining = statements(text)
    while True:
        covered = lines[bisect.bisect_left(starts, done) :][:1] or lines[-1:]
        try:
            statement = next(remaining, None)
            if statement is None:
                return tuple(compiler.steps), compiler.source_directory
            first, done = bisect.bisect_right(starts, statement.start) - 1, statement.end
            covered = lines[first : bisect.bisect_left(starts, done)]
            compiler.add(statement, covered, text[statement.start : done])
        except Unsupported as error:
            raise refusal(covered[0].line, covered[0].text, error) from None


class _Compiler:
    def __init__(self, macros: Macros, patches: set[str]) -> None:
        self.steps: list[Step] = []
        self.source_directory = "."
        self._macros = macros
        self._patches = patches
        self._shell = _Shell()
        self._outer: list[_Shell] = []
        self._repository: str | None = None
        self._lost = False

    def add(self, statement: Statement, lines: list[PrepLine], text: str) -> None:
        if len(self.steps) > _MAX_STEPS:
            raise Unsupported(f"%prep has more than {_MAX_STEPS:,} steps")
        if DIRECTIVE in text:
            if [command.words for command in statement.commands] != [[DIRECTIVE]] or statement.compound:
                raise Unsupported("shell code decides whether sources are unpacked or patched")
            self._directive(lines[0])
            return
        before = replace(self._shell, variables=dict(self._shell.variables))
        self._macros.spend(1 + len(before.variables) // 50)
        try:
            self.steps += self._modelled(statement, lines)
        except Unsupported as error:
            self._shell, self._outer = replace(before, variables={}), []
            self._opaque(statement, text)
            self.steps.append(Opaque(lines[0].line, lines[0].text, str(error)))

    def _directive(self, line: PrepLine) -> None:
        for step in line.steps or ():
            if isinstance(step, ApplyPatch):
                step = self._checked(replace(step, directory=self._place(line).path(step.directory)))
            elif isinstance(step, Enter):
                self._shell.directory = self.source_directory = step.directory
                self._shell.previous = None
            self.steps.append(step)
        if line.starts_repository:
            self._repository = self._shell.directory

    def _checked(self, step: Step) -> Step:
        # Below its top, git passes over the files of a patch in silence.
        if isinstance(step, ApplyPatch) and step.engine != "patch":
            if self._repository not in (None, step.directory):
                raise Unsupported("git applies a patch outside the top of its repository")
        return step

    def _opaque(self, statement: Statement, text: str) -> None:
        """Refuse opaque code that may patch, and work out what later commands can still rely on."""
        names = {_name(command) for command in statement.commands}
        unknown = [name for name in names if not is_known(name)]
        mentions = any(file in self._patches for file in _PATCH_FILE.findall(text))
        applies = names & {"patch", "git", "quilt"} and SOURCE_DIRECTORY in text
        if mentions or applies or any(map(_UNEXPANDED_DIRECTIVE.match, unknown)):
            raise Unsupported("shell code that is not modelled handles a patch")
        for doubtful in self._macros.unknowns.within(" ".join(unknown)):
            if doubtful.may_patch:
                raise Unsupported(f"sources may be unpacked or patched by {doubtful.reason}")
        defines = "(" in names and "}" in names
        self._lost |= bool(unknown or defines or names & _STEERING or any("$" in name for name in names))

    def _place(self, line: PrepLine) -> Place:
        return Place(line.line, line.text, self._shell.directory, self._macros.unknowns)

    def _modelled(self, statement: Statement, lines: list[PrepLine]) -> list[Step]:
        if self._lost:
            raise Unsupported("earlier code may have changed the working directory")
        if statement.compound:
            raise Unsupported("shell control flow is not followed")
        pipelines: list[list[Command]] = []
        for command in statement.commands:
            if command.joiner == "|" and pipelines:
                pipelines[-1].append(command)
            else:
                pipelines.append([command])
        doubt = next((line.doubt for line in lines if line.doubt), None)
        steps: list[Step] = []
        for index, pipeline in enumerate(pipelines):
            # A command may be skipped after a test, and may fail unnoticed before `||`.
            following = [each[0].joiner for each in pipelines[index + 1 : index + 2]]
            if pipeline[0].joiner == "||" or following == ["||"]:
                doubt = doubt or "whether a command fails"
            before = replace(self._shell, variables=dict(self._shell.variables))
            found = [self._checked(step) for step in self._pipeline(self._place(lines[0]), pipeline)]
            if doubt and self._shell != before:
                raise Unsupported(f"the shell's state depends on {doubt}")
            steps += [_doubted(step, doubt) for step in found] if doubt else found
            if _name(pipeline[-1]) in _TESTS:
                doubt = doubt or "the result of a test"
        return steps

    def _words(self, written: list[str]) -> list[str]:
        words = [word for each in written for word in expand_word(each, self._variables())]
        self._macros.spend(len(words) + sum(map(len, words)) // 32)
        return words

    def _variables(self) -> dict[str, str]:
        here = self._shell.directory
        known = {} if has_wildcard(here) else {"PWD": posixpath.normpath(f"{BUILD_DIRECTORY}/{here}")}
        return _FIXED_VARIABLES | known | self._shell.variables

    def _pipeline(self, place: Place, pipeline: list[Command]) -> list[Step]:
        steps: list[Step] = []
        piped = None
        expanded = [self._words(list(itertools.dropwhile(self._is_setting, each.words))) for each in pipeline]
        for index, (command, words) in enumerate(zip(pipeline, expanded, strict=True)):
            written, read = self._redirects(command)
            name = commands.program(words[0]) if words else ""
            if name == "xargs" and index == 1 and expanded[0][:1] == ["find"]:
                steps += find(place, expanded[0][1:], _xargs_command(words[1:]))
            elif name in _FED:
                steps += _FED[name](place, words[1:], read or piped)
            elif name in ("cd", "pushd", "popd", "(", ")", "export", "set", "") and len(pipeline) == 1:
                steps += self._builtin(place, name, command, words[1:])
            elif words:
                steps += find(place, words[1:]) if name == "find" else commands.command_steps(place, words)
            steps += place.taint(written) if name not in ("cd", "pushd", "popd") else []
            piped = _piped_file(name, words[1:], read)
        return steps

    def _is_setting(self, word: str) -> bool:
        found = ASSIGNMENT.match(word)
        if found and _POWERFUL_VARIABLE.fullmatch(found[1]):
            raise Unsupported(f"it sets {found[1]}")
        return bool(found and [expand_value(found[2], self._variables())])

    def _redirects(self, command: Command) -> tuple[list[str], str | None]:
        """The files written, and the one read."""
        if any(map(runs_code, command.documents)):
            raise Unsupported("its here-document runs a command")
        written, read = [], None
        for operator, target in command.redirects:
            words = self._words([target])
            if operator == "<":
                read = "".join(words)
            elif ">" in operator and not (operator.endswith("&") and re.fullmatch("[0-9-]", target)):
                written += words
        return written, read

    def _builtin(self, place: Place, name: str, command: Command, words: list[str]) -> list[Step]:
        shell = self._shell
        if name == "(":
            self._outer.append(replace(shell, variables=dict(shell.variables)))
        elif name == ")" and self._outer:
            self._shell = self._outer.pop()
        elif name == "set":
            if not all(re.fullmatch(r"[-+][xv]+|-[euxo]+|pipefail", word) for word in words):
                raise Unsupported("it changes how the shell works")
        elif name in ("export", ""):
            for found in (ASSIGNMENT.match(word) for word in command.words if self._is_setting(word)):
                assert found
                shell.variables[found[1]] = expand_value(found[2], self._variables())
        else:
            return self._change_directory(place, name, words)
        return []

    def _change_directory(self, place: Place, name: str, words: list[str]) -> list[Step]:
        shell = self._shell
        if name == "popd" and shell.pushed and not words:
            target, shell.pushed = shell.pushed[-1], shell.pushed[:-1]
        elif name == "cd" and words == ["-"] and shell.previous:
            target = shell.previous
        elif name != "popd" and len(words) == 1 and not words[0].startswith(("-", "+")):
            target = posixpath.normpath(place.path(words[0]))
            shell.pushed += (shell.directory,) if name == "pushd" else ()
        else:
            raise Unsupported("the directory that it changes to is not known")
        shell.previous, shell.directory = shell.directory, target
        return [Enter(*place.at, target)]


_FED = {"tar": files.tar, "patch": commands.patch, "git": commands.git}


def _name(command: Command) -> str:
    words = [word for word in command.words if not ASSIGNMENT.match(word)]
    return commands.program(words[0]).strip("\\\"'") if words else ""


def _piped_file(name: str, words: list[str], read: str | None) -> str | None:
    """The file whose content, decompressed, the command prints."""
    operands = [word for word in words if not word.startswith("-")] or [read]
    flags = "".join(word for word in words if re.fullmatch("-[a-z]+", word))
    decompresses = name in ("gzip", "bzip2", "xz") and "d" in flags and "c" in flags
    return (
        operands[0]
        if len(operands) == 1 and (decompresses or (name in commands.DECOMPRESSORS and not flags))
        else None
    )


def _xargs_command(words: list[str]) -> list[str]:
    harmless = re.compile(r"-[0rt]+|-[nP][0-9]+|--null|--no-run-if-empty|--verbose")
    command = list(itertools.dropwhile(harmless.fullmatch, words))
    if not command or command[0].startswith("-") or "{}" in map(literal, command):
        raise Unsupported("an option of xargs is not modelled")
    return command


def _doubted(step: Step, doubt: str) -> Step:
    """What can be said of a step that may or may not happen."""
    if isinstance(step, Taint):
        return step
    if isinstance(step, Remove):
        return Taint(step.line, step.text, step.paths)
    if isinstance(step, RemoveFound):
        return Taint(step.line, step.text, step.paths, step.names if step.kind in ("f", "l") else ())
    if isinstance(step, Enter | ApplyPatch | Unpack | Opaque):
        raise Unsupported(f"it depends on {doubt}")
    if isinstance(step, MakeDirectory):
        return step
    assert isinstance(step, Copy | CopyIn | Link | Move)
    return Taint(step.line, step.text, (step.destination, *(step.paths if isinstance(step, Move) else ())))
