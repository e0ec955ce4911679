"""`find` with an action, its own or that of a following `xargs`."""

import re
from dataclasses import dataclass
from typing import Literal

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.commands import command_steps, program
from cve_agent.package.spec.place import Place
from cve_agent.package.spec.plan import Remove, RemoveFound, Step, Taint
from cve_agent.package.spec.unknown import shown
from cve_agent.package.spec.words import literal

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
_KINDS: tuple[Literal["f", "l", "d"], ...] = ("f", "l", "d")


@dataclass(frozen=True)
class _Selection:
    names: tuple[str, ...]
    """If any, all that is found fits one of them."""
    kind: Literal["f", "d", "l"] | None
    """If given, all that is found is of this type."""
    exact: bool
    """All that fits the two is found."""


def find(place: Place, words: list[str], then: list[str] | None = None) -> list[Step]:
    """`then` is the command that xargs runs on what is found."""
    first = next((i for i, word in enumerate(words) if word.startswith("-") or word in "(!"), len(words))
    tests, actions = _split_actions(words[first:])
    # With no action, find prints all that the whole expression selects.
    bracketed = "-o" in tests and not actions and not {"-print", "-print0", "("} & set(words)
    found = _selection(place, ["(", *tests, ")"] if bracketed else tests)
    piped = [[*then, "{}"]] if then else []
    suffixes = dict.fromkeys(suffix for action in actions + piped for suffix in _effect(place, action))
    if not suffixes:
        return []
    roots = words[:first] or ["."]
    removals = [action for action in actions + piped if program(action[0]) in ("rm", "rmdir", "-delete")]
    recursive = any(re.fullmatch("-[fv]*[rR].*|--recursive", word) for each in removals for word in each)
    only_removes = len(actions + piped) == len(removals) == 1
    if only_removes and not recursive and (found.kind == "d" or program(removals[0][0]) == "rmdir"):
        # Only empty directories can go, and they hold no source.
        return []
    if only_removes and found.exact:
        kinds = (found.kind,) if recursive or found.kind else _KINDS[:2]
        return [RemoveFound(*place.at, place.paths(roots), found.names, kind) for kind in kinds]
    if recursive and found.kind != "f":
        return place.taint(roots)
    return place.taint(roots, tuple(name + suffix for name in found.names for suffix in suffixes))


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


def _selection(place: Place, tests: list[str]) -> _Selection:
    names, kind, shape = [], None, ""
    rest = iter(tests)
    for test in rest:
        if test == "-name":
            names.append(literal(place.known(next(rest, ""))))
            shape += "n"
        elif test == "-type":
            letter = next(rest, "")
            kind = next((each for each in _KINDS if each == letter), None)
            shape += "t" if kind else "x"
        elif test in _FIND_VALUED + _FIND_DEPTHS:
            next(rest, "")
            shape += "x"
        elif test in _FIND_BRANCHING:
            shape += {"-o": "|", "-or": "|", "(": "(", ")": ")"}.get(test, "!")
        elif test in ("-empty", "-executable", "-ls"):
            shape += "x"
        else:
            raise Unsupported(f"the find test {shown(test)} is not modelled")
    if not all(name.isprintable() and not re.search(r"\\|\[[\^\[]", name) for name in names):
        shape = "!"
    core = re.sub(r"\(n(?:\|n)*\)", "n", shape)
    joined = not set(core) & set("|!()")
    named = joined or re.fullmatch(r"\(?[tx]*n[tx]*(?:\|[tx]*n[tx]*)*\)?", shape)
    return _Selection(
        tuple(names) if named else (), kind if joined else None, core in ("", "n", "t", "nt", "tn")
    )
