from pydantic import Field, SecretStr

from blocks.base import ServiceBlock
from cve_agent.services.feeds.settings import FeedSettings


class FeedsBlock(ServiceBlock):
    """The public vulnerability feeds, and the database that keeps them."""

    _block_type_name = "CVE Agent Feeds"

    nvd_api_key: SecretStr | None = None
    triage_database_url: SecretStr | None = Field(
        default=None, description="Empty: SQLite in the data folder."
    )
    feeds: FeedSettings = Field(default_factory=FeedSettings)
