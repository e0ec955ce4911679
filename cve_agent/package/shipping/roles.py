"""Tells source from what may be left out of a fix. In doubt a file is source."""

import re
from collections.abc import Iterator

from cve_agent.base.errors import Unsupported
from cve_agent.package.shipping.build_file import kind_of
from cve_agent.package.shipping.files import Files, directory_of
from cve_agent.package.shipping.graph import Graph
from cve_agent.package.shipping.loaders import Loaders
from cve_agent.package.shipping.names import Role, is_prose, suggested_role, suggestive_directory
from cve_agent.package.shipping.packaged import Packaged
from cve_agent.package.shipping.references import References
from cve_agent.package.shipping.toolchains import Toolchains
from cve_agent.package.spec.scripts import Scripts

__all__ = ["Role", "Roles"]
# Go builds a file with such a name for that system alone.
_OTHER_SYSTEM = re.compile(
    r"[^/]_(aix|darwin|dragonfly|freebsd|illumos|ios|netbsd|openbsd|plan9|solaris|windows|zos)"
    r"(_(386|amd64|arm|arm64))?\.go$"
)


class Roles:
    """A file is a test or a document if its name suggests so and the build is seen not to ship it."""

    def __init__(self, files: Files, scripts: Scripts) -> None:
        self.files = files
        self._packaged = Packaged(scripts)
        self.graph = Graph(files, self._packaged)
        self._toolchains = Toolchains(files)
        self._references = References(files)
        self._loaders = Loaders(files)
        self._known: dict[str, Role] = {}
        self._unshipped: set[str] = set()

    def of(self, path: str) -> Role:
        """The release need not have the path. One that ends in `/` stands for a new file there."""
        if path not in self._known:
            role = suggested_role(path)
            try:
                if role != "source":
                    role = "source" if self._ships(path) else role
                elif self._toolchains.supports_tests(path) and not self._packaged.names(path):
                    role = "test"
                self._known[path] = role
            except Unsupported:
                self._known[path] = "source"
        return self._known[path]

    def may_ship(self, path: str) -> bool:
        """Like `of`, but no file ships, whatever its name, that the build lists for another purpose."""
        if self.of(path) != "source" or _OTHER_SYSTEM.search(path):
            return False
        try:
            is_set_aside = self.graph.lists(path) and not self._may_ship_itself(path)
            return not is_set_aside or any(self.of(user) == "source" for user in self._users(path))
        except Unsupported:
            return True

    def _users(self, path: str) -> Iterator[str]:
        yield from self._references.to(path)
        yield from self._loaders.of(path)

    def _ships(self, path: str) -> bool:
        """Whether it may ship, by itself or inside a file that does."""
        pending, seen = [path], {path}
        while pending:
            each = pending.pop()
            if each in self._unshipped:
                continue
            if suggested_role(each) == "source" or self._may_ship_itself(each):
                return True
            if self.files.exists(each) and not kind_of(each):
                users = set(self._users(each)) - seen
                seen |= users
                pending += sorted(users, key=lambda user: suggested_role(user) == "source")
        self._unshipped |= seen
        return False

    def _may_ship_itself(self, path: str) -> bool:
        if self._packaged.names(path):
            return True
        if is_prose(path):
            return self.graph.embeds(path)
        # A makefile may list every Go file as a need of the program, but `go build` never reads these.
        if path.endswith("_test.go"):
            return False
        verdicts = list(self._toolchains.verdicts(path))
        if any(verdicts) or not (verdicts or self.graph.describes(path)) or self.graph.ships(path):
            return True
        if self.files.exists(path) and not kind_of(path):
            # Among shipped files, a name alone is too little: the build must list it, as a test.
            return not (verdicts or suggestive_directory(path) or self.graph.lists(path))
        # A build file, or a file that no build file can list yet, goes with its directory.
        if suggestive_directory(path):
            return self.graph.ships_from(directory_of(path))
        return not verdicts
