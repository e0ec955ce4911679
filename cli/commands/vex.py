import json
import logging
import re
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from cli import options
from cve_agent.base.errors import InputError
from cve_agent.base.moments import parse_moment
from cve_agent.base.scratch import APPLICATION
from cve_agent.reporting.vex.csaf import csaf_document
from cve_agent.reporting.vex.inputs import read_inputs
from cve_agent.reporting.vex.issuance import Issuer, lasting_series, revised, single_series
from cve_agent.reporting.vex.openvex import openvex_document
from cve_agent.reporting.vex.scans import scan_statements
from cve_agent.reporting.vex.statements import statements_of

_log = logging.getLogger("cve_agent.reporting.vex")
_FORMATS = {"openvex": openvex_document, "csaf": csaf_document}
# Reserved for names that belong to nobody, so that a document never speaks for someone by default.
_NO_NAMESPACE = "https://publisher.invalid"


def _author(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text.strip()


def _namespace(text: str) -> str:
    if not re.fullmatch(r"https?://[\w.-]+(:\d+)?(/[\w.~-]*)*", text, re.ASCII):
        raise ValueError("must be a URL without credentials or a query, like https://example.org/security")
    return text.rstrip("/")


def _purl_namespace(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", text):
        raise ValueError("must be a vendor's name as in its package URLs, like fedora")
    return text.lower()


@click.command()
@click.argument(
    "files",
    metavar="RESULT_OR_REPORT...",
    nargs=-1,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
)
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="Every statement that the store holds, as the next version of one document.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(_FORMATS, case_sensitive=False),
    default="openvex",
    show_default=True,
)
@click.option(
    "--author", type=_author, metavar="NAME", default=APPLICATION, show_default=True, help="Who issues it."
)
@click.option(
    "--namespace",
    type=_namespace,
    metavar="URL",
    default=_NO_NAMESPACE,
    help="An address that the author controls. Set it for a document that you publish.",
)
@click.option(
    "--purl-namespace",
    type=_purl_namespace,
    metavar="VENDOR",
    help="The vendor in pkg:rpm/VENDOR/name, as your SBOMs have it. Default: the profile's.",
)
@click.option("--timestamp", type=parse_moment, metavar="TIME", help="The time of issue. Default: now.")
@click.option(
    "--with-summaries",
    is_flag=True,
    help="Add each result's summary, which may quote its ticket, and a scan's evidence.",
)
@options.output_option
@options.config_option
@options.workspace_option
@options.blocks_option
def command(
    files: tuple[Path, ...],
    everything: bool,
    form: str,
    author: str,
    namespace: str,
    purl_namespace: str | None,
    timestamp: datetime | None,
    with_summaries: bool,
    output: Path | None,
    **origin: Any,
) -> None:
    """Print one VEX document for results, sweep reports and scan reports, or for all that the store holds."""
    if not (files or everything):
        raise click.UsageError("Name results or reports, or give --all.")
    if any(origin.values()) and not everything:
        raise click.UsageError("--workspace, --config and --blocks go with --all.")
    results, scans = read_inputs(files)
    store = None
    secret: frozenset[str] = frozenset()
    if everything:
        from cli.running import named_services
        from cve_agent.reporting.vex.history import stored_results

        with named_services(**origin) as services:
            secret = services.tickets.embargoed_cves | services.tickets.embargo.cves
            results += stored_results(store := services.store)
    scanned = (each for scan in scans for each in scan_statements(scan, with_evidence=with_summaries))
    statements = statements_of(results, scanned, with_summaries=with_summaries, secret=secret)
    if not statements:
        where = "the store has no result that names" if everything else "no result names"
        raise InputError(f"there is nothing to state: {where} both a package and a CVE")
    if namespace == _NO_NAMESPACE:
        _log.warning("the publisher is a placeholder; give --author and --namespace before you publish this")
    issuer, now = Issuer(author, namespace, purl_namespace), timestamp or datetime.now(UTC)
    if store:
        series = store.update_vex_series(
            lasting_series(), lambda last: revised(last, issuer, statements, now)
        )
    else:
        series = single_series(issuer, statements, now)
    options.emit(json.dumps(_FORMATS[form](statements, issuer, series), indent=2), output)
    counts = Counter(statement.status for statement in statements)
    _log.info("statements: %s", ", ".join(f"{count} {status}" for status, count in sorted(counts.items())))
