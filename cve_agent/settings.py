"""The configuration file. Each section is defined beside the code that reads it."""

from pathlib import Path

from pydantic import Field, ValidationError, model_validator

from cve_agent.base.errors import InputError
from cve_agent.base.retry import RetrySettings
from cve_agent.base.schema import Section, describe
from cve_agent.decisions.investigation.settings import InvestigationSettings
from cve_agent.decisions.streams import Streams, StreamSettings, StreamsSection, implied_branch
from cve_agent.package.distribution import (
    Release,
    build_for,
    packaging_for,
    release_in,
    release_of_branch,
    release_of_stream,
)
from cve_agent.package.source.settings import SourceSettings
from cve_agent.package.spec.settings import BuildSettings, ProfileName
from cve_agent.remedies.backport.settings import BackportSettings
from cve_agent.remedies.update.settings import RemedySettings
from cve_agent.remedies.upstream.settings import DiscoverySettings
from cve_agent.services.builds.choice import BuildsSettings
from cve_agent.services.builds.settings import PulpSettings
from cve_agent.services.feeds.settings import FeedSettings
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.model.settings import ModelSettings
from cve_agent.services.packaging.layout import NAME
from cve_agent.services.packaging.local import checkout_of
from cve_agent.services.packaging.settings import PackagingSettings
from cve_agent.services.packaging.signs import Signs, signs_of
from cve_agent.services.tickets.settings import JiraSettings
from cve_agent.services.workqueue.settings import WorkqueueSettings
from cve_agent.triage.settings import TriageSettings


class LimitSettings(Section):
    """First values of the Prefect concurrency limits. Once they exist, they are edited in Prefect."""

    tickets: int = Field(default=4, ge=1)
    model_calls: int = Field(default=2, ge=1)


class Settings(Section):
    # Defaults need no validation, and building a validator for each section is a tenth of a short command.
    jira: JiraSettings = Field(default_factory=JiraSettings.model_construct)
    pulp: PulpSettings = Field(default_factory=PulpSettings.model_construct)
    builds: BuildsSettings = Field(default_factory=BuildsSettings.model_construct)
    streams: StreamsSection = Field(default_factory=dict)
    packaging: PackagingSettings = Field(default_factory=PackagingSettings.model_construct)
    forges: ForgeSettings = Field(default_factory=ForgeSettings.model_construct)
    discovery: DiscoverySettings = Field(default_factory=DiscoverySettings.model_construct)
    build: BuildSettings = Field(default_factory=BuildSettings.model_construct)
    source: SourceSettings = Field(default_factory=SourceSettings.model_construct)
    backport: BackportSettings = Field(default_factory=BackportSettings.model_construct)
    remedy: RemedySettings = Field(default_factory=RemedySettings.model_construct)
    model: ModelSettings | None = None
    investigation: InvestigationSettings = Field(default_factory=InvestigationSettings.model_construct)
    workqueue: WorkqueueSettings = Field(default_factory=WorkqueueSettings.model_construct)
    feeds: FeedSettings = Field(default_factory=FeedSettings.model_construct)
    triage: TriageSettings = Field(default_factory=TriageSettings.model_construct)
    retry: RetrySettings = Field(default_factory=RetrySettings.model_construct)
    limits: LimitSettings = Field(default_factory=LimitSettings.model_construct)

    @model_validator(mode="after")
    def _consistent(self) -> "Settings":
        if fault := self.stream_fault():
            raise ValueError(fault)
        return self

    def stream_fault(self) -> str | None:
        """How one stream could be cleared on another's evidence."""
        seen: dict[object, str] = {}
        for name in self.streams:
            packaging = self._packaging_of(name, in_workspace=False)
            if (other := seen.setdefault((packaging.path or packaging.url, packaging.branch), name)) != name:
                return (
                    f"streams: {other} and {name} would read the same files; give each its"
                    " `branch` or `path`, or make one an alias of the other"
                )
            own, read = release_of_stream(name), release_of_branch(packaging.branch or "")
            # Rawhide has no macros of its own, as it may be any release that has not branched yet.
            if own and read and read.macros and own.product == read.product and own != read:
                return f"streams: {name} would read {packaging.branch}, which is a branch of {read.stream}"
        return None

    def deciding(self) -> dict[str, object]:
        """The sections that can change an answer. The rest say how a run works, or where its writes go."""
        working = {"workqueue", "retry", "limits", "triage"}
        return self.model_dump(mode="json", exclude=working) | {"chosen_profile": self.chosen_profile}

    @property
    def known_streams(self) -> Streams:
        return Streams(self.streams)

    @property
    def chosen_profile(self) -> ProfileName | None:
        return self.build.profile if "profile" in self.build.model_fields_set else None

    def for_directory(self, directory: Path, profile: ProfileName | None = None) -> "Settings":
        """For the package in that directory. `profile` wins over the file's, and that over the checkout's."""
        checkout = checkout_of(directory, self.packaging)
        signs = signs_of(checkout, checkout.root)
        return self.for_release(release_in(signs, profile or self.chosen_profile), signs)

    def for_stream(self, name: str | None, package: str | None, *, in_workspace: bool) -> "Settings":
        """With a stream's keys in place of the sections', and the package's name in place of {name}."""
        stream = self.streams[name] if name else StreamSettings()
        packaging, implied = self._packaging_of(name, in_workspace), release_of_stream(name or "")
        project, target = stream.project or self.workqueue.project, self.workqueue.target_branch
        if packaging.branch and (name or (packaging.path and is_default(self.workqueue, "target_branch"))):
            target = packaging.branch
        if package:
            project = project.replace(NAME, package)
            places = {key: place for key in ("path", "url") if (place := getattr(packaging, key))}
            packaging = packaging.model_copy(
                update={key: place.replace(NAME, package) for key, place in places.items()}
            )
        # What a stream's name says of its release outranks the macros that all streams share.
        shared = {k: v for k, v in self.build.macros.items() if not (implied and k in implied.macros)}
        build = self.build.model_copy(update={"macros": shared | stream.macros})
        if profile := stream.profile or (implied and implied.profile):
            build = build.model_copy(update={"profile": profile})
        return self.model_copy(
            update={
                "packaging": packaging,
                "build": build,
                "remedy": self.remedy.under(stream.remedy) if stream.remedy else self.remedy,
                "builds": stream.builds if stream.builds and stream.builds.names_store else self.builds,
                "workqueue": self.workqueue.model_copy(update={"project": project, "target_branch": target}),
            }
        )

    def _packaging_of(self, name: str | None, in_workspace: bool) -> PackagingSettings:
        stream = self.streams[name] if name else StreamSettings()
        path = stream.path or (None if stream.url else self.packaging.path)
        # The section's branch is that of its `url` or `path`, which a workspace stands in for.
        is_folder = in_workspace and not (path or stream.url)
        branch = stream.branch
        if not (branch or stream.path or (is_folder and len(self.streams) < 2)):
            shared, release = None if is_folder else self.packaging.branch, release_of_stream(name or "")
            # Such as 3.0-dev for azure-linux-3.
            is_its_own = release == release_of_branch(shared or "")
            branch = (shared if is_its_own else None) or implied_branch(name or "") or shared
        changes = {"path": path, "url": stream.url or self.packaging.url, "branch": branch}
        return self.packaging.model_copy(update=changes)

    def for_release(self, release: Release | None, signs: Signs) -> "Settings":
        """With None, `build.profile` stays unset, by which a guess can be told from a choice."""
        if release is None:
            return self
        packaging = packaging_for(release.profile, signs, self.packaging)
        return self.model_copy(update={"build": build_for(release, self.build), "packaging": packaging})


def is_default(section: Section, key: str) -> bool:
    """By value, since a saved block holds every key."""
    return bool(getattr(section, key) == type(section).model_fields[key].default)


def config_file(config: Path | None, workspace: Path | None) -> Path | None:
    own = workspace and workspace / "config.yaml"
    return config or (own if own and own.exists() else None)


def load_settings(config: Path | None, workspace: Path | None = None) -> Settings:
    """Settings from `config`, else from the workspace's config.yaml, else the defaults."""
    if (config := config_file(config, workspace)) is None:
        # Skips building the validator, which a short command would notice.
        return Settings.model_construct()
    # Imported here because `backport` without a file is judged by its start-up time.
    from cve_agent.base.yaml_file import read_yaml

    data = _without_empty(read_yaml(config, keep_empty=True)) or {}
    if not isinstance(data, dict):
        raise InputError(f"{config} must hold sections such as `jira:`, one per line")
    try:
        return Settings.model_validate(data, context=config.parent)
    except ValidationError as error:
        raise InputError(f"{config}: {describe(error)}") from None


def _without_empty(data: object, parent: str = "") -> object:
    """A key with no value keeps its default, unless it switches the cache off or is a stream's name."""
    if isinstance(data, list):
        return [_without_empty(item) for item in data]
    if not isinstance(data, dict):
        return data
    return {
        key: _without_empty(value, key)
        for key, value in data.items()
        if value is not None or parent == "streams" or (parent, key) == ("packaging", "lookaside_url")
    }
