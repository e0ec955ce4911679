"""Upstream's history between the packaged release and the new one."""

import re
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

from cve_agent.base.versions import tokens
from cve_agent.package.spec.plan import Build
from cve_agent.services.forges.fix import GitRepository

_MAX_COMMITS = 50_000
_FINAL = re.compile(r"(?i)[-._](?:final|release|rel|ga|stable)$")
_USUAL_PREFIXES = ("", "v", "r", "rel", "release", "version", "releases", "releasev", "releasesv")


class Tag(NamedTuple):
    name: str
    commit: str


class Logged(NamedTuple):
    commit: str
    message: str
    is_merge: bool

    @property
    def subject(self) -> str:
        return " ".join(self.message.partition("\n\n")[0].split())


def tag_of(tags: Mapping[str, str], version: str, names: Collection[str]) -> Tag | None:
    """However it spells the version. Of several, the one with a usual prefix or the project's name."""
    wanted = tokens(version)
    usual = {*_USUAL_PREFIXES, *("".join(tokens(name)) + end for name in names for end in ("", "v"))}
    found: dict[bool, list[Tag]] = {True: [], False: []}
    for name in (name for name in tags if wanted[-1] in name.lower()):
        parts = tokens(_FINAL.sub("", name))
        if parts[-len(wanted) :] == wanted:
            prefix = "".join(parts[: -len(wanted)])
            if prefix in usual or not (re.search("[0-9]", prefix) or "/" in name):
                found[prefix in usual].append(Tag(name, tags[name]))
    best = found[True] or found[False]
    return best[0] if len({tag.commit for tag in best}) == 1 else None


class Releases:
    """Every answer is empty where there is no repository, or it lacks one of the tags."""

    def __init__(self, repository: GitRepository | None, names: Collection[str], old: str, new: str) -> None:
        self.repository = repository
        self._names, self._versions = names, (old, new)

    @cached_property
    def _tags(self) -> list[Tag | None]:
        tags = self.repository.tags() if self.repository else {}
        return [tag_of(tags, version, self._names) for version in self._versions]

    @property
    def old(self) -> Tag | None:
        return self._tags[0]

    @property
    def new(self) -> Tag | None:
        return self._tags[1]

    @property
    def span(self) -> str | None:
        return f"{self.old.commit}..{self.new.commit}" if self.old and self.new else None

    def query(self, *arguments: str) -> bytes | None:
        return self.repository.query(*arguments) if self.repository else None

    @cached_property
    def commits(self) -> list[Logged]:
        """Those that the new release has and the old one lacks, newest first. Past the limit, none."""
        options = ("-z", "--no-show-signature", f"-{_MAX_COMMITS + 1}", "--format=%H %P%n%B")
        output = self.query("log", *options, self.span) if self.span else None
        entries = [
            each.partition("\n") for each in (output or b"").decode(errors="replace").split("\0") if each
        ]
        logged = [Logged(ids.split()[0], message, len(ids.split()) > 2) for ids, _, message in entries]
        return logged if len(logged) <= _MAX_COMMITS else []

    def revert_of(self, commit: Logged) -> Logged | None:
        said = re.compile(rf"(?i)\brevert(?:s|ed|ing)?\b.{{0,200}}?\b{commit.commit[:7]}", re.DOTALL)
        for each in self.commits[: self.commits.index(commit)]:
            is_named = each.subject.lower().startswith("revert") and commit.subject[:60] in each.subject
            if is_named or (commit.commit[:7] in each.message and said.search(each.message)):
                return each
        return None

    @cached_property
    def changed_blobs(self) -> dict[str, tuple[str, str]]:
        """By path, the ids of each file that the new release changes or adds. An absent one's is zeros."""
        if not (self.old and self.new):
            return {}
        output = self.query("diff-tree", "-r", "-z", "--no-renames", self.old.commit, self.new.commit) or b""
        found = re.findall(rb":\d+ 100\d+ (\w+) (\w+) [AM]\0([^\0]+)\0", output)
        pairs = (
            (path.decode(errors="surrogateescape"), old.decode(), new.decode()) for old, new, path in found
        )
        return {path: (old, new) for path, old, new in pairs if old != new}


def project_names(build: Build) -> list[str]:
    """What upstream may put before the version in a tag."""
    stem = re.split(r"[-_]v?[0-9]", build.main_source.file)[0] if build.main_source else ""
    return [build.name, build.name.partition("-")[2], stem]
