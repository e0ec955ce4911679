"""What a work tree remembers of its hand-off. It lies in the tree's .git folder, out of the person's way."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, ValidationError

from cve_agent.base.errors import InputError
from cve_agent.base.files import digest_of, write_whole
from cve_agent.base.json_file import read_json
from cve_agent.base.process import run_git
from cve_agent.base.schema import Record, describe
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.settings import ProfileName
from cve_agent.package.syntax.text import words
from cve_agent.remedies.backport.outcome import Request
from cve_agent.services.forges.fix import Fix

NOTE = "HAND-OFF.md"
FOLDER = ".git/cve-agent"
_GIT_SECONDS = 1800
_ObjectId = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]


class Packaged(Record):
    """The package, as far as it decides the prepared source. A new Release or changelog entry does not."""

    name: str
    version: str
    digest: str

    @classmethod
    def of(cls, source: PackageSource) -> Self:
        builds = source.spec.builds
        files = [*source.archives, *(step.file for build in builds for step in build.stack)]
        pins = source.files.pins
        digests = [str(pins.get(name) or source.files.digest(name, "sha256")) for name in files]
        steps = [[step.text for step in build.steps] for build in builds]
        return cls(name=builds[0].name, version=builds[0].version, digest=digest_of(digests, steps))


class SavedFix(Record):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    patch: bytes
    origin: str
    commit: str | None
    components: tuple[str, ...] = ()


class Rejected(Record):
    """A change to source code that does not fit."""

    place: str
    words: tuple[str, ...]
    """Of its added lines, or else of the removed ones."""


def code_words(lines: Iterable[bytes]) -> set[str]:
    return {word.decode(errors="replace") for line in lines for word in words(line)}


class Subject(Record):
    """What was handed off: a fix to backport, or one of the patches of a package that is being updated."""

    schema_version: Literal[1] = 1
    package: Packaged
    profile: ProfileName | None = None
    """If one was chosen or inferred."""
    ticket: str | None = None
    cves: tuple[str, ...] = ()
    title: str = ""
    fixes: tuple[SavedFix, ...] = ()
    leave_out: tuple[str, ...] = ()
    patch: str | None = None
    """Its name, for an update."""


class HandOff(Subject):
    packaged: _ObjectId
    """The commit of the prepared source."""
    handed_off: _ObjectId
    """The commit with what fits."""
    applied: tuple[str, ...]
    """The source files whose code was changed by what fits."""
    rejected: tuple[Rejected, ...]
    differences: tuple[str, ...]
    """How what fits differs from upstream."""

    @property
    def request(self) -> Request:
        fixes = tuple(
            Fix(each.patch, each.origin, each.commit, components=each.components) for each in self.fixes
        )
        return Request(self.cves, fixes, self.ticket, self.title, leave_out=self.leave_out)


@dataclass(frozen=True)
class WorkTree:
    path: Path

    def git(self, *arguments: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> bytes:
        done = run_git(*arguments, cwd=self.path, stdin=stdin, timeout=_GIT_SECONDS, env=env)
        if done.returncode:
            cause = " ".join(done.stderr.decode(errors="replace").split())[:300]
            raise InputError(f"git {arguments[0]} fails in {self.path}: {cause}")
        return done.stdout

    def keep(self, record: HandOff) -> None:
        write_whole(self._record, record.model_dump_json(indent=2).encode())

    def record(self, command: Literal["backport", "update"] = "backport") -> HandOff:
        if not self._record.is_file():
            raise InputError(f"{self.path} is not the top of a work tree that --hand-off made")
        try:
            record = HandOff.model_validate(read_json(self._record))
        except ValidationError as error:
            raise InputError(f"{self._record} is damaged: {describe(error)}") from None
        if not (record.patch if command == "update" else record.cves and record.fixes):
            raise InputError(f"{self.path} was not handed off by `{command}`")
        return record

    @property
    def _record(self) -> Path:
        return self.path / FOLDER / "hand-off.json"
