"""The `streams` section, and which maintained branch a ticket is judged on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BeforeValidator, model_validator

from cve_agent.base.identifiers import ServiceUrl
from cve_agent.base.schema import ONE_OR_MANY, Section
from cve_agent.package.distribution import release_of_stream
from cve_agent.package.spec.settings import BuildSettings, ProfileName
from cve_agent.remedies.update.settings import RemedySettings
from cve_agent.services.builds.choice import BuildsSettings
from cve_agent.services.packaging.settings import BranchName, Folder
from cve_agent.services.tickets.subject import stream_name

StreamName = Annotated[str, AfterValidator(stream_name)]
_HUMMINGBIRD = "hummingbird-1"


class StreamSettings(Section):
    """What is left out follows from the stream's name, or else from the sections of the same key."""

    branch: BranchName | None = None
    profile: ProfileName | None = None
    path: Folder | None = None
    url: ServiceUrl | None = None
    macros: dict[str, str] = {}
    builds: BuildsSettings | None = None
    remedy: RemedySettings | None = None
    project: str | None = None
    """The work items' project."""
    aliases: Annotated[tuple[StreamName, ...], ONE_OR_MANY] = ()
    """Other names that tickets give this stream."""
    default: bool = False
    """It takes the tickets that name no stream."""

    @model_validator(mode="after")
    def _consistent(self) -> "StreamSettings":
        if self.path and self.url:
            raise ValueError("takes `path` or `url`, not both")
        BuildSettings(macros=self.macros)
        return self


def _by_name(streams: object) -> object:
    if isinstance(streams, list):
        streams = dict.fromkeys(map(str, streams))
    if not isinstance(streams, dict):
        return streams
    named: dict[str, object] = {
        stream_name(str(name)): {} if keys is None else keys for name, keys in streams.items()
    }
    if len(named) < len(streams):
        raise ValueError("a stream is given twice, in two spellings")
    return named


def _distinct(streams: dict[str, StreamSettings]) -> dict[str, StreamSettings]:
    names = [name for key, stream in streams.items() for name in {key, *stream.aliases}]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"{', '.join(twice)} stands for more than one stream")
    if sum(stream.default for stream in streams.values()) > 1:
        raise ValueError("only one stream can be the default")
    return streams


StreamsSection = Annotated[dict[str, StreamSettings], BeforeValidator(_by_name), AfterValidator(_distinct)]


@dataclass(frozen=True)
class Placement:
    stream: str | None
    """The stream whose tree the ticket is judged on; None if there is none."""
    refusal: str | None = None
    """Why there is none."""
    wider: str | None = None
    """Why the ticket may be about more than that stream, which can then be fixed but clears nothing."""


class Lane(NamedTuple):
    """A package in one stream. Only tickets of one lane conflict, or share a merge request."""

    package: str
    stream: str | None = None
    """None without a `streams` setting."""
    is_default: bool = True

    @property
    def key(self) -> str:
        return f"{self.package}@{self.stream}" if self.stream else self.package


@dataclass(frozen=True)
class Streams:
    known: Mapping[str, StreamSettings]

    @cached_property
    def default(self) -> str | None:
        marked = [name for name, stream in self.known.items() if stream.default]
        only = list(self.known) if len(self.known) == 1 else []
        return next(iter(marked or only), _HUMMINGBIRD if _HUMMINGBIRD in self.known else None)

    def named(self, stated: str) -> str | None:
        """A release may also go by its branch, as f43 and rawhide do."""
        release = release_of_stream(stated)
        exact = (name for name, stream in self.known.items() if stated in (name, *stream.aliases))
        alike = (name for name in self.known if release and release == release_of_stream(name))
        return next(exact, None) or next(alike, None)

    def place(self, stated: str | None, tags: tuple[str, ...] = ()) -> Placement:
        """`tags` are other words on the ticket that may be streams."""
        listed, name = ", ".join(self.known), stated and self.named(stated)
        if others := [tag for tag in tags if self.named(tag) not in (None, name)]:
            return Placement(None, f"the ticket names more than one release stream: {stated}, {others[0]}")
        if name:
            return Placement(name)
        if stated is None and len(self.known) == 1:
            return Placement(self.default)
        if stated is None and self.default:
            return Placement(self.default, wider=f"the ticket names none of the release streams {listed}")
        if stated is None:
            return Placement(None, f"the ticket names no release stream; the known ones are {listed}")
        if family := self._family(stated):
            name = self.default if self.default in family else family[-1]
            rest = ", ".join(other for other in family if other != name)
            also = f"; file a ticket for each of {rest} too" if rest else ""
            return Placement(name, wider=f"the ticket is for {stated}, not {name} alone{also}")
        known = f"the known ones are {listed}" if len(self.known) > 1 else f"this tree is {listed}"
        return Placement(
            None,
            f"the ticket is for the release stream {stated}, and {known};"
            " if you maintain that stream too, add it to the `streams` setting",
        )

    def lane(self, package: str | None, stated: str | None) -> Lane | None:
        if not (package and self.known):
            return Lane(package) if package else None
        stream = self.place(stated).stream
        return Lane(package, stream, stream == self.default) if stream else None

    def _family(self, stated: str) -> list[str]:
        """`fedora-all` stands for every maintained release. Oldest first, since a fix goes to the newest."""
        product, _, rest = stated.rpartition("-")
        family = [name for name in self.known if rest == "all" and name.rpartition("-")[0] == product]
        return sorted(family, key=lambda name: (len(name), name))


def implied_branch(name: str) -> str | None:
    release = release_of_stream(name)
    return release.branch if release else None
