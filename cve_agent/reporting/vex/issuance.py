"""Who issues a VEX document, when, and as which version."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib.metadata import version

from cve_agent.base.files import digest_of
from cve_agent.base.scratch import APPLICATION
from cve_agent.reporting.vex.statements import Statement
from cve_agent.services.store.rows import VexRevision, VexSeries


@dataclass(frozen=True)
class Issuer:
    author: str
    namespace: str
    """A URL that the author controls, without a trailing slash."""
    vendor: str | None
    """In place of each product's own."""


def single_series(issuer: Issuer, statements: Sequence[Statement], now: datetime) -> VexSeries:
    """Such a document is always a first version, so any difference must give another id."""
    content = [_content(issuer, each) for each in statements]
    name = f"vex-{digest_of(issuer.author, timestamp(now), content)}"
    return revised(VexSeries(name=name), issuer, statements, now)


def lasting_series() -> VexSeries:
    """Random, so that a store which starts afresh does not issue an old version number again."""
    return VexSeries(name=f"vex-{secrets.token_hex(10)}")


def revised(series: VexSeries, issuer: Issuer, statements: Sequence[Statement], now: datetime) -> VexSeries:
    """With a further version, unless the last one says just this."""
    number, old, identity = len(series.revisions) + 1, series.statements, digest_of(issuer)
    new = {}
    for each in statements:
        key, content = _key(each), _content(issuer, each)
        new[key] = old[key] if key in old and old[key][0] == content else (content, number)
    if new == old and identity == series.issuer:
        return series
    counts = {
        "added": len(new.keys() - old.keys()),
        "changed": sum(new[key] != old[key] for key in new.keys() & old.keys()),
        "removed": len(old.keys() - new.keys()),
    }
    said = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    summary = f"Statements: {said}" if said else "The publisher changed"
    if series.revisions:
        # Consumers go by the time to tell which of two statements is the later.
        now = max(now, series.revisions[-1].date + timedelta(seconds=1))
    revision = VexRevision(date=now, summary=summary if series.revisions else "First version")
    return VexSeries(
        name=series.name, issuer=identity, revisions=(*series.revisions, revision), statements=new
    )


def stated_at(series: VexSeries, statement: Statement) -> str:
    return timestamp(series.revisions[series.statements[_key(statement)][1] - 1].date)


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def generator() -> dict[str, str]:
    return {"name": APPLICATION, "version": version(APPLICATION)}


def _key(statement: Statement) -> str:
    return digest_of(statement.cve, str(statement.build))


def _content(issuer: Issuer, statement: Statement) -> str:
    return digest_of(vars(statement), statement.build.purls(issuer.vendor))
