"""NVD, KEV, OSV, CVE and EPSS files, which load without a model."""

from datetime import datetime
from pathlib import Path

from cve_agent.base.batches import batches
from cve_agent.services.feeds.advisory import Advisory, Malformed
from cve_agent.services.feeds.advisory_files import read_records
from cve_agent.services.feeds.epss import EpssScore
from cve_agent.triage.progress import Counts, Progress
from cve_agent.triage.store import KevState, Store
from cve_agent.triage.writer import read_state


def load_feed_file(store: Store, path: Path, progress: Progress) -> Counts:
    """All of the file, or nothing."""
    counts = Counts()
    kev_dates: set[datetime] = set()
    with path.open("rb") as file, store.writing() as writer:
        size = path.stat().st_size or 1
        for batch in batches(read_records(file, path.name)):
            counts += writer.put(item for _, item in batch if isinstance(item, Advisory))
            if scores := [item for _, item in batch if isinstance(item, EpssScore)]:
                counts += writer.put_epss(scores)
            # A lone KEV entry says nothing about other CVEs; a catalogue does.
            kev_dates.update(
                item.exploited_since
                for key, item in batch
                if key and isinstance(item, Advisory) and item.source == "kev" and item.exploited_since
            )
            progress(str(counts), file.tell() / size)
        if not counts.fetched:
            raise Malformed("it holds no records")
        known = read_state(writer.connection, "kev", KevState)
        if kev_dates and (known is None or known.as_of < max(kev_dates)):
            writer.set_state("kev", KevState(as_of=max(kev_dates)))
    return counts
