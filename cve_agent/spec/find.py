"""`find` with an action, its own or that of a following `xargs`."""

import re
from typing import Literal

from cve_agent.errors import Unsupported
from cve_agent.spec.commands import command_steps, program
from cve_agent.spec.options import parse_options
from cve_agent.spec.place import Place
from cve_agent.spec.plan import Remove, RemoveFound, Step, Taint
from cve_agent.spec.unknown import shown
from cve_agent.spec.words import literal

_FIND_VALUED = (
    "-iname",
    "-path",
    "-ipath",
    "-wholename",
    "-regex",
    "-iregex",
    "-regextype",
    "-perm",
    "-size",
)
_FIND_DEPTHS = ("-maxdepth", "-mindepth")
_FIND_BRANCHING = ("!", "-not", "-o", "-or", "(", ")", "-prune")
_FOUND = "found"
_KINDS: tuple[Literal["f", "d", "l"] | None, ...] = ("f", "d", "l", None)


def find(place: Place, words: list[str], then: list[str] | None = None) -> list[Step]:
    """`then` is the command that xargs runs on what is found."""
    first = next((i for i, word in enumerate(words) if word.startswith("-") or word in "(!"), len(words))
    tests, actions = _split_actions(words[first:])
    effects = [(action, _effect(place, action)) for action in actions + ([[*then, "{}"]] if then else [])]
    if not any(effect for _, effect in effects):
        return []
    roots = words[:first] or ["."]
    names, kind, exact, narrowing = _selection(place, tests)
    action = program(effects[0][0][0])
    removes = any(program(command[0]) in ("rm", "rmdir", "-delete") for command, _ in effects)
    if exact and len(effects) == 1 and action in ("rm", "-delete"):
        whole = action == "-delete" or parse_options(effects[0][0][1:], "rRfv").has("rR")
        kinds = [each for each in _KINDS if (each == kind if whole or kind else each in ("f", "l"))]
        if whole or kind != "d":
            return [RemoveFound(*place.at, place.paths(roots), names, each) for each in kinds]
    if not narrowing or (removes and kind != "f"):
        return place.taint(roots)
    suffixes = dict.fromkeys(suffix for _, effect in effects for suffix in effect)
    return place.taint(roots, tuple(name + suffix for name in names for suffix in suffixes))


def _split_actions(words: list[str]) -> tuple[list[str], list[list[str]]]:
    tests: list[str] = []
    actions: list[list[str]] = []
    rest = iter(words)
    for word in rest:
        if word in ("-exec", "-execdir"):
            actions.append([])
            while (part := next(rest, ";")) != ";" and (
                part != "+" or "{}" not in map(literal, actions[-1][-1:])
            ):
                actions[-1].append(part)
        elif word == "-delete":
            actions.append([word])
        elif word not in ("-print", "-print0", "-depth", "-a", "-and"):
            # A test after an action does not limit it.
            tests += ["!", word] if actions else [word]
    return tests, actions


def _effect(place: Place, action: list[str]) -> list[str]:
    """The suffixes of the names that the action changes for each file; "" is the file itself."""
    if action == ["-delete"]:
        return [""]
    words = [literal(word).replace("{}", _FOUND) if "{}" in literal(word) else word for word in action]
    if not words:
        raise Unsupported("it has an empty action")
    stem, suffixes = place.path(_FOUND), []
    for step in command_steps(place, words):
        paths = step.paths if isinstance(step, Taint | Remove) else ("",)
        if not all(path.startswith(stem) and "/" not in path[len(stem) :] for path in paths):
            raise Unsupported("its action changes more than the files found")
        suffixes += [path[len(stem) :] for path in paths]
    return suffixes


def _selection(place: Place, tests: list[str]) -> tuple[tuple[str, ...], str | None, bool, bool]:
    """The names, the type, whether those say exactly what is found, and whether they at least bound it."""
    names, kind, shape = [], None, ""
    rest = iter(tests)
    for test in rest:
        if test == "-name":
            names.append(literal(place.known(next(rest, ""))))
            shape += "n"
        elif test == "-type":
            kind = next(rest, "")
            shape += "t" if kind in ("f", "d", "l") else "x"
        elif test in _FIND_VALUED + _FIND_DEPTHS:
            next(rest, "")
            shape += "x"
        elif test in _FIND_BRANCHING:
            shape += {"-o": "|", "-or": "|", "(": "(", ")": ")"}.get(test, "!")
        elif test in ("-empty", "-executable"):
            shape += "x"
        else:
            raise Unsupported(f"the find test {shown(test)} is not modelled")
    if not all(name.isprintable() and not re.search(r"\\|\[[\^\[]", name) for name in names):
        shape = "!"
    core = re.sub(r"\(n(?:\|n)*\)", "n", shape)
    narrowing = not set(core) & set("|!()")
    return tuple(names), kind, core in ("", "n", "t", "nt", "tn"), narrowing
