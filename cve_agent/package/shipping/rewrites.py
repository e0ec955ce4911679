"""Finds commands after %prep that may change a source file. Being known by name, they only raise doubt."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property

from cve_agent.base.errors import Unsupported
from cve_agent.package.shipping.files import as_text, joined, name_of
from cve_agent.package.shipping.patterns import covers, is_pattern, matches
from cve_agent.package.shipping.shell import Invocation, invocations, is_installed, source_named
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec import syntax
from cve_agent.package.spec.scripts import Scripts, scripts_of
from cve_agent.package.spec.unknown import shown
from cve_agent.package.spec.words import UNSET

_GIT_CHANGES = {
    "revert",
    "checkout",
    "reset",
    "restore",
    "stash",
    "cherry-pick",
    "merge",
    "rebase",
    "switch",
    "pull",
}
_PATCHERS = ("patch", "%patch", "%autopatch", "%apply_patch")
_IN_PLACE = re.compile(r"-[Enrszuplaw0-9]*i.*|--in-place.*|inplace")
_EDITORS = (
    "ed",
    "ex",
    "vi",
    "vim",
    "tee",
    "sponge",
    "truncate",
    "unifdef",
    "spatch",
    "2to3",
    "rpl",
    "replace",
)
_INTERPRETERS = re.compile(r"(?:ba|da|z)?sh|\.|source|%?python[\d.]*|perl|ruby|node|lua|make|%make_build")
_SHEBANG = re.compile(r"[\s{}]*$|\s*1(?![\d,~])|.{0,12}#\s?\\?!|s.\^?/usr/bin/(?:env|python|perl)")
_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".rs", ".go", ".java")


def rewritten_in_build(source: PackageSource, paths: Collection[str]) -> str | None:
    """Why %conf, %build or %install may undo, edit, replace or delete one of these files."""
    scripts = scripts_of(source.spec)
    calls = invocations(scripts)
    for path in paths:
        target = _Target(source, scripts, path)
        for call in calls:
            if verb := target.fate(call):
                text = syntax.decode(source.spec.content).split("\n")[call.line - 1]
                return f"spec line {call.line}, in %{call.section}, may {verb} {shown(path)}: {shown(text)}"
    return None


class _Target:
    def __init__(self, source: PackageSource, scripts: Scripts, path: str) -> None:
        self._scripts = scripts
        self._source = source
        self._path = path
        self._name = name_of(path)

    def fate(self, call: Invocation) -> str | None:
        program = call.program
        if any(self._is(call.place(word)) for word in call.outputs if word != UNSET):
            return "overwrite"
        if program in (*_PATCHERS, "git", "quilt"):
            return "patch" if self._is_patched(call) else None
        if program in ("cp", "mv", "ln", "install", "rsync"):
            return "replace" if self._is_replaced(call) else None
        if program in ("rm", "unlink"):
            return "delete" if self._is_deleted(call) else None
        if program in ("tar", "bsdtar", "unzip", "cpio", "rpmuncompress", "7z", "7za"):
            return "unpack an archive over" if self._is_unpacked_over(call) else None
        if any(self._is(call.place(word)) for word in _edited(call)):
            return "edit"
        return "run a script that changes" if self._is_scripted(call) else None

    @cached_property
    def _places(self) -> list[str]:
        """Its path from where %build starts, which need not be where patches apply."""
        listed = [each for each in self._source.paths() if each.endswith(self._name)]
        if self._path in listed:
            return [self._path]
        return [
            self._path,
            *(each for each in listed if each.endswith(f"/{self._path}") or self._path.endswith(f"/{each}")),
        ]

    def _is(self, place: str) -> bool:
        name = name_of(place)
        if not matches(name, self._name):
            return False
        if is_installed(place):
            # Where it is installed is not known. A pattern must at least give its suffix.
            return name == self._name or (name.startswith("*.") and not self._name.endswith(_COMPILED))
        # The build may work in a copy of the tree.
        copies = [place.split("/", count)[-1] for count in (1, 2)] if name == self._name else []
        return any(matches(each, path) for each in (place, *copies) for path in self._places)

    def _holds(self, place: str) -> bool:
        return not place.startswith("/") and any(covers(place, path) for path in self._places)

    def _is_deleted(self, call: Invocation) -> bool:
        if call.section == "install" and self._name.endswith(_COMPILED):
            return False
        return any(
            self._holds(call.place(word)) for word in call.operands if word.strip(f"{UNSET}/*") or word == "*"
        )

    def _is_replaced(self, call: Invocation) -> bool:
        if call.program == "install" and any(
            re.fullmatch(r"-\w*d\w*|--directory", each) for each in call.arguments
        ):
            return False
        origins, destination = _copied(call)
        if destination is None:
            return False
        place = call.place(destination)
        for origin in origins:
            if self._holds(call.place(origin)) and origin != UNSET and call.program != "ln":
                if call.program == "mv" and not is_installed(place) and self._is(call.place(origin)):
                    return True
                continue
            inside = joined(place, name_of(origin).replace(UNSET, "*"))
            if is_installed(place):
                is_foreign = source_named(origin) or name_of(place) == self._name != name_of(origin)
                if is_foreign and self._name in (name_of(place), name_of(inside)):
                    return True
            elif (place != "**" and self._is(place)) or self._is_copied_over(call.place(origin), inside):
                return True
        return False

    def _is_copied_over(self, origin: str, place: str) -> bool:
        """Whether a copy from there to the place brings a file of its path."""
        if not is_pattern(place) or origin.startswith("/"):
            return self._holds(place) and not name_of(place).startswith("*")
        # A pattern brings only what it matches.
        twins = (
            each for each in self._source.paths() if name_of(each) == self._name and each not in self._places
        )
        return self._holds(place) and (
            name_of(place) == self._name or any(covers(origin, twin) for twin in twins)
        )

    def _is_patched(self, call: Invocation) -> bool:
        actions = set(call.operands[:3])
        if call.program == "quilt":
            return bool(actions & {"push", "pop"})
        if call.program == "git" and not actions & {"apply", "am"}:
            return bool(actions & _GIT_CHANGES) and not {"-b", "-B"} & set(call.arguments)
        words = (*call.arguments, *call.inputs)
        patches = list(filter(None, map(source_named, words)))
        return (
            not patches
            or any(map(self._mentions, patches))
            or any(name_of(each) == self._name for each in words)
        )

    def _is_unpacked_over(self, call: Invocation) -> bool:
        mode = "".join(call.arguments[:1])
        extracts = any(
            re.fullmatch(r"-[a-zA-Z]*x[a-zA-Z]*|--extract", each) for each in (f"-{mode}", *call.arguments)
        )
        if call.program.endswith("tar") and not extracts:
            return False
        into = [
            after
            for option, after in zip(call.arguments, call.arguments[1:], strict=False)
            if option in ("-C", "-d", "--directory")
        ]
        place = call.place("".join(into[-1:]) or ".")
        archives = list(filter(None, map(source_named, (*call.arguments, *call.inputs))))
        if not archives:
            return not is_installed(place) and self._holds(place)
        try:
            members = [member.path for name in archives for member in self._source.files.members(name)]
        except Unsupported:
            return True
        return any(name_of(member) == self._name for member in members)

    def _is_scripted(self, call: Invocation) -> bool:
        """A script of the packaging's own, run where it lies or from a copy."""
        words = [
            call.command,
            *((*call.operands, *call.inputs) if _INTERPRETERS.fullmatch(call.program) else ()),
        ]
        declared = {each.file for build in self._source.spec.builds for each in build.sources}
        scripts = [name_of(word) for word in words if name_of(word) in declared]
        if _INTERPRETERS.fullmatch(call.program) and call.has_document:
            return self._name in self._scripts.text(call.section)
        if _INTERPRETERS.fullmatch(call.program) and {"-c", "-e"} & set(call.arguments):
            return any(self._name in each for each in call.arguments)
        return bool(scripts) and (
            any(map(self._mentions, scripts)) or any(name_of(each) == self._name for each in call.operands)
        )

    def _mentions(self, name: str) -> bool:
        """True also if the package's file cannot be read."""
        try:
            text = as_text(self._source.files.patch_text(name))
        except Unsupported:
            return True
        return re.search(rf"(?<![\w.-]){re.escape(self._name)}(?![\w-])", text) is not None


def _copied(call: Invocation) -> tuple[list[str], str | None]:
    operands, destination = [], None
    words = iter(call.arguments)
    for word in words:
        if re.fullmatch(r"-[a-zA-Z]*t", word) and call.program != "rsync":
            destination = next(words, None)
        elif word.startswith("--target-directory="):
            destination = word.partition("=")[2]
        elif call.program == "install" and re.fullmatch(r"-[a-zA-Z]*[mog]", word):
            next(words, None)
        elif not word.startswith("-"):
            operands.append(word)
    if destination is None and operands:
        destination = operands.pop() if len(operands) > 1 else "."
    return operands, destination


def _edited(call: Invocation) -> Iterator[str]:
    """The files that it changes in place, unless it only mends their `#!` lines."""
    if call.program in _EDITORS:
        yield from (each for each in call.operands if each != UNSET)
    elif call.program == "dd":
        yield from (each[3:] for each in call.operands if each.startswith("of="))
    elif call.program in ("sed", "perl", "ruby", "awk", "gawk") and any(
        map(_IN_PLACE.fullmatch, call.arguments)
    ):
        scripts, files = [], []
        for before, word in zip(("", *call.arguments), call.arguments, strict=False):
            if re.fullmatch(r"-[a-zA-Z]*[ef]|--expression", before) and not re.fullmatch(r"-i\w+", before):
                scripts.append(word)
            elif word.startswith(("--expression=", "-e")) and len(word) > 2:
                scripts.append(word.removeprefix("--expression=").removeprefix("-e"))
            elif not word.startswith("-"):
                files.append(word)
        scripts, files = (scripts, files) if scripts else (files[:1], files[1:])
        if not all(map(_SHEBANG.match, re.split(r"[;\n]", "\n".join(scripts)))):
            yield from files
