"""What `ingest` and `sync` have in common: sources that fail one by one, then embedding."""

import logging
from collections.abc import Callable
from typing import Literal

from cve_agent.base.errors import CollectionError
from cve_agent.base.extras import MissingExtra
from cve_agent.base.schema import Record
from cve_agent.result import ModelUsage
from cve_agent.triage.context import Context
from cve_agent.triage.embedding.loading import load_embedder
from cve_agent.triage.progress import Counts, Progress

log = logging.getLogger(__name__)


class SourceOutcome(Counts):
    source: str
    error: str | None = None


class UpdateReport(Record):
    schema_version: Literal[1] = 1
    sources: list[SourceOutcome]
    embedded: int = 0
    notes: list[str] = []
    model_usage: ModelUsage | None = None

    @property
    def failures(self) -> list[str]:
        return [f"{outcome.source}: {outcome.error}" for outcome in self.sources if outcome.error]

    def text(self) -> str:
        lines = []
        for outcome in self.sources:
            lines.append(f"{outcome.source}: {outcome.error or outcome}")
            lines += (f"  skipped {each}" for each in outcome.skipped_records)
        return "\n".join([*lines, f"{self.embedded:,} embedded", *self.notes])


def attempt(source: str, load: Callable[[], Counts]) -> SourceOutcome:
    """A source that fails does not stop the others."""
    try:
        outcome = SourceOutcome(source=source, **dict(load()))
    except (CollectionError, MissingExtra) as error:
        log.error("%s: %s", source, error)
        return SourceOutcome(source=source, error=str(error))
    if outcome.damaged_files:
        damage = f"{outcome.damaged_files:,} of its files cannot be read; of the others, {outcome}"
        log.error("%s: %s", source, damage)
        return outcome.model_copy(update={"error": damage})
    log.info("%s: %s", source, outcome)
    return outcome


def embed_new(context: Context, progress: Progress) -> int:
    """Raises MissingExtra or CollectionError, after which keyword search still works."""
    embedder = load_embedder(context.settings.embedding, download=True)
    from cve_agent.triage.embedding.catch_up import catch_up

    withheld = context.embargoed if embedder.remote else frozenset()
    return catch_up(context.store, embedder, withheld=withheld, progress=progress)
