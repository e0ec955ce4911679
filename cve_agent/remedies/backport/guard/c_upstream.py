"""A changed file and its headers as upstream had them, where they are known to have built."""

import posixpath
from collections.abc import Iterator

from cve_agent.package.syntax.text import Text, has_word
from cve_agent.remedies.backport.guard.c_chunks import Unit
from cve_agent.remedies.backport.guard.c_project import Include, Project, includes_in
from cve_agent.remedies.backport.guard.patched import UpstreamFile

# Without a clone each file is a request to the forge.
_MAX_REQUESTS = 40
_MAX_FILES = 600


class Upstream:
    """Files are named by their paths in the release."""

    def __init__(self, project: Project, path: str, file: UpstreamFile) -> None:
        commit, own, data = file
        self._project, self._path, self._commit = project, path, commit
        shared = len(posixpath.commonprefix([f"/{path}"[::-1], f"/{own}"[::-1]]).rpartition("/")[0])
        self._prefixes = (path[: len(path) - shared], own[: len(own) - shared]) if shared else ("", "")
        self._requests = 0
        self.files = {path: data}
        self.outside: set[bytes] = set()
        """The headers that it includes and the release does not have."""
        self.is_complete = True
        """False if it includes a header of its own that could not be read."""
        self._follow()

    def units_with(self, name: bytes) -> Iterator[tuple[str, Unit]]:
        for path, data in self.files.items():
            if has_word(data, name) and (unit := Unit(Text.of(path, data))).rows(name):
                yield path, unit

    def _follow(self) -> None:
        ours = {include.name for _, include in self._project.view(self._path).outside}
        level, seen = [self._path], {self._path}
        while level and self.is_complete:
            includes = [(path, each) for path in level for each in includes_in(self.files[path])]
            places = [(each, self._places(path, each, ours)) for path, each in includes]
            wanted = list(dict.fromkeys(path for _, paths in places for path in paths if path not in seen))
            seen.update(wanted)
            found = {path: data for path, data in zip(wanted, self._read(wanted), strict=True) if data}
            self.files |= found
            level = list(found)
            for include, paths in places:
                if not any(
                    path in self.files or self._project.patched.overlay.exists(path) for path in paths
                ):
                    self.outside.add(include.name)

    def _places(self, path: str, include: Include, known_outside: set[bytes]) -> list[str]:
        if found := self._project.resolve(path, include.name):
            return found
        beside = posixpath.join(posixpath.dirname(path), include.name.decode(errors="replace"))
        is_new = include.is_quoted and include.name not in known_outside
        return [posixpath.normpath(beside)] if is_new else []

    def _read(self, paths: list[str]) -> list[bytes | None]:
        commit, (ours, theirs) = self._commit, self._prefixes
        names = [theirs + path.removeprefix(ours) for path in paths]
        if not names:
            return []
        if commit.history and commit.sha and len(self.files) + len(names) <= _MAX_FILES:
            found = commit.history.read([f"{commit.sha}:{name}" for name in names])
            if any(found) or len(self.files) > 1:
                return found
        self._requests += len(names)
        if commit.read_file and self._requests <= _MAX_REQUESTS:
            return [commit.read_file(name) for name in names]
        self.is_complete = False
        return [None] * len(names)
