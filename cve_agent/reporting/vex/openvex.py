"""OpenVEX 0.2.0."""

from collections.abc import Sequence

from cve_agent.reporting.vex.issuance import Issuance, generator
from cve_agent.reporting.vex.statements import Statement


def openvex_document(statements: Sequence[Statement], issuance: Issuance) -> dict[str, object]:
    return {
        "@context": "https://openvex.dev/ns/v0.2.0",
        "@id": f"{issuance.namespace}/{issuance.document_id(statements)}",
        "author": issuance.author,
        "timestamp": issuance.timestamp,
        "version": 1,
        "tooling": " ".join(generator().values()),
        "statements": [_statement(statement, issuance.purl_namespace) for statement in statements],
    }


def _statement(statement: Statement, purl_namespace: str) -> dict[str, object]:
    product = _component(statement.product.purl(purl_namespace))
    if statement.subcomponents:
        product["subcomponents"] = list(map(_component, statement.subcomponents))
    fields = {
        "vulnerability": {"name": statement.cve},
        "products": [product],
        "status": statement.status,
        "status_notes": statement.note,
        "justification": statement.justification,
        "action_statement": statement.action,
    }
    return {name: value for name, value in fields.items() if value}


def _component(purl: str) -> dict[str, object]:
    return {"@id": purl, "identifiers": {"purl": purl}}
