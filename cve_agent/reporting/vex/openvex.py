"""OpenVEX 0.2.0."""

from collections.abc import Sequence

from cve_agent.reporting.vex.issuance import Issuer, generator, stated_at, timestamp
from cve_agent.reporting.vex.statements import Statement
from cve_agent.services.store.rows import VexSeries


def openvex_document(statements: Sequence[Statement], issuer: Issuer, series: VexSeries) -> dict[str, object]:
    first, *later = series.revisions
    return {
        "@context": "https://openvex.dev/ns/v0.2.0",
        "@id": f"{issuer.namespace}/{series.name}",
        "author": issuer.author,
        "timestamp": timestamp(first.date),
        **({"last_updated": timestamp(later[-1].date)} if later else {}),
        "version": len(series.revisions),
        "tooling": " ".join(generator().values()),
        "statements": [_statement(statement, issuer, series) for statement in statements],
    }


def _statement(statement: Statement, issuer: Issuer, series: VexSeries) -> dict[str, object]:
    inside = (
        {"subcomponents": list(map(_component, statement.subcomponents))} if statement.subcomponents else {}
    )
    fields = {
        "vulnerability": {"name": statement.cve},
        "timestamp": stated_at(series, statement),
        "products": [_component(purl) | inside for purl in statement.build.purls(issuer.vendor)],
        "status": statement.status,
        "status_notes": statement.note,
        "justification": statement.justification,
        "impact_statement": statement.impact,
        "action_statement": statement.action,
    }
    return {name: value for name, value in fields.items() if value}


def _component(purl: str) -> dict[str, object]:
    return {"@id": purl, "identifiers": {"purl": purl}}
