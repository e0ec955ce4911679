"""Follows a file through the tree's build files, to what is installed."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from cve_agent.package.shipping.build_file import KINDS, BuildFile
from cve_agent.package.shipping.files import (
    Files,
    ancestors,
    directory_of,
    is_below,
    joined,
    name_of,
    stem_of,
    text_of,
)
from cve_agent.package.shipping.names import is_program, suggestive_directory
from cve_agent.package.shipping.packaged import Packaged
from cve_agent.package.shipping.statement import BUILT, INSTALLED, INSTALLED_TEST, LISTED, TESTED, Statement

_LINKED = re.compile(r"\.(?:l?a|l?o|so|h|c)$")
_MANUAL = re.compile(r"\.(?:[1-9](?:\.xml)?|man|mdoc)(?:\.in)?$")


class Graph:
    """Only build files whose text could lead to a path are parsed. Each method may raise Unsupported."""

    def __init__(self, files: Files, packaged: Packaged) -> None:
        self._files = files
        self._packaged = packaged
        self._idle: set[tuple[BuildFile, str]] = set()

    @cached_property
    def _build_files(self) -> list[BuildFile]:
        files = self._files
        return [
            BuildFile(files, path, kind, text_of(files, path))
            for name, kind in KINDS.items()
            for path in files.named(name)
            if kind != "make" or not self._is_generated(path)
        ]

    def _is_generated(self, makefile: str) -> bool:
        return any(map(self._files.exists, (joined(directory_of(makefile), "Makefile.am"), f"{makefile}.in")))

    @cached_property
    def _modules(self) -> list[BuildFile]:
        """CMake's modules, whose functions and lists belong to whoever includes them."""
        names = {
            name_of(word).removesuffix(".cmake") + ".cmake"
            for file in self._build_files
            if file.kind == "cmake"
            for word in re.findall(r'(?:include|INCLUDE) ?\(\s*"?([^\s")]+)', file.text)
        }
        paths = (path for name in sorted(names) for path in self._files.named(name))
        return [BuildFile(self._files, path, "cmake", text_of(self._files, path)) for path in paths]

    @cached_property
    def _all(self) -> list[BuildFile]:
        return self._build_files + self._modules

    def describes(self, path: str) -> bool:
        """Whether a build file that is understood, and is not itself among the tests, governs the path."""
        around = set(ancestors(suggestive_directory(path) or path))
        governing = [file for file in self._build_files if file.directory in around]
        if any(file.kind not in ("make", "other") for file in governing):
            return True
        return any(file.kind == "make" and self._builds_something(file) for file in governing)

    def _builds_something(self, file: BuildFile) -> bool:
        """A makefile that only calls another tool says nothing of what ships."""
        needs = [need for statement in file.statements for need in statement.needs]
        if any(need.endswith((".o", ".lo", ".c", ".cc", ".cpp")) for need in needs):
            return True
        entered = (joined(file.directory, each) for each in (*needs, *re.findall(r"\bcd +(\w+)", file.text)))
        below = {each.directory for each in self._build_files if not suggestive_directory(each.path)}
        if (below - {file.directory}).intersection(entered):
            return True
        installed = (need for each in file.statements if INSTALLED in each.products for need in each.needs)
        return any(is_program(need) and name_of(need) not in KINDS for need in installed)

    def ships(self, path: str) -> bool:
        return any(self.reaches_package(file, file.needing(path)) for file in self._near(path, stem_of(path)))

    def ships_from(self, directory: str) -> bool:
        """Whether any file directly in that directory ships."""
        near = self._near(f"{directory}/", f"{name_of(directory)}/")
        return any(self.reaches_package(file, file.needing_from(directory)) for file in near)

    def lists(self, path: str) -> bool:
        return any(any(file.needing(path)) for file in self._near(path, stem_of(path)))

    def embeds(self, path: str) -> bool:
        """Whether it is installed as data, or code that ships is generated from it."""
        name = name_of(path)
        for file in self._near(path, name.removesuffix(".in")):
            for statement in file.needing(path):
                for product in self.fates(file, statement, through="$"):
                    is_code = is_program(product) or product.endswith(".o")
                    if (product == INSTALLED and not _MANUAL.search(name)) or (
                        is_code and self._ships_product(file, product)
                    ):
                        return True
        return False

    def fates(self, file: BuildFile, statement: Statement, through: str = "") -> list[str]:
        """All that it leads to within its file, by way of products whose names start with `through`."""
        products = list(statement.products)
        seen = set(products)
        for product in products:
            users = file.using(product) if product.startswith(through) else ()
            fresh = {each for user in users for each in user.products} - seen
            seen |= fresh
            products += fresh
        return products

    def _near(self, path: str, word: str) -> Iterator[BuildFile]:
        """The files that hold the word, or that may reach the path by a pattern or through its directory."""
        outermost = suggestive_directory(path) or path
        names = "|".join(re.escape(name_of(each)) for each in ancestors(path) if len(each) >= len(outermost))
        into = re.compile(rf"(?:{names})/[\w./-]{{0,99}}+[*%$@,'\"]")
        whole = re.compile(rf"(?<![\w.-])(?:{names})/?(?![\w./-])")
        for file in self._all:
            if is_below(path, file.directory):
                is_inside = file.directory == directory_of(path) or is_below(file.path, outermost)
                may_reach = (
                    is_inside or file.searches or (names and any(map(whole.search, file.copying_lines)))
                )
            else:
                may_reach = False
            if may_reach or word in file.text or (names and into.search(file.text)):
                yield file

    def reaches_package(self, file: BuildFile, statements: Iterable[Statement]) -> bool:
        return any(self._ships_product(file, each) for statement in statements for each in statement.products)

    def _ships_product(self, start: BuildFile, first: str) -> bool:
        pending, seen = [(start, first)], {(start, first)}
        while pending:
            file, product = node = pending.pop()
            if node in self._idle or product in (TESTED, LISTED):
                continue
            if product in (INSTALLED, BUILT) or self._is_packaged(product):
                return True
            fresh = {
                (user, each)
                for user in self._users(file, product)
                for statement in user.using(product)
                for each in statement.products
            }
            pending += fresh - seen
            seen |= fresh
        self._idle |= seen
        return False

    def _is_packaged(self, product: str) -> bool:
        if product == INSTALLED_TEST:
            return self._packaged.has_installed_tests
        return self._packaged.takes_product(name_of(product))

    def _users(self, file: BuildFile, product: str) -> Iterator[BuildFile]:
        yield file
        name = name_of(product)
        is_shared = file.kind in ("cmake", "meson") and not name.startswith("<")
        if is_shared or _LINKED.search(name):
            word = name.strip("$()") if is_shared else stem_of(name).removeprefix("lib")
            for other in self._all:
                if other is file or other.kind != file.kind:
                    continue
                # CMake's commands ignore case.
                text = other.text.lower() if name.endswith(")") else other.text
                if word in text and not (name in file.private and name in other.private):
                    yield other
