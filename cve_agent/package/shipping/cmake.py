"""Reads CMake lists. Every branch of a condition counts."""

import re
from collections.abc import Iterator
from itertools import takewhile

from cve_agent.package.shipping.names import is_place_for_documents, suggests_tests
from cve_agent.package.shipping.statement import (
    BUILT,
    INSTALLED,
    INSTALLED_TEST,
    INSTALLED_TESTS,
    LISTED,
    TESTED,
    TOP,
    UNKNOWN,
    Statement,
    as_needs,
)

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_ARGUMENTS = rf'(?:[^()"#]++|{_STRING}|#[^\n]*+|\((?:[^()"]++|{_STRING}|\([^()]*+\))*+\)?)*+'
_COMMAND = re.compile(rf"#[^\n]*+|(\w++)(?:[ \t]*+\(({_ARGUMENTS})\)?)?", re.DOTALL)
_COMMENT = re.compile(rf"({_STRING})|#[^\n]*", re.DOTALL)
_VARIABLE = re.compile(r"\$\{([\w.+-]+)\}")
_SOURCE_OF = re.compile(r"\$(?<=\s\$)\{(\w+)\}\.c\w*")
_WORD = re.compile(r'[^\s";()<>:$]+')
_IDLE = re.compile(
    r"(?:else)?if|else|end\w+|while|message|option|project|include|find_\w+|check_\w+|cmake_\w+|try_\w+|unset"
    r"|mark_as_advanced|source_group|(?:target_)?include_directories|set_\w+_properties|add_subdirectory|add_dependencies"
    r"|set_property|get_\w+|export"
)
_PLACES = {
    **dict.fromkeys(("CMAKE_CURRENT_SOURCE_DIR", "CMAKE_CURRENT_BINARY_DIR", "CMAKE_CURRENT_LIST_DIR"), "."),
    "CMAKE_EXECUTABLE_SUFFIX": "",
}
_COMPUTED = "<computed target>"
_INSTALL_OPTIONS = ("EXPORT", "DESTINATION", "RUNTIME", "LIBRARY", "ARCHIVE", "COMPONENT", "OPTIONAL")
_MAX_VALUE = 200


def statements(text: str, *, among_tests: bool) -> list[Statement]:
    """`among_tests`: the file lies in a directory named for tests or documents."""
    reader = _Lists(among_tests)
    found: list[Statement] = []
    for command in _COMMAND.finditer(text):
        if command[2] is not None:
            found += reader.read(command)
    found.append(
        Statement(0, 0, [_COMPUTED], [each for each in reader.targets if each.startswith("<")], True)
    )
    if not among_tests:
        # A variable that the file never uses is for another file.
        used = set(_VARIABLE.findall(text))
        unused = [f"${each}" for each in reader.variables - used if not suggests_tests(each)]
        found.append(Statement(0, 0, [BUILT], unused))
    return found


class _Lists:
    def __init__(self, among_tests: bool) -> None:
        self._among_tests = among_tests
        self._values: dict[str, str] = dict(_PLACES)
        self._function: str | None = None
        self._loops: set[str] = set()
        self.targets: set[str] = set()
        self.variables: set[str] = set()

    def read(self, command: re.Match[str]) -> Iterator[Statement]:
        name = command[1].lower()
        if name in ("endfunction", "endmacro"):
            self._function = None
        if name == "add_subdirectory":
            yield Statement(command.start(), command.end(), [LISTED], [])
        if _IDLE.fullmatch(name):
            return
        text = _COMMENT.sub(r"\1", command[2]) if "#" in command[2] else command[2]
        if '"' in text and "\n" in text:
            # A string of several lines is a message, or a program that probes the compiler.
            text = re.sub(_STRING, lambda found: "" if "\n" in found[0] else found[0], text, flags=re.DOTALL)
        # `${name}.c` in a loop adds nothing: the loop's words lead to their sources by themselves.
        plain = _SOURCE_OF.sub(lambda found: "" if found[1] in self._loops else found[0], text)
        words = _WORD.findall(_VARIABLE.sub(self._value, plain))
        if not words:
            return
        if name in ("function", "macro"):
            self._function = words[0].lower()
            return
        variables = [f"${each}" for each in _VARIABLE.findall(text) if each not in _PLACES]
        products, needs = self._meaning(name, words, text)
        is_private = name.startswith("add_") or (
            name == "set" and not {"PARENT_SCOPE", "CACHE", products[0]} & {*words, *variables}
        )
        yield Statement(
            command.start(), command.end(), as_needs(products), variables + as_needs(needs), is_private
        )
        if self._function:
            # What a function is given goes into the targets that it fills, and the functions that it calls.
            fills = name in ("install", "add_library", "add_executable", "target_sources")
            yield Statement(0, 0, as_needs(products) if fills else [f"{name}()"], [f"{self._function}()"])
        if name in ("add_library", "add_executable"):
            self.targets.update(products)
            is_named_test = suggests_tests(f"{self._function} {text}" if UNKNOWN in words[0] else words[0])
            if not (self._among_tests or is_named_test):
                yield Statement(0, 0, [BUILT], products)

    def _value(self, found: re.Match[str]) -> str:
        is_top = found[1].endswith(("_SOURCE_DIR", "_BINARY_DIR"))
        return self._values.get(found[1], TOP if is_top else UNKNOWN)

    def _meaning(self, name: str, words: list[str], text: str) -> tuple[list[str], list[str]]:
        """Its products, and what they need."""
        first, rest = words[0], words[1:]
        if name == "set":
            is_single = len(rest) == 1 and first not in self._values and len(rest[0]) < _MAX_VALUE
            self.variables.add(first)
            self._values[first] = rest[0] if is_single else UNKNOWN
            return [f"${first}"], [each for each in rest if each.strip("*/")]
        if name in ("foreach", "aux_source_directory", "list", "file", "string"):
            return self._variable(name, words)
        if name == "install":
            return self._installed_targets(words, text) if first == "TARGETS" else _installed(words, text)
        if name in ("add_library", "add_executable", "add_custom_target") or name.startswith("target_"):
            return [_spelling(text) if UNKNOWN in first else first], rest
        if name == "configure_file":
            return rest[:1], [first]
        if name == "add_custom_command" and first in ("OUTPUT", "TARGET"):
            end = next((at for at, word in enumerate(rest) if word.isupper() and word.isidentifier()), 1)
            return rest[:end], rest[end:]
        if suggests_tests(name):
            return [TESTED, f"{name}()"], words
        return [f"{name}()" if self._among_tests and "install" not in name else BUILT], words

    def _installed_targets(self, words: list[str], text: str) -> tuple[list[str], list[str]]:
        names = list(takewhile(lambda word: not (word.isupper() and word in _INSTALL_OPTIONS), words[1:]))
        spelled = _spelling(text.partition("TARGETS")[2])
        names = [spelled if at == 0 and UNKNOWN in name else name for at, name in enumerate(names)]
        # A name that no command here spells may be one that is computed.
        names += [_COMPUTED] if not self.targets.issuperset(names) else []
        return [INSTALLED_TEST if INSTALLED_TESTS.search(text) else INSTALLED], names

    def _variable(self, name: str, words: list[str]) -> tuple[list[str], list[str]]:
        if name == "foreach":
            self._loops.add(words[0])
            variable, needs = words[0], [*words[1:], *(f"${each}" for each in words if "LISTS" in words)]
        elif name == "aux_source_directory":
            variable, needs = words[-1], [f"{words[0]}/*"]
        elif words[0] == "GLOB_RECURSE":
            patterns = (each.rpartition("/") for each in words[2:] if "*" in each)
            variable, needs = "".join(words[1:2]), [f"{head or '.'}/**/{tail}" for head, _, tail in patterns]
        elif name == "file" and words[0] in ("READ", "STRINGS"):
            return [LISTED if self._among_tests else BUILT, f"${''.join(words[2:3])}"], words[1:2]
        elif name == "list" or words[0] in ("GLOB", "APPEND"):
            variable, needs = (
                "".join(words[1:2]),
                [] if words[0].startswith(("REMOVE", "FILTER")) else words[2:],
            )
        else:
            return [f"${each}" for each in words if each.isidentifier()], []
        self._values[variable] = UNKNOWN
        return [f"${variable}"], needs


def _spelling(text: str) -> str:
    """A stand-in for the computed name of a target, which is the first argument."""
    return f"<{''.join(text.split(None, 1)[:1]).strip(chr(34))}>"


def _installed(words: list[str], text: str) -> tuple[list[str], list[str]]:
    end = words.index("DESTINATION") if "DESTINATION" in words else len(words)
    needs = words[1:end]
    if words[0] == "DIRECTORY":
        needs = [f"{each.rstrip('/')}/**" for each in needs]
    place = text.partition("DESTINATION")[2]
    is_document = is_place_for_documents(place) or re.search(
        r"TYPE\s+(DOC|MAN|INFO)|^\s*(doc|man)\b", place or text
    )
    return [LISTED if is_document else INSTALLED_TEST if INSTALLED_TESTS.search(text) else INSTALLED], needs
