"""One build file of any kind, and which of its products need a path."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from cve_agent.package.shipping import build_info, cmake, make, meson
from cve_agent.package.shipping.files import Files, ancestors, directory_of, joined, name_of, stem_of, text_of
from cve_agent.package.shipping.names import suggestive_directory
from cve_agent.package.shipping.patterns import is_pattern, matches
from cve_agent.package.shipping.statement import BUILT, TOP, Statement

Kind = Literal["automake", "make", "cmake", "meson", "build.info", "other"]
KINDS: dict[str, Kind] = {
    **dict.fromkeys(("Makefile.am", "GNUmakefile.am"), "automake"),
    **dict.fromkeys(
        ("Makefile.in", "GNUmakefile.in", "Makefile", "GNUmakefile", "makefile", "Kbuild"), "make"
    ),
    "CMakeLists.txt": "cmake",
    "meson.build": "meson",
    "build.info": "build.info",
    # These are programs, or are not modelled: whatever they name may ship.
    **dict.fromkeys(("SConstruct", "SConscript", "wscript", "wscript_build", "binding.gyp"), "other"),
    **dict.fromkeys(("setup.py", "build.rs", "extconf.rb", "Makefile.PL", "config.m4"), "other"),
}
_FRAGMENTS: dict[str, Kind] = {".am": "automake", ".mk": "make", ".mak": "make", ".cmake": "cmake"}
_COMPILED = re.compile(r".+\.(?:l?o|obj|c|cc|cpp|cxx)")
_INPUT = re.compile(r"\.(?:c|cc|cpp|cxx|m|s|S|asm|yy?|ll?|rl|vala|pyx|f|f90)$")
# Each begins with a literal, which makes the search fast.
_SEARCHES = (
    r"\*/[\w*]",
    r"find +[$.\w/]",
    "GLOB",
    "wildcard",
    r"install_subdir",
    r"DIRECTORY\s",
    r"cp +-\w*[rRa]",
)
_COPIES = (
    r"cp\b.*",
    r"rsync .*",
    r"tar .*",
    r"VPATH.*",
    r"vpath .*",
    r"aux_source_directory.*",
    r"_DATA\b.*",
)
_MAX_FRAGMENTS = 200


def kind_of(path: str) -> Kind | None:
    name = name_of(path)
    fragment = _FRAGMENTS.get(name[name.rfind(".") :]) or ("make" if name.startswith("Makefile.") else None)
    return KINDS.get(name) or fragment


@dataclass(eq=False)
class BuildFile:
    files: Files
    path: str
    kind: Kind
    own_text: str
    fragments: list[str] = field(default_factory=list)
    """The files that it includes; filled in by `text`."""

    @cached_property
    def directory(self) -> str:
        return directory_of(self.path)

    @cached_property
    def text(self) -> str:
        """Its own, then that of what it includes."""
        texts = [self.own_text]
        for text in texts if self.kind in ("automake", "make") else ():
            for word in make.INCLUDE.findall(f"\n{text}"):
                path = self._fragment(word)
                if path and path not in self.fragments and len(self.fragments) < _MAX_FRAGMENTS:
                    self.fragments.append(path)
                    relative = directory_of(path).removeprefix(self.directory).lstrip("/") or "."
                    included = re.sub("%(?:reldir|D)%", lambda _, to=relative: to, text_of(self.files, path))  # type: ignore[misc]
                    texts.append(re.sub("%(?:canon_reldir|C)%", make.variable_of(relative), included))
        return "\n".join(texts)

    @cached_property
    def searches(self) -> bool:
        """Whether it may name files in directories that it does not spell out."""
        return any(re.search(form, self.text) for form in _SEARCHES)

    @cached_property
    def copying_lines(self) -> list[str]:
        """Those that may take a whole directory."""
        return [line for form in _COPIES for line in re.findall(form, self.text)]

    def _fragment(self, word: str) -> str | None:
        tail = re.sub(r"^(?:\$[({]\w+[)}]|@\w+@)/", "", word)
        places = [self.directory] if tail == word else list(ancestors(self.path))
        found = (joined(place, tail + suffix) for place in places for suffix in ("", ".in"))
        return next((path for path in found if path != self.path and self.files.exists(path)), None)

    @cached_property
    def statements(self) -> list[Statement]:
        among_tests = suggestive_directory(self.path) is not None
        if self.kind in ("automake", "make"):
            return make.statements(self.text, is_automake=self.kind == "automake", among_tests=among_tests)
        if self.kind == "other":
            # A bare word is as likely a directory that is excluded.
            words = re.findall(r"""['"]([^\s'"]*+)['"]""", self.text) if not among_tests else []
            paths = [each for each in words if "." in name_of(each) and not each.endswith(".t")]
            return [Statement(0, 0, [BUILT], paths)]
        reader = {"cmake": cmake, "meson": meson, "build.info": build_info}[self.kind]
        return list(reader.statements(self.text, among_tests=among_tests))

    @cached_property
    def private(self) -> set[str]:
        return {
            name_of(each)
            for statement in self.statements
            if statement.is_private
            for each in statement.products
        }

    @cached_property
    def _index(self) -> tuple[dict[str, list[tuple[str, Statement]]], dict[str, list[Statement]]]:
        """The needs by their stem, and those that are patterns."""
        stems: dict[str, list[tuple[str, Statement]]] = {}
        patterns: dict[str, list[Statement]] = {}
        for statement in self.statements:
            for need in statement.needs:
                if "*" in need:
                    patterns.setdefault(need, []).append(statement)
                stems.setdefault(stem_of(need), []).append((need, statement))
        return stems, patterns

    def places(self, need: str) -> list[str]:
        """The paths in the tree that it may stand for. A project may lie below the top of the tree."""
        if need.startswith(TOP):
            return [joined(top, f".{need[1:]}") for top in ancestors(self.path)]
        return [need if need.startswith("**/") else joined(self.directory, need)]

    def using(self, product: str) -> Iterator[Statement]:
        """The statements that need a product, of this file or another."""
        name = name_of(product)
        stems, patterns = self._index
        yield from (
            statement
            for need, statement in stems.get(stem_of(name), ())
            if name_of(need) == name or _is_made_from(need, name)
        )
        for pattern, statements in patterns.items() if "." in name else ():
            if matches(name_of(pattern), name) and name_of(pattern).strip("*."):
                yield from statements

    def needing(self, path: str) -> Iterator[Statement]:
        """The statements that need a file of the tree, or what is compiled from it."""
        stems, patterns = self._index
        for need, statement in stems.get(stem_of(path), ()):
            if self._stands_for(need, path):
                yield statement
        for pattern, statements in patterns.items():
            forms = [path, _INPUT.sub(".o", path), path.removesuffix(".in")]
            if any(matches(place, form) for place in self.places(pattern) for form in forms):
                yield from statements
        # A directory with no build file of its own is named to be searched or copied.
        outermost = suggestive_directory(path)
        for directory in ancestors(path) if outermost and self.kind != "other" else ():
            if len(directory) < len(outermost or "") or any(
                self.files.exists(f"{directory}/{name}") for name in KINDS
            ):
                break
            for need, statement in stems.get(stem_of(directory), ()):
                if directory in self.places(need) and need not in self.private:
                    yield statement

    def _stands_for(self, need: str, path: str) -> bool:
        name = name_of(path)
        if name_of(need) not in (name, name.removesuffix(".in")) and not _is_made_from(need, name):
            return False
        places = self.places(need)
        if any(matches(joined(directory_of(place), name), path) for place in places):
            return True
        # VPATH, a prefix, or an object directory may lead anywhere.
        beside = (joined(directory_of(place), name) for place in places)
        return (
            "." in name_of(need)
            and not any(map(self.files.exists, beside))
            and not is_pattern(need)
            and self._is_only(path)
        )

    def _is_only(self, path: str) -> bool:
        return all(suggestive_directory(other) or other == path for other in self.files.named(name_of(path)))

    def needing_from(self, directory: str) -> Iterator[Statement]:
        """The statements that need any file of a directory."""
        name = f"{name_of(directory)}/"
        for statement in self.statements:
            needs = (
                each
                for each in statement.needs
                if "." in each and (directory == self.directory or name in each)
            )
            places = (place for need in needs for place in self.places(need))
            if any(
                directory_of(place) == directory and (self.files.exists(place) or _COMPILED.fullmatch(place))
                for place in places
            ):
                yield statement


def _is_made_from(need: str, name: str) -> bool:
    """Whether make's or automake's own rules lead from a file of that name to the need."""
    made = name_of(need)
    is_product = "." not in made or (
        _COMPILED.fullmatch(made) and not (made.endswith(".c") and name.endswith(".c"))
    )
    return bool(
        is_product and _INPUT.search(name) and made.rpartition(".")[0] in ("", name.rpartition(".")[0])
    )
