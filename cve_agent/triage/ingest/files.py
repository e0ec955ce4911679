"""Ingests one file of any kind, or a folder of feed files."""

import hashlib
import logging
from pathlib import Path

from cve_agent.base.errors import CollectionError
from cve_agent.base.identifiers import cve_ids
from cve_agent.base.schema import Record
from cve_agent.services.feeds.unpacking import is_feed
from cve_agent.triage.context import Context
from cve_agent.triage.ingest.documents import document_text
from cve_agent.triage.ingest.extraction import extract
from cve_agent.triage.ingest.feed_files import load_feed_file
from cve_agent.triage.progress import Counts, Progress, Steps, unwatched

log = logging.getLogger(__name__)


class _Ingested(Record):
    by_model: bool


def ingest_file(context: Context, path: Path, steps: Steps, progress: Progress = unwatched) -> Counts:
    """Raises CollectionError, with the store as it was, if the file cannot be read whole."""
    try:
        if is_feed(path):
            return load_feed_file(context.store, path, progress)
        return _load_document(context, document_text(path), steps)
    except UnicodeDecodeError:
        raise CollectionError("it is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise CollectionError(f"it cannot be read: {error.strerror}") from None


def _load_document(context: Context, text: str, steps: Steps) -> Counts:
    cves = cve_ids(text)
    if not cves:
        raise CollectionError("it names no CVE id")
    if text.startswith(('{"', '{\n"', "[{", "[\n{")):
        raise CollectionError("it looks like JSON; give it a name that ends in .json")
    model = None if context.embargoed.intersection(cves) else context.model
    digest = hashlib.sha256(text.encode()).hexdigest()[:32]
    # A model answers differently each time, so it reads a document once.
    earlier = context.store.state(f"document {digest}", _Ingested)
    if earlier and (earlier.by_model or model is None):
        return Counts(fetched=len(cves), deduplicated=len(cves))
    if model is None:
        log.info("no model reads this document, so each CVE's passage is kept as it is")
    advisories = extract(digest, text, model, steps)
    with context.store.writing() as writer:
        writer.set_state(f"document {digest}", _Ingested(by_model=model is not None))
        return writer.put(advisories)
