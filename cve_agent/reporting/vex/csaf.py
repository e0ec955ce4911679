"""CSAF 2.0, in its VEX profile."""

from collections.abc import Sequence
from itertools import groupby, product

from cve_agent.base.identifiers import CVE_ID
from cve_agent.reporting.vex.issuance import Issuer, generator, timestamp
from cve_agent.reporting.vex.statements import Statement, Status
from cve_agent.services.store.rows import VexSeries

_STATUSES: dict[Status, str] = {
    "affected": "known_affected",
    "fixed": "fixed",
    "not_affected": "known_not_affected",
    "under_investigation": "under_investigation",
}


def csaf_document(statements: Sequence[Statement], issuer: Issuer, series: VexSeries) -> dict[str, object]:
    """`statements` are sorted."""
    by_cve = {cve: list(group) for cve, group in groupby(statements, lambda statement: statement.cve)}
    names = [statement.build.name for statement in statements]
    subject = _one_or_count(list(by_cve), "CVEs"), _one_or_count(names, "packages")
    return {
        "document": {
            "category": "csaf_vex",
            "csaf_version": "2.0",
            "lang": "en",
            "title": " in ".join(subject),
            "publisher": {"category": "vendor", "name": issuer.author, "namespace": issuer.namespace},
            "tracking": _tracking(statements, series),
        },
        "product_tree": _product_tree(statements, issuer.vendor),
        "vulnerabilities": [_vulnerability(cve, group, issuer.vendor) for cve, group in by_cve.items()],
    }


def _product_tree(statements: Sequence[Statement], vendor: str | None) -> dict[str, object]:
    names: dict[str, str] = {}
    copies: set[tuple[str, str]] = set()
    for item in statements:
        purls = item.build.purls(vendor)
        names |= purls | {copy: copy for copy in item.subcomponents}
        copies.update(product(purls, item.subcomponents))
    fields = {
        "full_product_names": [
            {"product_id": purl, "name": name, "product_identification_helper": {"purl": purl}}
            for purl, name in names.items()
        ],
        "relationships": [
            {
                "category": "default_component_of",
                "full_product_name": {
                    "product_id": _inside(purl, copy),
                    "name": f"{copy} in {names[purl]}",
                },
                "product_reference": copy,
                "relates_to_product_reference": purl,
            }
            for purl, copy in sorted(copies)
        ],
    }
    return {name: value for name, value in fields.items() if value}


def _inside(purl: str, copy: str) -> str:
    return f"{purl}:{copy}"


def _one_or_count(names: Sequence[str], plural: str) -> str:
    return names[0] if len(set(names)) == 1 else f"{len(set(names))} {plural}"


def _tracking(statements: Sequence[Statement], series: VexSeries) -> dict[str, object]:
    is_settled = all(statement.status in ("fixed", "not_affected") for statement in statements)
    return {
        "id": series.name,
        "status": "final" if is_settled else "interim",
        "version": str(len(series.revisions)),
        "initial_release_date": timestamp(series.revisions[0].date),
        "current_release_date": timestamp(series.revisions[-1].date),
        "revision_history": [
            {"number": str(number), "date": timestamp(revision.date), "summary": revision.summary}
            for number, revision in enumerate(series.revisions, start=1)
        ],
        "generator": {"engine": generator()},
    }


def _vulnerability(cve: str, statements: Sequence[Statement], vendor: str | None) -> dict[str, object]:
    def ids(item: Statement) -> list[str]:
        purls = item.build.purls(vendor)
        return [*purls, *(_inside(*pair) for pair in product(purls, item.subcomponents))]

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
            {"category": "details", "title": str(item.build), "text": item.note} for item in statements
        ],
        "product_status": status,
        "flags": [
            {"label": item.justification, "product_ids": ids(item)}
            for item in statements
            if item.justification
        ],
        "threats": [
            {"category": "impact", "details": item.impact, "product_ids": ids(item)}
            for item in statements
            if item.impact
        ],
        # A prepared backport is nothing that a user can install, so it is no `vendor_fix`.
        "remediations": [
            {"category": "none_available", "details": item.action, "product_ids": ids(item)}
            for item in statements
            if item.action
        ],
    }
    return {name: value for name, value in fields.items() if value}
