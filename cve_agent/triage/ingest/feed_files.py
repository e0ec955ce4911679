"""NVD, KEV, OSV, CVE and EPSS files, which load without a model."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from cve_agent.base.http import MIB
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.feeds.advisory_files import Found, nothing_read, read_feed
from cve_agent.services.feeds.epss import EpssScore
from cve_agent.services.feeds.items import Skips
from cve_agent.services.feeds.kev import Catalogue
from cve_agent.triage.catalogue import put_catalogue
from cve_agent.triage.progress import Counts, Progress
from cve_agent.triage.store import Coverage, Store
from cve_agent.triage.writer import read_state

_BATCH_RECORDS, _BATCH_CHARACTERS = 500, MIB // 2
# An advisory is stored once for each CVE that it names.
_MAX_STORED = 128 * MIB
_MAX_ECOSYSTEMS = 10_000


def load_feed_file(store: Store, path: Path, progress: Progress) -> Counts:
    """All that can be read of a file or folder, or nothing if it is damaged."""
    counts, skips, ecosystems = Counts(), Skips(), set[str]()
    feed = read_feed(path, skips)
    with store.writing() as writer:
        for batch in _batches(feed, skips):
            advisories = [each for each in batch if isinstance(each, Advisory)]
            counts += writer.put(advisories)
            if len(ecosystems) < _MAX_ECOSYSTEMS:
                ecosystems.update(*(each.ecosystems for each in advisories if not each.withdrawn))
            if scores := [each for each in batch if isinstance(each, EpssScore)]:
                counts += writer.put_epss(scores)
            for catalogue in (each for each in batch if isinstance(each, Catalogue)):
                counts += put_catalogue(writer, catalogue)
            progress(str(counts), feed.share())
            # Else they would be held while the next ones are read.
            advisories.clear()
            batch.clear()
        if not counts.fetched:
            raise nothing_read(skips, "records")
        covered = (read_state(writer.connection, "coverage", Coverage) or Coverage()).ecosystems
        if not ecosystems <= covered:
            writer.set_state("coverage", Coverage(ecosystems=covered | ecosystems))
    return counts + Counts.of(skips)


def _batches(feed: Iterable[Found], skips: Skips) -> Iterator[list[Advisory | EpssScore | Catalogue]]:
    """By size too, since each record may be near the limit."""
    batch, total = [], 0
    for record, size in feed:
        if isinstance(record, Advisory) and len(record.cves) > 1:
            size = len(record.cves) * len(record.model_dump_json(exclude_defaults=True))
            if size > _MAX_STORED:
                reason = f"a copy for each of its CVEs is more than the limit of {_MAX_STORED // MIB} MiB"
                skips.add("an advisory", reason, record.id)
                continue
        batch.append(record)
        if len(batch) == _BATCH_RECORDS or (total := total + size) > _BATCH_CHARACTERS:
            yield batch
            batch, total = [], 0
    yield batch
