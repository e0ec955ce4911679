"""What the triage half works with during one run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pydantic import SecretStr

from cve_agent.package.source.package import PackageSource
from cve_agent.package.source.settings import SourceSettings
from cve_agent.package.spec.settings import BuildSettings
from cve_agent.result import ModelUsage
from cve_agent.services.feeds.nvd import Nvd
from cve_agent.services.feeds.settings import FeedSettings
from cve_agent.services.model.client import ModelClient
from cve_agent.services.packaging.local import checkout_of
from cve_agent.services.packaging.settings import PackagingSettings
from cve_agent.triage.embargo import Tracker, embargoed_cves, no_tracker
from cve_agent.triage.settings import TriageSettings
from cve_agent.triage.store import Store


@dataclass(repr=False)
class Context:
    settings: TriageSettings
    feeds: FeedSettings
    store: Store
    connect_model: Callable[[], ModelClient | None] = lambda: None
    nvd_api_key: SecretStr | None = None
    tracker: Tracker = no_tracker
    packaging: PackagingSettings = field(default_factory=PackagingSettings)
    build: BuildSettings | None = None
    source: SourceSettings | None = None

    def open_package(self, directory: Path, *, offline: bool) -> PackageSource:
        no_downloads: dict[str, object] = {"lookaside_url": None, "distgit_lookasides": {}}
        packaging = self.packaging.model_copy(update=no_downloads) if offline else self.packaging
        return PackageSource(checkout_of(directory, packaging), self.build, self.source)

    @cached_property
    def model(self) -> ModelClient | None:
        """Connected when first needed: a feed file needs neither a model nor its credentials."""
        return self.connect_model()

    @property
    def model_usage(self) -> ModelUsage:
        model = self.model if "model" in vars(self) else None
        return model.usage if model else ModelUsage()

    @cached_property
    def nvd(self) -> Nvd:
        return Nvd(self.feeds, self.nvd_api_key.get_secret_value() if self.nvd_api_key else None)

    @cached_property
    def embargoed(self) -> frozenset[str]:
        return embargoed_cves(self.settings, self.tracker)
