"""The configuration file. Each section is defined beside the code that reads it."""

from pathlib import Path

from pydantic import Field, ValidationError

from cve_agent.base.errors import InputError
from cve_agent.base.retry import RetrySettings
from cve_agent.base.schema import Section, describe
from cve_agent.decisions.investigation.settings import InvestigationSettings
from cve_agent.package.distribution import Release, build_for, packaging_for, release_in
from cve_agent.package.source.settings import SourceSettings
from cve_agent.package.spec.settings import BuildSettings, ProfileName
from cve_agent.remedies.backport.settings import BackportSettings
from cve_agent.remedies.upstream.settings import DiscoverySettings
from cve_agent.services.builds.settings import PulpSettings
from cve_agent.services.feeds.settings import FeedSettings
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.model.settings import ModelSettings
from cve_agent.services.packaging.local import checkout_of
from cve_agent.services.packaging.settings import PackagingSettings
from cve_agent.services.packaging.signs import signs_of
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
    packaging: PackagingSettings = Field(default_factory=PackagingSettings.model_construct)
    forges: ForgeSettings = Field(default_factory=ForgeSettings.model_construct)
    discovery: DiscoverySettings = Field(default_factory=DiscoverySettings.model_construct)
    build: BuildSettings = Field(default_factory=BuildSettings.model_construct)
    source: SourceSettings = Field(default_factory=SourceSettings.model_construct)
    backport: BackportSettings = Field(default_factory=BackportSettings.model_construct)
    model: ModelSettings | None = None
    investigation: InvestigationSettings = Field(default_factory=InvestigationSettings.model_construct)
    workqueue: WorkqueueSettings = Field(default_factory=WorkqueueSettings.model_construct)
    feeds: FeedSettings = Field(default_factory=FeedSettings.model_construct)
    triage: TriageSettings = Field(default_factory=TriageSettings.model_construct)
    retry: RetrySettings = Field(default_factory=RetrySettings.model_construct)
    limits: LimitSettings = Field(default_factory=LimitSettings.model_construct)

    def deciding(self) -> dict[str, object]:
        """The sections that can change an answer. The rest say how a run works, or where its writes go."""
        return self.model_dump(mode="json", exclude={"workqueue", "retry", "limits", "triage"})

    @property
    def chosen_profile(self) -> ProfileName | None:
        return self.build.profile if "profile" in self.build.model_fields_set else None

    def for_directory(self, directory: Path, profile: ProfileName | None = None) -> "Settings":
        """For the package in that directory. `profile` wins over the file's, and that over the checkout's."""
        signs = signs_of(checkout_of(directory, self.packaging))
        return self.for_release(release_in(signs, profile or self.chosen_profile))

    def for_release(self, release: Release | None) -> "Settings":
        """With None, `build.profile` stays unset, by which a guess can be told from a choice."""
        if release is None:
            return self
        packaging = packaging_for(release.profile, self.packaging)
        return self.model_copy(update={"build": build_for(release, self.build), "packaging": packaging})


def load_settings(config: Path | None, workspace: Path | None = None) -> Settings:
    """Settings from `config`, else from the workspace's config.yaml, else the defaults."""
    if config is None and workspace is not None and (workspace / "config.yaml").exists():
        config = workspace / "config.yaml"
    if config is None:
        # Skips building the validator, which a short command would notice.
        return Settings.model_construct()
    # Imported here because `backport` without a file is judged by its start-up time.
    from cve_agent.base.yaml_file import read_yaml

    data = _without_empty(read_yaml(config, keep_empty=True)) or {}
    if not isinstance(data, dict):
        raise InputError(f"{config} must hold sections such as `jira:`, one per line")
    try:
        return Settings.model_validate(data)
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
