"""CSAF 2.0, in its VEX profile."""

from collections.abc import Sequence
from itertools import groupby

from cve_agent.base.identifiers import CVE_ID
from cve_agent.reporting.vex.issuance import Issuance, generator
from cve_agent.reporting.vex.statements import Product, Statement, Status

_STATUSES: dict[Status, str] = {
    "affected": "known_affected",
    "fixed": "fixed",
    "not_affected": "known_not_affected",
    "under_investigation": "under_investigation",
}


def csaf_document(statements: Sequence[Statement], issuance: Issuance) -> dict[str, object]:
    """`statements` are sorted."""
    products = sorted({statement.product for statement in statements})
    purls = {product: product.purl(issuance.purl_namespace) for product in products}
    by_cve = {cve: list(group) for cve, group in groupby(statements, lambda statement: statement.cve)}
    subject = _one_or_count(list(by_cve), "CVEs"), _one_or_count([item.name for item in products], "packages")
    return {
        "document": {
            "category": "csaf_vex",
            "csaf_version": "2.0",
            "lang": "en",
            "title": " in ".join(subject),
            "publisher": {"category": "vendor", "name": issuance.author, "namespace": issuance.namespace},
            "tracking": _tracking(statements, issuance),
        },
        "product_tree": _product_tree(statements, purls),
        "vulnerabilities": [_vulnerability(cve, group, purls) for cve, group in by_cve.items()],
    }


def _product_tree(statements: Sequence[Statement], purls: dict[Product, str]) -> dict[str, object]:
    copies = sorted({(item.product, copy) for item in statements for copy in item.subcomponents})
    names = {purl: str(product) for product, purl in purls.items()} | {copy: copy for _, copy in copies}
    fields = {
        "full_product_names": [
            {"product_id": purl, "name": name, "product_identification_helper": {"purl": purl}}
            for purl, name in names.items()
        ],
        "relationships": [
            {
                "category": "default_component_of",
                "full_product_name": {
                    "product_id": _inside(purls[product], copy),
                    "name": f"{copy} in {product}",
                },
                "product_reference": copy,
                "relates_to_product_reference": purls[product],
            }
            for product, copy in copies
        ],
    }
    return {name: value for name, value in fields.items() if value}


def _inside(purl: str, copy: str) -> str:
    return f"{purl}:{copy}"


def _one_or_count(names: Sequence[str], plural: str) -> str:
    return names[0] if len(set(names)) == 1 else f"{len(set(names))} {plural}"


def _tracking(statements: Sequence[Statement], issuance: Issuance) -> dict[str, object]:
    is_settled = all(statement.status in ("fixed", "not_affected") for statement in statements)
    return {
        "id": issuance.document_id(statements),
        "status": "final" if is_settled else "interim",
        "version": "1",
        "initial_release_date": issuance.timestamp,
        "current_release_date": issuance.timestamp,
        "revision_history": [{"number": "1", "date": issuance.timestamp, "summary": "First version"}],
        "generator": {"engine": generator()},
    }


def _vulnerability(cve: str, statements: Sequence[Statement], purls: dict[Product, str]) -> dict[str, object]:
    def ids(item: Statement) -> list[str]:
        return [purls[item.product], *(_inside(purls[item.product], copy) for copy in item.subcomponents)]

    status: dict[str, list[str]] = {}
    for item in statements:
        status.setdefault(_STATUSES[item.status], []).extend(ids(item))
    fields: dict[str, object] = {
        **(
            {"cve": cve}
            if CVE_ID.fullmatch(cve)
            else {"ids": [{"system_name": cve.partition("-")[0], "text": cve}]}
        ),
        "notes": [
            {"category": "details", "title": str(item.product), "text": item.note} for item in statements
        ],
        "product_status": status,
        "flags": [
            {"label": item.justification, "product_ids": ids(item)}
            for item in statements
            if item.justification
        ],
        # A prepared backport is nothing that a user can install, so it is no `vendor_fix`.
        "remediations": [
            {"category": "none_available", "details": item.action, "product_ids": ids(item)}
            for item in statements
            if item.action
        ],
    }
    return {name: value for name, value in fields.items() if value}
